package testenv

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	_ "modernc.org/sqlite"             // registers "sqlite"
)

// Database is a kind of SQL database. URL makes an empty one for a test.
type Database struct {
	Name string
	URL  func(testing.TB) string
}

// Databases lists every kind, for tests that must hold on all of them.
var Databases = []Database{
	{"sqlite", SQLite},
	{"postgres", Postgres},
	{"mysql", MySQL},
	{"mariadb", MariaDB},
}

// SQLite returns the URL of a database file that does not exist yet.
func SQLite(t testing.TB) string {
	return "sqlite:" + filepath.Join(t.TempDir(), "test.db")
}

// Postgres returns the URL of an empty database that lasts as long as the test.
func Postgres(t testing.TB) string {
	t.Helper()
	return newDatabase(t, "REEL_TEST_POSTGRES", dropPostgres)
}

// PgBouncer returns another URL for a database that [Postgres] made, through a
// pooler in transaction mode that has one connection for all its clients.
func PgBouncer(t testing.TB, databaseURL string) string {
	t.Helper()
	u := parseURL(t, Require(t, "REEL_TEST_PGBOUNCER"))
	u.Path = parseURL(t, databaseURL).Path
	return u.String()
}

// MySQL returns the URL of an empty database that lasts as long as the test.
func MySQL(t testing.TB) string {
	t.Helper()
	return newDatabase(t, "REEL_TEST_MYSQL", dropMySQL)
}

// MariaDB returns the URL of an empty database that lasts as long as the test.
func MariaDB(t testing.TB) string {
	t.Helper()
	return newDatabase(t, "REEL_TEST_MARIADB", dropMySQL)
}

func newDatabase(t testing.TB, variable string, drop func(context.Context, *sql.DB, string) error) string {
	t.Helper()
	server := Require(t, variable)
	admin, name := Open(t, server), Name(t)
	admin.SetMaxIdleConns(0)
	_, err := admin.ExecContext(t.Context(), "CREATE DATABASE "+name)
	must(t, "create a database in "+variable, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		must(t, "drop database "+name, drop(ctx, admin, name))
	})
	u := parseURL(t, server)
	u.Path = "/" + name
	return u.String()
}

func dropPostgres(ctx context.Context, admin *sql.DB, name string) error {
	_, err := admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
	return err
}

// MySQLSessions returns the IDs of the server's sessions that a condition picks.
func MySQLSessions(t testing.TB, db *sql.DB, where string, args ...any) []string {
	t.Helper()
	ids, err := sessions(t.Context(), db, where, args...)
	must(t, "list the sessions", err)
	return ids
}

// sessions asks until it gets an answer. MySQL cannot list its sessions while one of
// them, which may be another test's, runs a statement with bytes or an emoji in it.
func sessions(ctx context.Context, db *sql.DB, where string, args ...any) ([]string, error) {
	const errCannotConvert = 3854
	for {
		var ids string
		err := db.QueryRowContext(ctx, "SELECT COALESCE(GROUP_CONCAT(id SEPARATOR ' '), '') FROM information_schema.processlist WHERE "+where, args...).Scan(&ids)
		if !errors.Is(err, &mysql.MySQLError{Number: errCannotConvert}) {
			return strings.Fields(ids), err
		}
	}
}

// dropMySQL first ends the database's connections, as FORCE does on
// PostgreSQL: one left inside a transaction would block the drop.
func dropMySQL(ctx context.Context, admin *sql.DB, name string) error {
	const errNoSuchThread = 1094
	ids, err := sessions(ctx, admin, "db = ?", name)
	if err != nil {
		return err
	}
	for _, id := range ids {
		_, err := admin.ExecContext(ctx, "KILL "+id)
		if err != nil && !errors.Is(err, &mysql.MySQLError{Number: errNoSuchThread}) {
			return err
		}
	}
	_, err = admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name)
	return err
}

// Open connects to a postgres://, mysql:// or sqlite: URL until the test ends.
// On all three, one Exec without arguments may hold several statements.
func Open(t testing.TB, rawURL string) *sql.DB {
	t.Helper()
	var driver, dsn string
	switch scheme, rest, _ := strings.Cut(rawURL, ":"); scheme {
	case "postgres", "postgresql":
		driver, dsn = "pgx", rawURL
	case "mysql":
		driver, dsn = "mysql", mysqlDSN(parseURL(t, rawURL))
	case "sqlite":
		driver, dsn = "sqlite", rest+"?_pragma=busy_timeout(30000)"
	default:
		t.Fatalf("no SQL driver for %q URLs", scheme)
	}
	db, err := sql.Open(driver, dsn)
	must(t, "open a database", err)
	t.Cleanup(func() { db.Close() })
	return db
}

func mysqlDSN(u *url.URL) string {
	config := mysql.NewConfig()
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", u.Host
	config.DBName = strings.TrimPrefix(u.Path, "/")
	config.MultiStatements = true
	return config.FormatDSN()
}

func parseURL(t testing.TB, rawURL string) *url.URL {
	t.Helper()
	u, err := url.Parse(rawURL)
	// The wrapper quotes the URL, password included.
	must(t, "parse a server's URL", errors.Unwrap(err))
	return u
}

// ExpectColumn fails the test unless a query of one column gives just these values, as text.
func ExpectColumn(t testing.TB, databaseURL, query string, want ...string) {
	t.Helper()
	rows, err := Open(t, databaseURL).QueryContext(t.Context(), query)
	must(t, query, err)
	defer rows.Close()
	var got []string
	for rows.Next() {
		var value string
		must(t, query, rows.Scan(&value))
		got = append(got, value)
	}
	if must(t, query, rows.Err()); !slices.Equal(got, want) {
		t.Errorf("%s gives %q, want %q", query, got, want)
	}
}
