package sqldb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	gomysql "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/test/testenv"
)

const outage, permanent, unknown = "outage", "permanent", "unknown"

func classOf(err error) string {
	switch classified := new(sqldb.Dialect).Classify(fmt.Errorf("write: %w", err)); {
	case reel.IsPermanent(classified):
		return permanent
	case errors.Unwrap(classified) == err: //nolint:errorlint // no mark was added
		return outage
	}
	return unknown
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pool(t testing.TB, url string) *sql.DB {
	scheme, _, _ := strings.Cut(url, ":")
	db, err := map[string]func(string) (*sql.DB, error){"postgres": postgres.Open, "mysql": mysql.Open, "sqlite": sqlite.Open}[scheme](url)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestClassesOfDocumentedErrors(t *testing.T) {
	pg := func(state string) error { return &pgconn.PgError{Code: state} }
	my := func(number uint16, state, message string) error {
		return &gomysql.MySQLError{Number: number, SQLState: [5]byte([]byte(state)), Message: message}
	}
	for want, errs := range map[string][]error{
		outage: {
			pg("57P01"), pg("57P03"), pg("53300"), pg("53100"), pg("40001"), pg("40P01"), pg("55P03"), pg("25006"), pg("25P03"), pg("08P01"),
			my(1040, "\x00\x00\x00\x00\x00", "Too many connections"), my(1203, "42000", ""), my(1053, "08S01", ""), my(1047, "08S01", ""),
			my(1205, "HY000", ""), my(1114, "HY000", ""), my(1927, "70100", ""), my(3032, "HY000", ""),
			my(1030, "HY000", "Got error 28 - 'No space left on device' from storage engine"),
			my(1290, "HY000", "The MySQL server is running with the --super-read-only option so it cannot execute this statement"),
			gomysql.ErrInvalidConn, pgconn.ErrConnClosed, sqldb.ErrSilent, context.DeadlineExceeded, sql.ErrTxDone,
		},
		permanent: {pg("42P01"), pg("22012"), pg("53400"), my(1146, "42S02", ""), my(1038, "HY001", ""), my(1153, "08S01", ""), my(3750, "HY000", "")},
		unknown: {
			pg("55000"), pg("XX001"), pg("AB123"), pg(""), my(1105, "HY000", ""), my(1030, "HY000", "Got error 280 from storage engine"),
			my(1290, "HY000", "The MySQL server is running with the --secure-file-priv option so it cannot execute this statement"),
			gomysql.ErrPktTooLarge, errors.New("something else"),
		},
	} {
		for _, err := range errs {
			if got := classOf(err); got != want {
				t.Errorf("%v is %s, want %s", err, got, want)
			}
		}
	}
}

func TestClassesOfRealErrors(t *testing.T) {
	t.Parallel()
	const held = "BEGIN; UPDATE t SET id = 2"
	mysqlCases := [][]string{
		{outage, "SET innodb_lock_wait_timeout = 1", "UPDATE t SET id = 3"},
		{outage, "KILL CONNECTION_ID()", "SELECT 1"},
		{outage, "START TRANSACTION READ ONLY", "INSERT INTO t VALUES (4)"},
		{permanent, "SELECT nothing FROM t"},
		{unknown, "SIGNAL SQLSTATE 'AB123'"},
	}
	cases := map[string][][]string{
		"mysql": mysqlCases, "mariadb": mysqlCases,
		"postgres": {
			{outage, "SET lock_timeout = 1", "UPDATE t SET id = 3"},
			{outage, "SELECT pg_terminate_backend(pg_backend_pid())"},
			{permanent, "SELECT nothing FROM t"},
			{unknown, "DO $$ BEGIN RAISE SQLSTATE 'AB123'; END $$"},
		},
		"sqlite": {
			{outage, "PRAGMA busy_timeout = 0", "UPDATE t SET id = 3"},
			{outage, "PRAGMA temp.max_page_count = 2", "CREATE TEMP TABLE big AS SELECT zeroblob(100000)"},
			{permanent, "SELECT missing FROM t"},
			{unknown, "PRAGMA query_only = 1", "UPDATE t SET id = 3"},
		},
	}
	for _, database := range testenv.Databases {
		t.Run(database.Name, func(t *testing.T) {
			t.Parallel()
			url := database.URL(t)
			_, err := testenv.Open(t, url).ExecContext(t.Context(), "CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
			must(t, err)
			holder, err := testenv.Open(t, url).Conn(t.Context())
			must(t, err)
			defer holder.Close()
			_, err = holder.ExecContext(t.Context(), held)
			must(t, err)
			for _, c := range cases[database.Name] {
				conn, err := pool(t, url).Conn(t.Context())
				must(t, err)
				for _, statement := range c[1:] {
					if _, err = conn.ExecContext(t.Context(), statement); err != nil {
						break
					}
				}
				if conn.Close(); err == nil || classOf(err) != c[0] {
					t.Errorf("%q gives %v, want an error that is %s", c[1:], err, c[0])
				}
			}
		})
	}
}

func TestFailuresToConnectAreOutages(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, url string) {
		t.Helper()
		if err := pool(t, url).PingContext(t.Context()); err == nil || classOf(err) != outage {
			t.Errorf("got %v, want an outage", err)
		}
	}
	for _, database := range testenv.Databases[1:] {
		t.Run(database.Name, func(t *testing.T) {
			proxy := testenv.Proxy(t, database.URL(t))
			proxy.Cut()
			check(t, proxy.URL)
			proxy.Silence()
			check(t, proxy.URL+map[bool]string{true: "?connect_timeout=1", false: "?timeout=50ms"}[database.Name == "postgres"])
		})
	}
	t.Run("failover", func(t *testing.T) {
		address := testenv.Postgres(t)
		check(t, address+"?target_session_attrs=standby")
		u, err := url.Parse(address)
		must(t, err)
		_, err = testenv.Open(t, testenv.Require(t, "REEL_TEST_POSTGRES")).ExecContext(t.Context(), "ALTER DATABASE "+u.Path[1:]+" ALLOW_CONNECTIONS false")
		must(t, err)
		check(t, address)
	})
}

func TestLedgerLeavesReadOnlyConnections(t *testing.T) {
	t.Parallel()
	const mysqlReadOnly = "SET SESSION TRANSACTION READ ONLY"
	readOnly := map[string]string{"sqlite": "PRAGMA query_only = 1", "postgres": "SET default_transaction_read_only = on", "mysql": mysqlReadOnly, "mariadb": mysqlReadOnly}
	for _, database := range testenv.Databases {
		t.Run(database.Name, func(t *testing.T) {
			t.Parallel()
			url, rows := database.URL(t), testenv.SQLite(t)
			_, err := testenv.Open(t, rows).ExecContext(t.Context(), "CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES (1)")
			must(t, err)
			db := pool(t, url)
			db.SetMaxOpenConns(1)
			p := &reel.Pipeline{Name: "p", UntilEmpty: true}
			p.Ledger, err = reel.OpenLedger(t.Context(), db)
			must(t, err)
			p.Source, err = sqlite.NewSource(pool(t, rows), sqlite.SourceOptions{Table: "t"})
			must(t, err)
			p.Sink, err = sqlite.NewSink(pool(t, testenv.SQLite(t)), sqlite.SinkOptions{Table: "copy"})
			must(t, err)
			_, err = db.ExecContext(t.Context(), readOnly[database.Name])
			must(t, err)
			if err := p.Run(t.Context()); err == nil || reel.IsPermanent(err) {
				t.Fatalf("got %v, want an error that may pass", err)
			}
			must(t, p.Run(t.Context())) // on a new connection, which can write
		})
	}
}
