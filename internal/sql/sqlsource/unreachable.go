package sqlsource

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A census is a count of the rows with a NULL in their cursor, which stands until due.
type census struct {
	rows int64
	due  time.Time
}

// countUnreachable returns the last count while that stands, and warns of one that has risen.
func (s *source) countUnreachable(ctx context.Context, r rows) (n int64, err error) {
	began, last := time.Now(), s.unreachable.Load()
	if last != nil && began.Before(last.due) {
		return last.rows, nil
	}
	if nullable := r.nullable(); nullable != nil {
		n, err = r.count(ctx, &Statement{
			SQL:     "SELECT count(*) FROM " + r.relation + " WHERE " + strings.Join(nullable, " IS NULL OR ") + " IS NULL",
			Columns: []*sqldb.Column{nil},
		})
		if err != nil {
			return 0, err
		}
	}
	if last != nil && n > last.rows {
		reel.Warn(ctx, r.leftOut(n))
	}
	s.unreachable.Store(&census{n, nextLook(began)})
	pulse.From(ctx).Unreachable.Store(n)
	return n, nil
}

func (l *layout) leftOut(n int64) string {
	count := fmt.Sprintf("%d rows have", n)
	if n == 1 {
		count = "1 row has"
	}
	return count + " a NULL in cursor " + strings.Join(l.cursorNames(), ", ") + ", and such rows are never read: fill it in, or choose another cursor"
}
