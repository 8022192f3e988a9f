package keyset

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/recheck"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/pulse"
)

// tick is the precision that times are taken to have, unless they are dates. Until its second
// is over, a time can be given to a record that sorts before those already read.
const tick = time.Second

// A follower is what Read remembers of a partition that it follows.
type follower struct {
	backlog     Backlog
	delayed     DelayLine
	unreachable recheck.Unreachable
}

func (s *source) lag() time.Duration {
	if s.options.Lag == nil {
		return 0
	}
	lag := *s.options.Lag
	if unseen := s.contents.Load().Unseen; lag > 0 && lag <= unseen {
		return unseen + lag
	}
	return lag
}

// timeOf says whether a position can be held against the clock. In descending
// order it cannot, as reading moves away from the present.
func (s *source) timeOf(p Partition, position reel.Position) (time.Time, bool) {
	if position == "" || s.options.Descending {
		return time.Time{}, false
	}
	return p.TimeOf(position)
}

// follow reads up to a safe end, and takes a new one only when it gets there.
func (s *source) follow(ctx context.Context, p Partition, r reel.Range, b *reel.Batch) (next reel.Position, err error) {
	f := s.followers[r.Partition]
	if f == nil {
		f = &follower{unreachable: recheck.Unreachable{Rest: 10 * time.Second}}
		f.unreachable.Assume(s.contents.Load().Info.Unreachable)
		s.followers[r.Partition] = f
	}
	if schemaless, ok := p.(Schemaless); ok {
		if _, err := f.unreachable.Count(ctx, schemaless.Unreachable, leftOut); err != nil {
			return r.From, err
		}
	}
	return f.backlog.Follow(r.From, b,
		func(reel.Position) (reel.Position, error) { return s.safeEnd(ctx, p, f) },
		func(from, until reel.Position) (reel.Position, bool, error) {
			return s.pager.Fill(ctx, p, from, until, b)
		})
}

// leftOut warns of unreachable records that arrive while a partition is followed.
func leftOut(more, all int64) string {
	return fmt.Sprintf("records without a usable cursor value are left out: %d more, %d in all; give them one, or filter them out", more, all)
}

// closes returns when the clock can no longer give a record the time at. A time
// at midnight is taken for a date, which lasts its whole day.
func (s *source) closes(at time.Time) time.Time {
	for _, zone := range [...]*time.Location{cmp.Or(s.options.Timezone, time.UTC), time.UTC} {
		year, month, day := at.In(zone).Date()
		if midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC); at.Equal(units.InstantOf(midnight, zone)) {
			return units.InstantOf(midnight.AddDate(0, 0, 1), zone)
		}
	}
	return at.Truncate(tick).Add(tick)
}

// safeEnd returns the last position that the lag no longer holds back, or "". A
// time is held against this machine's clock, and any other cursor against what
// was seen a lag ago.
func (s *source) safeEnd(ctx context.Context, p Partition, f *follower) (reel.Position, error) {
	ripe := time.Now().Add(-s.lag())
	last, err := p.Last(ctx, time.Time{})
	at, timed := s.timeOf(p, last)
	if err == nil && !timed {
		return f.delayed.Pass(last, time.Now(), s.lag()), nil
	}
	for err == nil && timed && s.closes(at).After(ripe) {
		if open := ripe.Truncate(tick); open.Before(at) {
			at = open
		}
		last, err = p.Last(ctx, at)
		at, timed = s.timeOf(p, last)
	}
	return last, err
}

// presentEnd returns the end of all that the partition holds now, and when the
// lag will have passed it. What is dated in the future must not carry the position there.
func (s *source) presentEnd(ctx context.Context, p Partition) (end reel.Position, final time.Time, err error) {
	if end, err = p.Last(ctx, time.Time{}); err != nil || end == "" {
		return "", final, err
	}
	at, timed := s.timeOf(p, end)
	if !timed {
		return end, time.Now().Add(s.lag()), nil
	}
	if future := time.Now().Truncate(tick).Add(tick); !at.Before(future) {
		if end, err = p.Last(ctx, future); err != nil || end == "" {
			return "", final, err
		}
		at, _ = p.TimeOf(end)
	}
	return end, s.closes(at).Add(s.lag()), nil
}

// Await sleeps for a time that the settings ask for. The reason completes "waiting for".
func Await(ctx context.Context, reason string, d time.Duration) error {
	defer reel.Waiting(pulse.AsPlanned(ctx), reason)()
	return pause.For(ctx, d)
}
