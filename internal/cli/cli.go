// Package cli is reel's command line, with one file for each command. Data goes
// to standard output, and everything else to standard error.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	seriescmd "github.com/reel/reel/internal/cli/series"
	"github.com/reel/reel/internal/cli/stdout"
	"github.com/reel/reel/internal/pipefile"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
)

const defaultFile = "reel.yaml"

// The exit statuses.
const (
	exitDone      = 0
	exitFailed    = 1
	exitUsage     = 2
	exitTakenOver = 3
)

// Main runs the process's command line and returns its exit status. An empty
// version is taken from the build information.
func Main(version string) int {
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, build.Main.Version)
	}
	// Most of the heap is batches that live as long as the run. By default the
	// collector would let as much garbage again gather on top of them.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	root := rootCommand(version)

	// What cobra refuses before a command starts is bad usage. It checks groups of
	// flags only after this hook, so the hook checks them first.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	ctx, stop := interruptible(root)
	defer stop()
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = console.Usagef("%w (see `%s --help`)", err, cmd.CommandPath())
	}
	return report(root.ErrOrStderr(), err)
}

func rootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "reel",
		Short: "Move records between databases, Kafka and files, in steps that you can rewind",
		Long: `reel moves records between databases, Kafka and files in numbered steps, writes
each step down in a SQL ledger, and can go back to any of them.

FILE is a pipeline file, by default reel.yaml. Data goes to standard output, and
all else to standard error. Reading commands and dry runs create no ledger.

Exit status: 0 done, 1 failed, 2 bad usage or pipeline file, 3 taken over.`,
		Example: `  reel demo
  reel init sqlite:shop.db kafka://localhost:9092 --table invoice > reel.yaml
  reel run`,
		Version:       cmp.Or(version, "(devel)"),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	console.DeclareLogFormat(root)
	root.AddCommand(demoCommand(), initCommand(), checkCommand(), runCommand(), uiCommand(), feedCommand(), statusCommand(),
		stepsCommand(), replayCommand(), rejectsCommand(), rewindCommand(), redoCommand(), resetCommand(), seriescmd.Command(), schemaCommand())
	return root
}

// interruptible returns a context that the first SIGINT or SIGTERM ends. The
// second ends the process, which is as safe as any crash.
func interruptible(root *cobra.Command) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		if _, open := <-signals; open {
			os.Exit(report(root.ErrOrStderr(), errors.New("stopped at once; what was committed is kept")))
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
	}
}

// A reportedError is the exit status of failures that have been printed.
type reportedError int

func (e reportedError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// report prints a failure as one line and returns its exit status.
func report(out io.Writer, err error) int {
	if err == nil {
		return exitDone
	}
	if status, ok := errors.AsType[reportedError](err); ok {
		return int(status)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	console.PrintFailure(out, explain(err))
	switch {
	case errors.Is(err, reel.ErrTakenOver):
		return exitTakenOver
	case errors.As(err, new(console.UsageError)), errors.As(err, new(*config.Error)), errors.As(err, new(connector.RequestError)):
		return exitUsage
	}
	return exitFailed
}

// explain returns an error as a line that is fit to show.
func explain(err error) string { return console.OneLine(withoutPasswords(err.Error(), os.Args)) }

// withoutPasswords cleans a message that repeats a URL which was given in the
// place of something else, such as a command or a file.
func withoutPasswords(message string, args []string) string {
	for _, arg := range args {
		_, rest, _ := strings.Cut(arg, "://")
		at := strings.LastIndexByte(rest, '@')
		if colon := strings.IndexByte(rest, ':'); 0 <= colon && colon < at {
			quoted, clean := strconv.Quote(rest), rest[:colon]+rest[at:]
			message = strings.NewReplacer(rest, clean, quoted[1:len(quoted)-1], clean).Replace(message)
		}
	}
	return message
}

// onFile makes cmd take one pipeline file, whose path it gives to run.
func onFile(cmd *cobra.Command, run func(cmd *cobra.Command, path string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), completeFile
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd, fileArguments(args)[0]) }
	return cmd
}

// fileArguments returns the pipeline files that a command was given.
func fileArguments(args []string) []string {
	if len(args) == 0 {
		return []string{defaultFile}
	}
	return args
}

var completeFile = cobra.FixedCompletions([]cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)

// loadWhole loads all of a pipeline file, for a command that prints none of its records.
func loadWhole(path string) (*pipefile.File, error) {
	return pipefile.Load(path, stdout.New(io.Discard))
}

// loadHistory loads as much of a pipeline file as load does, for work on the steps that it has made.
func loadHistory(ctx context.Context, path string, load func(string) (*pipefile.File, error)) (*pipefile.File, error) {
	f, err := load(path)
	if err != nil {
		return nil, err
	}
	if err := f.FindLedger(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
