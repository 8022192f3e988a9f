package keyset

import (
	"context"
	"fmt"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
)

// A Schemaless partition can gain records that have no place in the cursor's
// order. Its store has no other partition.
type Schemaless interface {
	Partition
	// Unreachable counts them, as [reel.SourceInfo] does.
	Unreachable(ctx context.Context) (int64, error)
}

// strays tells of unreachable records that arrive while a partition is followed.
type strays struct {
	count int64
	due   time.Time // zero before the first look
}

// watch counts again every ten seconds, or less often where that would take over
// a fiftieth of the time. described is the count that the run started with.
func (s *strays) watch(ctx context.Context, p Partition, described int64) error {
	const every, share = 10 * time.Second, 50
	began := time.Now()
	if s.due.IsZero() {
		s.count, s.due = described, began.Add(every)
	}
	counter, ok := p.(Schemaless)
	if !ok || began.Before(s.due) {
		return nil
	}
	n, err := counter.Unreachable(ctx)
	if err != nil {
		return err
	}
	if n > s.count {
		reel.Warn(ctx, fmt.Sprintf("records without a usable cursor value are left out: %d more, %d in all; give them one, or filter them out", n-s.count, n))
	}
	pulse.From(ctx).Unreachable.Store(n)
	s.count, s.due = n, time.Now().Add(max(every, share*time.Since(began)))
	return nil
}
