package reel

import (
	"context"
	"errors"
	"math"
)

// checkCascade adds to a plan what removing the chosen steps' output would take with
// it, and refuses that unless it is accepted. found is the plan's refusal so far.
func (s *session) checkCascade(ctx context.Context, chosen selection, stepByStep bool, plan *Plan, found error) error {
	cascader, ok := s.Sink.(Cascader)
	if !ok || found != nil && !errors.Is(found, ErrLoss) {
		return found
	}
	if !stepByStep {
		chosen.last = math.MaxInt64 // an undo also removes the steps that are made meanwhile
	}
	var c Cascade
	if err := s.useSink(func() (err error) {
		c, err = cascader.Cascade(ctx, chosen.first, chosen.last, stepByStep)
		return err
	}); err != nil {
		return err
	}
	if plan.Lost += c.Records; c.Cause == "" || s.AcceptLoss {
		return found
	}
	return errors.Join(found, Permanentf("%w: %s; choose other steps, mend the cause, or add --accept-loss to let that happen", ErrLoss, c.Cause))
}
