// Package dialect has what differs between SQLite, PostgreSQL and MySQL for tables
// that reel defines itself. It imports no driver.
package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel/internal/sql/sqlerr"
)

// A Dialect is one kind of server.
type Dialect struct {
	// Types spells {name}, {text}, {time}, {bytes} and a table's {options}.
	Types *strings.Replacer
	// Now is the server's clock in UTC, to the millisecond like every stored time.
	Now string
	// BeginUpdate, if set, is a writing transaction's first statement.
	BeginUpdate string
	// LockRow is the clause that locks a selected row. It is empty if the server
	// locks its whole file instead.
	LockRow string
	// Update must see all that committed before it got the lock. MySQL takes its
	// snapshot only after that, at any isolation level.
	Snapshot, Update sql.TxOptions

	// zoned is true if the server's times carry a zone.
	zoned bool
	// numbered is true if placeholders are $1, $2 and not ?.
	numbered bool
	// indexHint holds a planner to an index. Lacking statistics, SQLite and MySQL
	// would walk all of a pipeline's steps by the primary key.
	indexHint string
}

// The dialects. MySQL is also MariaDB's.
var (
	SQLite = &Dialect{
		Types: strings.NewReplacer("{name}", "TEXT", "{text}", "TEXT", "{time}", "TEXT", "{bytes}", "BLOB",
			"{options}", "WITHOUT ROWID"),
		Now:       "strftime('%Y-%m-%d %H:%M:%f', 'now')",
		Snapshot:  sql.TxOptions{ReadOnly: true},
		indexHint: " INDEXED BY %s",
	}
	Postgres = &Dialect{
		Types: strings.NewReplacer("{name}", `TEXT COLLATE "C"`, "{text}", "TEXT", "{time}", "TIMESTAMPTZ(3)",
			"{bytes}", "BYTEA", "{options}", ""),
		Now:         "date_trunc('milliseconds', clock_timestamp())",
		BeginUpdate: "SET LOCAL idle_in_transaction_session_timeout = '20s'",
		LockRow:     " FOR UPDATE",
		Update:      sql.TxOptions{Isolation: sql.LevelReadCommitted},
		Snapshot:    sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead},
		zoned:       true,
		numbered:    true,
	}
	MySQL = &Dialect{
		Types: strings.NewReplacer("{name}", "VARCHAR(300)", "{text}", "MEDIUMTEXT", "{time}", "DATETIME(3)",
			"{bytes}", "LONGBLOB", "{options}", "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"),
		Now:       "UTC_TIMESTAMP(3)",
		LockRow:   " FOR UPDATE",
		Snapshot:  sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead},
		indexHint: " FORCE INDEX (%s)",
	}
)

// Detect asks the server what it is.
func Detect(ctx context.Context, db *sql.DB) (*Dialect, error) {
	if err := db.PingContext(ctx); err != nil {
		return nil, err
	}
	var version string
	err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	switch {
	case err == nil && strings.Contains(version, "PostgreSQL"):
		return Postgres, nil
	case err == nil:
		return MySQL, nil
	case db.QueryRowContext(ctx, "SELECT sqlite_version()").Scan(&version) == nil:
		return SQLite, nil
	}
	return nil, fmt.Errorf("cannot tell whether the database is SQLite, PostgreSQL or MySQL: %w", err)
}

// Placeholder returns the placeholder of the nth argument, counted from 1.
func (d *Dialect) Placeholder(n int) string {
	if d.numbered {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

// ByIndex follows a table's name, to read it by the index.
func (d *Dialect) ByIndex(index string) string { return strings.Replace(d.indexHint, "%s", index, 1) }

const storedTimeLayout = "2006-01-02 15:04:05.000"

// Argument passes times as UTC text, which no driver or session setting shifts,
// and makes strings ones that every server takes as text. A pointer stands for its value.
func (d *Dialect) Argument(value any) any {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && !v.IsNil() {
		value = v.Elem().Interface()
	}
	switch v := value.(type) {
	case time.Time:
		if v = v.UTC(); v.Year() <= 1 || v.Year() > 9999 {
			return nil
		}
		if d.zoned {
			return v.Format(storedTimeLayout) + "+00"
		}
		return v.Format(storedTimeLayout)
	case string:
		return strings.ToValidUTF8(strings.ReplaceAll(v, "\x00", "\uFFFD"), "\uFFFD")
	}
	return value
}

// Field returns what to scan into for a destination.
func (d *Dialect) Field(destination any) any {
	if t, ok := destination.(*time.Time); ok {
		return storedTime{into: t, zoned: d.zoned}
	}
	return destination
}

// storedTime scans a time, or NULL as the zero time.
type storedTime struct {
	into  *time.Time
	zoned bool
}

func (s storedTime) Scan(value any) (err error) {
	switch v := value.(type) {
	case nil:
		*s.into = time.Time{}
	case time.Time:
		if !s.zoned { // the stored time is UTC, whatever zone the driver labels it with
			_, offset := v.Zone()
			v = v.Add(time.Duration(offset) * time.Second)
		}
		*s.into = v.UTC()
	default:
		*s.into, err = time.Parse(time.DateTime, fmt.Sprintf("%s", v))
	}
	return err
}

// IsRefusal reports whether the server will refuse a fixed statement however
// often it is tried: a missing table or right, a value that does not fit, a broken
// file. A broken constraint is not among them, as it can come of a race.
func IsRefusal(err error) bool {
	const badSQL, corrupt, notADatabase = 1, 11, 26
	a, _ := sqlerr.AnswerIn(err)
	return sqlerr.Of(err) == sqlerr.Final &&
		(a.StateClass() == "42" || a.StateClass() == "22" || slices.Contains([]int{badSQL, corrupt, notADatabase}, a.SQLite&0xff))
}
