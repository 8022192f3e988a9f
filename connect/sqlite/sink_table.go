package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func (sinkDialect) CheckName(name string, ofColumn bool) error {
	if !ofColumn && strings.HasPrefix(strings.ToLower(name), "sqlite_") {
		return errors.New("SQLite keeps the names that start with sqlite_ for itself")
	}
	return nil
}

func (sinkDialect) Define(ctx context.Context, conn *sql.Conn, ddl string) error {
	return sqldb.Exec(ctx, conn, ddl)
}

// CheckKey finds nothing, as only a foreign key can be deferred.
func (sinkDialect) CheckKey(context.Context, *sql.Conn, *sqlsink.Target) error { return nil }

func (sinkDialect) Path(ctx context.Context, conn *sql.Conn) (path string, err error) {
	err = conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&path)
	return path, err
}

func (sinkDialect) Counters(_ context.Context, _ *sql.Conn, t *sqlsink.Target) (counters []sqlsink.Counter, _ error) {
	for _, column := range t.Stored() {
		if column.Identity {
			counters = append(counters, sqlsink.Counter{Column: column})
		}
	}
	return counters, nil
}

// Advance is never needed: SQLite has no sequences.
func (sinkDialect) Advance(context.Context, *sql.Conn, *sqlsink.Counter, int64) error { return nil }

// Exhausted tells the end of AUTOINCREMENT from a full disk, which has the same code.
func (sinkDialect) Exhausted(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, _ *sqlsink.Counter, cause error) (advice string, err error) {
	var last int64
	if primaryCode(cause) == sqlite3.SQLITE_FULL {
		err = conn.QueryRowContext(ctx, "SELECT seq FROM sqlite_sequence WHERE name = ?", t.Name).Scan(&last)
	}
	if last < math.MaxInt64-math.MaxInt32 { // the step that took the last ones was rolled back
		return "", err
	}
	return "give its highest rows lower numbers, lower the table's seq in sqlite_sequence", nil
}

// References calls a key by its first column, as SQLite does not tell its name.
func (sinkDialect) References(t *sqlsink.Target) (query string, args []any) {
	return `SELECT 'main', s.name, 'on ' || k."from", k.on_delete, s.name = ?1 COLLATE NOCASE, k.seq + 1, k."from",
			coalesce(k."to", (SELECT name FROM pragma_table_info(?1) WHERE pk = k.seq + 1), 'rowid')
		FROM sqlite_schema s, pragma_foreign_key_list(s.name) k
		WHERE s.type = 'table' AND k."table" = ?1 COLLATE NOCASE AND k.on_delete NOT IN ('RESTRICT', 'NO ACTION')
			AND (SELECT foreign_keys FROM pragma_foreign_keys)
		ORDER BY s.name, k.id, k.seq`, []any{t.Name}
}

var _ interface {
	sqlsink.Deferrals
	sqlsink.Files
} = sinkDialect{}

func (sinkDialect) Scratch() (*sql.DB, error) { return sql.Open("sqlite", ":memory:") }

func (sinkDialect) CheckDeferred(_ context.Context, conn *sql.Conn) error {
	broken, err := breaksKeys(conn)
	if err == nil && broken {
		return sqlsink.ErrAltered
	}
	return err
}
