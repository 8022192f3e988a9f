package reel

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/reel/reel/internal/limit"
)

// read adds a prefix of want to b and to b.Step, moves want past it, and reports
// whether there was one. It stops a source that breaks its contract before the
// ledger can record a range that was not read.
func (s *session) read(ctx context.Context, want []Range, b *Batch) (moved bool, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	before, counted := len(b.Records), b.Count()
	got, err := s.Source.Read(ctx, append([]Range(nil), want...), b)
	if err != nil {
		return false, fromSource(err)
	}
	if len(got) == 0 && b.Count() > counted {
		return false, Permanentf("source: Read gave records and no range")
	}
	place := make(map[string]int, len(want))
	for i, r := range want {
		place[r.Partition] = i
	}
	for _, r := range got {
		i, ok := place[r.Partition]
		if !ok || r.From != want[i].From || !json.Valid([]byte(r.Until)) || r.Until == r.From {
			return false, Permanentf("source: Read gave %s, which is no prefix of a wanted range", showRange(r))
		}
		want[i].From, want[i].Witness = r.Until, r.Witness
		delete(place, r.Partition)
	}
	b.Step.Ranges = append(b.Step.Ranges, got...)
	b.Step.Count = b.Count()
	for i := range b.Records[before:] {
		b.Step.cover(b.Records[before+i].Time)
	}
	return len(got) > 0, nil
}

func (s *Step) cover(t time.Time) {
	if t.IsZero() {
		return
	}
	if s.Earliest.IsZero() || t.Before(s.Earliest) {
		s.Earliest = t
	}
	if t.After(s.Latest) {
		s.Latest = t
	}
}

func showRange(r Range) string {
	return fmt.Sprintf("%s from %q until %q", r.Partition, r.From, r.Until)
}

// reread fills b with all that the source now holds in a step's ranges.
func (s *session) reread(ctx context.Context, ranges []Range, b *Batch) error {
	// The step was one batch once, so its own size is the limit that matters.
	limits := Limits{Records: 1, Bytes: limit.Reread, Interval: s.Limits.Interval, RangesOnly: s.Limits.RangesOnly}
	for _, r := range ranges {
		limits.Records += int(r.Count)
	}
	b.Reset(limits)
	want := append([]Range(nil), ranges...)
	for i := range want {
		want[i].Witness = "" // it describes Until
	}
	for {
		moved, err := s.read(ctx, want, b)
		if err != nil || !moved {
			b.Step.Ranges = recount(ranges, b.Step.Ranges)
			return err
		}
		if b.Size() >= limits.Bytes {
			return Permanentf("the step's ranges now hold more than %d MiB; use `reel rewind`, which reads them in new steps",
				limits.Bytes>>20)
		}
		b.limits.Records = int(b.Count()) + limits.Records
	}
}

// recount returns the ranges with the counts of their parts.
func recount(ranges, parts []Range) []Range {
	counts := map[string]int64{}
	for _, part := range parts {
		counts[part.Partition] += part.Count
	}
	counted := append([]Range(nil), ranges...)
	for i, r := range counted {
		counted[i].Count = counts[r.Partition]
	}
	return counted
}
