package postgres

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// NewSource returns a source that reads rows in the order of a cursor. It
// does not connect. Any pool of pgx connections will do; it is never closed.
func NewSource(db *sql.DB, o SourceOptions) (reel.Source, error) {
	return sqlsource.New(sourceDialect, db, sqlsource.Options(o))
}

var sourceDialect = &sqlsource.Dialect{
	Dialect: server, RowValues: true, Field: sourceField, Query: readRows, Fence: sourceFence, Lineage: lineage, Literal: literal,
	Syntax: syntax, DescribeQuery: describeQuery, Isolate: isolate, Sorting: sorting, Explain: "EXPLAIN", Grant: missingGrant,
}

// readSettings last for one transaction. They fix the text of values, and keep
// a planner without statistics from sorting the rest of the table for each page.
const readSettings = `SELECT set_config('client_encoding', 'UTF8', true), set_config('TimeZone', 'UTC', true),
	set_config('DateStyle', 'ISO', true), set_config('IntervalStyle', 'postgres', true), set_config('bytea_output', 'hex', true),
	set_config('extra_float_digits', '1', true), set_config('enable_sort', 'off', true), set_config('jit', 'off', true),
	set_config('transaction_read_only', 'on', true)`

// readRows sends the settings and the statement together, which makes them one
// transaction and one round trip, with no named statement.
func readRows(ctx context.Context, conn *sql.Conn, s *sqlsource.Statement, visit func([][]byte) error) error {
	args := make([][]byte, len(s.Args))
	for i, arg := range s.Args {
		args[i] = arg.([]byte)
	}
	var batch pgconn.Batch
	batch.ExecParams(readSettings, nil, nil, nil, nil)
	batch.ExecParams(s.SQL, args, nil, nil, nil)
	return withPgConn(conn, func(pg *pgconn.PgConn) error {
		ctx, abandon := context.WithCancel(ctx)
		defer abandon()
		results := pg.ExecBatch(ctx, &batch)
		for wanted := false; results.NextResult(); wanted = true {
			rows := results.ResultReader()
			for wanted && rows.NextRow() {
				if err := visit(rows.Values()); err != nil {
					abandon()
					_ = results.Close() // it reports the cancellation
					return err
				}
			}
			_, _ = rows.Close() // results keeps the error
		}
		err := results.Close()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "25006" {
			return sqlsource.Writes(err)
		}
		return err
	})
}

// sourceField keeps a cursor as the server's own text, which the server reads
// back as the column's type.
func sourceField(c *sqldb.Column, ref string, o sqlsource.Options) sqlsource.Field {
	f := sqlsource.Field{Select: ref, Order: ref, Place: ref, Position: schema.AppendText, Operand: bindPosition}
	if c.Element == "" {
		f.Encode = valueEncoder(c.Base, o)
	} else {
		f.Encode = arrayEncoder(c.Element, o)
	}
	switch {
	case c.Base == "json":
		f.Order = ""
	case c.Type == reel.TypeInteger:
		f.Position = schema.AppendNumber
	}
	return f
}

func bindPosition(s *sqlsource.Statement, position []byte) (string, error) {
	return s.Bind(append([]byte{}, keyset.Unquoted(position)...)), nil // nil would be NULL
}

var quotingEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// literal means the same whatever standard_conforming_strings is.
func literal(value any) string { return "E'" + quotingEscapes.Replace(string(value.([]byte))) + "'" }
