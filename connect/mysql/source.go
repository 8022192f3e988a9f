package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-sql-driver/mysql"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// NewSource returns a source that reads rows in the order of a cursor. It
// does not connect. Any pool of go-sql-driver/mysql connections will do; it is
// never closed, and its sessions keep their settings.
func NewSource(db *sql.DB, o SourceOptions) (reel.Source, error) {
	return sqlsource.New(sourceDialect, db, sqlsource.Options(o))
}

var sourceDialect = &sqlsource.Dialect{
	Dialect: server, Field: sourceField, Session: withReadSettings, Query: readRows, Fence: sourceFence, Lineage: lineage,
	SortReach: sortLength / weightBytes,
	Syntax:    syntax, DescribeQuery: describeQuery, Isolate: isolate, Sorting: sorting, Explain: "EXPLAIN", Grant: missingGrant,
}

// A sort compares only max_sort_length bytes of a value's weights, of which a
// collation makes up to weightBytes from each byte.
const sortLength, weightBytes = 1024, 8

// The read settings fix the text of values, let a cursor be a zero date, and leave
// no transaction open.
var pinReadSettings, restoreReadSettings = readSettings([][2]string{
	{"time_zone", "'+00:00'"},
	{"character_set_client", "'utf8mb4'"},
	{"character_set_results", "'utf8mb4'"},
	{"collation_connection", "'utf8mb4_general_ci'"},
	{"sql_mode", "'ALLOW_INVALID_DATES'"},
	{"sql_select_limit", "18446744073709551615"},
	{"autocommit", "1"},
	{"max_sort_length", strconv.Itoa(sortLength)},
	{"sort_buffer_size", "@@session.sort_buffer_size"}, // listed to be set back after lengthenSort
})

// readSettings returns statements that set session variables and set them back.
func readSettings(settings [][2]string) (pin, restore string) {
	for _, s := range settings {
		pin += fmt.Sprintf(", @reel_%s = @@session.%[1]s, @@session.%[1]s = %s", s[0], s[1])
		restore += fmt.Sprintf(", @@session.%s = @reel_%[1]s", s[0])
	}
	// MySQL 8 would give a table's counter from a day-old cache. Other servers skip these comments.
	const expiry = "information_schema_stats_expiry"
	pin += fmt.Sprintf(" /*!80003 , @reel_%s = @@session.%[1]s, @@session.%[1]s = 0 */", expiry)
	restore += fmt.Sprintf(" /*!80003 , @@session.%s = @reel_%[1]s */", expiry)
	return "SET" + pin[1:], "SET" + restore[1:]
}

// lengthenSort has the session sort by reach bytes of each value. A sort needs room
// for 15 rows, and the buffer allows for several such values in each.
func lengthenSort(ctx context.Context, conn *sql.Conn, reach int) error {
	const keysInBuffer = 64
	_, err := conn.ExecContext(ctx, fmt.Sprintf("SET max_sort_length = %d, sort_buffer_size = CAST(GREATEST(@@session.sort_buffer_size, %d) AS UNSIGNED)",
		reach*weightBytes, reach*weightBytes*keysInBuffer))
	return err
}

func withReadSettings(ctx context.Context, conn *sql.Conn, work func() error) error {
	if _, err := conn.ExecContext(ctx, pinReadSettings); err != nil {
		return err
	}
	err := work()
	if _, failed := conn.ExecContext(ctx, restoreReadSettings); failed != nil {
		sqlsource.Discard(conn)
	}
	return err
}

// readOnly runs work in a transaction that cannot write, and sees only what is committed unless told otherwise.
func readOnly(ctx context.Context, conn *sql.Conn, uncommitted bool, work func() error) error {
	level := "READ COMMITTED"
	if uncommitted {
		level = "READ UNCOMMITTED"
	}
	defer func() {
		if _, err := conn.ExecContext(ctx, "ROLLBACK AND NO CHAIN NO RELEASE"); err != nil {
			sqlsource.Discard(conn)
		}
	}()
	for _, statement := range []string{"SET TRANSACTION ISOLATION LEVEL " + level, "START TRANSACTION READ ONLY"} {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	err := work()
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == 1792 {
		return sqlsource.Writes(err)
	}
	return err
}

func readRows(ctx context.Context, conn *sql.Conn, s *sqlsource.Statement, visit func([][]byte) error) error {
	if s.SortReach > 0 {
		if err := lengthenSort(ctx, conn, s.SortReach); err != nil {
			return err
		}
	}
	return readOnly(ctx, conn, s.Uncommitted, func() error {
		var unfinished error
		err := conn.Raw(func(raw any) error {
			rows, err := sqlsource.DriverRows(ctx, raw, s)
			if err != nil {
				return err
			}
			if unfinished = sqlsource.VisitRows(rows, readCell, visit); unfinished != nil {
				return driver.ErrBadConn // closing the rows would fetch them all; this closes the connection
			}
			return rows.Close()
		})
		return cmp.Or(unfinished, err)
	})
}

// readCell gives back the text of the numbers that the driver has parsed.
func readCell(room []byte, _ int, v driver.Value) ([]byte, error) {
	switch v := v.(type) {
	case []byte:
		return v, nil
	case int64:
		return strconv.AppendInt(room, v, 10), nil
	case uint64:
		return strconv.AppendUint(room, v, 10), nil
	case float64:
		return jsontext.AppendFloat(room, v, 64), nil
	}
	return nil, reel.Permanentf("the driver gave a value of type %T", v)
}
