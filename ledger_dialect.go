package reel

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pressly/goose/v3/database"

	"github.com/reel/reel/internal/sql/sqlerr"
)

// A dialect is all that differs between the servers that can hold a ledger.
type dialect struct {
	goose database.Dialect
	// types spells the schema's column types and table options.
	types *strings.Replacer
	// now is the server's clock in UTC, to the millisecond like every stored time.
	now string
	// zoned is true if the server's times carry a zone.
	zoned bool
	// numbered is true if placeholders are $1, $2 and not ?.
	numbered bool
	// beginUpdate is a writing transaction's first statement, and lockRow the
	// clause that locks the row it then selects.
	beginUpdate, lockRow string
	// lock names what a writing transaction waits for first.
	lock string
	// update must see all that committed before it got the lock. MySQL takes its
	// snapshot only after that, at any isolation level.
	snapshot, update sql.TxOptions
	// indexHint holds a planner to an index. Lacking statistics, SQLite and MySQL
	// would walk all of a pipeline's steps by the primary key.
	indexHint string
}

const rowLock = "the ledger to lock the pipeline's row"

var (
	sqliteDialect = dialect{
		goose: database.DialectSQLite3,
		types: strings.NewReplacer("{name}", "TEXT", "{text}", "TEXT", "{time}", "TEXT", "{bytes}", "BLOB",
			"{options}", "WITHOUT ROWID"),
		now: "strftime('%Y-%m-%d %H:%M:%f', 'now')",
		// SQLite locks the whole file at the first write, whether or not it finds a row.
		beginUpdate: "UPDATE reel_pipelines SET last_step = last_step WHERE 0",
		lock:        "the write lock on the ledger's file: wake or end a frozen process that holds it",
		snapshot:    sql.TxOptions{ReadOnly: true},
		indexHint:   " INDEXED BY %s",
	}
	postgresDialect = dialect{
		goose: database.DialectPostgres,
		types: strings.NewReplacer("{name}", `TEXT COLLATE "C"`, "{text}", "TEXT", "{time}", "TIMESTAMPTZ(3)",
			"{bytes}", "BYTEA", "{options}", ""),
		now:         "date_trunc('milliseconds', clock_timestamp())",
		zoned:       true,
		numbered:    true,
		beginUpdate: "SET LOCAL idle_in_transaction_session_timeout = '20s'",
		lock:        rowLock,
		lockRow:     " FOR UPDATE",
		update:      sql.TxOptions{Isolation: sql.LevelReadCommitted},
		snapshot:    sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead},
	}
	mysqlDialect = dialect{
		goose: database.DialectMySQL,
		types: strings.NewReplacer("{name}", "VARCHAR(300)", "{text}", "MEDIUMTEXT", "{time}", "DATETIME(3)",
			"{bytes}", "LONGBLOB", "{options}", "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"),
		now:       "UTC_TIMESTAMP(3)",
		indexHint: " FORCE INDEX (%s)",
		lock:      rowLock,
		lockRow:   " FOR UPDATE",
		snapshot:  sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead},
	}
)

// detectDialect asks the server, since this package knows no driver.
func detectDialect(ctx context.Context, db *sql.DB) (*dialect, error) {
	if err := db.PingContext(ctx); err != nil {
		return nil, err
	}
	var version string
	err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	switch {
	case err == nil && strings.Contains(version, "PostgreSQL"):
		return &postgresDialect, nil
	case err == nil:
		return &mysqlDialect, nil
	case db.QueryRowContext(ctx, "SELECT sqlite_version()").Scan(&version) == nil:
		return &sqliteDialect, nil
	}
	return nil, fmt.Errorf("cannot tell whether the database is SQLite, PostgreSQL or MySQL: %w", err)
}

func (d *dialect) placeholder(n int) string {
	if d.numbered {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

// by follows a table's name, to read it by the index.
func (d *dialect) by(index string) string { return strings.Replace(d.indexHint, "%s", index, 1) }

const storedTimeLayout = "2006-01-02 15:04:05.000"

// argument passes times as UTC text, which no driver or session setting shifts,
// and makes strings ones that every server takes as text.
func (d *dialect) argument(value any) any {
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
	case Kind:
		return string(v)
	case State:
		return string(v)
	}
	return value
}

// field returns what to scan into for a destination.
func (d *dialect) field(destination any) any {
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

// storedPosition is a position in its two columns, of which at most one is set.
type storedPosition struct {
	integer sql.NullInt64
	text    sql.NullString
}

func storePosition(p Position) storedPosition {
	if n, ok := p.Int(); ok {
		return storedPosition{integer: sql.NullInt64{Int64: n, Valid: true}}
	}
	return storedPosition{text: sql.NullString{String: string(p), Valid: p != ""}}
}

func (s storedPosition) position() Position {
	if s.integer.Valid {
		return IntPosition(s.integer.Int64)
	}
	return Position(s.text.String)
}

// isRefusal reports whether the server will refuse a ledger's statement however
// often it is tried: a missing table or right, a value that does not fit, a broken
// file. A broken constraint is not among them, as it can come of a race.
func isRefusal(err error) bool {
	const badSQL, corrupt, notADatabase = 1, 11, 26
	a, _ := sqlerr.AnswerIn(err)
	return sqlerr.Of(err) == sqlerr.Final &&
		(a.StateClass() == "42" || a.StateClass() == "22" || slices.Contains([]int{badSQL, corrupt, notADatabase}, a.SQLite&0xff))
}
