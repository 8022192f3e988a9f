package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/sql/sqldb"
)

// ownPrefix starts the name of every table of reel's: its markers, stages and ledger.
const ownPrefix = "reel_"

// Routes is the part of a [Dialect] that records which name their tables need.
type Routes interface {
	// CheckRouted says why a record cannot name this table, beyond CheckName. An empty
	// Schema is one that the user has chosen.
	CheckRouted(name sqldb.TableName) error
	// Fold gives the same for all names of a table or a schema that the server takes
	// for one. It follows Locate.
	Fold(name string) string
	// Links returns a query for the foreign keys of a schema's tables. It gives the
	// schema and name of each referring table, and those of the referred one.
	Links(schema string) (query string, args []any)
}

// A routing is where the records of one schema go, or why they are rejects.
type routing struct {
	to    *tableWriter
	cause error
}

// routes reports whether the records say which table they go to.
func (s *sink) routes() bool { return route.Varies(s.options.Table) }

// checkPattern fails if no record could fill the pattern in.
func (s *sink) checkPattern() error {
	switch {
	case !s.routes():
	case s.pattern.Schema != "" && s.server.System == "sqlite":
		return fmt.Errorf("SQLite has no schemas: write the table as %s_%s", s.pattern.Schema, s.pattern.Name)
	case isOwn(s.pattern.Name):
		return fmt.Errorf("the names that start with %s are reel's own: start the table with something else", ownPrefix)
	}
	return nil
}

func isOwn(name string) bool { return strings.HasPrefix(strings.ToLower(name), ownPrefix) }

// fold returns the key under which the sink knows a table.
func (s *sink) fold(name sqldb.TableName) sqldb.TableName {
	return sqldb.TableName{Schema: s.dialect.Fold(name.Schema), Name: s.dialect.Fold(name.Name)}
}

// route finds the table for the records of a schema, which may be nil. A cause that is
// permanent stops the run. A table that is new stays unlisted until a step needs it.
func (s *sink) route(source *reel.Schema) routing {
	if !s.routes() {
		return routing{to: s.home}
	}
	name, err := s.fill(source)
	if err != nil {
		return routing{cause: err}
	}
	w := s.tables[s.fold(name)]
	switch {
	case w == nil && len(s.tables) >= limit.Tables:
		return routing{cause: route.ErrTooMany}
	case w == nil:
		w = s.admit(listing{Schema: name.Schema, Table: name.Name})
	case w.listing.name() != name:
		return routing{cause: fmt.Errorf("its table %q differs from %q only in case, which this server ignores: set .table to one spelling in a record transform", name, w.name)}
	}
	switch from := w.listing.From; {
	case !strings.Contains(s.options.Table, route.Table), source.Namespace == "", source.Namespace == from:
	case from == "":
		w.listing.From, w.listed = source.Namespace, false
	default:
		return routing{cause: reel.Permanentf("tables of the schemas %q and %q would both be written to %q: tell them apart with %s in the sink's table, or rename one in a record transform",
			from, source.Namespace, w.name, route.Schema)}
	}
	s.unlisted = s.unlisted || !w.listed
	return routing{to: w}
}

// fill fills in the two parts of the pattern one by one, so that each stays one identifier.
// The name has no schema if that is the markers'.
func (s *sink) fill(source *reel.Schema) (name sqldb.TableName, err error) {
	if name.Name, err = route.Fill(s.pattern.Name, source, checkIsText); err != nil {
		return name, err
	}
	if route.Varies(s.pattern.Schema) {
		if name.Schema, err = route.Fill(s.pattern.Schema, source, checkIsText); err != nil {
			return name, err
		}
	}
	if isOwn(name.Name) {
		err = fmt.Errorf("the names that start with %s are reel's own", ownPrefix)
	}
	if err = cmp.Or(err, s.dialect.CheckName(name.Name, false), s.dialect.CheckName(name.Schema, false), s.dialect.CheckRouted(name)); err != nil {
		return name, badName(name.String(), err)
	}
	return name, nil
}

func badName(name string, cause error) error {
	return fmt.Errorf("its table cannot be called %.140q, as %w: set .table in a record transform", name, cause)
}

func checkIsText(name string) error {
	if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return errors.New("a name must be UTF-8 text without NUL")
	}
	return nil
}

// likeAny returns a LIKE pattern that matches at least the names that a pattern can give.
var likeAny = strings.NewReplacer(route.Table, "%", route.Schema, "%", `\`, "_").Replace

// A catalog has the names of some of the server's tables, by [sink.fold].
type catalog map[sqldb.TableName]sqldb.TableName

// readCatalog lists the tables that a name or a pattern can stand for, and maybe more.
func (s *sink) readCatalog(ctx context.Context, conn *sql.Conn, pattern string) (catalog, error) {
	names, err := s.server.Tables(ctx, conn, likeAny(pattern))
	found := make(catalog, len(names))
	for _, name := range names {
		found[s.fold(name)] = name
	}
	return found, err
}
