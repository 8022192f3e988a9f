package seriescmd

import (
	"context"
	"fmt"
	"time"

	"github.com/reel/reel/internal/format/input"
	"github.com/reel/reel/series"
)

// lastRows are the records at a topic's last time. A backfill knows those by their text, so a
// CSV's row that is among them must keep the types that its columns had when it was stored.
type lastRows struct {
	time time.Time
	input.Retyped
}

func readLastRows(ctx context.Context, topic *series.Topic) (*lastRows, error) {
	at, err := topic.LastTime(ctx)
	last := &lastRows{time: at}
	if err != nil || at.IsZero() {
		return last, err
	}
	for r, err := range topic.Read(ctx, series.Query{From: at, To: at.Add(time.Nanosecond)}) {
		if err != nil {
			return nil, fmt.Errorf("reading the topic's last records: %w", err)
		}
		last.Add(r.Value)
	}
	return last, nil
}
