package demo

import (
	"context"
	"fmt"

	"github.com/reel/reel"
)

func redo(ctx context.Context, s *stage) error {
	const laterOrders = 2000
	if err := spoil(ctx, s); err != nil {
		return err
	}
	s.say("This time the transform is taken out first, and %s good orders follow the bad ones.", number(laterOrders))
	s.load.Transform = nil
	if err := s.sell(ctx, laterOrders); err != nil {
		return err
	}
	var bad reel.StepFilter
	if err := s.warehouse.QueryRowContext(ctx, "SELECT MIN(_reel_step), MAX(_reel_step) FROM orders WHERE cents < 0").
		Scan(&bad.First, &bad.Last); err != nil {
		return err
	}
	s.command("redo load.yaml --step %d..%d --yes", bad.First, bad.Last)
	var replaced int64
	s.load.OnStep = func(step reel.Step) { replaced += step.Written }
	if _, err := s.load.Redo(ctx, bad); err != nil {
		return err
	}
	if replaced != spoiledOrders {
		return fmt.Errorf("the redo wrote %d rows, and %d were spoiled", replaced, spoiledOrders)
	}
	s.say("  replaced the %s rows of steps %d to %d, and no others", number(replaced), bad.First, bad.Last)
	if err := s.compare(ctx); err != nil {
		return err
	}
	s.say("Again every order is there exactly once, and the sums agree.")
	return nil
}
