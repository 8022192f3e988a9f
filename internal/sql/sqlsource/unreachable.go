package sqlsource

import (
	"context"
	"fmt"
	"strings"
)

// countUnreachable counts the rows with a NULL in their cursor, if that is due.
func (s *source) countUnreachable(ctx context.Context, r rows) (int64, error) {
	count := func(ctx context.Context) (int64, error) { return r.countNulls(ctx, r.cursor) }
	return s.unreachable.Count(ctx, count, func(_, all int64) string { return r.leftOut(all) })
}

func (l *layout) leftOut(n int64) string {
	count := fmt.Sprintf("%d rows have", n)
	if n == 1 {
		count = "1 row has"
	}
	return count + " a NULL in cursor " + strings.Join(l.cursorNames(), ", ") + ", and such rows are never read: fill it in, or choose another cursor"
}
