package sqlsink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// writeTyped writes a step whose records all have these columns.
func (w *writer) writeTyped(columns reel.Columns, values ...string) error {
	b, typed := w.batch(values...), reel.Schema{Columns: columns}.Shared()
	for i := range b.Records {
		b.Records[i].Schema = typed
	}
	return w.Write(w.Context(), b)
}

func TestNumbersAndTimesAsPeopleWriteThem(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int, n numeric(8,3), f float, at " + s.pick("timestamptz", "datetime", "timestamptz") + ")")
		w := s.begin(sqlsink.Options{})
		for _, count := range []int{1, bulk} {
			w.write(numbered(`{"id":"+1","n":"+50,00","f":"1,5","at":"2021-01-01 10:00:00 UTC"}`, 0, count)...)
			w.write(numbered(`{"id":"2,0","n":".50","f":"-.25","at":"31.01.2021 10:00 +0100"}`, 0, count)...)
		}
		at := s.pick("at AT TIME ZONE 'UTC' = ", "at = ", "at = ")
		s.expect("SELECT id, count(*) FROM t WHERE n = 50 AND f = 1.5 AND "+at+"'2021-01-01 10:00:00' OR n = 0.5 AND f = -0.25 AND "+at+"'2021-01-31 09:00:00' GROUP BY id ORDER BY id",
			fmt.Sprintf("1,%d|2,%[1]d", bulk+1))
		for value, words := range map[string]string{
			`{"n":"1,234"}`: "may be a decimal mark", `{"n":"1,234.5"}`: "not a number",
			`{"at":"01/02/2021"}`: "either way", `{"at":"2021-01-01 10:00:00 CST"}`: "not a time",
		} {
			if r := w.rejects(value); !strings.Contains(r.Error(), words) {
				s.Errorf("%s gives %v, want %q", value, r, words)
			}
		}
	})
}

func TestOnlyASetIsSplitAtItsCommas(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int, tags text[])")
		w := s.begin(sqlsink.Options{})
		set := reel.Columns{{Name: "tags", Type: reel.TypeText, System: "mysql", Native: `set('{a','b "c"','NULL')`}}
		s.must(w.writeTyped(set, `{"id":1,"tags":"{a,b \"c\",NULL"}`, `{"id":2,"tags":""}`, `{"id":3,"tags":null}`))
		s.expect("SELECT to_json(tags)::text FROM t ORDER BY id", `["{a","b \"c\"","NULL"]|[]|NULL`)
		_ = w.rejects(`{"id":4,"tags":"Doe, J"}`)
	}, "postgres")
}

func TestWideTablesFit(t *testing.T) {
	everywhere(t, func(s *site) {
		for i, c := range []struct {
			count           int
			typeName, value string
		}{
			{500, "integer(32)", "7"}, {500, "decimal", "1.5"}, {500, "text(20)", `"short"`}, {500, "timestamptz", `"2021-01-01T00:00:00Z"`},
			{100, "text(60)", `"` + strings.Repeat("😀", 60) + `"`}, {100, "text(255)", `"` + strings.Repeat("😀", 255) + `"`},
			{10, "text(16000)", `"` + strings.Repeat("😀", 16000) + `"`}, {10, "bytes(60000)", `"AP8="`},
		} {
			columns := reel.Columns{{Name: "a", Type: reel.TypeText, Width: 2000, Key: 1}, {Name: "b", Type: reel.TypeUUID, Key: 2}, {Name: "c", Type: reel.TypeText, Key: 3}}
			row := `{"a":"#","b":"123e4567-e89b-12d3-a456-426614174000","c":"` + strings.Repeat("é", 300) + `"`
			for n := range c.count {
				s.must(columns.Set(fmt.Sprint("f", n), c.typeName))
				row += fmt.Sprintf(`,"f%d":%s`, n, c.value)
			}
			table := fmt.Sprint("wide", i)
			w := s.begin(sqlsink.Options{Table: table, Upsert: true, Key: []string{"a", "b", "c"}})
			if err := w.writeTyped(columns, strings.Replace(row, "#", "k", 1)+"}", strings.Replace(row, "#", "K", 1)+"}"); err != nil {
				s.Errorf("%d columns of %s: %.300v", c.count, c.typeName, err)
				continue
			}
			s.expect(fmt.Sprintf("SELECT count(f%d) FROM %s", c.count-1, table), "2")
		}
	}, "mysql", "mariadb")
}

func TestJSONsOwnNullFillsAColumnThatCannotBeNull(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (doc " + s.pick("jsonb", "json", "JSON TEXT") + " NOT NULL)")
		s.begin(sqlsink.Options{}).write(`{"doc":null}`)
		s.expect("SELECT doc FROM t", "null")
	})
}

func TestATrialKnowsACreatedColumnForJSON(t *testing.T) {
	everywhere(t, func(s *site) {
		s.must(s.unbegun(sqlsink.Options{}).try(`{"doc":{"a":1}}`, `{"doc":"a string"}`))
	})
}
