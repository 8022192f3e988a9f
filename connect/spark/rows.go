package spark

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// rows are a query's, in the order of its cursor. Every statement about them has a
// limit or gives one row, since Spark's driver holds whatever reel has yet to read.
type rows struct {
	*layout
	// These are by place in the cursor. A term is the column in rows that are called
	// t, and an operand is the term as it is compared and sorted.
	kinds           []kind
	terms, operands []string
	cursorNames     string // for people
	// newest and newestBefore lie just before the last answers of Last, without a time and with one.
	newest, newestBefore atomic.Pointer[reel.Position]
	route                route // only Read uses it
}

var (
	_ keyset.Counted    = (*rows)(nil)
	_ keyset.Schemaless = (*rows)(nil)
)

func newRows(l *layout) (*rows, error) {
	r := &rows{layout: l}
	var names []string
	for place := range l.cursor {
		c := r.column(place)
		k, ok := kindOf(c)
		if !ok {
			return nil, reel.Permanentf("cursor: column %q is of type %s: choose a number, a time or a text, or make one in the query", c.Name, c.Native)
		}
		term := "t." + sparkconn.QuoteName(c.Name)
		r.kinds, r.terms, r.operands = append(r.kinds, k), append(r.terms, term), append(r.operands, fmt.Sprintf(k.operand, term))
		names = append(names, c.Name)
	}
	r.cursorNames = strings.Join(names, ", ")
	return r, nil
}

// column returns the one at a place in the cursor.
func (r *rows) column(place int) reel.Column { return r.columns[r.cursor[place]] }

// Unique is false, as Spark knows no keys.
func (r *rows) Unique() bool { return false }

func (r *rows) Scan(ctx context.Context, from, until reel.Position, limit int, take func(*reel.Record) bool) (reel.Position, error) {
	statement, err := r.selection(strings.Join(r.quoted, ", "), between(from, until))
	if err != nil {
		return "", err
	}
	recorder := r.newRecorder()
	var taken, offered []byte
	err = r.ask(ctx, fmt.Sprint(statement, r.order(false), " LIMIT ", limit), func(row *sparkconn.Row) (err error) {
		if offered, err = appendArray(offered[:0], row, r.cursor); err != nil {
			return err
		} else if err := recorder.make(row); err != nil {
			return reel.Permanentf("the row with the cursor %.200s: %w", offered, err)
		} else if !take(&recorder.record) {
			return sparkconn.ErrStop
		}
		taken, offered = offered, taken
		return nil
	})
	if err != nil || taken == nil {
		return "", err
	}
	return r.positionOf(taken)
}

// positions returns those of the rows of a statement that selects the cursor.
func (r *rows) positions(ctx context.Context, statement string) (found []reel.Position, err error) {
	cells := make([]int, len(r.cursor))
	for i := range cells {
		cells[i] = i
	}
	err = r.ask(ctx, statement, func(row *sparkconn.Row) error {
		cursor, err := appendArray(nil, row, cells)
		if err != nil {
			return err
		}
		position, err := r.positionOf(cursor)
		found = append(found, position)
		return err
	})
	return found, err
}

// pick returns the position of a span's nth row, counted from its start or from its end, or "".
func (r *rows) pick(ctx context.Context, s span, n int, fromEnd bool) (reel.Position, error) {
	statement, err := r.selection(r.cursorList(), s)
	if err != nil {
		return "", err
	}
	found, err := r.positions(ctx, fmt.Sprint(statement, r.order(fromEnd), " LIMIT 1 OFFSET ", n-1))
	if err != nil || len(found) == 0 {
		return "", err
	}
	return found[0], nil
}

// Last looks first from its last answer on, so that a poll can skip the old files.
func (r *rows) Last(ctx context.Context, before time.Time) (last reel.Position, err error) {
	known, until := &r.newestBefore, reel.Position("")
	if before.IsZero() {
		known, err = &r.newest, r.refresh(ctx)
	} else {
		until = r.lastBefore(before)
	}
	if from := known.Load(); from != nil && err == nil {
		last, err = r.pick(ctx, between(*from, until), 1, true)
	}
	if last == "" && err == nil {
		last, err = r.pick(ctx, between("", until), 1, true)
	}
	if last == "" || err != nil {
		known.Store(nil)
		return "", err
	}
	known.Store(new(keyset.Before.On(last)))
	return last, nil
}

func (r *rows) Back(ctx context.Context, until reel.Position, n int) (reel.Position, error) {
	return r.pick(ctx, between("", until), n+1, true)
}

func (r *rows) Count(ctx context.Context, from, until reel.Position) (int64, error) {
	statement, err := r.selection("count(*)", between(from, until))
	if err != nil {
		return 0, err
	}
	return r.number(ctx, statement)
}

// Unreachable counts the rows that have a NULL in their cursor.
func (r *rows) Unreachable(ctx context.Context) (int64, error) {
	return r.number(ctx, r.selectFrom("count(*)")+" WHERE "+r.eachOfCursor(" IS NULL", " OR "))
}

func (r *rows) number(ctx context.Context, statement string) (n int64, err error) {
	err = r.ask(ctx, statement, func(row *sparkconn.Row) error {
		n, _ = row.Int(0)
		return nil
	})
	return n, err
}

// Estimate knows no cheap way, as any count is a job.
func (r *rows) Estimate(context.Context, reel.Position, reel.Position) (int64, error) { return -1, nil }
