package example

import (
	"context"
	"time"

	"github.com/reel/reel"
)

const partition = "values"

// A Source reads a store's values. Its positions are indexes into the list.
type Source struct{ Store *Store }

// Describe implements [reel.Source].
func (s Source) Describe(context.Context) (reel.SourceInfo, error) {
	return reel.SourceInfo{
		Identity: "list " + s.Store.Name,
		Start:    map[string]reel.Position{partition: "0"},
		Offsets:  true, Rereads: true,
		Guarantee: "no value is missed, as the list grows only at its end",
	}, nil
}

// Bounds implements [reel.Source].
func (s Source) Bounds(context.Context) ([]reel.Range, error) {
	return []reel.Range{{Partition: partition, From: "0", Until: reel.IntPosition(int64(len(s.Store.Values())))}}, nil
}

// Read implements [reel.Source].
func (s Source) Read(ctx context.Context, want []reel.Range, b *reel.Batch) (got []reel.Range, err error) {
	values := s.Store.Values()
	for _, r := range want {
		from, _ := r.From.Int()
		end := int64(len(values))
		if until, closed := r.Until.Int(); closed {
			end = min(end, until)
		}
		next := from
		for ; next < end && !b.Full(); next++ {
			b.Add(reel.Record{Value: []byte(values[next]), Time: time.Now(), Partition: partition, Offset: next})
		}
		if next > from {
			r.Until, r.Count = reel.IntPosition(next), next-from
			got = append(got, r)
		}
	}
	return got, ctx.Err()
}
