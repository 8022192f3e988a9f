package console

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// A jsonLog stands in for standard error, so that every line there is a JSON
// object. It is no terminal, which also turns the bars off.
type jsonLog struct{ *slog.Logger }

func (l jsonLog) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		l.Info(strings.TrimSpace(line))
	}
	return len(text), nil
}

// DeclareLogFormat adds --log-format, which replaces the standard error of all commands.
func DeclareLogFormat(root *cobra.Command) {
	root.PersistentFlags().Var(TextFlag(func(format string) error {
		switch format {
		case "text":
			root.SetErr(os.Stderr)
		case "json":
			slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
			root.SetErr(jsonLog{slog.Default()})
		default:
			return errors.New("give text or json")
		}
		return nil
	}), "log-format", "the `FORMAT` of standard error: text (the default) or json")
}

// NewLogger logs to a command's standard error, in the chosen format.
func NewLogger(out io.Writer) *slog.Logger {
	if l, ok := out.(jsonLog); ok {
		return l.Logger
	}
	return slog.New(slog.NewTextHandler(out, nil))
}

// PrintFailure prints an error on a command's standard error, in the chosen format.
func PrintFailure(out io.Writer, message string) {
	if l, ok := out.(jsonLog); ok {
		l.Error(message)
	} else {
		fmt.Fprintln(out, "reel:", message)
	}
}
