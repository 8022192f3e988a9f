package sqlsource

import (
	"context"
	"fmt"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
)

// countUnreachable counts the rows with a NULL in their cursor, if that is due.
func (s *source) countUnreachable(ctx context.Context, r rows) (int64, error) {
	return s.unreachable.Count(ctx, r.countNulls, func(_, all int64) string { return r.leftOut(all) })
}

func (r rows) countNulls(ctx context.Context) (int64, error) {
	nullable := r.nullable()
	if nullable == nil {
		return 0, nil
	}
	return r.count(ctx, &Statement{
		SQL:     "SELECT count(*) FROM " + r.relation + " WHERE " + strings.Join(nullable, " IS NULL OR ") + " IS NULL",
		Columns: []*sqldb.Column{nil},
	})
}

func (l *layout) leftOut(n int64) string {
	count := fmt.Sprintf("%d rows have", n)
	if n == 1 {
		count = "1 row has"
	}
	return count + " a NULL in cursor " + strings.Join(l.cursorNames(), ", ") + ", and such rows are never read: fill it in, or choose another cursor"
}
