package sqlsink_test

import (
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var people = reel.Schema{Table: "people", Columns: reel.Columns{
	{Name: "land", Type: reel.TypeInteger, Key: 1}, {Name: "id", Type: reel.TypeInteger, Key: 2}, {Name: "mail", Type: reel.TypeText},
}}.Shared()

// change makes a change of people. What is empty is absent.
func change(op reel.Op, key, before, value string) reel.Record {
	text := func(s string) []byte { return append([]byte(nil), s...) }
	return reel.Record{Op: op, Key: text(key), Before: text(before), Value: text(value), Schema: people, Time: time.Unix(1e9, 0)}
}

var (
	ann      = change(reel.OpInsert, "[1,2]", "", `{"land":1,"id":2,"mail":"ann"}`)
	bob      = change(reel.OpInsert, "[2,1]", "", `{"land":2,"id":1,"mail":"bob"}`)
	truncate = change(reel.OpTruncate, "", "", "")
)

func TestADeleteFindsItsRow(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (land int, id int, mail varchar(9) UNIQUE, PRIMARY KEY (id, land))")
		w := s.begin(sqlsink.Options{Upsert: true})
		w.send(ann, bob, change(reel.OpDelete, "[1,2]", "", ""))
		s.expect("SELECT mail FROM t", "bob")

		w = s.begin(sqlsink.Options{Upsert: true, Key: []string{"mail"}})
		w.send(ann, change(reel.OpUpdate, "[1,2]", string(ann.Value), `{"land":1,"id":2,"mail":"anne"}`))
		s.expect("SELECT mail FROM t ORDER BY mail", "anne|bob")
		expectCauses(s, w.sift(
			change(reel.OpDelete, "[1,2]", "", ""), change(reel.OpDelete, "[2,1]", string(bob.Value), ""), change(reel.OpUpdate, "[1,2]", "", "")),
			"has no value", "does not tell which row")
		s.expect("SELECT mail FROM t", "anne")
	})
}

func TestATruncateEmptiesItsTableInOrder(t *testing.T) {
	everywhere(t, func(s *site) {
		o := sqlsink.Options{Table: route.Table, Upsert: true, Key: []string{"id"}}
		w := s.begin(o)
		w.send(truncate, ann, to("other", `{"id":1}`))
		w = w.restarted(o)
		if err := w.Write(s.Context(), w.step(truncate, to("other", `{}`))); err == nil {
			s.Fatal("a record without its key was taken")
		}
		s.expect("SELECT mail FROM people", "ann")
		w.send(ann, truncate, truncate, bob)
		s.expect("SELECT mail FROM people", "bob")
		s.expect(s.ids("other"), "1")

		second := s.begin(sqlsink.Options{Table: "people", Upsert: true})
		second.mark.Pipeline = "q"
		second.send(ann)
		s.expectError(w.Write(s.Context(), w.step(truncate)), "also written by the pipeline q")
		s.expectError(second.Write(s.Context(), second.step(truncate)), "also written by the pipeline p")
		s.expect("SELECT count(*) FROM people", "2")
	})
}

func TestATruncateSparesRowsThatAreNotItsOwn(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (land int, id int PRIMARY KEY, mail text); INSERT INTO t VALUES (7, 7, 'own')")
		w := s.begin(sqlsink.Options{Upsert: true})
		s.expectError(w.Write(s.Context(), w.step(truncate)), "was not created by reel")
		s.expect("SELECT mail FROM t", "own")

		o := sqlsink.Options{Table: "merged", Upsert: true, Key: []string{"id"}}
		w = s.begin(o)
		w.send(ann)
		w.send(to("staff", `{"id":9}`))
		w = w.restarted(o)
		s.expectError(w.Write(s.Context(), w.step(truncate)), "several tables")
		s.expect(s.ids("merged"), "2|9")
	})
}

func TestChangesBecomeAHistory(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(byRecord)
		plain := ann
		plain.Op = 0
		w.send(plain, to("other", `{"id":1}`))
		changes := []reel.Record{bob, change(reel.OpDelete, "[1,2]", "", ""), to("other", `{"id":2}`), truncate}
		s.must(w.fullSink.(reel.Trier).Try(s.Context(), w.step(changes...)))
		w.send(changes...)
		s.expect("SELECT COALESCE(_reel_op, '-'), id, mail FROM people ORDER BY 1", "-,2,ann|delete,2,NULL|insert,1,bob|truncate,NULL,NULL")
		s.expect("SELECT count(_reel_time) FROM people", "3")
		if _, err := s.admin.Exec("SELECT other._reel_op FROM other"); err == nil {
			s.Error("a table without changes has got the columns of a history")
		}
		w.undo(w.mark.Step)
		s.expect("SELECT mail FROM people", "ann")

		s.exec("CREATE TABLE t (land int, id int, mail text)")
		w = s.begin(sqlsink.Options{NewFields: "ignore"})
		s.expectError(w.Write(s.Context(), w.step(changes[1])), "ADD COLUMN "+s.quote("_reel_op"))
		s.expect("SELECT count(*) FROM t", "0")
	})
}
