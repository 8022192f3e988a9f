package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// A Counter numbers the rows that give its column no value.
type Counter struct {
	Column *Column
	// Sequence is a name for a statement. It is empty if the server moves the
	// counter past the values that rows bring.
	Sequence string
	// Min and Max bound the numbers that it gives, and Increment is their distance.
	Min, Max, Increment int64
	// Denied is set if the user may not move the sequence.
	Denied error
}

// A reach is what a step's rows have done with a counter's column.
type reach struct {
	// furthest is the last number, in the counter's order, that a row has brought.
	furthest       int64
	brought, drawn bool
}

func (r *reach) include(c *Counter, n int64) {
	if n >= c.Min && n <= c.Max && (!r.brought || (n > r.furthest) == (c.Increment > 0)) {
		r.furthest, r.brought = n, true
	}
}

// noteCounters adds the present row to the reaches.
func (r *Rows) noteCounters() {
	for i := range r.Target.counters {
		c := &r.Target.counters[i]
		switch {
		case c.Sequence == "":
		case r.present[c.Column.place] == 0:
			r.reaches[i].drawn = true
		case r.byColumn[c.Column.place].Kind != jsonrow.Null:
			if n, err := strconv.ParseInt(string(r.byColumn[c.Column.place].Text), 10, 64); err == nil {
				r.reaches[i].include(c, n)
			}
		}
	}
}

// checkCounters fails if a sequence has to move and may not.
func (r *Rows) checkCounters() error {
	for i, reach := range r.reaches {
		if denied := r.Target.counters[i].Denied; reach.brought && denied != nil {
			return reel.Permanent(denied)
		}
	}
	return nil
}

// advanceCounters moves the sequences past the rows. No rollback undoes that, so
// it comes last, but before COMMIT: a crash must not leave one behind its rows.
func (w *tableWriter) advanceCounters(ctx context.Context, conn *sql.Conn) error {
	if err := w.rows.checkCounters(); err != nil {
		return err
	}
	for i, reach := range w.rows.reaches {
		if !reach.brought {
			continue
		}
		if err := w.dialect.Advance(ctx, conn, &w.rows.Target.counters[i], reach.furthest); err != nil {
			return err
		}
	}
	return nil
}

// mixesNumbers reports whether some of the part's rows bring a number and others
// draw one, which may be the same. It leaves the reaches of the whole part.
func (p *part) mixesNumbers() bool {
	if !slices.ContainsFunc(p.target.counters, func(c Counter) bool { return c.Sequence != "" }) {
		return false
	}
	p.rows.start(p.target, p.batch, true)
	for p.rows.until(len(p.batch.Records)); p.rows.Shape != nil; {
		p.rows.Next()
	}
	return slices.ContainsFunc(p.rows.reaches, func(r reach) bool { return r.brought && r.drawn })
}

// blameCounter returns an error if a write has failed because one of the table's counters
// has run out. The servers tell of that as of a bad row or a full disk.
func (p *part) blameCounter(ctx context.Context, failure error) error {
	t, b := p.target, p.batch
	if t == nil || len(t.counters) == 0 {
		return nil
	}
	var suspects reel.Rejects
	if isRejects(failure) {
		suspects, _ = errors.AsType[reel.Rejects](p.outcome)
	} else if _, answered := sqlerr.AnswerIn(failure); answered {
		suspects, _ = errors.AsType[reel.Rejects](p.rejectAll(failure))
	}
	var parser jsonrow.Parser
	for _, c := range t.counters {
		sets := func(f jsonrow.Field) bool {
			named, _ := t.match(f.Name)
			return named == c.Column && f.Kind != jsonrow.Null
		}
		i := slices.IndexFunc(suspects, func(r reel.Reject) bool {
			fields, err := parser.Object(b.Records[r.Index].Value)
			return err == nil && !slices.ContainsFunc(fields, sets)
		})
		if i < 0 {
			continue
		}
		var advice string
		err := p.session(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
			advice, err = p.dialect.Exhausted(ctx, conn, t, &c, suspects[i].Cause)
			return err
		})
		if err != nil && isRejects(failure) && !reel.IsPermanent(err) {
			return err // an outage makes no reject
		} else if advice != "" {
			return reel.Permanentf("column %q has run out of numbers: %s, and run again", c.Column.Name, advice)
		}
	}
	return nil
}

// stageReaches finds in a stage what [Rows.noteCounters] finds in records.
func (w *tableWriter) stageReaches(ctx context.Context, conn *sql.Conn, stage *Stage) error {
	for i := range w.rows.reaches {
		c := &w.rows.Target.counters[i]
		place := slices.IndexFunc(stage.Fields, func(f Field) bool { return f.Column.Name == c.Column.Name })
		if place < 0 || c.Sequence == "" {
			continue
		}
		var low, high sql.NullInt64
		err := conn.QueryRowContext(ctx, fmt.Sprintf("SELECT MIN(n), MAX(n) FROM (SELECT CAST(%s AS DECIMAL(65)) AS n FROM %s WHERE %s IS NULL) s WHERE n BETWEEN %d AND %d",
			stage.Fields[place].Staged, stage.Quoted, DeleteColumn, c.Min, c.Max)).Scan(&low, &high)
		if err != nil {
			return err
		}
		if low.Valid {
			w.rows.reaches[i].include(c, low.Int64)
			w.rows.reaches[i].include(c, high.Int64)
		}
	}
	return nil
}
