package sqlsink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func TestAddedColumnGivesOldRowsItsDefault(t *testing.T) {
	first, second := schemaWith("id integer KEY"), schemaWith("id integer KEY", `tier text(9) NOT NULL DEFAULT "basic"`)
	everywhere(t, func(s *site) {
		for table, o := range map[string]sqlsink.Options{
			"added":    {NewFields: "add"},
			"declared": {NewFields: "add", Columns: schemaWith("tier text(9)").Columns},
			"applied":  {SchemaChanges: "apply"},
		} {
			s.must(s.begin(sqlsink.Options{Table: table}).writeAs(first, `{"id":1}`))
			o.Table = table
			s.must(s.begin(o).writeAs(second, `{"id":2,"tier":"gold"}`))
			s.expect("SELECT id, tier FROM "+table+" ORDER BY id", "1,basic|2,gold")
		}
		s.expectType("applied", "tier", "character varying(9) NOT NULL", "varchar(9) NOT NULL", "TEXT NOT NULL")
		s.must(s.begin(sqlsink.Options{Table: "applied", SchemaChanges: "apply"}).writeAs(schemaWith("id integer KEY", "tier text(9)"), `{"id":3,"tier":null}`))
		s.expect("SELECT tier FROM applied WHERE id = 3", "NULL")
	})
}

func TestNewFieldNamesItsSetting(t *testing.T) {
	typed := schemaWith("id integer", "tier text")
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE own (id int)")
		s.begin(sqlsink.Options{Table: "made"}).write(`{"id":1}`)
		for _, table := range []string{"own", "made"} {
			w := s.begin(sqlsink.Options{Table: table})
			for from, setting := range map[*reel.Schema]string{typed: "`schema_changes: apply`", nil: "`new_fields: add`"} {
				if err := w.writeAs(from, `{"id":2,"tier":"gold"}`); !strings.Contains(fmt.Sprint(err), setting) {
					s.Errorf("%v lacks %s", err, setting)
				}
			}
			_, err := w.Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{typed}})
			s.expectError(err, "`schema_changes: apply`")
		}
	}, "sqlite")
}

func TestTextThatIsDeclaredLater(t *testing.T) {
	declared := schemaWith("price decimal(10,2)", "at timestamptz", "ok boolean").Columns
	everywhere(t, func(s *site) {
		const good = `{"price":5.5,"at":"2021-01-31T09:30:00Z","ok":true}`
		s.begin(sqlsink.Options{}).write(good, `{"price":"5,50 EUR","at":"yesterday","ok":"?"}`)
		s.exec("DELETE FROM t WHERE ok = '?'")
		o := sqlsink.Options{Columns: declared}
		for left := 1; ; left-- {
			info, err := s.sink(o).Describe(s.Context(), reel.SourceInfo{})
			if s.must(err); len(info.Warnings) != left {
				s.Fatalf("got %q, want %d warnings", info.Warnings, left)
			} else if left == 0 {
				break
			}
			s.follow(fmt.Errorf("%s", info.Warnings[0]))
		}
		s.begin(o).write(good)
		s.expect("SELECT count(*) FROM t WHERE ok GROUP BY price, at HAVING sum(price) = 11", "2")
		s.expectType("t", "price", "numeric(10,2)", "decimal(10,2)", "NUMERIC(10,2)")
	})
}

func TestDeleteOfACodeSparesTheNumber(t *testing.T) {
	everywhere(t, func(s *site) {
		for table, other := range map[string]string{"whole": "9", "respelled": "9.50e0"} {
			w := s.begin(sqlsink.Options{Table: table, Upsert: true, Key: []string{"k"}})
			w.write(`{"k":8}`, `{"k":`+other+`}`)
			w.write("delete 008", `delete "008"`, `delete {"k":"008"}`, "delete +8", "delete  8")
			b := w.batch("delete 008")
			b.Records[0].Op, b.Records[0].Before = reel.OpDelete, []byte(`{"k":"008"}`)
			s.must(w.Write(s.Context(), b))
			s.expect("SELECT count(*) FROM "+table, "2")
			w.write("delete 8")
			s.expect("SELECT count(*) FROM "+table, "1")
		}
		// An earlier release has inferred this one, and left no note.
		s.exec("CREATE TABLE t (k " + s.pick("bigint", "BIGINT", "INTEGER") + " NOT NULL, PRIMARY KEY (k))")
		w := s.begin(sqlsink.Options{Upsert: true})
		w.write(`{"k":8}`)
		if r := w.rejects("delete 008"); !strings.Contains(r.Error(), "another row") {
			s.Errorf("got %v", r)
		}
		s.expect("SELECT k FROM t", "8")
	})
}
