package series

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A segment is what one run of a recorder has parked.
type segment struct {
	kafkaconn.Span
	first, last time.Time
	count       int64
}

// A reach is how far the topic has come, and what counts as reaching a feed.
type reach struct {
	last     time.Time // zero for an empty topic
	complete time.Time // see appendState
	loading  bool      // a backfill runs

	maxGap               time.Duration
	noHistory, acceptGap bool
}

// reach fills in where the topic stands. The rest of r is the caller's leniency.
func (s survey) reach(ctx context.Context, r reach) (reach, error) {
	state, err := s.appendState(ctx)
	if err != nil {
		return r, err
	}
	backfill, _, err := s.roleState(ctx, backfillSlot)
	if err != nil {
		return r, err
	}
	r.complete, r.loading = state.Complete, s.running(backfill)
	r.last, err = s.lastTime(ctx, s.whole(s.mainLog()))
	return r, err
}

// lapse is the number of beats after which a silent writer counts as lost.
const lapse = 10

// running judges by the writer's clock, so nothing but patience may rest on it.
func (t *Topic) running(role roleState) bool {
	return role.Phase != ended && time.Since(role.Seen) < lapse*t.beat
}

// reaches reports whether a feed that starts at first can follow with no hole.
func (r reach) reaches(first time.Time) bool {
	switch {
	case r.acceptGap:
		return true
	case r.last.IsZero():
		return r.noHistory && !r.loading
	case r.last.After(first), r.last.Equal(first) && r.complete.Equal(first):
		return true
	}
	// A backfill that still runs may yet close the gap with real records.
	return r.maxGap > 0 && !r.loading && first.Sub(r.last) <= r.maxGap
}

// plan returns the segments that can be joined, in that order, and the others.
// It moves r to where the topic stands after them.
func (r *reach) plan(segments []segment) (joinable, stranded []segment) {
	segments = byFirstTime(segments)
	n := 0
	for ; n < len(segments) && r.reaches(segments[n].first); n++ {
		r.last = later(r.last, segments[n].last)
	}
	return segments[:n], segments[n:]
}

func byFirstTime(segments []segment) []segment {
	return slices.SortedStableFunc(slices.Values(segments), func(a, b segment) int { return a.first.Compare(b.first) })
}

// gap is the hole before a feed that r does not reach.
func (r reach) gap(first time.Time) *Span {
	gap := &Span{Kind: Missing, From: r.last, To: first}
	switch {
	case r.last.IsZero():
		gap.Why = fmt.Sprintf("the topic has no history: backfill it up to %s", show(first))
	case r.last.Equal(first):
		gap.Why = fmt.Sprintf("more records may belong at %s, where the topic ends and the feed starts: let a backfill read its input up to there", show(first))
	default:
		gap.Why = fmt.Sprintf("the records before the feed end at %s: backfill from there up to %s", show(r.last), show(first))
	}
	return gap
}

// leftover returns how many records are parked in segments that the topic has
// not passed, and the first hole among them.
func (r reach) leftover(segments []segment) (parked int64, gap *Span) {
	for _, g := range segments {
		if !g.last.Before(r.last) {
			parked += g.count
		}
	}
	if _, stranded := r.plan(segments); len(stranded) > 0 {
		gap = r.gap(stranded[0].first)
	}
	return parked, gap
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
