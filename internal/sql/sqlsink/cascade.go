package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A reference is a foreign key onto the sink's table that acts on a delete.
type reference struct {
	name, action string
	from         sqldb.TableName
	own          bool // the referring rows are the table's own
	matches      []string
}

// Cascade implements [reel.Cascader]. It need not follow a chain of keys: its
// first link out of the removed rows is a loss already.
func (s *sink) Cascade(ctx context.Context, first, last int64, stepByStep bool) (c reel.Cascade, err error) {
	defer reel.Waiting(ctx, fmt.Sprintf("a count of the rows that refer to table %q", s.options.Table))()
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.lookWithoutCreating(ctx)
	if err != nil || t.step == nil {
		return c, err
	}
	var references []reference
	if err := s.session(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		references, err = s.references(ctx, conn, t)
		return err
	}); err != nil {
		return c, err
	}
	var causes []string
	for _, r := range references {
		var rows int64
		err := s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
			return conn.QueryRowContext(ctx, s.countReferrers(t, r, first, last, stepByStep)).Scan(&rows)
		})
		key := fmt.Sprintf("the foreign key %s of table %q is ON DELETE %s", r.name, r.from.Name, r.action)
		switch {
		case reel.IsPermanent(err): // a key acts even on rows that the user may not read
			causes = append(causes, fmt.Sprintf("%s, and the rows that it would reach cannot be counted (%v)", key, err))
		case err != nil:
			return c, err
		case rows > 0:
			causes = append(causes, fmt.Sprintf("%s, and would reach %d rows beside those to remove", key, rows))
			c.Records += rows
		}
	}
	c.Cause = strings.Join(causes, "; ")
	return c, nil
}

func (s *sink) references(ctx context.Context, conn *sql.Conn, t *Target) (all []reference, err error) {
	var r reference
	var place int
	var from, to string
	query, args := s.dialect.References(t)
	err = sqldb.Each(ctx, conn, query, args, []any{&r.from.Schema, &r.from.Name, &r.name, &r.action, &r.own, &place, &from, &to}, func() {
		if place == 1 {
			all = append(all, r)
		}
		key := &all[len(all)-1]
		key.matches = append(key.matches, "p."+s.server.Quote(to)+" = c."+s.server.Quote(from))
	})
	return all, err
}

// countReferrers returns a query for the number of rows that refer to those of
// the steps, and are not removed by the same statement or undo.
func (s *sink) countReferrers(t *Target, r reference, first, last int64, stepByStep bool) string {
	step := t.step.Quoted
	query := fmt.Sprintf("SELECT COUNT(*) FROM %s p JOIN %s c ON %s WHERE p.%s BETWEEN %d AND %d",
		t.Quoted, s.server.QuoteTable(r.from), strings.Join(r.matches, " AND "), step, first, last)
	switch {
	case !r.own:
		return query
	case stepByStep:
		return query + fmt.Sprintf(" AND (c.%[1]s IS NULL OR c.%[1]s <> p.%[1]s)", step)
	}
	return query + fmt.Sprintf(" AND (c.%[1]s IS NULL OR c.%[1]s NOT BETWEEN %d AND %d)", step, first, last)
}
