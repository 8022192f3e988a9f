package sqlsource

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A Fence says how to wait, on one server and for one relation, until no
// transaction can commit a row below a bound that was taken before the wait.
type Fence struct {
	// Method says why no row is missed. It completes "since".
	Method string
	// Lists are drained one after the other.
	Lists []List
	// Users, if set, stands in for lists. It counts the statements that run on the
	// tables, whether they read or write.
	Users func(ctx context.Context) (int, error)
	// Hidden, if set, reports after the lists whether a writer may have escaped
	// them. Its rows are then awaited by reading what is not committed.
	Hidden func(ctx context.Context) (bool, error)
	// Sight says what would give a fence with Users its lists.
	Sight string
	// Clock returns the server's time, in the zone that its sessions start with.
	Clock func(ctx context.Context) (time.Time, error)
	// Zone names that zone, unless it is UTC. ZoneShifts is true if its clocks change within a year.
	Zone       string
	ZoneShifts bool
	// Margin is how long after reading the clock a writer may still be unlisted.
	Margin time.Duration
	// Origin is where the cursor's values come from.
	Origin Origin
	// Gap is the first reason why a late commit can be missed whatever the origin.
	Gap      *Gap
	Warnings []string
}

// NoteGap sets the fence's Gap, unless it has one.
func (f *Fence) NoteGap(cause, remedy string) {
	f.Gap = cmp.Or(f.Gap, &Gap{Cause: cause, Remedy: remedy})
}

// A Gap is a flaw that only lag makes up for, unless Remedy removes it. As an
// error, it is why a source without lag cannot be followed.
type Gap struct {
	Cause, Remedy string
	// Always is true if rows are missed however long the lag is.
	Always bool
}

func (g Gap) Error() string {
	lag := "set lag to longer than a row can take from getting its cursor value to its commit (0s accepts the risk)"
	if g.Always {
		lag = "set lag to 0s to accept that"
	}
	return fmt.Sprintf("following would miss rows, since %s: %s, or %s", g.Cause, g.Remedy, lag)
}

// Is makes a Gap match [fault.ErrNeedsLag].
func (Gap) Is(target error) bool { return target == fault.ErrNeedsLag }

// A List returns the writers that are at work now. It takes no lock that they wait for.
type List func(ctx context.Context) ([]Writer, error)

// A Writer keeps its Key for as long as a list shows it. Name completes "waiting for".
type Writer struct{ Key, Name string }

// ErrFenceStale is how a [List] says that it can no longer be trusted.
var ErrFenceStale = errors.New("the server has changed how its writers can be awaited")

// A Subject is what a dialect makes a [Fence] for.
type Subject struct {
	// Timed is true if the cursor is a time.
	Timed bool
	// Named are the tables that the user says it reads.
	Named []*sqldb.Table

	rows rows
}

// Tables returns those that the user has named and those that the origin lies in.
func (s *Subject) Tables(o Origin) (names []sqldb.TableName) {
	tables := slices.Clone(s.Named)
	for _, b := range o.Bases {
		tables = append(tables, b.Table)
	}
	for _, t := range tables {
		if name := (sqldb.TableName{Schema: t.Schema, Name: t.Name}); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Each is [sqldb.Each] as a transaction of its own. No connection is held from
// one call to the next, so a fence starves no pool and needs no session.
func (s *Subject) Each(ctx context.Context, query string, args, dest []any, visit func()) error {
	return s.rows.dialect.connected(ctx, s.rows.db, func(ctx context.Context, conn *sql.Conn) error {
		return sqldb.Each(ctx, conn, query, args, dest, visit)
	})
}

// Scan reads the one row of a query.
func (s *Subject) Scan(ctx context.Context, query string, args []any, dest ...any) error {
	return s.Each(ctx, query, args, dest, func() {})
}

// HasRows reports whether a query, whatever its columns, returns a row.
func (s *Subject) HasRows(ctx context.Context, query string) (found bool, err error) {
	err = s.rows.dialect.connected(ctx, s.rows.db, func(ctx context.Context, conn *sql.Conn) error {
		result, err := conn.QueryContext(ctx, query)
		if err != nil {
			return err
		}
		defer result.Close()
		found = result.Next()
		return result.Err()
	})
	return found, err
}

// Probe returns the tables in the result of a query for schemas and names, which
// ends in a WHERE clause. While it runs, it holds the locks of a read of the subject.
func (s *Subject) Probe(ctx context.Context, query string) (tables []sqldb.TableName, err error) {
	statement := &Statement{
		SQL:     query + " AND (SELECT count(*) FROM (SELECT 1 AS one FROM " + s.rows.relation + " LIMIT 0) probe) = 0",
		Columns: []*sqldb.Column{nil, nil},
	}
	err = s.rows.query(ctx, statement, func(cells [][]byte) error {
		tables = append(tables, sqldb.TableName{Schema: string(cells[0]), Name: string(cells[1])})
		return nil
	})
	return tables, err
}

// pass returns once the rows in (from, until] are final. until was read, and for
// a time its tick and the margin were over, before the call.
func (p *plan) pass(ctx context.Context, r rows, from, until reel.Position) error {
	for _, list := range p.Lists {
		if err := list.drain(ctx); err != nil {
			return err
		}
	}
	if p.Users != nil {
		if final, err := p.awaitIdle(ctx, r, from, until); err != nil || final {
			return err
		}
	}
	if p.Hidden == nil {
		return nil
	}
	if hidden, err := p.Hidden(ctx); err != nil || !hidden {
		return err
	}
	return r.awaitUncommitted(ctx, from, until)
}

// drain waits until the writers that are listed first have ended. Newcomers
// write above the bound, and waiting for them might never end.
func (list List) drain(ctx context.Context) error {
	awaited, err := list(ctx)
	var w waiter
	defer w.end()
	for err == nil && len(awaited) > 0 {
		if err := w.pause(ctx, awaited[0].Name); err != nil {
			return err
		}
		var now []Writer
		now, err = list(ctx)
		keys := make(map[string]bool, len(now))
		for _, writer := range now {
			keys[writer.Key] = true
		}
		awaited = slices.DeleteFunc(awaited, func(writer Writer) bool { return !keys[writer.Key] })
	}
	return err
}

// A waiter paces the polls of one wait, and tells the pipeline what it is for.
type waiter struct {
	began  time.Time
	reason string
	done   func()
}

// pause sleeps for a share of the wait so far: a short wait ends promptly, and
// a long one costs the server little.
func (w *waiter) pause(ctx context.Context, reason string) error {
	const shortest, longest = 4 * time.Millisecond, 250 * time.Millisecond
	if w.began.IsZero() {
		w.began = time.Now()
	}
	return w.rest(ctx, reason, min(max(time.Since(w.began)/4, shortest), longest))
}

// sleep waits for a time that the settings ask for.
func (w *waiter) sleep(ctx context.Context, reason string, d time.Duration) error {
	return w.rest(pulse.AsPlanned(ctx), reason, d)
}

func (w *waiter) rest(ctx context.Context, reason string, d time.Duration) error {
	if reason != w.reason {
		w.end()
		w.reason, w.done = reason, reel.Waiting(ctx, reason)
	}
	return pause.For(ctx, d)
}

func (w *waiter) end() {
	if w.done != nil {
		w.done()
	}
}
