package demo

import (
	"context"
)

func stream(ctx context.Context, s *stage) error {
	const orders = 10_000
	s.say("The shop has %s orders. publish.yaml sends them to a topic; load.yaml stores them in the warehouse.", number(orders))
	if err := s.sell(ctx, orders); err != nil {
		return err
	}
	return s.compare(ctx)
}
