package keyset

import (
	"context"
	"fmt"
	"time"

	"github.com/reel/reel/internal/cursor/recheck"
)

// A Schemaless partition can gain records that have no place in the cursor's
// order. Its store has no other partition.
type Schemaless interface {
	Partition
	// Unreachable counts them, as [reel.SourceInfo] does.
	Unreachable(ctx context.Context) (int64, error)
}

// countUnreachable warns of unreachable records that arrive while a partition is
// followed. described is the count that the run started with.
func (f *follower) countUnreachable(ctx context.Context, p Partition, described int64) error {
	counter, ok := p.(Schemaless)
	if !ok {
		return nil
	}
	if f.unreachable == nil {
		f.unreachable = &recheck.Unreachable{Rest: 10 * time.Second}
		f.unreachable.Assume(described)
	}
	_, err := f.unreachable.Count(ctx, counter.Unreachable, func(more, all int64) string {
		return fmt.Sprintf("records without a usable cursor value are left out: %d more, %d in all; give them one, or filter them out", more, all)
	})
	return err
}
