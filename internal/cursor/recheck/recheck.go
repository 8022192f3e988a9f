// Package recheck paces the checks that a cursor source repeats while it is
// followed, and keeps the count of records that its cursor cannot reach.
//
// The witnesses in packages keyset and sqlsource share only this. Their samples
// are stored formats, and their verdicts rest on what each kind of server can tell.
package recheck

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
)

// Due returns when to repeat a check that began at a time and has just ended, so
// that such checks of so many partitions take a fiftieth of all time.
func Due(began time.Time, partitions int) time.Time {
	const share = 50
	return time.Now().Add(share * time.Duration(partitions) * time.Since(began))
}

// Unreachable is the last count of the records that have no usable cursor value.
// Its methods may be called concurrently.
type Unreachable struct {
	// Rest is the least time between two counts.
	Rest time.Duration
	last atomic.Pointer[count]
}

type count struct {
	records int64
	due     time.Time
}

// Known reports whether there has been a count.
func (u *Unreachable) Known() bool { return u.last.Load() != nil }

// Assume takes a count that was made elsewhere.
func (u *Unreachable) Assume(records int64) { u.last.Store(&count{records, time.Now().Add(u.Rest)}) }

// Count returns the last count until the next is due, and then calls recount. If
// the count has risen, it logs the warning.
func (u *Unreachable) Count(ctx context.Context, recount func(context.Context) (int64, error), warning func(more, all int64) string) (int64, error) {
	began, last := time.Now(), u.last.Load()
	if last != nil && began.Before(last.due) {
		return last.records, nil
	}
	n, err := recount(ctx)
	if err != nil {
		return 0, err
	}
	if last != nil && n > last.records {
		reel.Warn(ctx, warning(n-last.records, n))
	}
	next := count{n, Due(began, 1)}
	if rested := time.Now().Add(u.Rest); rested.After(next.due) {
		next.due = rested
	}
	u.last.Store(&next)
	pulse.From(ctx).Unreachable.Store(n)
	return n, nil
}
