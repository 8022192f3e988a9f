package sqlsource_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv"
)

type options = sqlsource.Options

// A database is an empty one of some kind, with a pool for the test's own statements.
type database struct {
	testing.TB
	kind, url string
	admin     *sql.DB
	open      func(string) (*sql.DB, error)
}

func (d *database) newSource(db *sql.DB, o options) (reel.Source, error) {
	switch d.kind {
	case "postgres":
		return postgres.NewSource(db, postgres.SourceOptions(o))
	case "sqlite":
		return sqlite.NewSource(db, sqlite.SourceOptions(o))
	}
	return mysql.NewSource(db, mysql.SourceOptions(o))
}

func newDatabase(t testing.TB, kind testenv.Database) *database {
	d := &database{TB: t, kind: kind.Name, url: kind.URL(t), open: mysql.Open}
	d.admin = testenv.Open(t, d.url)
	switch d.kind {
	case "postgres":
		d.open = postgres.Open
	case "sqlite":
		d.open = sqlite.Open
	}
	return d
}

const servers = "postgres mysql mariadb"

// on runs a test on the kinds of database named, or on all for "".
func on(t *testing.T, kinds string, test func(d *database)) {
	t.Parallel()
	for _, kind := range testenv.Databases {
		if kinds == "" || strings.Contains(kinds, kind.Name) {
			t.Run(kind.Name, func(t *testing.T) {
				t.Parallel()
				test(newDatabase(t, kind))
			})
		}
	}
}

func (d *database) isMySQL() bool { return d.kind == "mysql" || d.kind == "mariadb" }

func (d *database) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// exec runs standard SQL, whatever the server makes of quotes, backslashes and TIMESTAMP.
func (d *database) exec(statements string) {
	d.Helper()
	if d.isMySQL() {
		statements = "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,ALLOW_INVALID_DATES', time_zone = '+00:00';" +
			strings.ReplaceAll(statements, "TIMESTAMP", "DATETIME")
	}
	_, err := d.admin.ExecContext(d.Context(), statements)
	d.must(err)
}

// insert adds the rows that row spells for 1 to n.
func (d *database) insert(table string, n int, row func(i int) string) {
	d.Helper()
	var rows []string
	for i := 1; i <= n; i++ {
		if rows = append(rows, "("+row(i)+")"); len(rows) == 2000 || i == n {
			d.exec("INSERT INTO " + table + " VALUES " + strings.Join(rows, ","))
			rows = rows[:0]
		}
	}
}

func (d *database) pool(url string) *sql.DB {
	d.Helper()
	db, err := d.open(url)
	d.must(err)
	d.Cleanup(func() { db.Close() })
	return db
}

func (d *database) source(o options) reel.Source { return d.sourceOn(d.pool(d.url), o) }

func (d *database) sourceOn(db *sql.DB, o options) reel.Source {
	d.Helper()
	source, err := d.newSource(db, o)
	d.must(err)
	return source
}

func (d *database) describe(o options) reel.SourceInfo {
	d.Helper()
	info, err := d.source(o).Describe(d.Context())
	d.must(err)
	return info
}

// A follower keeps a position, as a pipeline does.
type follower struct {
	*database
	source reel.Source
	limits reel.Limits
	at     reel.Range
	batch  reel.Batch
}

// follow accepts the risk of a table whose cursor the test sets itself.
func (d *database) follow(source reel.Source, records int) *follower {
	d.Helper()
	sqlsource.AcceptRisk(d.Context(), source)
	bounds, err := source.Bounds(d.Context())
	d.must(err)
	return &follower{database: d, source: source, limits: reel.Limits{Records: records}, at: reel.Range{Partition: bounds[0].Partition}}
}

func (f *follower) try() ([]string, error) {
	f.batch.Reset(f.limits)
	got, err := f.source.Read(f.Context(), []reel.Range{f.at}, &f.batch)
	if err != nil || len(got) == 0 {
		return nil, err
	}
	f.at.From, f.at.Witness = got[0].Until, got[0].Witness
	var values []string
	for _, r := range f.batch.Records {
		values = append(values, string(r.Value))
	}
	return values, nil
}

func (f *follower) step() []string {
	f.Helper()
	values, err := f.try()
	f.must(err)
	return values
}

func (f *follower) drain() (values []string) {
	f.Helper()
	for range 1000 {
		step := f.step()
		if step == nil {
			return values
		}
		values = append(values, step...)
	}
	f.Fatalf("the source never ends; it is at %s", f.at.From)
	return nil
}

func (d *database) equal(got []string, want ...string) {
	d.Helper()
	if !slices.Equal(got, want) {
		d.Errorf("\n got %.2000s\nwant %.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// refused wants a permanent error of one line that holds all the words.
func (d *database) refused(err error, words ...string) {
	d.Helper()
	if !reel.IsPermanent(err) || strings.Contains(err.Error(), "\n") {
		d.Fatalf("want a permanent error of one line, got %v", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			d.Errorf("%q lacks %q", err, word)
		}
	}
}
