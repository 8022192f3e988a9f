package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/sql/sqldb"
)

// lookWithoutCreating is lookAt for callers that must not even make a database file.
func (s *sink) lookWithoutCreating(ctx context.Context, writers ...*tableWriter) error {
	err := s.session(sqldb.OnlyReading(ctx), func(ctx context.Context, conn *sql.Conn) error { return s.lookAt(ctx, conn, writers...) })
	if s.server.System != "sqlite" || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, w := range writers {
		w.target = s.newTarget(&sqldb.Table{TableName: w.listing.name()})
	}
	s.home.target = s.newTarget(&sqldb.Table{TableName: s.pattern})
	return nil
}

// look reads what the catalog says of the sink's home.
func (s *sink) look(ctx context.Context, conn *sql.Conn) error { return s.lookAt(ctx, conn) }

// lookAt reads the catalog into the targets of the sink's home and of some writers.
// What holds for all of them, it asks once.
func (s *sink) lookAt(ctx context.Context, conn *sql.Conn, writers ...*tableWriter) (err error) {
	if s.database, s.defaultSchema, err = s.dialect.Locate(ctx, conn); err != nil {
		return err
	}
	if err := s.dialect.CheckName(withoutPlaceholders(s.pattern.Name), false); err != nil {
		return reel.Permanentf("no table can be called %q, as %w: choose another name", s.options.Table, err)
	}
	if err := s.noteFile(ctx, conn); err != nil {
		return err
	}
	clear(s.marked)
	if err := s.home.look(ctx, conn); err != nil || !s.routes() || len(writers) == 0 {
		return err
	}
	names, err := s.readCatalog(ctx, conn, s.pattern.Name)
	for i := 0; i < len(writers) && err == nil; i++ {
		err = writers[i].lookIn(ctx, conn, names)
	}
	return err
}

var withoutPlaceholders = strings.NewReplacer(route.Table, "x", route.Schema, "x").Replace

// look reads the catalog into w.target. It follows a look of the sink's.
func (w *tableWriter) look(ctx context.Context, conn *sql.Conn) error {
	switch {
	case w.isRouted():
		names, err := w.readCatalog(ctx, conn, w.listing.Table)
		if err != nil {
			return err
		}
		return w.lookIn(ctx, conn, names)
	case route.Varies(w.pattern.Schema):
		return w.see(ctx, conn, w.missing(sqldb.TableName{Name: w.pattern.String()}))
	case w.routes():
		return w.see(ctx, conn, w.missing(w.pattern))
	}
	table, err := w.server.Lookup(ctx, conn, w.options.Table) // the user's spelling, in which case may not matter
	switch {
	case errors.Is(err, sqldb.ErrNoTable):
		table = w.missing(w.pattern)
	case err != nil:
		return err
	case table.View:
		return reel.Permanentf("%q is a view: name the table behind it", table.String())
	}
	return w.see(ctx, conn, table)
}

// lookIn is look for a routed table, whose name is exact.
func (w *tableWriter) lookIn(ctx context.Context, conn *sql.Conn, names catalog) error {
	table, err := w.describeExactly(ctx, conn, names, w.place())
	if err != nil {
		return err
	}
	isView := table != nil && table.View
	if table == nil || isView {
		table = w.missing(w.place())
	}
	if err = w.see(ctx, conn, table); err == nil && isView {
		w.target.taken = badName(w.name, errors.New("a view has that name"))
	}
	return err
}

// describeExactly returns nil if there is no such table.
func (s *sink) describeExactly(ctx context.Context, conn *sql.Conn, names catalog, name sqldb.TableName) (*sqldb.Table, error) {
	spelled, exists := names[s.fold(name)]
	if !exists {
		return nil, nil
	}
	table := &sqldb.Table{TableName: spelled}
	if err := s.server.Describe(ctx, conn, table); err != nil {
		return nil, fmt.Errorf("describe table %q: %w", spelled, err)
	}
	return table, nil
}

// missing describes a table that is yet to be created.
func (s *sink) missing(name sqldb.TableName) *sqldb.Table {
	table := &sqldb.Table{TableName: name, Database: s.database}
	table.Schema = cmp.Or(table.Schema, s.defaultSchema)
	if s.database == s.defaultSchema { // the server has no schemas within its databases
		table.Database = table.Schema
	}
	return table
}

// see makes a table the writer's target, if it is fit to write to.
func (w *tableWriter) see(ctx context.Context, conn *sql.Conn, table *sqldb.Table) error {
	if len(table.Columns) > 0 {
		if err := w.dialect.Inspect(ctx, conn, table); err != nil {
			return err
		}
	}
	t, err := w.writable(table)
	if err != nil {
		return err
	}
	if err := w.examine(ctx, conn, t); err != nil {
		return err
	}
	if t.hasMarkers, err = w.findMarkers(ctx, conn, t.markers()); err != nil {
		return err
	}
	w.target = t
	delete(w.links, t.Schema)
	return nil
}

// findMarkers reports whether a schema has reel_commits, which must be fit to write to.
func (s *sink) findMarkers(ctx context.Context, conn *sql.Conn, name sqldb.TableName) (bool, error) {
	if found, known := s.marked[name.Schema]; known {
		return found, nil
	}
	names, err := s.readCatalog(ctx, conn, markersTable)
	if err != nil {
		return false, err
	}
	table, err := s.describeExactly(ctx, conn, names, name)
	if table != nil {
		err = s.dialect.Inspect(ctx, conn, table)
	}
	if err == nil {
		s.marked[name.Schema] = table != nil
	}
	return table != nil, err
}
