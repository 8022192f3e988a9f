package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/reel/reel"
)

// describeColumns adds to info what the table needs for the records of a schema, which
// may be nil, and fails if it cannot take them. The target is fresh.
func (w *tableWriter) describeColumns(ctx context.Context, source *reel.Schema, info *reel.SinkInfo) error {
	describe := func(ctx context.Context, conn *sql.Conn) error { return w.describePlan(ctx, conn, source, info) }
	if !w.target.exists { // which needs no connection, and its database may not exist either
		return describe(ctx, nil)
	}
	return w.session(ctx, describe)
}

// peekLayout is readLayout for a caller that changes nothing. The note may be pending
// or outdated, so no step is written by it.
func (w *tableWriter) peekLayout(ctx context.Context, conn *sql.Conn) (err error) {
	if w.target.exists {
		err = w.readLayout(ctx, conn)
	} else {
		w.attach(w.target, layoutNote{}, 0, false)
	}
	w.target.layout.read = false
	return err
}

func (w *tableWriter) describePlan(ctx context.Context, conn *sql.Conn, source *reel.Schema, info *reel.SinkInfo) error {
	if err := w.peekLayout(ctx, conn); err != nil {
		return err
	}
	t := w.target
	p := t.newPlan()
	if source != nil {
		p.takeSchema(source)
		if err := p.checkListed(source.Columns); err != nil {
			return err
		}
		// Only a server's description is sure to list every field.
		if _, lacking := p.lackingKey(); lacking == nil || slices.ContainsFunc(source.Columns, func(c reel.Column) bool { return c.System != "" }) {
			p.expectKey()
		}
		info.Warnings = append(info.Warnings, p.narrowings(source.Columns)...)
	}
	p.finish()
	if err := w.checkHalt(ctx, conn, p); err != nil {
		return err
	}
	warnings, err := w.undeclared(ctx, conn)
	if err != nil {
		return err
	}
	info.Warnings = append(info.Warnings, warnings...)
	var ddl []string
	if !t.exists && (!p.born || slices.ContainsFunc(p.columns, func(c *planned) bool { return c.note.Column.Type == "" })) {
		ddl = []string{fmt.Sprintf("-- table %s is created from the fields of the first step", t.Quoted)}
	} else {
		ddl, err = w.statements(ctx, conn, p, false)
	}
	info.Setup = append(info.Setup, ddl...)
	forecastIn(ctx).noteDescribed(t, ddl)
	return err
}

// checkListed fails if every record of a source would be a reject for one of its columns.
func (p *plan) checkListed(listed reel.Columns) error {
	p.record++
	for _, from := range listed {
		if from.Type == "" && p.t.exists && p.mayAdd(false) && p.t.needsColumn(from.Name) {
			continue // its first value will tell its type
		}
		c, _, err := p.resolve(from.Name, newcomer{has: func(name string) bool { return listed.Find(name) != nil }, mayAdd: p.mayAdd(from.Type != ""), typed: from.Type != ""})
		if err != nil {
			return reel.Permanentf("the source has a column %q: %w", from.Name, err)
		}
		for _, counter := range p.t.counters {
			if c != nil && counter.Column == c.was && counter.Denied != nil {
				return reel.Permanent(counter.Denied)
			}
		}
	}
	return nil
}

// judgeTrial judges a batch for a trial, and returns the DDL of a table that is missing.
// A trial alters no table, which would lock readers out. It passes over the fields that
// would get a column, and tries no record from the first that needs another change.
func (w *tableWriter) judgeTrial(ctx context.Context, conn *sql.Conn, b *reel.Batch) (p *plan, create []string, err error) {
	t := w.target
	p = t.planFor(b, new(watcher))
	if err := w.checkHalt(ctx, conn, p); err != nil {
		return nil, nil, err
	}
	if err := w.forecast(ctx, conn, p); err != nil {
		return nil, nil, err
	}
	if !t.exists {
		p.until = len(b.Records)
	}
	w.rows.ruling = &ruling{batch: b, rejects: p.rejects, until: p.until, trial: true}
	if err := w.explain(ctx, conn, t, p.rejects); err != nil || t.exists || !p.born {
		return p, nil, err
	}
	if p.ownKey { // it would go as soon as it was in the way
		for _, c := range p.columns {
			c.note.Column.NotNull, c.note.Column.Key = c.note.Column.NotNull && c.note.Column.Key == 0, 0
		}
		p.key = nil
	}
	create, err = w.statements(ctx, conn, p, false)
	return p, create, err
}

// awaited names the columns that the plan adds.
func (p *plan) awaited() (names []string) {
	for _, c := range p.columns[len(p.t.columns):] {
		names = append(names, c.name)
	}
	return names
}
