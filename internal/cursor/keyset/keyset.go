// Package keyset reads records in the order of a cursor, whatever stores them.
// A connector gives it a [Keyset]; the sizing of pages, the ends of steps and the
// holding back by a lag exist here, once.
package keyset

import (
	"context"

	"github.com/reel/reel"
)

// A Keyset is records in the order of a cursor. Ranges are (from, until], and
// only the store behind it compares positions. No two records share a position,
// unless it is [Grouped].
type Keyset interface {
	// Scan offers take the range's first limit records, and returns the position
	// of the last one taken. Offering fewer says that the range has no more. Once
	// take declines a record, the scan is over. take keeps nothing of a record.
	Scan(ctx context.Context, from, until reel.Position, limit int, take func(*reel.Record) bool) (reel.Position, error)
}

// A Grouped keyset may have several records at one position.
type Grouped interface {
	Keyset
	// Unique reports whether no two records share a position after all.
	Unique() bool
	// Nth returns the position of the range's nth record, counted from 1, or "".
	Nth(ctx context.Context, from, until reel.Position, n int) (reel.Position, error)
}

// A Counted keyset can mark out a step without reading it, for [reel.Limits.RangesOnly].
type Counted interface {
	Grouped
	// Count returns the exact number of records in a range.
	Count(ctx context.Context, from, until reel.Position) (int64, error)
}

// A Tied keyset needs help to page through many records whose cursors start alike.
type Tied interface {
	Grouped
	// Shared counts the leading values that two positions have in common.
	Shared(a, b reel.Position) int
	// TieEnd returns the last position up to until that shares so many values
	// with at, or "" if fewer than least records do.
	TieEnd(ctx context.Context, at, until reel.Position, shared, least int) (reel.Position, error)
	// Sharing returns the keyset for ranges whose records share n values with their from.
	Sharing(n int) Keyset
}
