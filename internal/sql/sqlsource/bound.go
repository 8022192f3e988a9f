package sqlsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/schema"
)

// bounds is what a source remembers in order to find safe ends.
type bounds struct {
	plan atomic.Pointer[plan]
	// highest is the last position that had a row at the latest look, and fenced
	// the latest value up to which the rows are final, as they then stay for good.
	highest, fenced atomic.Pointer[reel.Position]
	// delayed is for Read alone.
	delayed keyset.DelayLine
}

// A poll asks for a safe end without waiting for rows to come of age.
type poll struct {
	// from is how far the rows have been read.
	from reel.Position
	// patience is how long it may wait for the newest row's tick and lag.
	patience time.Duration
}

// safeEnd is the one place that decides how far rows may be read. It returns a
// position up to which no row can still appear, or "". That is always a row's own
// position, so an idle table gives the same end again, at the cost of one query.
//
// Without a poll, the end covers all that was committed before the call and is
// not dated in the future.
func (s *source) safeEnd(ctx context.Context, r rows, asked *poll) (reel.Position, error) {
	p, err := s.currentPlan(ctx, r)
	if err != nil {
		return "", err
	}
	if asked != nil && p.refusal() != nil {
		return "", p.refusal()
	}
	highest, err := r.highest(ctx)
	if err != nil {
		return "", err
	}
	s.bounds.highest.Store(&highest)
	if highest == "" || asked != nil && highest == asked.from {
		return highest, nil
	}
	if r.descending {
		return s.bottom(ctx, r, p)
	}
	return s.fencedEnd(ctx, r, p, highest, asked)
}

// fencedEnd takes a bound that is no higher than highest, and fences it. r ascends.
func (s *source) fencedEnd(ctx context.Context, r rows, p *plan, highest reel.Position, asked *poll) (reel.Position, error) {
	var final reel.Position
	if fenced := s.bounds.fenced.Load(); fenced != nil {
		final = *fenced
	}
	if highest == "" || highest == final {
		return highest, nil
	}
	end, err := s.comeOfAge(ctx, r, p, highest, asked)
	if err != nil || end == "" || end == final {
		return end, err
	}
	if asked != nil {
		final = asked.from // after a rewind, values that were fenced may have been given out again
	}
	if end == final {
		return end, nil
	}
	if err := p.pass(ctx, r, final, end); err != nil {
		if errors.Is(err, ErrFenceStale) {
			s.bounds.plan.Store(nil)
		}
		return "", err
	}
	s.bounds.fenced.Store(&end)
	return end, nil
}

// comeOfAge returns the highest position whose tick and lag are over.
func (s *source) comeOfAge(ctx context.Context, r rows, p *plan, highest reel.Position, asked *poll) (reel.Position, error) {
	lag := *cmp.Or(p.lag, new(time.Duration))
	// SQLite types values, so there the value says whether the cursor is a time.
	if newest := r.stampOf(highest); newest.valid && r.dialect.TimesAsText || schema.IsTime(r.lead().Type) && !r.dialect.TimesAsText {
		return p.closedTime(ctx, r, newest, lag, asked)
	}
	if asked != nil {
		return s.bounds.delayed.Pass(highest, time.Now(), lag), nil
	}
	return highest, keyset.Await(ctx, fmt.Sprintf("the lag of %v to pass", lag), lag)
}
