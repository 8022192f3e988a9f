package postgres

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// Load copies long runs, and sends the rest as scripts of many statements, whatever their tables.
func (d *sinkDialect) Load(ctx context.Context, conn *sql.Conn, runs sqlsink.Runs) (err error) {
	d.script = d.script[:0]
	flush := func() error {
		if len(d.script) == 0 {
			return nil
		}
		script := string(d.script)
		d.script = d.script[:0]
		return d.sender.Send(func() error { return sqldb.Exec(ctx, conn, script) })
	}
	for rows := range runs {
		var bulk func() error
		if t := rows.Target; t.Upsert && d.canStage || !t.Upsert && d.copyable[t.TableName] {
			bulk = func() error {
				if err := flush(); err != nil {
					return err
				}
				statement := copyStatement(t, rows.Shape)
				return d.sender.SendRun(ctx, rows, t.Upsert, func(stream *sqlsink.Stream) error {
					return withPgConn(conn, func(pg *pgconn.PgConn) error {
						_, err := pg.CopyFrom(ctx, stream, statement)
						return err
					})
				})
			}
		}
		err = sqlsink.LoadRuns(rows, bulk, func() error {
			d.script = append(d.statements.Append(d.script, rows, sqlsink.StatementRows, ""), ';')
			if len(d.script) < sqlsink.StatementBytes {
				return nil
			}
			return flush()
		})
		if err != nil {
			break
		}
	}
	if err == nil {
		err = flush()
	}
	return cmp.Or(d.sender.Wait(), err)
}

// copyStatement returns the one query that takes a run's stream, so that a table costs
// one round trip. An upsert goes through a stage, and leaves it to the server to say which keys are equal.
func copyStatement(t *sqlsink.Target, shape *sqlsink.Shape) string {
	columns := sqlsink.Names(shape.Columns)
	if !t.Upsert {
		return "COPY " + t.Quoted + " (" + columns + ") FROM STDIN"
	}
	return fmt.Sprintf(`CREATE TEMP TABLE %[4]s ON COMMIT DROP AS SELECT %[2]s, 0 AS _reel_place FROM %[1]s WITH NO DATA;
		COPY %[4]s FROM STDIN; SET LOCAL work_mem = '64MB';
		INSERT INTO %[1]s (%[2]s) OVERRIDING SYSTEM VALUE SELECT DISTINCT ON (%[3]s) %[2]s FROM %[4]s ORDER BY %[3]s, _reel_place DESC%[5]s; DROP TABLE %[4]s`,
		t.Quoted, columns, sqlsink.Names(t.Key), "pg_temp.reel_stage", sqlsink.OnConflict(t, shape))
}

func insertStatement(t *sqlsink.Target, s *sqlsink.Shape) (head, tail string) {
	if len(s.Columns) == 0 {
		return "INSERT INTO " + t.Quoted + " DEFAULT VALUES", ""
	}
	return "INSERT INTO " + t.Quoted + " (" + sqlsink.Names(s.Columns) + ") OVERRIDING SYSTEM VALUE VALUES ", sqlsink.OnConflict(t, s)
}

var literalEscapes = [256]byte{'\'': '\''}

// appendSinkLiteral relies on standard_conforming_strings, which Begin sets. The
// literal has no type, so the column reads it just as it would from COPY.
func appendSinkLiteral(dst []byte, _ *sqlsink.Column, text []byte) []byte {
	return append(sqlsink.AppendEscaped(append(dst, '\''), text, '\'', &literalEscapes), '\'')
}

// syntaxError is also how types such as tsquery and hstore refuse a value. It is a
// row's fault only if it comes from the statement itself, and not from a trigger.
const syntaxError = "42601"

// tryLoop runs a list of statements, each in a subtransaction, and leaves the
// refusals in a setting of the transaction. It catches the errors that Fault may
// call Refused, so any other ends the attempt.
const tryLoop = `DECLARE statement text; place int := 0; found json[] := '{}'; field text; detail text; origin text;
BEGIN
	FOREACH statement IN ARRAY ARRAY[%s]::text[] LOOP
		BEGIN
			EXECUTE statement;
		EXCEPTION WHEN OTHERS OR assert_failure THEN
			GET STACKED DIAGNOSTICS field = COLUMN_NAME, detail = PG_EXCEPTION_DETAIL, origin = PG_EXCEPTION_CONTEXT;
			IF SQLSTATE = '` + sequenceExhausted + `' OR SQLSTATE !~ '^(2[123]|54|P0)' AND split_part(origin, chr(10), 1) !~ ' RAISE( |$)'
				AND (SQLSTATE <> '` + syntaxError + `' OR strpos(origin, chr(10)) > 0) THEN
				RAISE;
			END IF;
			found := found || json_build_object('place', place, 'state', SQLSTATE, 'column', field, 'message', left(SQLERRM, 300), 'detail', left(detail, 300));
		END;
		place := place + 1;
	END LOOP;
	PERFORM set_config('reel.refusals', array_to_json(found)::text, true);
END`

// tryLoopBytes bounds the statements of one loop.
const tryLoopBytes = 4 << 20

type rowRefusal struct {
	Place                          int
	State, Column, Message, Detail string
}

// FindRejects costs two round trips for each tryLoopBytes of SQL, however many rows are bad.
func (d *sinkDialect) FindRejects(ctx context.Context, conn *sql.Conn, rows *sqlsink.Rows) error {
	var statement []byte
	for rows.Shape != nil {
		var indexes []int
		for d.script = d.script[:0]; rows.Shape != nil && len(d.script) < tryLoopBytes; {
			indexes = append(indexes, rows.Index)
			statement = d.statements.Append(statement[:0], rows, 1, "")
			d.script = append(appendSinkLiteral(d.script, nil, statement), ',')
		}
		loop := fmt.Appendf(nil, tryLoop, d.script[:len(d.script)-1])
		d.script = appendSinkLiteral(append(d.script[:0], "SET CONSTRAINTS ALL IMMEDIATE; DO "...), nil, loop)
		if err := sqldb.Exec(ctx, conn, string(d.script)); err != nil {
			return err
		}
		var found []byte
		if err := conn.QueryRowContext(ctx, "SELECT current_setting('reel.refusals')").Scan(&found); err != nil {
			return err
		}
		var refusals []rowRefusal
		if err := json.Unmarshal(found, &refusals); err != nil {
			return err
		}
		for _, r := range refusals {
			if raised := (&pgconn.PgError{Severity: "ERROR", Code: r.State, Message: r.Message}); sqlerr.Of(raised).Passes() {
				return raised // a trigger asks for another try
			}
			rows.Seek(indexes[r.Place])
			rows.Reject(rows.Index, r.field(rows), r.cause())
		}
		rows.Seek(indexes[len(indexes)-1] + 1)
	}
	return nil
}

var keyInDetail = regexp.MustCompile(`^Key \("?([^,]+?)"?\)=`)

// field names the column at fault in the present row. The server does so only
// for NOT NULL; otherwise it may quote the key or the value.
func (r rowRefusal) field(rows *sqlsink.Rows) string {
	if key := keyInDetail.FindStringSubmatch(r.Detail); key != nil {
		return key[1]
	}
	if r.Column != "" {
		return r.Column
	}
	const nul = `\u0000`
	var suspects []string
	for i, c := range rows.Shape.Columns {
		text := rows.Cells[i].Text
		quoted := len(text) > 0 && c.Base != "text" && c.Base != "varchar" && strings.Contains(r.Message, `"`+string(text)+`"`)
		if quoted || c.Base == "jsonb" && strings.HasPrefix(r.Detail, nul) && bytes.Contains(text, []byte(nul)) {
			suspects = append(suspects, c.Name)
		}
	}
	if len(suspects) != 1 {
		return ""
	}
	return suspects[0]
}

// cause leaves out the detail that only repeats the whole row.
func (r rowRefusal) cause() error {
	const uniqueViolation = "23505"
	if r.State == uniqueViolation && strings.Contains(r.Message, "_pkey") { // as the server names a primary key
		return sqlsink.KeyTaken(errors.New(r.Message + ": " + r.Detail))
	}
	if r.Detail == "" || strings.HasPrefix(r.Detail, "Failing row") {
		return errors.New(r.Message)
	}
	return errors.New(r.Message + ": " + r.Detail)
}
