package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/cli/stdout"
	"github.com/reel/reel/internal/http/monitor"
	"github.com/reel/reel/internal/pipefile"
	"github.com/reel/reel/internal/pulse"
)

type runner struct {
	untilEmpty, takeover bool
	http                 pageFlags
	display              *console.Display
}

func runCommand() *cobra.Command {
	var r runner
	cmd := &cobra.Command{
		Use:   "run [FILE...]",
		Short: "Run pipelines",
		Long: `Runs each pipeline from its ledger's positions, and follows the source. It stands
by while another process runs the same pipeline. One pipeline's failure does not
stop the others; of several statuses, 2 outranks 1, and 1 outranks 3.

SIGINT or SIGTERM finishes the step in flight and gives status 0, or 1 if
--until-empty had not finished. A second signal stops at once.

--until-empty ends with counts. "Held back" is the rows with a NULL cursor, plus
an estimate of the records past the run's end.`,
		Example: `  reel run --until-empty
  reel run invoices.yaml customers.yaml --http 8080`,
		ValidArgsFunction: completeFile,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if r.http.allowChanges && r.http.Address == "" {
				return console.Usagef("--allow-changes is for the page: add --http, as in --http 8080")
			}
			return r.runAll(cmd.Context(), fileArguments(paths), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	r.declare(cmd.Flags())
	r.http.declarePage(cmd.Flags(), "", "the page, /healthz and /metrics")
	return cmd
}

func (r *runner) declare(flags *pflag.FlagSet) {
	flags.BoolVar(&r.untilEmpty, "until-empty", false, "deliver what the source holds now, and end")
	flags.BoolVar(&r.takeover, "takeover", false, "take the pipeline from a running process, instead of standing by")
}

// surviveClosedPipe makes a closed pipe fail the write, so that a run can release its claim.
func surviveClosedPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// A member is one of the pipelines of a run.
type member struct {
	*pagePipeline
	file   *pipefile.File // nil if it could not be loaded
	status int
}

// finish notes the outcome. The monitor and the page name the pipeline by themselves.
func (m *member) finish(errOut io.Writer, err error, namesFile bool) {
	var failure error
	if err != nil && !errors.Is(err, reel.ErrTakenOver) {
		failure = errors.New(explain(err))
	}
	defer m.End(failure) // once it is in the log
	if err != nil && namesFile {
		err = fmt.Errorf("%s: %w", m.path, err)
	}
	m.status = report(errOut, err)
}

// checkName refuses a name that another pipeline of the process has.
func checkName(name, path string, others []*pagePipeline) error {
	if i := slices.IndexFunc(others, func(p *pagePipeline) bool { return p.name == name }); i >= 0 {
		return console.Usagef("%s and %s are both the pipeline %q, which logs, metrics and the page could not tell apart: give each its own name", others[i].path, path, name)
	}
	return nil
}

func loadToRun(path string, sink reel.Sink) (*pipefile.File, error) {
	f, err := pipefile.Load(path, sink)
	if err == nil && f.Job() != nil {
		f.Close()
		return nil, console.Usagef("%s has no sink: give it one with a url to write to, or hand its steps to a job with `reel feed`", path)
	}
	return f, err
}

func (r *runner) runAll(ctx context.Context, paths []string, out, errOut io.Writer) error {
	surviveClosedPipe()
	sink, watch := stdout.New(out), monitor.New()
	var members []*member
	var shown []*pagePipeline
	printsRecords := false
	for _, path := range paths {
		version := versionOf(path)
		f, err := loadToRun(path, sink)
		name := console.OneLine(withoutPasswords(path, paths))
		if err == nil {
			defer f.Close()
			name, printsRecords = f.Pipeline.Name, printsRecords || f.Pipeline.Sink == reel.Sink(sink)
		}
		if err := checkName(name, path, shown); err != nil {
			return err
		}
		m := &member{pagePipeline: &pagePipeline{name: name, path: path, Run: watch.Pipeline(name), runs: &version}, file: f}
		shown = append(shown, m.pagePipeline)
		if members = append(members, m); err != nil {
			m.finish(errOut, err, false)
		}
	}

	// A bar would overwrite records on the same terminal, and so could whatever a
	// pipe leads to.
	r.display = console.NewDisplay(errOut, console.IsTerminal(errOut) && (!printsRecords || isRegularFile(out)))
	defer r.display.Close()
	stopServing, err := r.http.servePage(watch, shown, r.display.Log)
	if err != nil {
		return err
	}
	defer stopServing()
	defer context.AfterFunc(ctx, func() {
		r.display.Log.Info("stopping after the step in flight; a second signal stops at once")
	})()

	var running sync.WaitGroup
	for _, m := range members {
		if m.file == nil {
			continue
		}
		running.Go(func() {
			err := r.run(ctx, m.file, m.Run, m.file.Pipeline.Run)
			m.file.Close() // while the display can still show what a source has to say then
			m.finish(r.display.Out, err, len(paths) > 1)
		})
	}
	running.Wait()
	// A failure outranks a takeover, which needs no one's attention.
	for _, status := range []int{exitUsage, exitFailed, exitTakenOver} {
		if slices.ContainsFunc(members, func(m *member) bool { return m.status == status }) {
			return reportedError(status)
		}
	}
	return nil
}

func isRegularFile(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// run sets the file's pipeline up, has drive run it, and tells the outcome.
func (r *runner) run(ctx context.Context, f *pipefile.File, watched *monitor.Run, drive func(context.Context) error) error {
	p := &f.Pipeline
	m := &meter{pipeline: p}
	p.UntilEmpty, p.Takeover, p.Logger = r.untilEmpty, r.takeover, r.display.Log
	p.OnStep = func(step reel.Step) {
		m.count(step)
		watched.Count(step)
	}
	err := f.OpenLedger(ctx)
	if err == nil {
		m.start()
		stop := r.display.Show(ctx, p.Name, m)
		err = drive(pulse.With(ctx, &watched.Pulse))
		stop()
	}
	interrupted := ctx.Err() != nil && errors.Is(err, context.Canceled)
	sums := m.reading()
	switch {
	case interrupted && r.untilEmpty:
		return fmt.Errorf("interrupted before the source was empty (read %d, written %d): run it again to go on", sums.Read, sums.written)
	case interrupted:
		return nil
	case err == nil:
		fmt.Fprintf(r.display.Out, "%s: read %d, written %d, rejected %d, held back %s\n",
			p.Name, sums.Read, sums.written, sums.rejected, showCount(heldBack(ctx, p)))
	}
	return err
}

// heldBack counts the records that the source has and a finished run did not
// read, or returns -1.
func heldBack(ctx context.Context, p *reel.Pipeline) int64 {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	info, err := p.Source.Describe(ctx)
	if err != nil {
		return -1
	}
	status, err := p.Ledger.Status(ctx, p.Name)
	if err != nil {
		return -1
	}
	ranges, err := measureAhead(ctx, p.Source, status)
	if ahead := sumCounts(ranges); err == nil && ahead >= 0 {
		return info.Unreachable + ahead
	}
	return -1
}
