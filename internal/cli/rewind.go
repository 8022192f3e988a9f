package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/feed"
)

func rewindCommand() *cobra.Command {
	return (&change{operation: newRewind()}).attach(&cobra.Command{
		Use:   "rewind [FILE] TARGET",
		Short: "Go back to a step or a time, and read again from there",
		Long: `Moves the positions to TARGET, one of the --to flags or --skip-lost. Running
workers carry on from there; restart them first if the transform has changed.
A rewind is a step, so it can be rewound.

A folder, or a table in insert mode with a step column, needs --undo or
--keep-output. Other sinks keep their output. --undo takes --to-step, --to-time
or --to-record-time, and refuses if records would not come back.

--to-record-time needs Kafka, or a file with "time". With --undo it goes to just
before the first step with such a record, for any source; steps of an engine or
of "feed --ranges" still need Kafka.`,
		Example: `  reel rewind --to-step 41 --undo
  reel rewind --to-time -2h --keep-output --yes`,
	})
}

// A rewind is the move that keeps the history, and so can also undo it.
type rewind struct{ move }

func newRewind() *rewind {
	return &rewind{move{
		targetFlags: targetFlags{toStep, toTime, toRecordTime, toEarliest, toLatest, skipLost},
		planner:     planRewind,
		mover:       (*reel.Pipeline).Rewind,
	}}
}

func (r *rewind) declare(flags *pflag.FlagSet) {
	r.move.declare(flags)
	flags.BoolVar(&r.undo, "undo", false, "also remove what the steps after the target wrote")
	flags.BoolVar(&r.keepOutput, keepOutput, false, "keep what those steps wrote, so the sink gets their records twice")
	declareAcceptLoss(flags, &r.acceptLoss)
}

func planRewind(p *reel.Pipeline, ctx context.Context, to reel.Target) (reel.Plan, error) {
	plan, err := p.PlanRewind(ctx, to)
	if err == nil {
		err = feed.CheckRewind(ctx, p, plan)
	}
	return plan, err
}
