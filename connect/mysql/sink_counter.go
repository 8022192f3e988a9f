package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// sequenceDefault is how MariaDB shows a default that stores a sequence's numbers as they are.
var sequenceDefault = regexp.MustCompile("^nextval\\(((?:`(?:[^`]|``)+`\\.?){1,2})\\)$")

func (*sinkDialect) Counters(ctx context.Context, conn *sql.Conn, t *sqlsink.Target) (counters []sqlsink.Counter, _ error) {
	for _, column := range t.Stored() {
		if column.Identity {
			counters = append(counters, sqlsink.Counter{Column: column})
		}
		match := sequenceDefault.FindStringSubmatch(column.DefaultSQL)
		if match == nil {
			continue
		}
		c := sqlsink.Counter{Column: column, Sequence: match[1], Min: math.MinInt64, Max: math.MaxInt64, Increment: 1}
		allowed, err := mayRun(ctx, conn, "SELECT SETVAL("+c.Sequence+", 1) FROM "+c.Sequence)
		if err == nil && allowed {
			// An increment of 0 stands for that of AUTO_INCREMENT.
			err = conn.QueryRowContext(ctx, "SELECT minimum_value, LEAST(maximum_value, 9223372036854775807), IF(increment = 0, 1, increment) FROM "+c.Sequence).
				Scan(&c.Min, &c.Max, &c.Increment)
		}
		if err != nil {
			return nil, err
		}
		if !allowed {
			c.Denied = fmt.Errorf("permission denied: the records bring their own %q, so its sequence must move past them: GRANT SELECT, INSERT ON %s to this user",
				column.Name, c.Sequence)
		}
		counters = append(counters, c)
	}
	return counters, nil
}

// Advance relies on SETVAL, which ignores a number that the sequence has passed.
func (*sinkDialect) Advance(ctx context.Context, conn *sql.Conn, c *sqlsink.Counter, past int64) error {
	return sqldb.Exec(ctx, conn, fmt.Sprintf("DO SETVAL(%s, %d)", c.Sequence, past))
}

var (
	autoIncrement = regexp.MustCompile(`(?m)^\).* AUTO_INCREMENT=(\d+)`)
	integerBits   = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
)

// Exhausted reads the table's definition, as MySQL's catalog has the counter from a cache.
func (*sinkDialect) Exhausted(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, c *sqlsink.Counter, cause error) (advice string, err error) {
	if c.Sequence != "" {
		const sequenceRunOut = 4084
		if w, _ := errors.AsType[rowWarning](cause); w.number == sequenceRunOut || errorNumber(cause) == sequenceRunOut {
			advice = "raise its limit with ALTER SEQUENCE " + c.Sequence
		}
		return advice, nil
	}
	var definition string
	err = conn.QueryRowContext(ctx, "SHOW CREATE TABLE "+t.Quoted).Scan(new(string), &definition)
	match, bits := autoIncrement.FindStringSubmatch(definition), integerBits[c.Column.Base]
	if match == nil || bits == 0 {
		return "", err
	}
	if !strings.Contains(c.Column.Declared, "unsigned") {
		bits--
	}
	if next, _ := strconv.ParseUint(match[1], 10, 64); next < math.MaxUint64>>(64-bits) {
		return "", nil
	}
	return fmt.Sprintf("run ALTER TABLE %s MODIFY %s BIGINT UNSIGNED AUTO_INCREMENT", t.Quoted, c.Column.Quoted), nil
}
