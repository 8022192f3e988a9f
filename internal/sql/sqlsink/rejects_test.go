package sqlsink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

const beds = `CREATE TABLE wards (id int PRIMARY KEY); INSERT INTO wards VALUES (1);
	CREATE TABLE t (id int PRIMARY KEY, ward int, qty smallint CHECK (qty >= 0), name varchar(5) NOT NULL DEFAULT '', fee decimal(4,2), day date,
		FOREIGN KEY (ward) REFERENCES wards (id))`

func TestEveryBadRowIsListed(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(beds)
		bad := [][2]string{ // a record, and the field at fault or ?
			{`{"id":1,`, ""}, {`[1]`, ""}, {"", ""}, {"delete 1", ""}, {"{\"name\":\"\xff\"}", ""},
			{`{"id":2,"qty":1.5}`, "qty"}, {`{"id":3,"qty":"abc"}`, "qty"}, {`{"id":4,"qty":-1}`, "?"}, {`{"id":5,"ward":9}`, s.pick("ward", "ward", "")},
			{`{"id":6,"name":null}`, "name"}, {`{"id":1000}`, "?"}, {`{"id":7,"colour":1}`, "colour"}, {`{"id":8,"ID":9}`, "ID"},
			{`{"id":10,"day":"2021-02-30"}`, "day"}, {`{"id":11,"day":"now"}`, "day"}, {`{"id":12,"qty":99999999999999999999}`, "qty"},
		}
		if s.kind != "sqlite" {
			bad = append(bad, [][2]string{{`{"id":20,"name":"longer"}`, "name"}, {`{"id":21,"qty":70000}`, "qty"},
				{`{"id":22,"fee":1.234}`, "fee"}, {`{"id":23,"fee":100}`, "fee"}, {`{"name":"a"}`, "id"}}...)
		}
		good := numbered(`{"id":#,"ward":1}`, 1000, bulk)
		values := slices.Clone(good)
		for _, b := range bad {
			values = append(values, b[0])
		}
		// Good, although bad records before them have the same ids.
		values = append(values, `{"id":6,"name":"fünfe"}`, `{"id":21,"qty":1}`)
		w := s.begin(sqlsink.Options{})
		rejects := w.rejects(values...)
		if len(rejects) != len(bad) {
			s.Fatalf("got %d rejects, want %d: %v", len(rejects), len(bad), []reel.Reject(rejects))
		}
		for i, r := range rejects {
			if r.Index != bulk+i || r.Field != bad[i][1] && bad[i][1] != "?" {
				s.Errorf("%s: got %+v", bad[i][0], r)
			}
			s.Logf("%s: %v", bad[i][0], reel.Rejects{r})
		}
		s.expect("SELECT count(*) FROM t", "0")
		w.write(slices.Delete(values, bulk, bulk+len(bad))...)
		s.expect("SELECT count(*) FROM t", fmt.Sprint(bulk+2))
	})
}

// A bulk load may only warn about what it drops or changes.
func TestOneBadRowInABulkLoad(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(beds)
		for _, upsert := range []bool{false, true} {
			w := s.begin(sqlsink.Options{Upsert: upsert})
			bad := []string{`{"id":0,"ward":2,"qty":1,"name":""}`, `{"id":0,"ward":1,"qty":-1,"name":""}`, `{"id":0,"ward":1,"qty":1,"name":null}`}
			if !upsert {
				bad = append(bad, `{"id":1,"ward":1,"qty":1,"name":""}`)
			}
			for _, value := range bad {
				values := numbered(`{"id":#,"ward":1,"qty":1,"name":""}`, 1, bulk)
				values[150] = value
				if r := w.rejects(values...); len(r) != 1 || r[0].Index != 150 {
					s.Errorf("%s, upsert %v: got %v", value, upsert, []reel.Reject(r))
				}
			}
		}
	})
}

func TestAllRowsBad(t *testing.T) {
	everywhere(t, func(s *site) {
		const count = 5000
		s.exec(beds)
		s.pool.SetMaxOpenConns(1)
		w := s.begin(sqlsink.Options{})
		statements := func() (n int) {
			if s.kind == "mysql" {
				s.must(s.pool.QueryRow("SHOW SESSION STATUS LIKE 'Questions'").Scan(new(string), &n))
			}
			return n
		}
		before := statements()
		if r := w.rejects(numbered(`{"id":#,"ward":9}`, 1, count)...); len(r) != count || r[count-1].Index != count-1 {
			s.Errorf("got %d rejects", len(r))
		}
		if n := statements() - before; n > 50 {
			s.Errorf("it took %d statements", n)
		}
	})
}

func TestRefusalsOfOtherKinds(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2); " +
			"CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id)" + s.pick(" DEFERRABLE INITIALLY DEFERRED", "", " DEFERRABLE INITIALLY DEFERRED") + "); INSERT INTO child VALUES (1)")
		s.exec(s.pick(
			"CREATE FUNCTION no13() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.id = 13 THEN RAISE ''unlucky''; END IF; RETURN NEW; END'; "+
				"CREATE TRIGGER no13 BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION no13()",
			"CREATE TRIGGER no13 BEFORE INSERT ON t FOR EACH ROW IF NEW.id = 13 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'unlucky'; END IF",
			"CREATE TRIGGER no13 BEFORE INSERT ON t WHEN NEW.id = 13 BEGIN SELECT RAISE(ROLLBACK, 'unlucky'); END"))
		w := s.begin(sqlsink.Options{Upsert: true})
		if r := w.rejects(numbered(`{"id":#}`, 10, 8)...); len(r) != 1 || r[0].Index != 3 || !strings.Contains(r.Error(), "unlucky") {
			s.Errorf("a trigger's refusal gave %v", []reel.Reject(r))
		}
		if r := w.rejects("delete 2", "delete 1", "delete 3"); len(r) != 1 || r[0].Index != 1 {
			s.Errorf("deleting a parent gave %v", []reel.Reject(r))
		}
		s.expect("SELECT id FROM t ORDER BY id", "1|2")
	})
}

func TestNULIntoPostgres(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (memo text, doc jsonb, tags text[])")
		r := s.begin(sqlsink.Options{}).rejects(`{"memo":"up\\u0000"}`, `{"memo":"up\u0000down"}`, `{"doc":{"a":"\u0000"}}`, `{"tags":["\u0000"]}`, `{"doc":"\\u0000"}`)
		if len(r) != 3 || r[0].Field != "memo" || r[1].Field != "doc" || r[2].Field != "tags" {
			s.Errorf("got %v", []reel.Reject(r))
		}
	}, "postgres")
}
