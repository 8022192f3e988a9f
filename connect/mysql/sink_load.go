package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"strings"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// Load uses LOAD DATA for long runs of inserts, where the server allows it. It
// writes each other statement while the server works on the one before, but sends
// none before that has succeeded: an error may have ended the transaction.
func (d *sinkDialect) Load(ctx context.Context, conn *sql.Conn, rows *sqlsink.Rows) error {
	var sent errgroup.Group
	var bulk func() error
	if d.localInfile && !rows.Target.Upsert && !d.stream.Broke {
		bulk = func() error {
			if err := sent.Wait(); err != nil {
				return err
			}
			return d.loadData(ctx, conn, rows)
		}
	}
	err := sqlsink.LoadRuns(rows, bulk, func() error {
		d.statement = d.statements.Append(d.statement[:0], rows, sqlsink.StatementRows, "")
		statement := string(d.statement)
		err := sent.Wait()
		if err == nil && statement != "" {
			sent.Go(func() error { return sqldb.Exec(ctx, conn, statement) })
		}
		return err
	})
	if err = cmp.Or(sent.Wait(), err); err == nil {
		d.stream.Broke = false
	}
	return err
}

// loadData checks the counts, since LOCAL turns most errors into warnings. It
// does not ask what the warnings say: FindRejects does.
func (d *sinkDialect) loadData(ctx context.Context, conn *sql.Conn, rows *sqlsink.Rows) error {
	var fields, assignments []string
	for i, c := range rows.Shape.Columns {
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
	statement := fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s CHARACTER SET utf8mb4 (%s)", reader, rows.Target.Quoted, strings.Join(fields, ", "))
	if len(assignments) > 0 {
		statement += " SET " + strings.Join(assignments, ", ")
	}
	d.stream.Start(ctx, rows, false)
	mysql.RegisterReaderHandler(reader, func() io.Reader { return &d.stream })
	defer mysql.DeregisterReaderHandler(reader)
	result, err := conn.ExecContext(ctx, statement)
	if d.stream.Broke = d.Fault(err) == sqlsink.Refused; d.stream.Broke {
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
	if warnings > 0 || loaded != d.stream.Count || loaded == 0 {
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
