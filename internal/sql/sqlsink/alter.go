package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

// An Alterer is the part of a [Dialect] that changes tables.
type Alterer interface {
	// Room says what the server's types hold.
	Room() schema.Room
	// KeepsCase reports whether two columns' names may differ only in case.
	KeepsCase() bool
	// Default spells a constant for a new column of a type, given its [schema.Standard] text.
	Default(c *reel.Column, typeName string, text []byte) string
	// Alter returns the DDL of an alteration. If the server cannot roll DDL back, that is one statement.
	Alter(ctx context.Context, conn *sql.Conn, t *Target, a Alteration) ([]string, error)
	// Respell returns what gives the values of columns that have become text their old
	// spelling, if the DDL could not. It is harmless to run twice.
	Respell(t *Target, changes []Change) []string
	// Alone runs work, which changes a table, in a session that is ready for that. If the
	// server cannot roll DDL back, no other work of that name runs meanwhile.
	Alone(ctx context.Context, conn *sql.Conn, name string, work func() error) error
	// Mark adds to a CREATE TABLE what Birthmark reads, if the server has nothing of its own.
	Mark(create string) string
	// Birthmark returns what a table keeps through changes and backups, and one that the user
	// makes in its place lacks. It also reports whether a noted one is this table's.
	Birthmark(ctx context.Context, conn *sql.Conn, t *Target, markers, noted string) (birthmark string, same bool, err error)
}

// MadeByReel is the comment by which a [Dialect] can mark a table.
const MadeByReel = "made by reel"

// An Alteration is what is to change in a table that exists.
type Alteration struct {
	// Adds has the definitions of new columns.
	Adds    []string
	Changes []Change
	// DropKey puts a plain index in the place of the primary key, unless a [Change] takes a column out of both.
	DropKey bool
}

// A Change is that of one column.
type Change struct {
	Column *Column
	// From and To are its types to reel. Type spells the new one, or is empty if it stays.
	From schema.Evolving
	To   reel.Column
	Type string
	// Nullable drops its NOT NULL.
	Nullable bool
}

// mostPlans bounds how often a step starts again because a table has changed under it.
const mostPlans = 50

// prepareTable creates or changes the table as far as the batch needs and the options
// allow. The target is fresh, and the batch has only this table's records.
func (w *tableWriter) prepareTable(ctx context.Context, conn *sql.Conn, b *reel.Batch) error {
	for range mostPlans {
		if err := w.planOnce(ctx, conn, b); !errors.Is(err, errStale) {
			return err
		}
		if err := w.look(ctx, conn); err != nil {
			return err
		}
	}
	return errors.New("other workers keep changing the table")
}

func (w *tableWriter) planOnce(ctx context.Context, conn *sql.Conn, b *reel.Batch) error {
	w.rows.ruling = nil
	if err := w.readLayout(ctx, conn); err != nil {
		return err
	}
	t := w.target
	if t.layout.pending {
		return w.takeOver(ctx, conn)
	}
	if t.exists && t.layout.outdated {
		if err := w.altering(ctx, conn, func() error { return w.settleLayout(ctx, conn) }); err != nil {
			return err
		}
	}
	if err := w.warnUndeclared(ctx, conn); err != nil {
		return err
	}
	if t.exists && !w.rows.wanted && b.Unread == nil && !w.lacksHistory() {
		return nil
	}
	p := t.planFor(b, &w.rows.watcher)
	if err := w.checkHalt(ctx, conn, p); err != nil {
		return err
	}
	if p.born && p.changes() {
		if err := w.checkForeign(ctx, conn, p); err != nil {
			return err
		}
		if err := w.carryOut(ctx, conn, p); err != nil {
			return w.blameFields(b, p, err)
		}
	}
	if w.rows.wanted, w.rows.outgrown = true, nil; p.again {
		return errStale
	}
	w.rows.ruling = &ruling{batch: b, rejects: p.rejects, until: len(b.Records)}
	return w.explain(ctx, conn, w.target, p.rejects)
}

// altering runs work in a transaction that may hold DDL. A target that it has not
// committed must not be trusted.
func (w *tableWriter) altering(ctx context.Context, conn *sql.Conn, work func() error) error {
	defer reel.Waiting(ctx, fmt.Sprintf("a change of table %q", w.name))()
	err := w.dialect.Alone(ctx, conn, w.markerSQL(markersTable)+w.layoutID(), func() error {
		return w.transact(ctx, conn, w.dialect.Begin(reel.Mark{}, false), work)
	})
	if err != nil {
		w.target.layout.read = false
	}
	return err
}

// takeOver waits for the worker whose DDL is pending, and does what that has left undone.
func (w *tableWriter) takeOver(ctx context.Context, conn *sql.Conn) error {
	err := w.altering(ctx, conn, func() error {
		if err := w.look(ctx, conn); err != nil {
			return err
		}
		if err := w.readLayout(ctx, conn); err != nil || !w.target.layout.pending {
			return err
		}
		return w.settleLayout(ctx, conn)
	})
	if err != nil {
		return err
	}
	return errStale
}

// carryOut runs a plan's DDL between two notes. The first claims the change, and lets
// anyone tell after a crash what a server that commits its DDL at once has done.
func (w *tableWriter) carryOut(ctx context.Context, conn *sql.Conn, p *plan) error {
	t, altered := p.t, false
	failure := w.altering(ctx, conn, func() error {
		ddl, err := w.statements(ctx, conn, p, false)
		if err != nil {
			return err
		}
		note, version := p.intent(), t.layout.version
		if len(ddl) > 0 {
			if err := w.runPending(ctx, conn, ddl, note); err != nil {
				return err
			}
			version, altered = version+1, t.exists
		}
		w.attach(w.target, note, version, true)
		return w.settleLayout(ctx, conn)
	})
	if failure == nil && altered {
		reel.Warn(ctx, p.report())
	}
	if failure == nil || errors.Is(failure, errStale) {
		return failure
	}
	// Someone who keeps no notes may have been first.
	if w.look(ctx, conn) == nil && !reflect.DeepEqual(t.Table, w.target.Table) {
		if altered { // the server has kept the DDL of a transaction that failed
			reel.Warn(ctx, p.report())
		}
		return errStale
	}
	return failure
}

func (w *tableWriter) runPending(ctx context.Context, conn *sql.Conn, ddl []string, note layoutNote) (err error) {
	t, marked := w.target, slices.Clone(ddl)
	if t.exists {
		note.Birthmark, _, err = w.dialect.Birthmark(ctx, conn, t, w.markerSQL(markersTable), "")
	} else {
		marked[0] = w.dialect.Mark(ddl[0])
	}
	if err != nil {
		return err
	}
	if err := w.storeLayout(ctx, conn, note, t.layout.version); err != nil {
		return err
	}
	for _, statement := range marked {
		if err := w.dialect.Define(ctx, conn, statement); err != nil {
			return notDefined(slices.Concat(ddl, w.dialect.Respell(t, note.changes(t))), err)
		}
	}
	if err := w.look(ctx, conn); err != nil || w.target.exists {
		return err
	}
	return notShown(ddl)
}

// changes lists the changes of type that a pending note tells of.
func (note layoutNote) changes(t *Target) (changes []Change) {
	for _, c := range t.columns {
		if n := note.Columns[c.Name]; n.Was != nil {
			changes = append(changes, Change{Column: c, From: n.Was.Column, To: n.Column.Column, Type: n.Asked})
		}
	}
	return changes
}

// intent returns the pending note of a plan. It still claims the constraints that are
// to go, since a note holds only those that the catalog shows.
func (p *plan) intent() layoutNote {
	note := layoutNote{Pending: true, Creates: !p.t.exists, Created: p.created || !p.t.exists, OwnKey: p.ownKey || p.layout.ownKey, Columns: map[string]columnNote{}}
	types := p.types()
	for _, c := range p.columns {
		n, tells := c.note.stored()
		if n.Asked = types[c]; c.was != nil {
			n.Column.NotNull = n.Column.NotNull || c.was.note.Column.NotNull
		}
		if n.Asked != "" && c.was != nil {
			was, _ := c.was.note.stored()
			n.Was = &was
		}
		if tells {
			note.Columns[c.name] = n
		}
	}
	return note
}

// checkHalt returns the error of a plan that must not be carried out.
func (w *tableWriter) checkHalt(ctx context.Context, conn *sql.Conn, p *plan) error {
	switch {
	case p.halt == nil:
		return nil
	case !p.halt.shown:
		return reel.Permanentf("%s", p.halt.reason)
	}
	ddl, err := w.statements(ctx, conn, p, true)
	if err != nil {
		return err
	}
	if p.halt.rename != "" {
		return reel.Permanentf("%s; nothing was written. Choose one of two ways on. (1) If it was renamed, run: %s (2) If it was dropped and the other is new, run: %s",
			p.halt.reason, p.halt.rename, strings.Join(ddl, "; "))
	}
	return reel.Permanentf("%s; nothing was written. To go on, run: %s", p.halt.reason, strings.Join(ddl, "; "))
}

// explain adds the way on to the rejects that need a column of text.
func (w *tableWriter) explain(ctx context.Context, conn *sql.Conn, t *Target, rejects reel.Rejects) error {
	ways := map[string]string{}
	for i := range rejects {
		m, ok := errors.AsType[*misfit](rejects[i].Cause)
		if !ok {
			continue
		}
		if ways[m.column] == "" {
			ways[m.column] = fmt.Sprintf("set `columns: {%q: text}`", m.column)
			if c := t.byName[m.column]; c != nil {
				p := t.newPlan()
				n := c.note
				n.Column = n.Column.As(reel.Column{Type: reel.TypeText})
				p.set(p.columns[c.place], n, true)
				ddl, err := w.statements(ctx, conn, p, true)
				if err != nil {
					return err
				}
				if len(ddl) > 0 {
					ways[m.column] += " and run: " + strings.Join(ddl, "; ")
				}
			}
		}
		rejects[i].Cause = fmt.Errorf("%w: to take it, %s", m.cause, ways[m.column])
	}
	return nil
}
