package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/sql/sqlvars"
)

var (
	syntax = sqlsource.Syntax{
		Comment: `--[^\n\r]*`, Literal: `[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"(?:[^"]|"")*"`, Parameter: `\$\d+`, Nesting: true,
		Vars: sqlvars.Postgres,
	}
	sorting = regexp.MustCompile(`^\s*(->\s+)?Sort  `)
)

// resultAttributes gives a result's columns the shape of rows of pg_attribute.
const resultAttributes = `SELECT attnum::int2, ''::name AS attname, atttypid, atttypmod, false AS attnotnull,
	''::"char" AS attgenerated, ''::"char" AS attidentity, 0::oid AS attrelid
	FROM unnest($1::text::oid[], $2::text::int4[]) WITH ORDINALITY a(atttypid, atttypmod, attnum)`

func describeQuery(ctx context.Context, conn *sql.Conn, relation string, t *sqldb.Table) error {
	var fields []pgconn.FieldDescription
	err := withPgConn(conn, func(pg *pgconn.PgConn) error {
		statement, err := pg.Prepare(ctx, "", "SELECT * FROM "+relation, nil)
		if err == nil {
			fields = statement.Fields
		}
		return err
	})
	if err != nil {
		return err
	}
	var types, modifiers []string
	for _, f := range fields {
		types, modifiers = append(types, fmt.Sprint(f.DataTypeOID)), append(modifiers, fmt.Sprint(f.TypeModifier))
	}
	array := func(items []string) string { return "{" + strings.Join(items, ",") + "}" }
	if err := describeColumns(ctx, conn, resultAttributes, []any{array(types), array(modifiers)}, t); err != nil {
		return err
	}
	for i := range t.Columns {
		t.Columns[i].Name = fields[i].Name
	}
	return conn.QueryRowContext(ctx, "SELECT current_database()").Scan(&t.Database)
}

// isolate rolls the setup back. That undoes SET and CREATE alike, and a pooler
// keeps a transaction on one server connection.
var isolate = sqldb.Session{Enter: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL client_encoding = UTF8", Leave: "ROLLBACK"}.Around

var deniedObject = regexp.MustCompile(`^permission denied for (schema|table|view|materialized view|foreign table) (.+)$`)

func missingGrant(ctx context.Context, conn *sql.Conn, err error, table sqldb.TableName) string {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.Code != "42501" {
		return ""
	}
	var user string
	denied := deniedObject.FindStringSubmatch(refusal.Message)
	if denied == nil || conn.QueryRowContext(ctx, "SELECT current_user").Scan(&user) != nil {
		return ""
	} else if denied[1] == "schema" {
		return "GRANT USAGE ON SCHEMA " + server.Quote(denied[2]) + " TO " + server.Quote(user)
	}
	if table.Name != denied[2] {
		// The message has no schema. Without one, the name still serves a reader.
		table = sqldb.TableName{Name: denied[2]}
		_ = conn.QueryRowContext(ctx, `SELECT min(nspname::text) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE relname = $1::text AND NOT has_table_privilege(c.oid, 'SELECT') HAVING count(*) = 1`, table.Name).Scan(&table.Schema)
	}
	return "GRANT SELECT ON " + server.QuoteTable(table) + " TO " + server.Quote(user)
}
