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
		Long: `Moves the pipeline's positions to the TARGET, which is one of the --to flags or
--skip-lost. Running workers carry on from there, with no restart; one that runs
another transform than the file has now must be restarted first. A rewind is a
step too, so it can be rewound.

A folder, or a table in insert mode with a step column, needs --undo, which removes
what the later steps wrote, or --keep-output. The plan for --undo reads those steps,
and refuses without --accept-loss if records would not come back. Any other sink
keeps what it has.

It shows its plan first, asks on a terminal, and needs --yes elsewhere.`,
		Example: `  reel rewind --to-step 41 --undo
  reel rewind --to-step 41 --keep-output
  reel rewind --to-time '2026-01-09 14:05' --tz Europe/Berlin --dry-run
  reel rewind invoices.yaml --to-time -2h --undo --yes`,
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
	flags.BoolVar(&r.keepOutput, keepOutput, false, "leave it in a sink that could remove it, which then gets those records twice")
	declareAcceptLoss(flags, &r.acceptLoss)
}

func planRewind(p *reel.Pipeline, ctx context.Context, to reel.Target) (reel.Plan, error) {
	plan, err := p.PlanRewind(ctx, to)
	if err == nil {
		err = feed.CheckRewind(ctx, p, plan)
	}
	return plan, err
}
