package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/feed"
	"github.com/reel/reel/internal/http/monitor"
	"github.com/reel/reel/internal/pipefile"
)

const mostTasks = 10_000

type feeder struct {
	runner
	ranges bool
	tasks  int
}

func feedCommand() *cobra.Command {
	var r feeder
	cmd := onFile(&cobra.Command{
		Use:   "feed [FILE]",
		Short: "Hand steps to another program",
		Long: `Runs a pipeline without a sink for the program that started reel, such as a Spark
job. It prints steps and rewinds as JSON Lines, and after each waits for
{"ack":STEP} on standard input. An unacknowledged step comes again. See
docs/guides/feed.md.`,
		Example: `  reel feed orders.yaml --ranges --tasks 32`,
	}, func(cmd *cobra.Command, path string) error {
		surviveClosedPipe()
		link := feed.NewLink(cmd.InOrStdin(), cmd.OutOrStdout())
		err := r.feed(cmd, path, link)
		if err != nil {
			link.Fail(explain(err))
		}
		return err
	})
	cmd.Flags().BoolVar(&r.ranges, "ranges", false, "print each step's ranges and how to read them, instead of its records")
	cmd.Flags().IntVar(&r.tasks, "tasks", 8, "with --ranges, split each step into about `N` parts")
	r.declare(cmd.Flags())
	r.http.Declare(cmd.Flags(), "", "/healthz and /metrics")
	return cmd
}

func (r *feeder) feed(cmd *cobra.Command, path string, link *feed.Link) error {
	f, err := pipefile.Load(path, nil)
	if err != nil {
		return err
	}
	defer f.Close()
	p, job := &f.Pipeline, f.Job()
	switch {
	case job == nil:
		return console.Usagef("%s has a sink, so it is for `reel run`: remove the sink to hand its steps to a job", path)
	case cmd.Flags().Changed("tasks") && !r.ranges:
		return console.Usagef("--tasks needs --ranges")
	case r.tasks < 1 || r.tasks > mostTasks:
		return console.Usagef("--tasks must be from 1 to %d", mostTasks)
	case r.ranges && p.Transform != nil:
		return console.Usagef("%s has a transform, which --ranges would bypass: remove it, and do its work in the job", path)
	case r.ranges && f.Locate == nil:
		return console.Usagef("only reel can read the source of %s: leave out --ranges, which needs Kafka, or a SQL or Spark query with a cursor", path)
	}
	if job.Link = link; r.ranges {
		p.Limits.RangesOnly, job.Locate, job.Tasks = true, f.Locate, r.tasks
	}
	r.display = console.NewDisplay(cmd.ErrOrStderr(), false) // the terminal is the job's
	defer r.display.Close()
	watch := monitor.New()
	watched := watch.Pipeline(p.Name)
	stopServing, err := r.http.Serve(watch.Routes(), r.display.Log)
	if err != nil {
		return err
	}
	defer stopServing()
	return r.run(cmd.Context(), f, watched, func(ctx context.Context) error { return job.Serve(ctx, p) })
}
