package sqlsink_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// keyed writes a step of keys and values in turn. An empty value stands for a tombstone.
func (w *writer) keyed(pairs ...string) (rejects reel.Rejects) {
	w.Helper()
	b := w.batch()
	for i := 0; i < len(pairs); i += 2 {
		record := reel.Record{Key: []byte(pairs[i])}
		if pairs[i+1] != "" {
			record.Value = []byte(pairs[i+1])
		}
		b.Add(record)
	}
	if err := w.Write(w.Context(), b); !errors.As(err, &rejects) {
		w.must(err)
	}
	return rejects
}

func TestTombstoneDeletesWhatItsKeyWrote(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id varchar(20) PRIMARY KEY); CREATE TABLE n (id int PRIMARY KEY); CREATE TABLE pairs (a int, b varchar(9), PRIMARY KEY (a, b))")
		for _, c := range []struct{ table, key, value string }{
			{"t", `a`, `{"id":"a"}`}, {"t", `"a"`, `{"id":"a"}`}, {"t", `{"ID": "a"}`, `{"id":"a"}`}, {"t", `["a"]`, `{"id":"a"}`},
			{"t", `{"schema":{"type":"struct"},"payload":{"id":"a"}}`, `{"id":"a"}`}, {"t", `{"payload":"a","schema":null}`, `{"id":"a"}`},
			{"t", `"a`, `{"id":"\"a"}`}, {"t", `{"x":"b"}`, `{"id":"{\"x\":\"b\"}"}`}, {"t", `7`, `{"id":7}`},
			{"n", `"7"`, `{"id":7}`}, {"n", `{"schema":{},"payload":7}`, `{"id":"7"}`},
			{"pairs", `{"b":"2","a":1}`, `{"a":1,"b":"2"}`}, {"pairs", `{"schema":{},"payload":{"b":"2","a":1}}`, `{"a":1,"b":"2"}`},
		} {
			options := sqlsink.Options{Table: c.table, Upsert: true}
			w := s.begin(options)
			r := w.keyed(c.key, c.value, c.key, "", c.key, c.value)
			s.expect("SELECT count(*) FROM "+c.table, "1")
			r = append(r, s.begin(options).keyed(c.key, "")...) // after a restart
			if left := s.query("SELECT * FROM " + c.table); len(r) > 0 || left != "" {
				s.Fatalf("the key %s leaves %q: %v", c.key, left, r)
			}
		}
	})
}

func TestTombstoneThatCannotTellItsRow(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(`CREATE TABLE t (name varchar(20) PRIMARY KEY); INSERT INTO t VALUES ('a'), ('"a"'), ('b'); CREATE TABLE pairs (a int, b int, PRIMARY KEY (a, b))`)
		w := s.begin(sqlsink.Options{Upsert: true})
		// A transform has renamed id, or the key has two readings, or is not text.
		for _, key := range []string{`{"id":"b"}`, `{"schema":{},"payload":{"id":"b"}}`, `Struct{name=b}`, `["a","b"]`, `"a"`, "\x00\x00\x00\x00\x01\x02b"} {
			if r := w.keyed(key, ""); len(r) != 1 {
				s.Errorf("the key %q gives %v", key, r)
			}
		}
		if r := w.keyed("c", `{"name":"c"}`, `"b"`, ""); len(r) != 1 {
			s.Errorf("a quoted key among bare ones gives %v", r)
		}
		// A transform changes some keys, or all.
		if r := w.keyed("C", `{"name":"x"}`, "C", "", "c", ""); len(r) != 1 || r[0].Index != 1 {
			s.Errorf("got %v", r)
		}
		w = s.begin(sqlsink.Options{Upsert: true})
		if r := w.keyed("d", `{"name":"eu-d"}`); len(r) > 0 {
			s.Fatal(r)
		}
		if r := w.keyed("b", ""); len(r) != 1 || !strings.Contains(r.Error(), `the key "d" wrote the row whose name is "eu-d"`) {
			s.Errorf("got %v", r)
		}
		s.expect("SELECT count(*) FROM t", "4")

		w = s.begin(sqlsink.Options{Table: "pairs", Upsert: true})
		if r := w.rejects(`delete {"a":2}`, `delete {"a":2,"a":1}`, `delete {"a":2,"b":null}`, "delete 1,2"); len(r) != 4 {
			s.Errorf("got %d rejects: %v", len(r), r)
		}
	})
}

func TestStrayKeysOutlastARestart(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id varchar(20) PRIMARY KEY)")
		restart := func() *writer { return s.begin(sqlsink.Options{Upsert: true}) }
		write := func(w *writer, key, id string) {
			if r := w.keyed(key, `{"id":"`+id+`"}`); len(r) > 0 {
				s.Fatal(r)
			}
		}
		write(restart(), "7", "7")
		s.expect("SELECT state FROM reel_commits", "committed")

		w := restart()
		write(w, "a", "x-a")
		write(w, "8", "8")
		write(w, "a", "x-a")
		s.expect("SELECT count(*) FROM reel_commits WHERE state = 'strays'", "2")
		// This is a stored format. The number is FNV-1a's of "a".
		s.expect("SELECT count(*) FROM reel_commits WHERE state = 'strays' AND detail LIKE '{\"keys\":[12638187200555641996],\"example\":%,\"agreed\":false}'", "1")
		s.must(w.fullSink.(reel.MarkerKeeper).Prune(s.Context(), w.mark))
		s.must(w.fullSink.(reel.Resetter).Reset(s.Context(), w.mark, true))
		if r := restart().keyed("a", "", "7", ""); len(r) != 1 || !strings.Contains(r.Error(), `the key "a" wrote the row whose id is "x-a"`) {
			s.Errorf("got %v", r)
		}

		s.must(w.fullSink.(reel.Resetter).Reset(s.Context(), w.mark, false))
		if r := restart().keyed("a", `{"id":"a"}`, "a", ""); len(r) > 0 {
			s.Errorf("after a reset, got %v", r)
		}
	})
}

func TestUpsertStoresTheKeyAsGiven(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(s.pick("CREATE EXTENSION citext; CREATE TABLE t (id citext PRIMARY KEY)", "CREATE TABLE t (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY)",
			"CREATE TABLE t (id TEXT COLLATE NOCASE PRIMARY KEY)"))
		w := s.begin(sqlsink.Options{Upsert: true})
		w.write(`{"id":"ann"}`)
		w.write(`{"id":"Ann"}`)
		s.expect("SELECT id FROM t", "Ann")
	})
}
