package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A reference is a foreign key onto one of the sink's tables that acts on a delete.
type reference struct {
	name, action string
	from         sqldb.TableName
	onto         *Target
	// own is the referring table, if rows are removed from that too.
	own     *Target
	matches []string
}

// Cascade implements [reel.Cascader]. It need not follow a chain of keys: its
// first link out of the removed rows is a loss already. It follows CanUndo, which says
// whose steps they are.
func (s *sink) Cascade(ctx context.Context, first, last int64, stepByStep bool) (c reel.Cascade, err error) {
	defer reel.Waiting(ctx, fmt.Sprintf("a count of the rows that refer to table %q", s.options.Table))()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.lookWithoutCreating(ctx); err != nil || !s.home.target.exists && !s.home.target.hasMarkers {
		return c, err
	}
	var references []reference
	if err := s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
		writers, err := s.tablesSince(ctx, conn, reel.Mark{Pipeline: s.asked.Pipeline, ID: s.asked.ID, Step: first})
		if err == nil {
			references, err = s.referencesOnto(ctx, conn, writers)
		}
		return err
	}); err != nil {
		return c, err
	}
	var causes []string
	for _, r := range references {
		var rows int64
		err := s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
			return conn.QueryRowContext(ctx, s.countReferrers(r, first, last, stepByStep)).Scan(&rows)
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

func (s *sink) referencesOnto(ctx context.Context, conn *sql.Conn, writers []*tableWriter) (all []reference, _ error) {
	writers = slices.DeleteFunc(slices.Clone(writers), func(w *tableWriter) bool { return w.target.step == nil })
	removed := map[sqldb.TableName]*Target{}
	for _, w := range writers {
		removed[s.fold(w.target.TableName)] = w.target
	}
	for _, w := range writers {
		some, err := s.references(ctx, conn, w.target)
		if err != nil {
			return nil, err
		}
		for _, r := range some {
			r.own = cmp.Or(r.own, removed[s.fold(r.from)])
			all = append(all, r)
		}
	}
	return all, nil
}

func (s *sink) references(ctx context.Context, conn *sql.Conn, t *Target) (all []reference, err error) {
	r := reference{onto: t}
	var own bool
	var place int
	var from, to string
	query, args := s.dialect.References(t)
	err = sqldb.Each(ctx, conn, query, args, []any{&r.from.Schema, &r.from.Name, &r.name, &r.action, &own, &place, &from, &to}, func() {
		if r.own = nil; own {
			r.own = t
		}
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
func (s *sink) countReferrers(r reference, first, last int64, stepByStep bool) string {
	t, step := r.onto, r.onto.step.Quoted
	query := fmt.Sprintf("SELECT COUNT(*) FROM %s p JOIN %s c ON %s WHERE p.%s BETWEEN %d AND %d",
		t.Quoted, s.server.QuoteTable(r.from), strings.Join(r.matches, " AND "), step, first, last)
	switch {
	case r.own == nil:
		return query
	case stepByStep:
		return query + fmt.Sprintf(" AND (c.%[1]s IS NULL OR c.%[1]s <> p.%[2]s)", r.own.step.Quoted, step)
	}
	return query + fmt.Sprintf(" AND (c.%[1]s IS NULL OR c.%[1]s NOT BETWEEN %d AND %d)", r.own.step.Quoted, first, last)
}
