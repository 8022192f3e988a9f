package sqlsink_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// unbegun is a writer that has created nothing.
func (s *site) unbegun(o sqlsink.Options) *writer {
	return &writer{s, s.sink(o), reel.Mark{Pipeline: "p", ID: "p"}}
}

func (w *writer) try(values ...string) error {
	return w.fullSink.(reel.Trier).Try(w.Context(), w.batch(values...))
}

func (s *site) expectRejects(err error, want ...int) {
	s.Helper()
	var rejects reel.Rejects
	if err != nil && !errors.As(err, &rejects) {
		s.Fatalf("got %v, want the rejects %v", err, want)
	}
	var got []int
	for _, r := range rejects {
		got = append(got, r.Index)
	}
	if !slices.Equal(got, want) {
		s.Errorf("got the rejects %v (%v), want %v", got, err, want)
	}
}

func (s *site) expectTables(want string) {
	s.Helper()
	s.expect(s.pick("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
		"SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()",
		"SELECT name FROM sqlite_schema WHERE type = 'table'")+" ORDER BY 1", want)
}

func TestTryCreatesNothing(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.unbegun(sqlsink.Options{Upsert: true, Key: []string{"id"}})
		s.expectRejects(w.try(`{"id":1,"n":1.5,"doc":{}}`, `{"n":2}`, "oops", "delete 1"), 1, 2)
		s.expectRejects(s.unbegun(sqlsink.Options{}).try(numbered(`{"id":#}`, 1, bulk)...))
		if path, ok := strings.CutPrefix(s.url, "sqlite:"); ok {
			if file, err := os.Stat(path); err == nil && file.Size() > 0 {
				s.Error("the trial has made the file")
			}
		}
		s.expectTables("")

		s.exec("CREATE TABLE t (id " + s.pick("serial", "int AUTO_INCREMENT", "INTEGER") + " PRIMARY KEY, n int CHECK (n > 0))")
		s.expectRejects(s.unbegun(sqlsink.Options{NewFields: "add"}).try(`{"id":2147483647,"new":1}`, `{"id":7,"n":0}`), 1)
		s.expectRejects(s.unbegun(sqlsink.Options{}).try(`{"id":500}`))
		s.exec("INSERT INTO t (n) VALUES (5)")
		s.expect("SELECT * FROM t", "1,5")
		s.expectTables("t")
	})
}

func TestTryJudgesARedoWithoutTheOldRows(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, _reel_step bigint)")
		w := s.begin(sqlsink.Options{})
		w.write(`{"id":1}`)
		w.write(`{"id":2}`)
		s.expectRejects(w.try(`{"id":1}`, `{"id":2}`), 0, 1)
		w.mark.Replaces = 1
		s.expectRejects(w.try(`{"id":1}`, `{"id":2}`), 1)
		s.expectRejects(w.try(`{"id":1}`))
		s.expect("SELECT * FROM t ORDER BY id", "1,1|2,2")
		s.expect("SELECT count(*) FROM reel_commits", "2")
	})
}

func TestTryChecksDeferredConstraints(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
		w := s.unbegun(sqlsink.Options{})
		s.expectRejects(w.try(`{"id":1,"parent":2}`, `{"id":2}`))
		s.expectRejects(w.try(`{"id":1}`, `{"id":2,"parent":9}`), 1)
	}, "postgres", "sqlite")
}
