package sqlsource

import (
	"context"
	"errors"
	"math/bits"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// longestSorted is the longest cursor value that every server can be made to sort by.
const longestSorted = 1 << 20

var errUnsorted = errors.New("a cursor value was longer than the server sorted by")

// ordered is query for rows in the cursor's order. A server that sorts by the start
// of each value is slowed by a long start, so that is lengthened only when a value
// shows the need: the error is then errUnsorted, and the next statement sorts by more.
// A value that fits has its right place, whatever the others are.
func (r rows) ordered(ctx context.Context, s *selection, visit func([][]byte) error) error {
	if r.dialect.SortReach == 0 {
		return r.query(ctx, &s.Statement, visit)
	}
	s.SortReach = int(r.sortReach.Load())
	reach := max(s.SortReach, r.dialect.SortReach)
	return r.query(ctx, &s.Statement, func(cells [][]byte) error {
		for place, cell := range s.places {
			if size := len(cells[cell]); size > longestSorted {
				return reel.Permanentf("cursor %q has a value of %d bytes, and the server sorts by at most %s: choose another cursor",
					r.cursorNames()[place], size, limit.Size(longestSorted))
			} else if size > reach {
				r.sortReach.Store(1 << bits.Len(uint(size-1)))
				return errUnsorted
			}
		}
		return visit(cells)
	})
}
