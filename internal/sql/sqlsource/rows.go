package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"math/bits"
	"strconv"
	"strings"
	"sync"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/watchdog"
)

// rows is the keyset of a table's rows. It holds no connection between calls.
type rows struct {
	*layout
	db *sql.DB
}

// surplusBytes of unwanted rows cost less to receive than a new connection does.
const surplusBytes = 1 << 20

var errAbandoned = errors.New("the rest of the result is not wanted")

func (r rows) Unique() bool { return r.distinct }

func (r rows) Scan(ctx context.Context, from, until reel.Position, limit int, take func(*reel.Record) bool) (reel.Position, error) {
	s, err := r.selectRows(span{from: from, until: until, limit: limit}, true)
	if err != nil {
		return "", err
	}
	var (
		recorder      = newRecorder(r.layout)
		last          = make([][]byte, len(s.places))
		taken, isOver bool
		surplus       int
	)
	err = r.ordered(ctx, s, func(cells [][]byte) error {
		if isOver {
			for _, cell := range cells {
				surplus += 1 + len(cell)
			}
			if surplus > surplusBytes {
				return errAbandoned
			}
			return nil
		}
		record, err := recorder.make(cells)
		if err != nil {
			return reel.Permanentf("row %s, %w: correct the row and run again", r.nameRow(s, cells), err)
		}
		if isOver = !take(record); !isOver {
			s.copyCursor(last, cells)
			taken = true
		}
		return nil
	})
	if err != nil && !errors.Is(err, errAbandoned) {
		return "", err
	} else if !taken {
		return "", nil
	}
	return r.position(last)
}

func (s *selection) copyCursor(cursor, cells [][]byte) {
	for place, cell := range s.places {
		cursor[place] = append(cursor[place][:0], cells[cell]...)
	}
}

func (r rows) positionOf(s *selection, cells [][]byte) (reel.Position, error) {
	cursor := make([][]byte, len(s.places))
	s.copyCursor(cursor, cells)
	return r.position(cursor)
}

func (r rows) nameRow(s *selection, cells [][]byte) string {
	if position, err := r.positionOf(s, cells); err == nil {
		return string(position)
	}
	return "with an unreadable cursor"
}

func (r rows) Nth(ctx context.Context, from, until reel.Position, n int) (reel.Position, error) {
	return r.first(ctx, span{from: from, until: until, offset: n - 1})
}

// highest returns the last position that has a row, or "". In descending order
// that is the one with the lowest values.
func (r rows) highest(ctx context.Context) (reel.Position, error) {
	return r.first(ctx, span{backwards: true})
}

func (r rows) first(ctx context.Context, sp span) (position reel.Position, err error) {
	sp.limit = 1
	s, err := r.selectRows(sp, false)
	if err != nil {
		return "", err
	}
	err = r.ordered(ctx, s, func(cells [][]byte) (err error) {
		position, err = r.positionOf(s, cells)
		return err
	})
	if errors.Is(err, errUnsorted) {
		return r.first(ctx, sp)
	}
	return position, err
}

// countSpan counts a span's rows, up to its limit.
func (r rows) countSpan(ctx context.Context, sp span) (int64, error) {
	s := &Statement{dialect: r.dialect.Dialect}
	where, err := r.where(s, sp)
	if err != nil {
		return 0, err
	}
	return r.count(ctx, s, "(SELECT 1 AS one FROM "+r.relation+where+sp.limitClause()+") counted")
}

// countNulls counts the rows with a NULL in any of the columns that can hold one.
func (r rows) countNulls(ctx context.Context, columns []int) (int64, error) {
	nullable := r.nullable(columns)
	if nullable == nil {
		return 0, nil
	}
	return r.count(ctx, new(Statement), r.relation+" WHERE "+strings.Join(nullable, " IS NULL OR ")+" IS NULL")
}

// count counts what stands after FROM, with the arguments that s has bound.
func (r rows) count(ctx context.Context, s *Statement, from string) (n int64, err error) {
	s.SQL, s.Columns = "SELECT count(*) FROM "+from, []*sqldb.Column{nil}
	err = r.query(ctx, s, func(cells [][]byte) (err error) {
		n, err = strconv.ParseInt(string(cells[0]), 10, 64)
		return err
	})
	return n, err
}

func (r rows) query(ctx context.Context, s *Statement, visit func([][]byte) error) error {
	answered := sync.OnceFunc(reel.Waiting(ctx, "the source's query, which is slow or held up by a lock"))
	defer answered()
	return r.dialect.prepared(ctx, r.db, r.setup, func(ctx context.Context, conn *sql.Conn) error {
		heard := watchdog.Hearing(ctx)
		return r.dialect.Query(ctx, conn, s, func(cells [][]byte) error {
			heard()
			answered()
			return visit(cells)
		})
	})
}

// connected runs work on one connection, guarded against a silent server.
func (d *Dialect) connected(ctx context.Context, db *sql.DB, work func(context.Context, *sql.Conn) error) error {
	return d.Guard(sqldb.OnlyReading(ctx), db, func(ctx context.Context, conn *sql.Conn) error {
		return d.Session.Around(ctx, conn, func() error { return work(ctx, conn) })
	})
}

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
