package sqlite

import (
	"context"
	"database/sql"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/typemap"
)

// NewSink returns a sink that writes each step into its tables exactly once. It is
// also a [reel.Describer], a [reel.Resolver] and a [reel.Undoer]. It does not
// touch the file. db may be any pool of modernc.org/sqlite's; the sink never
// closes it.
func NewSink(db *sql.DB, o SinkOptions) (reel.Sink, error) {
	return sqlsink.New(db, server, sinkDialect{}, sqlsink.Options(o))
}

type sinkDialect struct{}

func (sinkDialect) Session() (enter, leave string) { return "", "" }

func (sinkDialect) Begin(reel.Mark, bool) string { return "BEGIN IMMEDIATE" }

func (sinkDialect) InsertIfAbsent(insert string) string { return insert + " ON CONFLICT DO NOTHING" }

func (sinkDialect) Locate(context.Context, *sql.Conn) (database, schema string, err error) {
	return "", "main", nil
}

func (sinkDialect) Inspect(context.Context, *sql.Conn, *sqldb.Table) error { return nil }

func (sinkDialect) ColumnTypes(columns, _ reel.Columns) []string {
	return typemap.Spell(typemap.SQLite, columns)
}

func (sinkDialect) CreateTable(name sqldb.TableName, definitions []string, stepColumn string) []string {
	table := server.Quote(name.Name)
	ddl := []string{"CREATE TABLE " + table + " (" + strings.Join(definitions, ", ") + ")"}
	if stepColumn != "" {
		// A table that was renamed keeps its index, under this name.
		ddl = append(ddl, "CREATE INDEX IF NOT EXISTS "+server.Quote(name.Name+stepIndexSuffix)+" ON "+table+" ("+stepColumn+")")
	}
	return ddl
}

func (sinkDialect) CreateMarkers(name sqldb.TableName) []string {
	table := server.Quote(name.Name)
	columns := sqlsink.MarkerColumns("TEXT", "TEXT", "DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now'))")
	return []string{
		"CREATE TABLE " + table + " (" + columns + ")",
		"CREATE INDEX IF NOT EXISTS " + server.Quote(name.Name+"_newest") + " ON " + table + " (" + sqlsink.MarkerIndex + ")",
	}
}

func (sinkDialect) Fault(err error) sqlsink.Fault {
	switch primaryCode(err) {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return sqlsink.Locked
	case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return sqlsink.Refused
	case sqlite3.SQLITE_ERROR:
		if strings.Contains(err.Error(), "there is already an index named") { // it has no code of its own
			return sqlsink.Taken
		}
	}
	return sqlsink.Other
}
