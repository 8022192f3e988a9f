package sqlsink_test

import (
	"strings"
	"testing"

	"github.com/reel/reel/internal/sql/sqlsink"
)

func TestRound(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id double precision PRIMARY KEY, f double precision, d decimal(4,2), at " + s.pick("timestamp(0)", "datetime", "datetime") + ")")
		const row = `{"id":#,"f":0.33333333333333333333,"d":1.23400000000000000001,"at":"2021-01-31T09:30:00.0000000001Z"}`
		if r := s.begin(sqlsink.Options{}).rejects(numbered(row, 1, 1)...); !strings.Contains(r.Error(), "set round to true") {
			s.Errorf("got %v", r)
		}
		s.begin(sqlsink.Options{Round: true}).write(numbered(row, 1, bulk)...)
		w := s.begin(sqlsink.Options{Round: true, Upsert: true})
		w.write(numbered(row, 0, 1)...)
		s.expect("SELECT f, d, CAST(at AS CHAR(30)) = '2021-01-31 09:30:00', count(*) FROM t GROUP BY f, d, at", "0.3333333333333333,"+s.pick("1.23,true", "1.23,1", "1.234,1")+",301")
		if r := w.rejects(`{"id":9007199254740993}`, `{"id":1,"f":1e-400}`); len(r) != 2 {
			s.Errorf("a rounded key, or a number that becomes 0, gives %v", r)
		}
	})
}
