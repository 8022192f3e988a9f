package sqlsink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func TestValuesThatServersAlterSilently(t *testing.T) {
	everywhere(t, func(s *site) {
		cases := map[string][][2]string{
			"postgres": {{"numeric(5,-2)", "1234"}, {"oid", "-1"}, {"interval year", `"1 year 2 mons"`}},
			"mysql":    {{"timestamp NOT NULL", "null"}, {"float", "1e-46"}},
			"sqlite":   {{"STRING", `"007"`}, {"ANY", `"007"`}},
		}[s.kind]
		for i, c := range append(cases, [2]string{"date", `"1975-07-00"`}) {
			s.exec(fmt.Sprintf("CREATE TABLE t%d (v %s)", i, c[0]))
			w := s.begin(sqlsink.Options{Table: fmt.Sprint("t", i)})
			for _, count := range []int{1, bulk} {
				if r, _ := w.offer(numbered(`{"v":`+c[1]+"}", 0, count)); len(r) != count {
					s.Errorf("%d times %s into %s: %d are rejected", count, c[1], c[0], len(r))
				}
			}
		}
	})
}

func TestAnyInAStrictTable(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (v ANY) STRICT")
		s.begin(sqlsink.Options{}).write(`{"v":"007"}`, `{"v":7}`)
		s.expect("SELECT quote(v) FROM t", "'007'|7")
	}, "sqlite")
}

func TestRowWithoutAPartition(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(s.pick("CREATE TABLE t (id int PRIMARY KEY, n smallint) PARTITION BY RANGE (id); CREATE TABLE p PARTITION OF t FOR VALUES FROM (0) TO (10)",
			"CREATE TABLE t (id int PRIMARY KEY, n smallint) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (10))", ""))
		for _, upsert := range []bool{false, true} {
			w := s.begin(sqlsink.Options{Upsert: upsert})
			if r := w.rejects(`{"id":1}`, `{"id":20}`, `{"id":2}`); len(r) != 1 || r[0].Index != 1 || !strings.Contains(r.Error(), "no partition") {
				s.Errorf("got %v", []reel.Reject(r))
			}
			r := w.rejects(`{"id":20,"n":1}`, `{"id":1,"n":1}`, `{"id":2,"n":70000}`, `{"id":99999999999,"n":1}`, `{"id":3,"n":1}`)
			if len(r) != 3 || r[0].Index != 0 || r[1].Index != 2 || r[2].Index != 3 {
				s.Errorf("got %v", []reel.Reject(r))
			}
		}
	}, "postgres", "mysql", "mariadb")
}

// LOCAL makes warnings of most errors, but not of a trigger's.
func TestErrorInLoadData(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int)")
		s.exec("CREATE TRIGGER no_seven BEFORE INSERT ON t FOR EACH ROW IF NEW.id = 7 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no seven'; END IF")
		w := s.begin(sqlsink.Options{})
		for range 2 {
			if r := w.rejects(numbered(`{"id":#}`, 0, bulk)...); len(r) != 1 || r[0].Index != 7 {
				s.Errorf("got %v", []reel.Reject(r))
			}
			w.write(numbered(`{"id":#}`, 8, bulk)...)
		}
	}, "mysql", "mariadb")
}

func TestStagedValuesThatServersAlterSilently(t *testing.T) {
	everywhere(t, func(s *site) {
		cases := map[string][][3]string{ // a type, a value that it holds, and one that it alters
			"postgres": {{"numeric(5,-2)", "'1200'", "'1234'"}, {"oid", "'1'", "'-1'"}, {"interval year", "'2 years'", "'1 year 2 mons'"},
				{"timestamptz(3)[]", `'{"2021-01-31T09:30:00.123Z"}'`, `'{"2021-01-31T09:30:00.1234Z"}'`}},
			"mysql": {{"timestamp NOT NULL", "'2021-01-31 09:30:00'", "NULL"}, {"float", "'1.0E-5'", "'1.0E-46'"},
				{"datetime", "'2021-01-31 09:30:00.0'", "'2021-01-31 09:30:00.5'"}},
		}[s.kind]
		for i, c := range append(cases, [3]string{"varchar(2)", "'a '", "'a  '"}) {
			s.exec(fmt.Sprintf("CREATE TABLE t%d (id int, note %s)", i, c[0]))
			w := s.begin(sqlsink.Options{Table: fmt.Sprint("t", i)})
			s.must(w.stage("(0, NULL, '1', " + c[1] + ")").publish(1))
			s.expectError(w.stage("(0, NULL, '2', "+c[2]+")").publish(1), `mend or filter "note"`)
		}
	}, servers...)
}
