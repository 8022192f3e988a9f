package demo

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/reel/reel"
)

const spoiledOrders = 4000

func spoil(ctx context.Context, s *stage) error {
	s.say("load.yaml gets a faulty transform, '.cents *= -1', and %s more orders come in.", number(spoiledOrders))
	s.load.Transform = reel.TransformFunc(negate)
	if err := s.sell(ctx, spoiledOrders); err != nil {
		return err
	}
	switch err := s.compare(ctx); {
	case err == nil:
		return errors.New("the faulty transform left no trace")
	case !errors.Is(err, errMismatch):
		return err
	}
	s.say("Every order has arrived, but the sum is wrong.")
	return nil
}

func negate(_ context.Context, in, out *reel.Batch) error {
	for _, record := range in.Records {
		var order struct {
			ID       int64  `json:"id"`
			Customer string `json:"customer"`
			Cents    int64  `json:"cents"`
		}
		err := json.Unmarshal(record.Value, &order)
		if err == nil {
			order.Cents *= -1
			record.Value, err = json.Marshal(order)
		}
		if err != nil {
			return reel.Permanent(err)
		}
		out.Add(record)
	}
	return nil
}
