package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// NewSource returns a source that reads rows in the order of a cursor. It
// does not connect. Any pool of go-sql-driver/mysql connections will do; it is
// never closed, and its sessions keep their settings.
func NewSource(db *sql.DB, o SourceOptions) (reel.Source, error) {
	return sqlsource.New(sourceDialect, db, sqlsource.Options(o))
}

var sourceDialect = &sqlsource.Dialect{
	Dialect: server, Field: sourceField, Session: readSession(), Query: readRows, Fence: sourceFence, Lineage: lineage,
	SortReach: sortLength / weightBytes, AfterSetup: "SET " + strings.Join(baseSettings(), ", "),
	Syntax: syntax, DescribeQuery: describeQuery, Isolate: isolate, Sorting: sorting, Explain: "EXPLAIN", Grant: missingGrant,
}

// A sort compares only max_sort_length bytes of a value's weights, of which a
// collation makes up to weightBytes from each byte.
const sortLength, weightBytes = 1024, 8

// readSession lets a cursor be a zero date.
func readSession() sqldb.Session {
	s := setVariables(append(baseSettings(),
		"sql_mode = 'ALLOW_INVALID_DATES'", "collation_connection = 'utf8mb4_general_ci'", "max_sort_length = "+strconv.Itoa(sortLength),
		"sort_buffer_size = @@session.sort_buffer_size", // listed to be set back after lengthenSort
	)...)
	// MySQL 8 would give a table's counter from a day-old cache. Other servers skip these comments.
	const expiry = "information_schema_stats_expiry"
	s.Enter += fmt.Sprintf(" /*!80003 , @reel_%s = @@session.%[1]s, @@session.%[1]s = 0 */", expiry)
	s.Leave += fmt.Sprintf(" /*!80003 , @@session.%s = @reel_%[1]s */", expiry)
	return s
}

// lengthenSort has the session sort by reach bytes of each value. A sort needs room
// for 15 rows, and the buffer allows for several such values in each.
func lengthenSort(ctx context.Context, conn *sql.Conn, reach int) error {
	const keysInBuffer = 64
	return sqldb.Exec(ctx, conn, fmt.Sprintf("SET max_sort_length = %d, sort_buffer_size = CAST(GREATEST(@@session.sort_buffer_size, %d) AS UNSIGNED)",
		reach*weightBytes, reach*weightBytes*keysInBuffer))
}

// readOnly runs work in a transaction that cannot write, and sees only what is committed unless told otherwise.
func readOnly(ctx context.Context, conn *sql.Conn, uncommitted bool, work func() error) error {
	level := "READ COMMITTED"
	if uncommitted {
		level = "READ UNCOMMITTED"
	}
	transaction := sqldb.Session{Enter: "SET TRANSACTION ISOLATION LEVEL " + level, Leave: "ROLLBACK AND NO CHAIN NO RELEASE"}
	err := transaction.Around(ctx, conn, func() error {
		if err := sqldb.Exec(ctx, conn, "START TRANSACTION READ ONLY"); err != nil {
			return err
		}
		return work()
	})
	if errorNumber(err) == 1792 {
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
