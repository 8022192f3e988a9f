package console

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// OneLine makes text safe for a terminal and a log: it may come from records.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\ufffd"), steersTerminal), " ")
}

func steersTerminal(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

// EscapeControls is like OneLine, but shows what it takes out, in JSON's
// spelling. Compact JSON keeps its meaning.
func EscapeControls(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if steersTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// ShowTime writes a time in a fixed width, for tables.
func ShowTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Plural counts things: "1,200 records".
func Plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// NewTable aligns tab-separated cells when it is flushed.
func NewTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// PrintJSON prints v on one line.
func PrintJSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// IsTerminal reports whether a command's input or output is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
