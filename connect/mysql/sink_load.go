package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// Load uses LOAD DATA for long runs of inserts, where the server allows it.
func (d *sinkDialect) Load(ctx context.Context, conn *sql.Conn, runs sqlsink.Runs) (err error) {
	for rows := range runs {
		var bulk func() error
		if t := rows.Target; d.localInfile && !t.Upsert && !d.bulkBroke {
			bulk = func() error {
				shape := rows.Shape
				return d.sender.SendRun(ctx, rows, false, func(stream *sqlsink.Stream) error { return d.loadData(ctx, conn, t, shape, stream) })
			}
		}
		err = sqlsink.LoadRuns(rows, bulk, func() error {
			if d.statement = d.statements.Append(d.statement[:0], rows, sqlsink.StatementRows, ""); len(d.statement) == 0 {
				return nil
			}
			statement := string(d.statement)
			return d.sender.Send(func() error { return sqldb.Exec(ctx, conn, statement) })
		})
		if err != nil {
			break
		}
	}
	err = cmp.Or(d.sender.Wait(), err)
	d.bulkBroke = errors.Is(err, sqlsink.ErrBulkBroke) || d.bulkBroke && err != nil
	return err
}

// loadData checks the counts, since LOCAL turns most errors into warnings. It
// does not ask what the warnings say: FindRejects does.
func (d *sinkDialect) loadData(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, shape *sqlsink.Shape, stream *sqlsink.Stream) error {
	var fields, assignments []string
	for i, c := range shape.Columns {
		field := fmt.Sprintf("@reel_%d", i)
		switch {
		case c.Type == reel.TypeBytes:
			assignments = append(assignments, c.Quoted+" = UNHEX("+field+")")
		case c.Base == "bit":
			assignments = append(assignments, c.Quoted+" = CAST("+field+" AS UNSIGNED)")
		default:
			field = c.Quoted
		}
		fields = append(fields, field)
	}
	reader := rand.Text()
	statement := fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s CHARACTER SET utf8mb4 (%s)", reader, t.Quoted, strings.Join(fields, ", "))
	if len(assignments) > 0 {
		statement += " SET " + strings.Join(assignments, ", ")
	}
	mysql.RegisterReaderHandler(reader, func() io.Reader { return stream })
	defer mysql.DeregisterReaderHandler(reader)
	result, err := conn.ExecContext(ctx, statement)
	if d.Fault(err) == sqlsink.Refused {
		return sqlsink.ErrBulkBroke // the driver hangs up after any error of LOAD DATA
	}
	if err != nil {
		return err
	}
	loaded, err := result.RowsAffected()
	if err != nil {
		return err
	}
	var warnings int
	if err := conn.QueryRowContext(ctx, "SHOW COUNT(*) WARNINGS").Scan(&warnings); err != nil {
		return err
	}
	if warnings > 0 || loaded != stream.Count || loaded == 0 {
		return sqlsink.ErrAltered
	}
	return nil
}

// keyClash fails with error 1242 when it is evaluated.
const keyClash = "(SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE RAND() < 2)"

func insertStatement(t *sqlsink.Target, s *sqlsink.Shape) (head, tail string) {
	if len(s.Columns) == 0 {
		return "INSERT INTO " + t.Quoted + " VALUES ()", ""
	}
	head = "INSERT INTO " + t.Quoted + " (" + sqlsink.Names(s.Columns) + ") VALUES "
	if !t.Upsert {
		return head, ""
	}
	// A conflict in any unique index leads to the update, even of a row with
	// another key. The first assignment fails in that case.
	var same []string
	for _, c := range t.Key {
		same = append(same, c.Quoted+" <=> VALUES("+c.Quoted+")")
	}
	tail = fmt.Sprintf(" ON DUPLICATE KEY UPDATE %[1]s = IF(%[2]s OR %[3]s = 1, %[1]s, NULL)", t.Key[0].Quoted, strings.Join(same, " AND "), keyClash)
	for _, c := range s.Columns {
		if !c.IsKey || c.Respells() {
			tail += ", " + c.Quoted + " = VALUES(" + c.Quoted + ")"
		}
	}
	return head, tail
}

var literalEscapes = [256]byte{'\'': '\'', '\\': '\\', 0: '0'}

// appendSinkLiteral relies on the session's sql_mode and character set. Exact
// numbers go bare, since the server compares a quoted one as a float.
func appendSinkLiteral(dst []byte, c *sqlsink.Column, text []byte) []byte {
	switch c.Type {
	case reel.TypeInteger, reel.TypeDecimal:
		return append(dst, text...) // the converter lets only digits through
	case reel.TypeBytes:
		return append(append(append(dst, "_binary x'"...), text...), '\'')
	}
	return append(sqlsink.AppendEscaped(append(dst, '\''), text, '\\', &literalEscapes), '\'')
}
