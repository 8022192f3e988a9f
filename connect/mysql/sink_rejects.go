package mysql

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// MySQL has no anonymous loop with an error handler, and a pool need not allow
// several statements at once. INSERT IGNORE does go on past a bad row, but most
// of its warnings do not say which row that was. So each row begins by raising a
// harmless warning with its place, and the others belong to the row begun last.
const (
	rowSignal     = "reel: row "
	signalledCell = "IF(CAST('" + rowSignal + "%d' AS SIGNED), NULL, "
	mostWarnings  = "65535"
	mostRowsTried = 16_000

	errSubqueryRows = 1242 // see keyClash
	errNoDefault    = 1364
)

var (
	// skippingWarnings say that a row was left out. After any other, IGNORE has
	// stored a changed row, against which later rows must not be judged.
	skippingWarnings = []uint16{1062, 1216, 1217, 1451, 1452, 1526, 1586, 3819, 4025}
	// harmlessWarnings are about the statement: deprecated, or unsafe to replicate.
	harmlessWarnings = []uint16{1287, 1592, 1681}
	columnInWarning  = regexp.MustCompile("(?:[Cc]olumn|Field) (?:'(?:[^']*\\.)?([^'.]+)'|(?:`[^`]*`\\.)*`([^`]+)`)|FOREIGN KEY \\(`([^`]+)`\\)")
)

// A rowWarning is why the server refused a row, or would have changed it.
type rowWarning struct {
	row     int // in the statement
	number  uint16
	message string
	fatal   bool // it ended the statement
}

// FindRejects costs a few round trips for each statement, whose size the server's
// room for warnings sets, however many of its rows are bad.
func (d *sinkDialect) FindRejects(ctx context.Context, conn *sql.Conn, rows *sqlsink.Rows) (err error) {
	// MySQL lets only some users raise the limit; the rest get shorter statements.
	if roomy := setVariables("max_error_count = " + mostWarnings); sqldb.Exec(ctx, conn, roomy.Enter) == nil {
		defer func() { err = errors.Join(err, sqldb.Exec(ctx, conn, roomy.Leave)) }()
	}
	var room int
	if err := conn.QueryRowContext(ctx, "SELECT @@session.max_error_count").Scan(&room); err != nil {
		return err
	}
	largest := max(1, min(room/3, mostRowsTried))
	for size := largest; rows.Shape != nil; {
		first := rows.Index
		if d.statement = d.statements.Append(d.statement[:0], rows, size, signalledCell); len(d.statement) == 0 {
			continue
		}
		indexes := d.statements.Indexes
		warnings, certain, err := d.try(ctx, conn, len(indexes), room)
		if err != nil {
			return err
		}
		changed := slices.DeleteFunc(slices.Clone(warnings), func(w rowWarning) bool { return !w.fatal && slices.Contains(skippingWarnings, w.number) })
		switch {
		case !certain:
			size, warnings = max(1, len(indexes)/2), nil
		case len(changed) > 0:
			warnings = changed
		default:
			size = min(2*size, largest)
		}
		for _, w := range warnings {
			rows.Reject(indexes[w.row], w.field(), w)
		}
		if !certain || len(changed) > 0 {
			if err := sqldb.Exec(ctx, conn, "ROLLBACK TO SAVEPOINT reel"); err != nil {
				return err
			}
			rows.Seek(first)
		}
	}
	return nil
}

// try runs d.statement after a savepoint. It returns the warnings, and whether
// they are complete and it is clear which row each belongs to.
func (d *sinkDialect) try(ctx context.Context, conn *sql.Conn, count, room int) (warnings []rowWarning, certain bool, err error) {
	if err := sqldb.Exec(ctx, conn, "SAVEPOINT reel"); err != nil {
		return nil, false, err
	}
	statement, ignoring := strings.CutPrefix(string(d.statement), "INSERT")
	if ignoring {
		statement = "INSERT IGNORE" + statement
	}
	failure := sqldb.Exec(ctx, conn, statement)
	if failure != nil && d.Fault(failure) != sqlsink.Refused {
		return nil, false, failure
	}
	if failure == nil && !ignoring {
		return nil, true, nil
	}
	var level string
	var w rowWarning
	listed, begun := 0, 0
	err = sqldb.Each(ctx, conn, "SHOW WARNINGS", nil, []any{&level, &w.number, &w.message}, func() {
		listed++
		switch place, signalled := w.signal(); {
		case signalled && place == 0:
			// To choose partitions, the server may have gone through the rows before.
			// It names a column without a default only once, ahead of all rows.
			begun, warnings = 1, slices.DeleteFunc(warnings, func(w rowWarning) bool { return w.number != errNoDefault })
		case signalled:
			begun = place + 1
		case !slices.Contains(harmlessWarnings, w.number):
			w.row = max(0, begun-1)
			warnings = append(warnings, w)
		}
	})
	if refusal, ok := errors.AsType[*mysql.MySQLError](failure); ok {
		// IGNORE does not get past every error. The statement ended at that row.
		return []rowWarning{{row: max(0, begun-1), number: refusal.Number, message: refusal.Message, fatal: true}}, count == 1 || begun > 0 && listed < room, err
	}
	if err == nil && count == 1 && listed >= room && len(warnings) == 0 {
		err = errors.New("the server keeps too few warnings to tell which records it refuses: raise max_error_count")
	}
	return warnings, count == 1 || begun == count && listed < room, err
}

// signal returns the place of the row that the warning begins, if it begins one.
func (w rowWarning) signal() (place int, ok bool) {
	const truncatedValue = 1292
	_, rest, _ := strings.Cut(w.message, "'"+rowSignal)
	digits, _, _ := strings.Cut(rest, "'")
	place, err := strconv.Atoi(digits)
	return place, err == nil && w.number == truncatedValue && strings.Contains(w.message, "INTEGER")
}

// field reads the text, as a warning has nothing else but a number.
func (w rowWarning) field() string {
	if match := columnInWarning.FindStringSubmatch(w.message); match != nil {
		return match[1] + match[2] + match[3]
	}
	return ""
}

var rowInWarning = regexp.MustCompile(` at row \d+$`)

// Is goes by the name that every primary key has.
func (w rowWarning) Is(target error) bool {
	const duplicateEntry = 1062
	return target == sqlsink.ErrKeyTaken && w.number == duplicateEntry && strings.Contains(w.message, "PRIMARY'")
}

func (w rowWarning) Error() string {
	if w.number == errSubqueryRows {
		return "a row with another key has the same value in a unique index"
	}
	return rowInWarning.ReplaceAllString(w.message, "")
}
