package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// NewSource returns a source that reads rows in the order of a cursor. It
// does not open the file. Any pool of modernc.org/sqlite connections will do;
// it is never closed.
func NewSource(db *sql.DB, o SourceOptions) (reel.Source, error) {
	return sqlsource.New(sourceDialect, db, sqlsource.Options(o))
}

var sourceDialect = &sqlsource.Dialect{
	Dialect: server, RowValues: true, OneWriter: true, Field: sourceField, Query: readRows, Fence: sourceFence, Lineage: lineage, Literal: literal,
	Syntax: syntax, DescribeQuery: describeQuery, Isolate: isolate, Sorting: sorting, Explain: "EXPLAIN QUERY PLAN", TimesAsText: true,
}

// SQLite types values, not columns, so a column's cell starts with its class.
const (
	integerCell = 'i'
	realCell    = 'r'
	textCell    = 't'
	blobCell    = 'b'
)

// driverParsesTimes reports whether the driver may turn the column's text into
// a time.Time, losing its spelling. Such text gets its class in the statement,
// and then does not look like a time.
func driverParsesTimes(c *sqldb.Column) bool {
	return c.Base == "" || c.Base == "date" || c.Base == "datetime" || c.Base == "timestamp"
}

func sourceField(c *sqldb.Column, ref string, o sqlsource.Options) sqlsource.Field {
	value := ref
	if driverParsesTimes(c) {
		value = fmt.Sprintf("iif(typeof(%s) = 'text', '%c' || %[1]s, %[1]s)", ref, textCell)
	}
	return sqlsource.Field{
		Select: value, Encode: valueEncoder(c, o),
		Order: ref, Place: value, Position: positionEncoder(c), Operand: bindPosition,
	}
}

func readRows(ctx context.Context, conn *sql.Conn, s *sqlsource.Statement, visit func([][]byte) error) error {
	blobs := make([][]byte, len(s.Columns)) // VisitRows does not keep room that a []byte value outgrows
	cell := func(room []byte, i int, v driver.Value) ([]byte, error) {
		c := s.Columns[i]
		switch v := v.(type) {
		case int64:
			if c != nil {
				room = append(room, integerCell)
			}
			return strconv.AppendInt(room, v, 10), nil
		case float64:
			return appendRealCell(room, v), nil
		case string:
			if !driverParsesTimes(c) {
				room = append(room, textCell)
			}
			return append(room, v...), nil
		case []byte:
			blobs[i] = append(append(blobs[i][:0], blobCell), v...)
			return blobs[i], nil
		}
		return nil, reel.Permanentf("the driver gave a value of type %T: open the pool without _inttotime", v)
	}
	return conn.Raw(func(raw any) error {
		rows, err := sqlsource.DriverRows(ctx, raw, s)
		if err != nil {
			return err
		}
		defer rows.Close()
		return sqlsource.VisitRows(rows, cell, visit)
	})
}

func appendRealCell(room []byte, v float64) []byte {
	room = append(room, realCell)
	switch {
	case math.IsInf(v, 1):
		return append(room, "Infinity"...)
	case math.IsInf(v, -1):
		return append(room, "-Infinity"...)
	}
	return jsontext.AppendFloat(room, v, 64)
}

func literal(value any) string {
	switch v := value.(type) {
	case string:
		// The + drops the cast's affinity, which a bound value does not have.
		return fmt.Sprintf("+CAST(X'%x' AS TEXT)", v)
	case float64:
		if math.IsInf(v, 0) {
			return fmt.Sprintf("%.0fe999", math.Copysign(1, v))
		}
		return strconv.FormatFloat(v, 'e', -1, 64)
	}
	return fmt.Sprint(value)
}
