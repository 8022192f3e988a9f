package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/typemap"
)

// NewSink returns a sink that writes each step into its tables exactly once. It is
// also a [reel.Describer], a [reel.Resolver] and a [reel.Undoer]. It does not
// connect. db may be any pool of pgx's; the sink never closes it, and sets
// nothing that outlasts a transaction.
func NewSink(db *sql.DB, o SinkOptions) (reel.Sink, error) {
	return sqlsink.New(db, server, &sinkDialect{
		copyable:   map[sqldb.TableName]bool{},
		sequences:  map[string]sequenceRights{},
		types:      valueTypes{},
		surveys:    map[string]survey{},
		statements: sqlsink.Statements{Insert: insertStatement, Literal: appendSinkLiteral, DistinctKeys: true},
	}, sqlsink.Options(o))
}

type sinkDialect struct {
	copyable   map[sqldb.TableName]bool // whether COPY does what INSERT would
	types      valueTypes
	sequences  map[string]sequenceRights
	surveys    map[string]survey // by table
	canStage   bool
	statements sqlsink.Statements
	sender     sqlsink.Sender
	script     []byte
}

func (*sinkDialect) Session() (enter, leave string) { return "", "" }

// Begin names the session after the step. A worker that freezes in the middle
// of a COPY is not idle, so no timeout ends it: whoever settles its step does,
// having found it by that name.
func (*sinkDialect) Begin(m reel.Mark, settling bool) string {
	name := appendSinkLiteral(nil, nil, fmt.Appendf(nil, "reel %s step %d", m.ID, m.Step))
	timeout := sqldb.IdleTransactionTimeout.Milliseconds()
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d;
		SET LOCAL client_encoding = UTF8; SET LOCAL standard_conforming_strings = on; SET LOCAL TimeZone = UTC; SET LOCAL array_nulls = on;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; `, timeout)
	if !settling {
		return begin + fmt.Sprintf("SET LOCAL application_name = %s", name)
	}
	return begin + fmt.Sprintf(`SET LOCAL lock_timeout = '3s'; SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = %s AND usename = current_user AND datname = current_database() AND state = 'active'
		AND wait_event = 'ClientRead' AND query_start < now() - interval '%d ms'`, name, timeout)
}

func (*sinkDialect) InsertIfAbsent(insert string) string { return insert + " ON CONFLICT DO NOTHING" }

func (d *sinkDialect) Locate(ctx context.Context, conn *sql.Conn) (database, schema string, err error) {
	err = conn.QueryRowContext(ctx, "SELECT current_database(), coalesce(current_schema(), 'public'), has_database_privilege(current_database(), 'TEMP')").
		Scan(&database, &schema, &d.canStage)
	return database, schema, err
}

func (*sinkDialect) ColumnTypes(columns, _ reel.Columns) []string {
	return typemap.Spell(typemap.Postgres, columns)
}

// CreateTable leaves the step column without an index, which RemoveStep does without.
func (*sinkDialect) CreateTable(name sqldb.TableName, definitions []string, _ string) []string {
	return []string{"CREATE TABLE " + server.QuoteTable(name) + " (" + strings.Join(definitions, ", ") + ")"}
}

func (*sinkDialect) CreateMarkers(name sqldb.TableName) []string {
	table := server.QuoteTable(name)
	return []string{
		"CREATE TABLE " + table + " (" + sqlsink.MarkerColumns("TEXT", "TEXT", "TIMESTAMPTZ NOT NULL DEFAULT now()") + ")",
		"CREATE INDEX ON " + table + " (" + sqlsink.MarkerIndex + ")",
	}
}

func (*sinkDialect) Fault(err error) sqlsink.Fault {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(failure.Code) < 2 {
		return sqlsink.Other
	}
	switch code, class := failure.Code, failure.Code[:2]; {
	case code == "55P03", code == "40P01":
		return sqlsink.Locked
	case code == "42P07", code == "42710":
		return sqlsink.Taken
	case code == sequenceExhausted, sqlerr.Of(failure).Passes():
	case class == "21", class == "22", class == "23", class == "54", class == "P0", code == syntaxError, failure.Routine == "exec_stmt_raise":
		return sqlsink.Refused
	}
	return sqlsink.Other
}
