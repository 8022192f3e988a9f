package sqlsink_test

import (
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func TestNumbersInDocuments(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (v json)")
		w := s.begin(sqlsink.Options{})
		w.write(`{"v":[0,-0.0,19.90,1e-7,0.10000000000000001,0.30000000000000004,18446744073709551615,-9223372036854775808,1e22,"123456789012345678901234"]}`)
		long := []string{`{"v":{"a":[1,123456789012345678901234]}}`, `{"v":0.1234567890123456789}`, `{"v":[9007199254740993.0]}`, `{"v":[1e-400]}`}
		if strings.Contains(s.query("SELECT version()"), "MariaDB") { // it keeps the text
			w.write(long...)
			s.expect("SELECT count(*) FROM t WHERE v LIKE '%,123456789012345678901234]%'", "1")
		} else if r := w.rejects(long...); len(r) != len(long) || !strings.Contains(r.Error(), "the number 123456789012345678901234") {
			s.Errorf("got %d rejects: %v", len(r), r)
		}
	}, "mysql", "mariadb")
}

func TestCreatedColumnKeepsLongNumbers(t *testing.T) {
	everywhere(t, func(s *site) {
		const long = "115792089237316195423570985008687907853269984665640564039457584007913129639935"
		w := s.begin(sqlsink.Options{Upsert: true, Key: []string{"k"}})
		w.write(`{"k":` + long + `,"n":` + long + `,"f":1.2345678901234567e-20}`)
		s.expect("SELECT k, n FROM t WHERE f > 0", long+","+long)
	})
}

func TestDroppedTableIsReported(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		w.write(`{"a":"x"}`)
		s.exec("DROP TABLE t")
		s.expectError(w.Write(s.Context(), w.batch(`{"a":"y"}`)), "has been dropped or renamed")
	})
}

func TestNarrowStepColumn(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int, _reel_step smallint)")
		_, err := s.sink(sqlsink.Options{}).Describe(s.Context(), reel.SourceInfo{})
		if s.kind == "sqlite" {
			s.must(err)
		} else {
			s.expectError(err, "cannot hold step numbers")
		}
	})
}
