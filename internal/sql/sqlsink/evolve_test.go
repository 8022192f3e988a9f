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
)

// schemaWith reads columns such as "id integer(32) KEY", "name text NOT NULL" and "n integer DEFAULT 5".
func schemaWith(columns ...string) *reel.Schema {
	s := reel.Schema{Distinct: true}
	for i, column := range columns {
		column, constant, _ := strings.Cut(column, " DEFAULT ")
		column, isKey := strings.CutSuffix(column, " KEY")
		column, notNull := strings.CutSuffix(column, " NOT NULL")
		name, typeName, _ := strings.Cut(column, " ")
		if err := s.Columns.Set(name, typeName); err != nil {
			panic(err)
		}
		if s.Columns[i].NotNull, s.Columns[i].Default = notNull || isKey, constant; isKey {
			s.Columns[i].Key = len(s.Columns.Key()) + 1
		}
	}
	return s.Shared()
}

func (w *writer) writeAs(s *reel.Schema, values ...string) error {
	b := w.batch(values...)
	for i := range b.Records {
		b.Records[i].Schema = s
	}
	return w.Write(w.Context(), b)
}

// expectType takes a type for each server, as [site.columnsOf] gives it.
func (s *site) expectType(table, column, postgres, mysql, sqlite string) {
	s.Helper()
	if got, want := s.columnsOf(table)[column], s.pick(postgres, mysql, sqlite); got != want {
		s.Errorf("%s.%s is %q, want %q", table, column, got, want)
	}
}

// follow runs the statements that end a message.
func (s *site) follow(err error) {
	s.Helper()
	message := fmt.Sprint(err)
	start := strings.LastIndex(message, "run: ")
	if start < 0 {
		s.Fatalf("%v names no statement", err)
	}
	s.exec(message[start+len("run: "):])
}

func TestInferredTypes(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		w.write(`{"id":1,"fee":1.5,"at":"2021-01-31T10:30:00+01:00","day":"2021-01-31","local":"2021-01-31T09:30:00","later":null,"tiny":1e-40,"zip":"10115"}`)
		w.write(`{"id":2,"fee":2.125,"later":true,"zip":"01067"}`)
		s.expectType("t", "id", "bigint", "bigint", "INTEGER")
		s.expectType("t", "fee", "numeric", "decimal(23,3)", "NUMERIC")
		s.expectType("t", "at", "timestamp with time zone", "datetime(6)", "TIMESTAMPTZ")
		s.expectType("t", "day", "date", "date", "DATE")
		s.expectType("t", "local", "timestamp without time zone", "datetime(6)", "DATETIME")
		s.expectType("t", "later", "boolean", "tinyint", "BOOLEAN")
		s.expectType("t", "tiny", "numeric", "double", "NUMERIC")
		s.expect("SELECT id, zip FROM t ORDER BY id", "1,10115|2,01067")
	})
}

func TestWideningToText(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{Upsert: true, Key: []string{"k"}})
		w.write(`{"k":7,"ok":true,"fee":100,"price":19.90,"at":"2021-01-31T09:30:00.5Z","zoned":"2021-01-31T10:30:00+01:00"}`, `{"k":8,"fee":2.25}`)
		w.write("delete 007", "delete x")
		w.write(`{"k":"007","ok":"?","fee":"?","at":"?"}`)
		s.expect("SELECT k, ok, fee, at FROM t ORDER BY k", "007,?,?,?|7,true,100,2021-01-31T09:30:00.5Z|8,NULL,2.25,NULL")

		r := w.rejects(`{"k":9}`, `{"k":10,"zoned":"soon"}`)
		for _, words := range []string{`field "zoned"`, `"soon" does not fit timestamptz`, "columns"} {
			if len(r) != 1 || r[0].Index != 1 || !strings.Contains(r.Error(), words) {
				s.Fatalf("%v lacks %q", []reel.Reject(r), words)
			}
		}
		s.follow(r)
		w.write(`{"k":10,"zoned":"soon"}`)
		s.expect("SELECT zoned FROM t WHERE zoned IS NOT NULL ORDER BY 1", "2021-01-31T09:30:00Z|soon")
	})
}

func TestDeclaredColumns(t *testing.T) {
	everywhere(t, func(s *site) {
		o := sqlsink.Options{Columns: schemaWith("zip text", "n integer(16)", "unseen date").Columns}
		s.exec("CREATE TABLE own (zip text, n bigint)")
		for _, o.Table = range []string{"t", "own"} {
			w := s.begin(o)
			w.write(`{"zip":10115,"n":"12"}`)
			if r := w.rejects(`{"n":1}`, `{"n":70000}`); len(r) != 1 || r[0].Field != "n" || !strings.Contains(r.Error(), "70000 does not fit integer(16)") {
				s.Errorf("got %v", []reel.Reject(r))
			}
			s.expect("SELECT zip, n FROM "+o.Table, "10115,12")
		}
		s.expectType("t", "n", "smallint", "smallint", "INTEGER")
		s.expectType("t", "unseen", "date", "date", "DATE")

		s.begin(sqlsink.Options{Table: "late"}).write(`{"zip":10115}`)
		s.begin(sqlsink.Options{Table: "late", Columns: o.Columns[:1]}).write(`{"zip":"01067"}`)
		s.expect("SELECT zip FROM late ORDER BY zip", "01067|10115")
	})
}

func TestCodesInATableWithoutANote(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(s.pick("CREATE TABLE t (k bigint NOT NULL, zip numeric, PRIMARY KEY (k))", "CREATE TABLE t (k BIGINT NOT NULL, zip DECIMAL(65,30), PRIMARY KEY (k))",
			"CREATE TABLE t (k INTEGER NOT NULL, zip NUMERIC, PRIMARY KEY (k))"))
		w := s.begin(sqlsink.Options{Upsert: true})
		w.write(`{"k":7,"zip":"10115"}`)
		r := w.rejects(`{"k":8,"zip":"01067"}`, `{"k":"007"}`)
		if len(r) != 2 || !strings.Contains(r.Error(), "columns") {
			s.Fatalf("got %v", []reel.Reject(r))
		}
		s.follow(r)
		w.write(`{"k":8,"zip":"01067"}`)
		s.begin(sqlsink.Options{Upsert: true, Columns: schemaWith("k integer").Columns}).write(`{"k":"009"}`)
		s.expect("SELECT * FROM t ORDER BY k", "7,10115|8,01067|9,NULL")
	})
}

func TestUsersTakeOver(t *testing.T) {
	everywhere(t, func(s *site) {
		s.begin(sqlsink.Options{}).write(`{"a":1,"b":1}`)
		s.exec(s.pick("ALTER TABLE t ALTER a TYPE int", "ALTER TABLE t MODIFY a int", "ALTER TABLE t DROP a; ALTER TABLE t ADD a INT"))
		w := s.begin(sqlsink.Options{})
		_ = w.rejects(`{"a":1.5}`)
		w.write(`{"b":1.5}`)

		s.begin(sqlsink.Options{Table: "again"}).write(`{"a":1}`)
		s.exec("DROP TABLE again; CREATE TABLE again (a " + s.pick("bigint", "BIGINT", "INTEGER") + ", _reel_step BIGINT)")
		_ = s.begin(sqlsink.Options{Table: "again"}).rejects(`{"a":1.5}`)
	})
}

func TestSourcesKeyAndNotNull(t *testing.T) {
	typed := schemaWith("id integer KEY", "name text(9) NOT NULL")
	everywhere(t, func(s *site) {
		for _, rows := range []int{1, bulk} {
			table := fmt.Sprint("t", rows)
			w := s.begin(sqlsink.Options{Table: table})
			s.must(w.writeAs(typed, numbered(`{"id":#,"name":"a"}`, 1, rows)...))
			s.expectType(table, "id", "bigint NOT NULL KEY", "bigint NOT NULL KEY", "INTEGER NOT NULL KEY")
			s.expectType(table, "name", "character varying(9) NOT NULL", "varchar(9) NOT NULL", "TEXT NOT NULL")
			s.must(w.writeAs(typed, numbered(`{"id":#,"name":"b"}`, 1, rows)...))
			s.expectType(table, "id", "bigint NOT NULL", "bigint NOT NULL", "INTEGER NOT NULL")
			w.write(`{"name":"c"}`, `{}`)
			s.expect("SELECT count(*), count(id), count(name) FROM "+table, fmt.Sprint(2*rows+2, ",", 2*rows, ",", 2*rows+1))
		}
		s.expect(s.pick("SELECT count(*) FROM pg_indexes WHERE tablename = 't1' AND indexdef LIKE '%(id)' AND schemaname = current_schema()",
			"SELECT count(*) FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 't1' AND column_name = 'id'",
			"SELECT count(*) FROM pragma_index_list('t1') l, pragma_index_info(l.name) i WHERE i.name = 'id'"), "1")

		w := s.begin(sqlsink.Options{Table: "asked", Key: []string{"id"}})
		w.write(`{"id":1}`)
		if r := w.rejects(`{"id":1}`, `{"id":null}`); len(r) != 2 {
			s.Errorf("got %v", []reel.Reject(r))
		}

		w = s.begin(sqlsink.Options{Table: "merged", Upsert: true})
		s.must(w.writeAs(typed, `{"id":1,"name":"a"}`))
		s.must(w.writeAs(typed, `{"id":1}`, `{"id":2}`))
		s.expect("SELECT * FROM merged ORDER BY id", "1,a|2,NULL")
	})
}

func TestFieldsThatDifferInCase(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		if s.kind == "postgres" {
			w.write(`{"e":"trade","E":17}`, `{"E":18}`)
			s.expect(`SELECT e, "E" FROM t ORDER BY 2`, "trade,17|NULL,18")
		} else if r := w.rejects(`{"e":"trade","E":17}`); !strings.Contains(r.Error(), "rename one") {
			s.Errorf("got %v", r)
		}
	})
}

func TestSchemaChangesApply(t *testing.T) {
	first := schemaWith("id integer(32) KEY", "name text(3) NOT NULL", "qty integer(16) NOT NULL")
	second := schemaWith("id integer KEY", "name text(9) NOT NULL", "qty decimal(8,2) NOT NULL", `note text DEFAULT "it's \\"`, "n integer DEFAULT 5")
	dropped := schemaWith("id integer KEY", "qty decimal(8,2) NOT NULL", "note text", "n integer")
	renamed := schemaWith("id integer KEY", "amount decimal(8,2) NOT NULL", "note text", "n integer")
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE own (id int PRIMARY KEY, name varchar(3) NOT NULL DEFAULT 'x', qty smallint NOT NULL DEFAULT 4)")
		for _, table := range []string{"own", "made"} {
			o := sqlsink.Options{Table: table, Upsert: true, SchemaChanges: "apply"}
			w := s.begin(o)
			s.must(w.writeAs(first, `{"id":1,"name":"a","qty":1}`))
			info, err := s.sink(o).Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{second}})
			if err != nil || len(info.Warnings) > 0 || !slices.ContainsFunc(info.Setup, func(ddl string) bool { return strings.Contains(ddl, "ADD COLUMN") }) {
				s.Errorf("the plan is %+v, %v", info, err)
			}
			s.must(w.writeAs(second, `{"id":5000000000,"name":"long name","qty":2.25,"note":"new","n":6}`))
			s.must(w.writeAs(dropped, `{"id":3,"qty":3,"note":null,"n":null}`))
			s.expect("SELECT id, note, n FROM "+table+" WHERE qty IN (1, 2.25) ORDER BY id", `1,it's \,5|5000000000,new,6`)
			s.expectType(table, "name", "character varying(9)", "varchar(9)", map[string]string{"own": "varchar(3)", "made": "TEXT"}[table])

			err = w.writeAs(renamed, `{"id":4,"amount":4}`)
			s.expectError(err, "RENAME COLUMN")
			if table == "own" {
				s.follow(err)
			} else {
				_, rename, _ := strings.Cut(err.Error(), "run: ")
				rename, _, _ = strings.Cut(rename, " (2) If it was dropped")
				s.exec(rename)
			}
			s.must(w.writeAs(renamed, `{"id":4,"amount":4}`))
			s.expect("SELECT count(amount) FROM "+table, map[string]string{"own": "1", "made": "4"}[table])
		}
		s.expect("SELECT name FROM own WHERE id = 4 AND qty = 4", "x")
	})
}

// A schema may come from a topic that others write to.
func TestSchemasTextStaysData(t *testing.T) {
	const name, constant = "a`\"', b int); -- %s ?$1", `'); \', (x) -- "%s ?$1`
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{Table: "t", SchemaChanges: "apply"})
		id := reel.Column{Name: "id", Type: reel.TypeInteger}
		s.must(w.writeAs(&reel.Schema{Columns: reel.Columns{id}}, `{"id":1}`))
		odd := reel.Column{Name: name, Type: reel.TypeText, Width: 30, NotNull: true, Default: strconv.Quote(constant),
			System: s.pick("postgres", "mysql", "sqlite"), Native: "varchar(30), extra int"}
		s.must(w.writeAs(&reel.Schema{Columns: reel.Columns{id, odd}}, `{"id":2,`+strconv.Quote(name)+`:"x"}`))
		odd.Width, odd.NotNull = 1<<30, false // the column is defined anew
		s.must(w.writeAs(&reel.Schema{Columns: reel.Columns{id, odd}}, `{"id":3,`+strconv.Quote(name)+`:null}`))
		s.expect("SELECT * FROM t WHERE id = 1", "1,1,"+constant)
		if columns := s.columnsOf("t"); len(columns) != 3 {
			s.Errorf("the columns are %v", columns)
		}
	})
}

func TestSchemaChangesThatStop(t *testing.T) {
	first := schemaWith("id integer(32) NOT NULL", "x float")
	everywhere(t, func(s *site) {
		for table, c := range map[string]struct {
			setting, value, words string
			next                  *reel.Schema
		}{
			"failing": {"fail", `{"id":1.5,"y":"a"}`, "schema_changes is fail", schemaWith("id decimal(12,1)", "x float", "y text")},
			"lossy":   {"apply", `{"id":2,"x":"a"}`, "could change its values", schemaWith("id integer(32) NOT NULL", "x text")},
			"unset":   {"", `{"id":2,"x":true}`, "could change its values", schemaWith("id integer(32) NOT NULL", "x boolean")},
		} {
			w := s.begin(sqlsink.Options{Table: table, SchemaChanges: c.setting})
			s.must(w.writeAs(first, `{"id":1,"x":0.5}`))
			before := fmt.Sprint(s.columnsOf(table))
			_, err := w.Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{c.next}})
			s.expectError(err, c.words)
			err = w.writeAs(c.next, c.value)
			s.expectError(err, c.words)
			if after := fmt.Sprint(s.columnsOf(table)); after != before {
				s.Errorf("%s became %s", before, after)
			}
			s.follow(err)
			s.must(w.writeAs(c.next, c.value))
			s.expect("SELECT x FROM "+table+" WHERE id = 1", "0.5")
		}
		lost := reel.Schema{Lost: "its topic has lost them"}.Shared()
		s.expectError(s.begin(sqlsink.Options{}).writeAs(lost, `{"id":1}`), "its topic has lost them")
	})
}

func TestWorkerWithAnOldView(t *testing.T) {
	everywhere(t, func(s *site) {
		first, second := s.begin(sqlsink.Options{}), s.begin(sqlsink.Options{})
		first.write(`{"v":true}`)
		second.write(`{"v":"?"}`)
		first.write(`{"v":false}`)
		s.expect("SELECT v FROM t ORDER BY v", "?|false|true")
	})
}

func TestWideningAtOnce(t *testing.T) {
	everywhere(t, func(s *site) {
		var group sync.WaitGroup
		for i := range 3 {
			w := s.begin(sqlsink.Options{})
			group.Go(func() {
				for _, value := range []string{"null", "1", "1.5", `"x"`, "2"} {
					if err := w.Write(s.Context(), w.batch(fmt.Sprintf(`{"w":%d,"v":%s}`, i, value))); err != nil {
						s.Error(err)
					}
				}
			})
		}
		group.Wait()
		s.expect("SELECT v, count(*) FROM t WHERE v IS NOT NULL GROUP BY v ORDER BY v", "1,3|1.5,3|2,3|x,3")
	})
}

// A trigger stops a change after its DDL, where a crash could.
func TestChangeThatStopsHalfWay(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		w.write(`{"v":true,"n":1}`)
		s.exec("CREATE TRIGGER stop BEFORE UPDATE ON t FOR EACH ROW SIGNAL SQLSTATE '45000'")
		if err := w.Write(s.Context(), w.batch(`{"v":"?"}`)); err == nil {
			s.Fatal("the step was written")
		}
		s.expect("SELECT v FROM t WHERE v LIKE '1'", "1")
		s.exec("DROP TRIGGER stop")
		s.begin(sqlsink.Options{}).write(`{"v":false,"n":"x"}`)
		s.expect("SELECT v, n FROM t ORDER BY v", "false,x|true,1")
	}, "mysql", "mariadb")
}

func TestRebuildKeepsWhatTheUserMade(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(`CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, -- a, (b
				"q,ty" SMALLINT CONSTRAINT filled NOT NULL ON CONFLICT FAIL CHECK ("q,ty" IS NOT NULL OR id > 0) DEFAULT (1 + 1), twice AS ("q,ty" * 2));
			CREATE INDEX by_qty ON t ("q,ty"); CREATE VIEW v AS SELECT id FROM t; CREATE TABLE log (id INTEGER REFERENCES t ON DELETE CASCADE);
			CREATE TRIGGER logged AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.id); END; INSERT INTO sqlite_sequence VALUES ('t', 50)`)
		s.pool.SetMaxOpenConns(1)
		w := s.begin(sqlsink.Options{SchemaChanges: "apply"})
		s.must(w.writeAs(schemaWith("q,ty integer NOT NULL"), `{"q,ty":1}`, `{"q,ty":2}`))
		s.exec("DELETE FROM log WHERE id = 52; DELETE FROM t WHERE id = 52")
		s.must(w.writeAs(schemaWith("q,ty decimal(5,2)"), `{"q,ty":1.25}`, `{"q,ty":null}`, `{}`))
		s.expect("SELECT id, twice FROM t JOIN v USING (id) JOIN log USING (id) ORDER BY id", "51,2|53,2.5|54,NULL|55,4")
		s.expect("SELECT name FROM pragma_index_list('t')", "by_qty")
		s.expect("PRAGMA integrity_check", "ok")
		var keys bool
		if s.must(s.pool.QueryRow("PRAGMA foreign_keys").Scan(&keys)); !keys {
			s.Error("foreign keys are left off")
		}
	}, "sqlite")
}

func TestWideningKeepsWhatOthersHaveWritten(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		w.write(`{"id":1,"unseen":null,"n":1}`)
		s.exec("INSERT INTO t (id, unseen, n) VALUES (2, '007', 9007199254740993)")
		w.write(`{"id":3,"unseen":5,"n":1e-40}`)
		s.expect("SELECT unseen, n FROM t WHERE id = 2", "007,9007199254740993")
		s.expect("SELECT unseen FROM t WHERE id = 3", "5")
		if s.kind != "sqlite" {
			return
		}
		w = s.begin(sqlsink.Options{Table: "lax"})
		s.must(w.writeAs(schemaWith("fee decimal(8,2)", "at timestamptz"), `{"fee":1.50,"at":"2021-01-31T09:30:00Z"}`))
		s.exec("INSERT INTO lax (fee, at) VALUES (1.234, 'not known'), (9007199254740993, '2021-01-31 09:30:00+01:00')")
		w.write(`{"fee":"?","at":"?"}`)
		s.expect("SELECT fee, at FROM lax", "1.50,2021-01-31T09:30:00Z|1.234,not known|9007199254740993,2021-01-31 09:30:00+01:00|?,?")
	})
}

func TestRebuildKeepsKeysAndRows(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		s.must(w.writeAs(schemaWith("id integer KEY"), `{"id":70}`))
		s.must(w.writeAs(schemaWith("id integer KEY"), `{"id":70}`))
		s.expect("SELECT rowid, id FROM t", "70,70|71,70")

		// The column becomes the rowid's alias.
		native := reel.Column{Name: "id", Type: reel.TypeInteger, Key: 1, NotNull: true, System: "sqlite", Native: "INT8"}
		w = s.begin(sqlsink.Options{Table: "aliased", Upsert: true})
		s.must(w.writeAs(&reel.Schema{Columns: reel.Columns{native}}, `{"id":70}`))
		w.write(`{"id":80}`)
		s.expectType("aliased", "id", "", "", "INTEGER NOT NULL KEY")
		s.expect("SELECT id FROM aliased", "70|80")

		s.exec("CREATE TABLE lenient (v BOOLEAN UNIQUE ON CONFLICT REPLACE); INSERT INTO lenient VALUES (1), ('true')")
		w = s.begin(sqlsink.Options{Table: "lenient", SchemaChanges: "apply"})
		s.must(w.writeAs(schemaWith("v boolean"), `{"v":false}`))
		_, ddl, _ := strings.Cut(fmt.Sprint(w.writeAs(schemaWith("v text"), `{"v":"?"}`)), "run: ")
		s.admin.SetMaxOpenConns(1)
		if _, err := s.admin.Exec(ddl); !strings.Contains(fmt.Sprint(err), "UNIQUE") {
			s.Errorf("%s gave %v", ddl, err)
		}
		s.expect("SELECT count(*) FROM lenient", "3")
	}, "sqlite")
}

func TestOwnKeyGivesWayToALongValue(t *testing.T) {
	long := strings.Repeat("AAAA", 1100) // which is base64 too
	everywhere(t, func(s *site) {
		for table, c := range map[string]struct {
			key   *reel.Schema
			steps []string
		}{
			"at_once":  {schemaWith("k text KEY", "n integer"), []string{"a " + long}},
			"repeated": {schemaWith("k text KEY", "n integer"), []string{"a", "a", long}},
			"together": {schemaWith("k text(3) KEY", "n integer KEY"), []string{"a", "a " + long}},
			"raw":      {schemaWith("k bytes KEY", "n integer"), []string{"AAAA", long}},
		} {
			w, count := s.begin(sqlsink.Options{Table: table}), 0
			for _, step := range c.steps {
				var values []string
				for key := range strings.FieldsSeq(step) {
					values, count = append(values, `{"k":"`+key+`","n":1}`), count+1
				}
				s.must(w.writeAs(c.key, values...))
			}
			length := len(long)
			if table == "raw" {
				length = length / 4 * 3
			}
			s.expect("SELECT count(*), max(length(k)) FROM "+table, fmt.Sprint(count, ",", length))
		}
		if s.kind == "mysql" {
			if r := s.begin(sqlsink.Options{Key: []string{"k"}}).rejects(`{"k":"` + long + `"}`); r[0].Field != "k" {
				s.Errorf("got %v", r)
			}
		}
	})
}

func TestWhatDependsOnATableStopsItsChange(t *testing.T) {
	typed := schemaWith("id integer KEY", "n integer")
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		s.must(w.writeAs(typed, `{"id":1,"n":1}`))
		s.exec("CREATE TABLE child (id bigint REFERENCES t (id)); CREATE VIEW v AS SELECT n FROM t")
		s.expectError(w.writeAs(typed, `{"id":1,"n":2}`), s.pick("DROP CONSTRAINT", "", `"child" refers to it`))
		s.exec("INSERT INTO child VALUES (1)")
		if err := w.writeAs(nil, `{"id":2,"n":1.5}`); s.kind == "postgres" {
			s.expectError(err, "used by a view")
		} else {
			s.must(err)
		}
	}, "postgres", "sqlite")
}

func TestSteadyStepsLeaveTheNoteAlone(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		w.write(`{"n":1.5,"at":"2021-01-31T10:30:00+01:00"}`)
		notes := s.query("SELECT count(*) FROM reel_commits WHERE state = 'layout'")
		s.must(w.writeAs(schemaWith("n integer(16)"), `{"n":2,"at":"2021-01-31T10:30:00.000Z"}`))
		s.must(w.writeAs(schemaWith("n integer(8)"), `{"n":3}`))
		if now := s.query("SELECT count(*) - 1 FROM reel_commits WHERE state = 'layout'"); now != notes {
			s.Errorf("beside the one for the source's type, there are %s notes, and there were %s", now, notes)
		}
	})
}
