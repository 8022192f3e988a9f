package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
)

func redoCommand() *cobra.Command {
	return (&change{operation: &redo{}}).attach(&cobra.Command{
		Use:   "redo [FILE] (--step N[..M] | --since TIME --until TIME)",
		Short: "Process some steps again, in place",
		Long: `Reads the steps' records again, runs today's transform, and replaces their output.
Later output and all positions stay, and the pipeline may keep running. The sink
must be a folder, or a table in insert mode with a step column. If a redo is
interrupted, run it again.

It refuses if records would not come back, because the source no longer has them
or they would now be rejected.`,
		Example: `  reel redo --since '2026-01-09 14:05' --until '2026-01-09 15:30' --tz Europe/Berlin
  reel redo --step 41..57 --dry-run`,
	})
}

// A redo is the operation that replaces the output of some steps.
type redo struct {
	steps      reel.StepFilter
	acceptLoss bool
}

func (r *redo) declare(flags *pflag.FlagSet) {
	declareSteps(flags)
	declarePeriod(flags)
	declareAcceptLoss(flags, &r.acceptLoss)
}

func (r *redo) understand(flags *pflag.FlagSet) (request, error) {
	during, err := chosenPeriod(flags)
	switch byNumber := flags.Changed("step"); {
	case err != nil:
		return request{}, err
	case byNumber && during == reel.StepFilter{}:
		r.steps, err = chosenSteps(flags)
		return request{words: "at step " + stepSpan{r.steps.First, r.steps.Last}.String()}, err
	case !byNumber && !during.Since.IsZero() && !during.Until.IsZero():
		r.steps = during
		return request{words: "for the steps " + showPeriod(during), Since: during.Since, Until: during.Until}, nil
	}
	return request{}, console.Usagef("choose the steps with --step N[..M], or with both --since and --until (-0s is now); `reel steps` lists them")
}

func (r *redo) plan(ctx context.Context, p *reel.Pipeline) (reel.Plan, error) {
	p.AcceptLoss = r.acceptLoss
	return p.PlanRedo(ctx, r.steps)
}

func (r *redo) apply(ctx context.Context, p *reel.Pipeline, shown reel.Plan, show progress) (reel.Plan, string, error) {
	// Steps that a running pipeline has made since the plan were not agreed to.
	r.steps.First, r.steps.Last = shown.First, shown.Last

	advance, stop := show(p.Name, shown.Steps)
	defer stop()
	var sums reading
	var reached int64
	p.OnStep = func(step reel.Step) {
		sums.Read, sums.written, sums.rejected = sums.Read+step.Count, sums.written+step.Written, sums.rejected+step.Rejected
		reached = *step.Target
		advance()
	}
	p.AcceptLoss = r.acceptLoss
	plan, err := p.Redo(ctx, r.steps)
	switch {
	case err == nil:
		return plan, fmt.Sprintf("Done: read %d, written %d, rejected %d.", sums.Read, sums.written, sums.rejected), nil
	case reached > 0:
		return plan, fmt.Sprintf("The steps up to %d are redone. Running the command again starts over from the first.", reached), err
	}
	return plan, "", err
}
