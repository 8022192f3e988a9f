package sqlsink_test

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/test/testenv"
)

// A site is an empty database, with a pool for the test and one for its sinks.
type site struct {
	testing.TB
	kind, url   string // kind is "mysql" for MariaDB too
	admin, pool *sql.DB
}

type fullSink interface {
	reel.Sink
	reel.Describer
	reel.Resolver
	reel.Undoer
}

func newSite(t testing.TB, database testenv.Database) *site {
	s := &site{TB: t, kind: strings.Replace(database.Name, "mariadb", "mysql", 1), url: database.URL(t)}
	s.admin, s.pool = testenv.Open(t, s.url), s.connect(s.url)
	return s
}

func (s *site) connect(url string) *sql.DB {
	db, err := map[string]func(string) (*sql.DB, error){"postgres": postgres.Open, "mysql": mysql.Open, "sqlite": sqlite.Open}[s.kind](url)
	s.must(err)
	s.Cleanup(func() { db.Close() })
	return db
}

// everywhere runs a test on each kind of database, or on those named.
func everywhere(t *testing.T, test func(s *site), only ...string) {
	t.Parallel()
	for _, database := range testenv.Databases {
		if len(only) == 0 || slices.Contains(only, database.Name) {
			t.Run(database.Name, func(t *testing.T) { test(newSite(t, database)) })
		}
	}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) pick(postgres, mysql, sqlite string) string {
	return map[string]string{"postgres": postgres, "mysql": mysql, "sqlite": sqlite}[s.kind]
}

func (s *site) exec(statements string) {
	s.Helper()
	_, err := s.admin.Exec(statements)
	s.must(err)
}

// query returns rows as "1,a|2,NULL".
func (s *site) query(query string) string {
	s.Helper()
	rows, err := s.admin.Query(query)
	s.must(err)
	defer rows.Close()
	names, err := rows.Columns()
	s.must(err)
	var lines []string
	for rows.Next() {
		cells, dest, texts := make([]sql.NullString, len(names)), []any{}, []string{}
		for i := range cells {
			dest = append(dest, &cells[i])
		}
		s.must(rows.Scan(dest...))
		for _, cell := range cells {
			if !cell.Valid {
				cell.String = "NULL"
			}
			texts = append(texts, cell.String)
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	s.must(rows.Err())
	return strings.Join(lines, "|")
}

func (s *site) expect(query, want string) {
	s.Helper()
	if got := s.query(query); got != want {
		s.Errorf("%s\n got %.600q\nwant %.600q", query, got, want)
	}
}

func (s *site) expectError(err error, words string) {
	s.Helper()
	if !reel.IsPermanent(err) || !strings.Contains(err.Error(), words) {
		s.Errorf("got error %v, want a permanent one with %q", err, words)
	}
}

func (s *site) sink(o sqlsink.Options) fullSink {
	s.Helper()
	if o.Table == "" {
		o.Table = "t"
	}
	sink, err := map[string]func() (reel.Sink, error){
		"postgres": func() (reel.Sink, error) { return postgres.NewSink(s.pool, postgres.SinkOptions(o)) },
		"mysql":    func() (reel.Sink, error) { return mysql.NewSink(s.pool, mysql.SinkOptions(o)) },
		"sqlite":   func() (reel.Sink, error) { return sqlite.NewSink(s.pool, sqlite.SinkOptions(o)) },
	}[s.kind]()
	s.must(err)
	return sink.(fullSink)
}

// A writer is a sink that has begun, and the marker of its last step.
type writer struct {
	*site
	fullSink
	mark reel.Mark
}

func (s *site) begin(o sqlsink.Options) *writer {
	s.Helper()
	w := &writer{s, s.sink(o), reel.Mark{Pipeline: "p", ID: rand.Text(), Epoch: 1, Detail: "{}"}}
	_, err := w.Describe(s.Context(), reel.SourceInfo{})
	s.must(err)
	_, err = w.Begin(s.Context(), w.mark)
	s.must(err)
	return w
}

// batch makes the next step. A value "delete KEY" stands for a tombstone.
func (w *writer) batch(values ...string) *reel.Batch {
	w.mark.Step++
	b := &reel.Batch{Mark: w.mark}
	for _, value := range values {
		if key, ok := strings.CutPrefix(value, "delete "); ok {
			b.Add(reel.Record{Key: []byte(key)})
		} else {
			b.Add(reel.Record{Value: []byte(value)})
		}
	}
	return b
}

func (w *writer) write(values ...string) {
	w.Helper()
	w.must(w.Write(w.Context(), w.batch(values...)))
}

// rejects writes a step that must be refused and leave no marker.
func (w *writer) rejects(values ...string) reel.Rejects {
	w.Helper()
	var rejects reel.Rejects
	if err := w.Write(w.Context(), w.batch(values...)); !errors.As(err, &rejects) {
		w.Fatalf("Write of %.200q returned %v, want Rejects", values, err)
	}
	w.expect(fmt.Sprintf("SELECT count(*) FROM reel_commits WHERE pipeline_id = '%s' AND step = %d", w.mark.ID, w.mark.Step), "0")
	return rejects
}

// numbered fills a pattern's # with first, first+1, and so on.
func numbered(pattern string, first, count int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = strings.ReplaceAll(pattern, "#", fmt.Sprint(first+i))
	}
	return values
}

// bulk is enough rows for the bulk path.
const bulk = 300
