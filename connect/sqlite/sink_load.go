package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// Load goes row by row, which costs no round trip here.
func (d sinkDialect) Load(ctx context.Context, conn *sql.Conn, runs sqlsink.Runs) error {
	prepared := preparedRows{}
	defer prepared.closeAll()
	for rows := range runs {
		if err := d.applyRows(ctx, conn, rows, prepared, false); err != nil {
			return err
		}
	}
	return nil
}

// FindRejects is needed only after a commit failed over a deferred foreign key. It
// asks after each row whether one is broken.
func (d sinkDialect) FindRejects(ctx context.Context, conn *sql.Conn, rows *sqlsink.Rows) error {
	prepared := preparedRows{}
	defer prepared.closeAll()
	return d.applyRows(ctx, conn, rows, prepared, true)
}

func (d sinkDialect) applyRows(ctx context.Context, conn *sql.Conn, rows *sqlsink.Rows, prepared preparedRows, checkDeferred bool) error {
	const mostStatements = 64
	// The driver starts a goroutine for each statement that can be cancelled.
	uncancelled := context.WithoutCancel(ctx)
	var args []any
	for ; rows.Shape != nil; rows.Next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		statement := prepared[rows.Shape]
		if statement == nil {
			if len(prepared) == mostStatements {
				prepared.closeAll()
			}
			var err error
			if statement, err = prepareRow(ctx, conn, rows); err != nil {
				return err
			}
			prepared[rows.Shape] = statement
		}
		args = args[:0]
		for i, c := range rows.Shape.Columns {
			args = append(args, boundValue(c, statement.affinities[i], &rows.Cells[i]))
		}
		var err error
		if checkDeferred {
			err = execAndCheckKeys(uncancelled, conn, statement.Stmt, args)
		} else {
			_, err = statement.ExecContext(uncancelled, args...)
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, errBrokenKey) && d.Fault(err) != sqlsink.Refused {
			return err
		}
		rejectRow(rows, err)
		// A trigger can roll everything back, and later rows would then commit one
		// by one. This fails, as it should, while the transaction lasts. Only its
		// text tells that failure from others: the code is the general SQLITE_ERROR.
		if _, err := conn.ExecContext(ctx, "BEGIN"); err != nil && !strings.Contains(err.Error(), "within a transaction") {
			return err
		}
	}
	return nil
}

// A preparedRow is the statement of a shape.
type preparedRow struct {
	*sql.Stmt
	affinities []affinity
}

type preparedRows map[*sqlsink.Shape]*preparedRow

func (p preparedRows) closeAll() {
	for _, statement := range p {
		statement.Close()
	}
	clear(p)
}

func prepareRow(ctx context.Context, conn *sql.Conn, rows *sqlsink.Rows) (_ *preparedRow, err error) {
	row := new(preparedRow)
	for _, c := range rows.Shape.Columns {
		row.affinities = append(row.affinities, affinityOf(c.Column))
	}
	row.Stmt, err = conn.PrepareContext(ctx, rowStatement(rows.Target, rows.Shape))
	return row, err
}

var errBrokenKey = errors.New("FOREIGN KEY constraint failed")

// execAndCheckKeys takes a row back if it leaves a deferred foreign key broken.
func execAndCheckKeys(ctx context.Context, conn *sql.Conn, statement *sql.Stmt, args []any) error {
	if err := sqldb.Exec(ctx, conn, "SAVEPOINT reel"); err != nil {
		return err
	}
	if _, err := statement.ExecContext(ctx, args...); err != nil {
		return err // the savepoint ends with the transaction
	}
	switch broken, err := breaksKeys(conn); {
	case err != nil:
		return err
	case !broken:
		return sqldb.Exec(ctx, conn, "RELEASE reel")
	}
	return cmp.Or(sqldb.Exec(ctx, conn, "ROLLBACK TO reel; RELEASE reel"), errBrokenKey)
}

// breaksKeys reports whether the transaction has left a deferred foreign key broken.
func breaksKeys(conn *sql.Conn) (bool, error) {
	var broken int
	err := conn.Raw(func(driverConn any) (err error) {
		if status, ok := driverConn.(sqlite.DBStatus); ok {
			broken, _, err = status.Status(sqlite.DBStatusDeferredFKs, false)
		}
		return err
	})
	return broken > 0, err
}

// rowStatement says OR ABORT to overrule a table that would ignore or replace rows.
func rowStatement(t *sqlsink.Target, s *sqlsink.Shape) string {
	values := "(" + strings.TrimSuffix(strings.Repeat("?, ", len(s.Columns)), ", ") + ")"
	switch {
	case s.Delete && len(s.Columns) == 0:
		return "DELETE FROM " + t.Quoted
	case s.Delete:
		return "DELETE FROM " + t.Quoted + " WHERE (" + sqlsink.Names(s.Columns) + ") = " + values
	case len(s.Columns) == 0:
		return "INSERT OR ABORT INTO " + t.Quoted + " DEFAULT VALUES"
	}
	return "INSERT OR ABORT INTO " + t.Quoted + " (" + sqlsink.Names(s.Columns) + ") VALUES " + values + sqlsink.OnConflict(t, s)
}

// boundValue reads text that the column's converter has checked.
func boundValue(c *sqlsink.Column, affinity affinity, cell *sqlsink.Cell) any {
	numeric := false
	switch {
	case c.Type == reel.TypeInteger, c.Type == reel.TypeBoolean:
		numeric = true
	case c.Type == reel.TypeFloat, c.Type == reel.TypeDecimal:
		numeric = affinity != makesText && string(cell.Text) != "NaN" // as a float it would become NULL
	case affinity == makesNumbers, affinity == makesFloats:
		_, numeric = schema.Places(cell.Text) // SQLite itself may miss the nearest float
	case takesAnyType(c.Column):
		numeric = cell.Kind == jsonrow.True || cell.Kind == jsonrow.False ||
			cell.Kind == jsonrow.Number && (schema.FitsInt64(cell.Text) || schema.FitsFloat(cell.Text))
	}
	switch {
	case cell.Kind == jsonrow.Null:
		return nil
	case c.Type == reel.TypeBytes:
		decoded, _ := hex.AppendDecode([]byte{}, cell.Text)
		return decoded
	case !numeric:
		return string(cell.Text)
	case c.Type != reel.TypeFloat && schema.FitsInt64(cell.Text):
		n, _ := strconv.ParseInt(string(cell.Text), 10, 64)
		return n
	}
	f, _ := strconv.ParseFloat(string(cell.Text), 64)
	return f
}

var (
	driverWording  = regexp.MustCompile(`^constraint failed: | \(\d+\)$`)
	columnInReason = regexp.MustCompile(`^(?:NOT NULL|UNIQUE) constraint failed: [^,]*\.([^,]+)$`)
)

func rejectRow(rows *sqlsink.Rows, err error) {
	reason, field := driverWording.ReplaceAllString(err.Error(), ""), ""
	if match := columnInReason.FindStringSubmatch(reason); match != nil {
		field = match[1]
	}
	cause := errors.New(reason)
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY {
		cause = sqlsink.KeyTaken(cause)
	}
	rows.Reject(rows.Index, field, cause)
}
