package demo

import (
	"context"

	"github.com/reel/reel"
)

func rewind(ctx context.Context, s *stage) error {
	var firstBad int64
	if err := s.warehouse.QueryRowContext(ctx, "SELECT MIN(_reel_step) FROM orders WHERE cents < 0").Scan(&firstBad); err != nil {
		return err
	}
	lastGood := firstBad - 1
	s.say("Each row carries its step in _reel_step. The first negative amount is from step %d.", firstBad)
	s.command("steps load.yaml")
	for step, err := range s.ledger.Steps(ctx, s.load.Name, reel.StepFilter{First: lastGood}) {
		if err != nil {
			return err
		}
		for _, r := range step.Ranges {
			s.say("  step %d  %s  %s records  %s, offsets %s to %s", step.Number, step.State, number(r.Count), r.Partition, r.From, r.Until)
		}
	}

	s.say("Take the transform out, and go back to the last good step.")
	s.load.Transform = nil
	s.command("rewind load.yaml --to-step %d --undo --yes", lastGood)
	plan, err := s.load.Rewind(ctx, reel.ToStep(lastGood).WithUndo())
	if err != nil {
		return err
	}
	s.say("  removed the %s rows of steps %d to %d", number(plan.Removed), plan.First, plan.Last)
	if err := s.drain(ctx, s.load); err != nil {
		return err
	}
	if err := s.compare(ctx); err != nil {
		return err
	}
	s.say("Every order is there exactly once, and the sums agree.")
	return nil
}
