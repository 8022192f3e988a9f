package sqlsink_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/reeltest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, database := range testenv.Databases {
		t.Run(database.Name, func(t *testing.T) {
			t.Parallel()
			reeltest.Sink(t, func(t *testing.T) reeltest.SinkFixture {
				s := newSite(t, database)
				s.exec("CREATE TABLE t (id BIGINT CHECK (id > 0), text TEXT, _reel_step BIGINT)")
				return reeltest.SinkFixture{
					Open:       func() reel.Sink { return s.sink(sqlsink.Options{}) },
					IDs:        func() []int64 { return s.idsIn("t") },
					Unstorable: &reel.Record{Value: []byte(`{"id":-1,"text":""}`)},
				}
			})
		})
	}
}

func TestConformanceWithManyTables(t *testing.T) {
	t.Parallel()
	for _, upsert := range []bool{false, true} {
		reeltest.Sink(t, func(t *testing.T) reeltest.SinkFixture {
			s := newSite(t, testenv.Database{Name: "sqlite", URL: testenv.SQLite})
			return reeltest.SinkFixture{
				Open: func() reel.Sink { return s.sink(sqlsink.Options{Table: "{table}", Upsert: upsert}) },
				TableIDs: func(table string) []int64 {
					if s.query("SELECT name FROM sqlite_master WHERE name = '"+table+"'") == "" {
						return nil
					}
					return s.idsIn(table)
				},
				Changes: upsert, Unstorable: &reel.Record{Value: []byte(`[1]`)},
			}
		})
	}
}

func (s *site) idsIn(table string) (ids []int64) {
	for text := range strings.FieldsFuncSeq(s.query("SELECT id FROM "+table), func(r rune) bool { return r == '|' }) {
		id, err := strconv.ParseInt(text, 10, 64)
		s.must(err)
		ids = append(ids, id)
	}
	return ids
}

func TestFieldsAndDefaults(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id " + s.pick("int GENERATED ALWAYS AS IDENTITY", "int AUTO_INCREMENT", "INTEGER") +
			" PRIMARY KEY, qty int DEFAULT 7, twice int GENERATED ALWAYS AS (qty * 2) STORED, batch bigint)")
		w := s.begin(sqlsink.Options{StepColumn: "batch"})
		w.write(`{}`, `{"QTY":1,"twice":99,"batch":55}`, `{"qty":null}`, `{"qty":3,"id":0}`)
		s.expect("SELECT * FROM t ORDER BY id", "0,3,6,1|1,7,14,1|2,1,2,1|3,NULL,NULL,1")
		w.write(slices.Concat(numbered(`{"id":#}`, 1000, bulk), numbered(`{"id":#,"qty":2}`, 2000, bulk), []string{`{"id":9}`})...)
		s.expect("SELECT qty, count(*) FROM t WHERE batch = 2 GROUP BY qty ORDER BY qty", "2,300|7,301")

		s.exec("CREATE TABLE bare (n int DEFAULT 4)")
		s.begin(sqlsink.Options{Table: "bare"}).write(`{}`, `{"_reel_step":3}`)
		s.expect("SELECT * FROM bare", "4|4")
	})
}

func TestUpsert(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (k bigint PRIMARY KEY, qty int, note varchar(9) DEFAULT 'new')")
		w := s.begin(sqlsink.Options{Upsert: true})
		w.write(`{"k":8,"qty":1}`, `{"k":9,"qty":4,"note":"kept"}`, `{"k":8,"qty":2}`, `{"k":3,"qty":3}`, "delete 3", "delete 77")
		w.write(`{"k":9,"qty":5}`, `{"k":9}`, `{"k":5,"note":"old"}`, "delete 5", `{"k":5,"qty":6}`)
		s.expect("SELECT * FROM t ORDER BY k", "5,6,new|8,2,new|9,5,kept")
		w.write(slices.Concat(numbered(`{"k":#,"qty":1}`, 1, bulk), numbered(`{"k":#,"qty":2}`, 101, bulk), numbered("delete #", 1, 50),
			numbered(`{"k":#,"qty":3}`, 391, bulk))...)
		s.expect("SELECT qty, count(*) FROM t GROUP BY qty ORDER BY qty", "1,50|2,290|3,300")
		w.write(`{"k":9007199254740992}`, `{"k":9007199254740993}`, "delete 9007199254740993")
		s.expect("SELECT k FROM t WHERE k > 1000", "9007199254740992")
		if r := w.rejects(`{"qty":1}`, "delete x", `{"k":null}`); len(r) != 3 || r[0].Field != "k" || r[1].Field != "k" {
			s.Errorf("got %v", []reel.Reject(r))
		}
		s.expectError(w.CanUndo(s.Context(), reel.Mark{}), "upsert")

		s.exec("CREATE TABLE pairs (a int, b varchar(9), mail varchar(9) UNIQUE, PRIMARY KEY (a, b))")
		w = s.begin(sqlsink.Options{Table: "pairs", Upsert: true})
		w.write(`{"a":1,"b":"x","mail":"m"}`, `{"a":1,"b":"it's"}`, `{"a":2,"b":"x"}`, `delete [1,"it's"]`)
		if r := w.rejects(`{"a":2,"b":"x","mail":"n"}`, `{"a":3,"b":"z","mail":"m"}`, "delete 1"); len(r) != 2 || r[0].Index != 1 {
			s.Errorf("a clash in another unique index and a short key gave %v", []reel.Reject(r))
		}
		s.expect("SELECT * FROM pairs ORDER BY a", "1,x,m|2,x,NULL")
	})
}

func TestNewFields(t *testing.T) {
	everywhere(t, func(s *site) {
		for _, mode := range []string{"fail", "ignore", "add"} {
			s.exec("CREATE TABLE t_" + mode + " (id int)")
			w := s.begin(sqlsink.Options{Table: "t_" + mode, NewFields: mode})
			w.write(`{"id":1}`)
			if mode == "fail" {
				if r := w.rejects(`{"id":2}`, `{"id":2,"size":"L"}`); len(r) != 1 || r[0].Index != 1 || r[0].Field != "size" {
					s.Errorf("got %v", []reel.Reject(r))
				}
			} else {
				w.write(`{"id":2,"size":"L"}`)
			}
			s.exec("ALTER TABLE t_" + mode + " ADD COLUMN shade varchar(9)")
			w.write(`{"id":3,"shade":"red"}`)
		}
		s.expect("SELECT * FROM t_fail ORDER BY id", "1,NULL|3,red")
		s.expect("SELECT * FROM t_ignore ORDER BY id", "1,NULL|2,NULL|3,red")
		s.expect("SELECT * FROM t_add ORDER BY id", "1,NULL,NULL|2,L,NULL|3,NULL,red")
	})
}

func TestWideBatch(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (" + strings.Join(numbered("c# int", 1, 80), ", ") + ", PRIMARY KEY (c1))")
		rows := numbered(`{"c1":#,`+strings.Join(numbered(`"c#":#`, 2, 79), ",")+"}", 1, 1000)
		s.begin(sqlsink.Options{}).write(rows...)
		s.begin(sqlsink.Options{Upsert: true}).write(rows...)
		s.expect("SELECT count(*), sum(c80) FROM t", "1000,80000")
	})
}

func TestCreateFromValues(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		w.write()
		if r := w.rejects("oops"); !strings.Contains(r.Error(), "JSON") {
			s.Errorf("got %v", r)
		}
		w.write(`{"id":1,"n":1,"s":"a","ok":true,"doc":{"a":1},"later":null,"_reel_step":77,"we\"ird ?'` + "`" + `":1}`)
		w.write(`{"id":1,"n":1.5,"s":"` + strings.Repeat("é", 70_000) + `","ok":false,"doc":[1],"later":"x"}`)
		s.expect("SELECT later, _reel_step FROM t WHERE n = 1.5 AND length(s) >= 70000 OR n = 1 AND ok ORDER BY n", "NULL,3|x,4")
		s.must(w.CanUndo(s.Context(), reel.Mark{}))

		w = s.begin(sqlsink.Options{Table: "Keyed", Upsert: true, Key: []string{"k"}})
		w.write("delete a")
		w.write(`{"k":"a"}`, `{"k":"A"}`, `{"k":"a "}`, `{"k":"a"}`)
		s.expect("SELECT count(*) FROM "+s.pick(`"Keyed"`, "Keyed", "Keyed"), "3")
	})
}

func TestCreateFromColumns(t *testing.T) {
	columns := []reel.Column{
		{Name: "id", Type: reel.TypeInteger, Key: 1}, {Name: "fee", Type: reel.TypeDecimal, Precision: 30, Scale: 2},
		{Name: "at", Type: reel.TypeTimestampTZ}, {Name: "raw", Type: reel.TypeBytes}, {Name: "_reel_step", Type: reel.TypeInteger},
	}
	const row = `{"id":1,"fee":12345678901234567890.10,"at":"2050-01-01T00:00:00.000001Z","raw":"","_reel_step":9}`
	everywhere(t, func(s *site) {
		for table, want := range map[string]string{"plain": "2", "merged": "1"} {
			w := &writer{s, s.sink(sqlsink.Options{Table: table, Upsert: table == "merged"}), reel.Mark{Pipeline: "p", ID: table}}
			info, err := w.Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{{Columns: columns}}})
			s.must(err)
			if !slices.ContainsFunc(info.Setup, func(ddl string) bool { return strings.Contains(ddl, "fee") }) {
				s.Errorf("the set-up is %q", info.Setup)
			}
			_, err = w.Begin(s.Context(), w.mark)
			s.must(err)
			b := w.batch(row, row)
			typed := &reel.Schema{Columns: columns}
			for i := range b.Records {
				b.Records[i].Schema = typed
			}
			s.must(w.Write(s.Context(), b))
			s.expect("SELECT count(raw), max(fee) FROM "+table, want+",12345678901234567890.10")
			later, err := w.Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{{Columns: columns}}})
			if err != nil || later.Identity != info.Identity || len(later.Setup) > 0 {
				s.Errorf("%+v became %+v, %v", info, later, err)
			}
		}
	})
}

func TestCreateAtOnce(t *testing.T) {
	everywhere(t, func(s *site) {
		var group sync.WaitGroup
		for i := range 4 {
			w := &writer{s, s.sink(sqlsink.Options{NewFields: "add"}), reel.Mark{Pipeline: "p", ID: fmt.Sprint(i)}}
			group.Go(func() {
				_, err := w.Begin(s.Context(), w.mark)
				for _, value := range []string{`{"a":"1"}`, `{"b":"2"}`} {
					if err == nil {
						err = w.Write(s.Context(), w.batch(value))
					}
				}
				if err != nil {
					s.Error(err)
				}
			})
		}
		group.Wait()
		s.expect("SELECT count(a), count(b) FROM t", "4,4")
	})
}

func TestRefusedAtStart(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int, name text); CREATE VIEW v AS SELECT id FROM t")
		refused := func(o sqlsink.Options, words string, columns ...reel.Column) {
			s.Helper()
			_, err := s.sink(o).Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{{Columns: columns}}})
			s.expectError(err, words)
		}
		refused(sqlsink.Options{Upsert: true}, "no primary key")
		refused(sqlsink.Options{Upsert: true, Key: []string{"id"}}, "unique index")
		refused(sqlsink.Options{Upsert: true, Key: []string{"di"}}, `no column "di"`)
		refused(sqlsink.Options{Upsert: true, Table: "absent"}, "set sink.key")
		refused(sqlsink.Options{StepColumn: "step"}, `no column "step"`)
		refused(sqlsink.Options{StepColumn: "name"}, "bigint")
		refused(sqlsink.Options{Table: "v"}, "view")
		refused(sqlsink.Options{}, "new_fields", reel.Column{Name: "extra"})
		if s.kind == "mysql" {
			s.exec("CREATE TABLE old (id int) ENGINE=MyISAM")
			refused(sqlsink.Options{Table: "old"}, "no transactions")
		}
		s.expectError(s.sink(sqlsink.Options{}).CanUndo(s.Context(), reel.Mark{}), "_reel_step")
	})
}

func TestUndoSparesOtherPipelines(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int, _reel_step bigint, own bigint)")
		first, apart, clashing := s.begin(sqlsink.Options{}), s.begin(sqlsink.Options{StepColumn: "own"}), s.begin(sqlsink.Options{})
		apart.mark.Pipeline, clashing.mark.Pipeline = "apart", "q"
		first.write(`{"id":1}`)
		apart.write(`{"id":2}`)
		s.must(first.CanUndo(s.Context(), reel.Mark{}))
		clashing.write(`{"id":3}`)
		s.expectError(first.CanUndo(s.Context(), reel.Mark{}), "step_column")
	})
}
