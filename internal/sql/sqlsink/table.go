package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A tableWriter is the part of a sink that there is one of for each table. The
// session, the transaction and the marker are the sink's.
type tableWriter struct {
	*sink
	// name is the table's, as a message shows it.
	name   string
	target *Target // as last seen; nil before the first look
	rows   Rows
	// warned is true once [tableWriter.warnUndeclared] has had something to say.
	warned bool

	// listing is zero unless the table is a routed one. listed is true once it is stored.
	listing listing
	listed  bool
	// part is the table's in step, which is being written.
	step *step
	part *part

	// recalled is true once the strays and the sources have been loaded under this claim.
	recalled bool
	// sources name the tables whose records an upsert has put here. The first storedSources are stored.
	sources       []string
	storedSources int
	sourceNames   schema.Cache[string]
}

func (w *tableWriter) isRouted() bool { return w != w.home }

func (s *sink) newWriter(name string) *tableWriter {
	return &tableWriter{sink: s, name: name, rows: Rows{round: s.options.Round}}
}

// define runs DDL, and shows it beside an error.
func (s *sink) define(ctx context.Context, conn *sql.Conn, ddl []string) error {
	for _, statement := range ddl {
		if err := s.dialect.Define(ctx, conn, statement); err != nil {
			return notDefined(ddl, err)
		}
	}
	return nil
}

func notDefined(ddl []string, cause error) error {
	return fmt.Errorf("%w: mend that, or adapt this and run it yourself: %s", cause, strings.Join(ddl, "; "))
}

func notShown(ddl []string) error {
	return reel.Permanentf("the catalog does not show the result of %s: check the name and the user's grants", ddl[0])
}

// confirm looks whether some DDL, which ended with failure or nil, has had its effect.
func (w *tableWriter) confirm(ctx context.Context, conn *sql.Conn, ddl []string, failure error, done func(*Target) bool) error {
	err := w.look(ctx, conn)
	switch {
	case err == nil && done(w.target):
		return nil
	case failure != nil:
		return failure
	case err != nil:
		return err
	}
	return notShown(ddl)
}

// prepareNotes creates reel_commits in the table's schema if it is missing, and a
// schema that the records name.
func (w *tableWriter) prepareNotes(ctx context.Context, conn *sql.Conn) error {
	t := w.target
	if t.hasMarkers = t.hasMarkers || w.marked[t.Schema]; t.hasMarkers {
		return nil
	}
	if w.listing.Schema != "" {
		if err := w.prepareSchema(ctx, conn, t.Schema); err != nil {
			return err
		}
	}
	ddl := w.dialect.CreateMarkers(t.markers())
	failure := w.transact(ctx, conn, w.dialect.Begin(reel.Mark{}, false), func() error { return w.define(ctx, conn, ddl) })
	delete(w.marked, t.Schema)
	return w.confirm(ctx, conn, ddl, failure, func(t *Target) bool { return t.hasMarkers })
}

// prepareSchema asks first, since IF NOT EXISTS needs the right to create even where there is no need to.
func (s *sink) prepareSchema(ctx context.Context, conn *sql.Conn, name string) error {
	if found, err := s.hasSchema(ctx, conn, name); found || err != nil {
		return err
	}
	failure := s.define(ctx, conn, []string{"CREATE SCHEMA " + s.server.Quote(name)})
	if found, _ := s.hasSchema(ctx, conn, name); found { // if by another process
		return nil
	}
	return failure
}

func (s *sink) hasSchema(ctx context.Context, conn *sql.Conn, name string) (found bool, _ error) {
	var listed string
	err := sqldb.Each(ctx, conn, "SELECT schema_name FROM information_schema.schemata", nil, []any{&listed},
		func() { found = found || s.dialect.Fold(listed) == s.dialect.Fold(name) })
	return found, err
}
