package sqlsink_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var byRecord = sqlsink.Options{Table: route.Table}

// to makes a record for a table, which "shop/orders" puts in a schema.
func to(table, value string) reel.Record {
	s := reel.Schema{Table: table}
	if namespace, name, ok := strings.Cut(table, "/"); ok {
		s = reel.Schema{Namespace: namespace, Table: name}
	}
	return reel.Record{Value: []byte(value), Schema: s.Shared()}
}

func (w *writer) step(records ...reel.Record) *reel.Batch {
	b := w.batch()
	for _, r := range records {
		b.Add(r)
	}
	return b
}

func (w *writer) send(records ...reel.Record) {
	w.Helper()
	w.must(w.Write(w.Context(), w.step(records...)))
}

// sift writes a step as a pipeline does that keeps its rejects, and returns their causes.
func (w *writer) sift(records ...reel.Record) (causes []string) {
	w.Helper()
	for b := w.step(records...); ; {
		err := w.Write(w.Context(), b)
		rejects, ok := errors.AsType[reel.Rejects](err)
		if !ok {
			w.must(err)
			return causes
		}
		for _, r := range slices.Backward(rejects) {
			causes, b.Records = append(causes, r.Cause.Error()), slices.Delete(b.Records, r.Index, r.Index+1)
		}
	}
}

// redo replaces a step by these records.
func (w *writer) redo(step int64, records ...reel.Record) {
	w.Helper()
	b := w.step(records...)
	b.Mark.Replaces = step
	w.must(w.Write(w.Context(), b))
}

// restart returns the writer of another process, and what its claim says.
func (w *writer) restart(o sqlsink.Options) (*writer, error) {
	next := &writer{w.site, w.sink(o), w.mark}
	next.mark.Epoch++
	claim := next.mark
	claim.Step, claim.Since = 0, 1
	_, err := next.Begin(w.Context(), claim)
	return next, err
}

func (w *writer) restarted(o sqlsink.Options) *writer {
	w.Helper()
	next, err := w.restart(o)
	w.must(err)
	return next
}

func (w *writer) from(step int64) reel.Mark {
	return reel.Mark{Pipeline: w.mark.Pipeline, ID: w.mark.ID, Step: step}
}

func (w *writer) undo(steps ...int64) {
	w.Helper()
	w.must(w.CanUndo(w.Context(), w.from(steps[0])))
	w.must(w.Undo(w.Context(), w.batch().Mark, steps))
}

func (s *site) quote(name string) string {
	mark := s.pick(`"`, "`", "`")
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// ids spells the column id as a whole number, whatever type it was given.
func (s *site) ids(table string) string {
	return "SELECT CAST(id AS " + s.pick("bigint", "SIGNED", "integer") + ") FROM " + table + " ORDER BY 1"
}

func expectCauses(t testing.TB, causes []string, words ...string) {
	t.Helper()
	if !slices.EqualFunc(causes, words, strings.Contains) {
		t.Errorf("the rejects' causes are %q, want %q", causes, words)
	}
}

func TestAStepWritesManyTablesOrNone(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE raw_b (id int CHECK (id < 1000))")
		w := s.begin(sqlsink.Options{Table: "raw_{table}"})
		var records []reel.Record
		for _, value := range numbered(`{"id":#}`, 1, bulk) {
			records = append(records, to("a", value), to("b", value), to("c", value))
		}
		bad := slices.Insert(slices.Clone(records), 5, to("b", `{"id":1000}`), to("c", `[]`))
		rejects, _ := errors.AsType[reel.Rejects](w.Write(s.Context(), w.step(bad...)))
		if len(rejects) != 2 || rejects[0].Index != 5 || rejects[1].Index != 6 {
			s.Fatalf("the rejects are %+v, want records 5 and 6", rejects)
		}
		const counts = "SELECT (SELECT count(*) FROM raw_a), (SELECT count(*) FROM raw_b), (SELECT count(*) FROM raw_c), (SELECT count(*) FROM reel_commits WHERE state = 'committed')"
		s.expect(counts, "0,0,0,0")
		w.send(records...)
		w.send()
		s.expect(counts, "300,300,300,2")
	})
}

func TestATableNameFromARecordIsData(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE other (id int); CREATE VIEW seen AS SELECT id FROM other; CREATE INDEX indexed ON other (id)")
		w := s.begin(byRecord)
		names := []string{"a.b", `x"; DROP TABLE other; --`, "y`z'", `"other"`, `back\slash%`, "$1 ?", "{table}", "größe", "main.other"}
		for i, name := range names {
			w.send(to(name, fmt.Sprintf(`{"id":%d}`, i)))
		}
		w = w.restarted(byRecord)
		for i, name := range names {
			w.redo(int64(i+1), to(name, `{"id":70}`))
			s.expect(s.ids(s.quote(name)), "70")
		}
		refused := map[string]string{
			"": "names no table", "a\x00b": "NUL", "\xff": "UTF-8", strings.Repeat("n", 300): "allows a name", "seen": "a view",
			"reel_commits": "reel's own", "REEL_Steps": "reel's own", "reel_stage_1": "reel's own",
		}
		switch s.kind {
		case "sqlite":
			refused["sqlite_master"], refused["a.b_by_reel_step"], refused["indexed"] = "for itself", "reel's own", "an index"
		case "postgres":
			refused["indexed"] = "an index"
		case "mysql":
			refused["space "], refused[strings.Repeat("表", 60)], refused["#mysql50#x"] = "no space", "file", "#"
		}
		for name, cause := range refused {
			expectCauses(s, w.sift(reel.Record{Value: []byte(`{"id":1}`), Schema: &reel.Schema{Table: name}}, to("good", `{"id":1}`)), cause)
		}
		s.expect("SELECT (SELECT count(*) FROM good), (SELECT count(*) FROM other)", fmt.Sprint(len(refused), ",0"))
	})
}

func TestNamesThatDifferInCase(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(byRecord)
		causes := w.sift(to("Orders", `{"id":1}`), to("orders", `{"id":2}`))
		causes = append(causes, w.restarted(byRecord).sift(to("ORDERS", `{"id":3}`))...)
		s.expect(s.ids(s.quote("Orders")), "1")
		if s.kind == "sqlite" || s.kind == "mysql" && s.query("SELECT @@lower_case_table_names") != "0" {
			expectCauses(s, causes, "only in case", "only in case")
			return
		}
		expectCauses(s, causes)
		s.expect(s.ids("orders"), "2")
		s.expect(s.ids(s.quote("ORDERS")), "3")
	})
}

func TestTwoSchemasDoNotLandOnOneName(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(byRecord)
		w.send(to("eu/orders", `{"id":1}`))
		w = w.restarted(byRecord)
		s.expectError(w.Write(s.Context(), w.step(to("us/orders", `{"id":2}`))), `"eu" and "us"`)
		_, err := s.sink(byRecord).Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{to("eu/x", "").Schema, to("us/x", "").Schema}})
		s.expectError(err, route.Schema)

		w = s.begin(sqlsink.Options{Table: "{schema}_{table}"})
		w.send(to("eu/orders", `{"id":1}`), to("us/orders", `{"id":2}`), to("a_b/c", `{"id":3}`))
		s.expect(s.ids("us_orders"), "2")
		s.expectError(w.Write(s.Context(), w.step(to("a/b_c", `{"id":4}`))), `"a_b" and "a"`)
	})
}

func TestRecordsNameTheirSchemas(t *testing.T) {
	everywhere(t, func(s *site) {
		o := sqlsink.Options{Table: "{schema}.{table}"}
		eu, us := "eu.x", "us"
		if s.kind == "mysql" { // whose schemas are shared by all tests
			database := s.query("SELECT DATABASE()")
			eu, us = database+".eu", database+"_us"
			s.Cleanup(func() { s.exec("DROP DATABASE IF EXISTS " + s.quote(eu) + "; DROP DATABASE IF EXISTS " + us) })
		}
		w := s.begin(o)
		records := []reel.Record{to(eu+"/t", `{"id":1}`), to(us+"/t", `{"id":2}`)}
		s.must(w.fullSink.(reel.Trier).Try(s.Context(), w.step(records...)))
		expectCauses(s, w.sift(append(records, to("information_schema/t", `{"id":3}`), to(s.pick("pg_catalog/t", "mysql/t", ""), `{"id":4}`), to("t", `{"id":5}`))...),
			"in no schema", "for itself", "for itself")
		s.expect(s.ids(s.quote(eu)+".t"), "1")
		s.expect(s.ids(us+".t"), "2")
		w.restarted(o).undo(w.mark.Step)
		s.expect("SELECT id FROM "+us+".t UNION ALL SELECT id FROM "+s.quote(eu)+".t", "")
	}, "postgres", "mysql", "mariadb")
}

func TestTheLimitOnTablesOutlastsARestart(t *testing.T) {
	everywhere(t, func(s *site) {
		o := sqlsink.Options{Table: route.Table, Upsert: true, Key: []string{"id"}}
		w := s.begin(o)
		var tombstones []reel.Record // which make no table, so that this is quick
		for i := range limit.Tables - 1 {
			tombstones = append(tombstones, reel.Record{Key: []byte("1"), Schema: &reel.Schema{Table: fmt.Sprint("t", i)}})
		}
		w.send(tombstones...)
		w = w.restarted(o)
		expectCauses(s, w.sift(to("last", `{"id":1}`), to("beyond", `{"id":2}`), to("t7", `{"id":3}`)), route.ErrTooMany.Error())
		s.expect("SELECT id FROM last UNION ALL SELECT id FROM t7", "1|3")

		s.must(w.fullSink.(reel.Resetter).Reset(s.Context(), w.batch().Mark, false))
		w.restarted(o).send(to("beyond", `{"id":2}`))
	}, "sqlite")
}

const linkedTables = `CREATE TABLE parent (id int PRIMARY KEY, _reel_step bigint);
	CREATE TABLE child (id int PRIMARY KEY, parent int, _reel_step bigint, FOREIGN KEY (parent) REFERENCES parent (id) %s);
	CREATE TABLE zygote (id int PRIMARY KEY, parent int, _reel_step bigint, FOREIGN KEY (parent) REFERENCES parent (id) %[1]s);
	CREATE TABLE loner (id int PRIMARY KEY, parent int, _reel_step bigint);`

func TestLinkedTablesDoNotDependOnWhereStepsAreCut(t *testing.T) {
	everywhere(t, func(s *site) {
		for seed, action := range []string{"", "ON DELETE CASCADE"} {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			var records []reel.Record
			for range 60 {
				table, id := []string{"parent", "parent", "child", "zygote", "loner"}[random.IntN(5)], random.IntN(4)
				r := to(table, fmt.Sprintf(`{"id":%d,"parent":%d}`, id, random.IntN(4)))
				if random.IntN(4) == 0 {
					r.Key, r.Value, r.Op = fmt.Append(nil, id), nil, reel.OpDelete
				} else if table == "parent" {
					r.Value = fmt.Appendf(nil, `{"id":%d}`, id)
				}
				records = append(records, r)
			}
			var results []string
			for _, size := range []int{1, 7, len(records)} {
				s.exec(fmt.Sprintf(linkedTables, action))
				w, rejected := s.begin(sqlsink.Options{Table: route.Table, Upsert: true}), 0
				for some := range slices.Chunk(records, size) {
					rejected += len(w.sift(some...))
				}
				results = append(results, fmt.Sprint(rejected, " ", s.query("SELECT 'p', id, 0 FROM parent UNION ALL SELECT 'c', id, parent FROM child "+
					"UNION ALL SELECT 'z', id, parent FROM zygote UNION ALL SELECT 'l', id, parent FROM loner ORDER BY 1, 2")))
				s.exec("DROP TABLE child; DROP TABLE zygote; DROP TABLE parent; DROP TABLE loner; DROP TABLE reel_commits")
			}
			if len(slices.Compact(slices.Clone(results))) != 1 || strings.HasPrefix(results[0], "0 ") {
				s.Errorf("with %q, the rejects and rows are %q: want them all alike, with some rejects", action, results)
			}
		}
	})
}

func TestUndoAndRedoCoverEveryTable(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(fmt.Sprintf(linkedTables, ""))
		w := s.begin(byRecord)
		const all = "SELECT 'c', id, _reel_step FROM child UNION ALL SELECT 'l', id, _reel_step FROM loner UNION ALL SELECT 'p', id, _reel_step FROM parent " +
			"UNION ALL SELECT 'z', id, _reel_step FROM zygote ORDER BY 1, 2"
		w.send(to("parent", `{"id":1}`), to("child", `{"id":1,"parent":1}`), to("zygote", `{"id":1,"parent":1}`))
		w.send(to("parent", `{"id":2}`), to("child", `{"id":2,"parent":2}`))
		moved := []reel.Record{to("parent", `{"id":1}`), to("loner", `{"id":1}`), to("made", `{"id":1}`)}

		w = w.restarted(byRecord)
		trial := w.step(append(moved, to("child", `{"id":9,"parent":9}`))...)
		trial.Mark.Replaces = 1
		if rejects, _ := errors.AsType[reel.Rejects](s.sink(byRecord).(reel.Trier).Try(s.Context(), trial)); len(rejects) != 1 || rejects[0].Index != 3 {
			s.Errorf("the trial rejects %+v, want record 3 alone", rejects)
		}
		s.expect(all, "c,1,1|c,2,2|p,1,1|p,2,2|z,1,1")
		w.redo(1, moved...)
		s.expect(all, "c,2,2|l,1,1|p,1,1|p,2,2")

		w = w.restarted(byRecord)
		w.redo(1, to("zygote", `{"id":5}`))
		s.expect(all, "c,2,2|p,2,2|z,5,1")
		s.expect(s.ids("made"), "")
		(&writer{s, s.sink(byRecord), w.mark}).undo(1, 2)
		s.expect(all, "")
	})
}

func TestUndoAsksOnlyOfTheTablesThatItsStepsWrote(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE plain (id int)")
		w := s.begin(byRecord)
		w.send(to("plain", `{"id":1}`), to("a", `{"id":1}`))
		w.send(to("a", `{"id":2}`), to("b", `{"id":2}`))
		s.expectError(w.CanUndo(s.Context(), w.from(1)), `"plain" does not say which step`)
		s.exec("ALTER TABLE plain ADD _reel_step bigint")
		s.expectError(w.CanUndo(s.Context(), w.from(1)), "step 1 wrote")
		s.must(w.CanUndo(s.Context(), w.from(2)))

		other := s.begin(sqlsink.Options{Table: "b"})
		other.mark.Pipeline = "q"
		other.write(`{"id":3}`)
		s.expectError(w.CanUndo(s.Context(), w.from(2)), "both number the rows")
		s.expectError(other.CanUndo(s.Context(), other.from(1)), "both number the rows")
	})
}

func TestCascadeCountsOnlyWhatStays(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(fmt.Sprintf(linkedTables, "ON DELETE CASCADE"))
		w := s.begin(byRecord)
		w.send(to("parent", `{"id":1}`), to("child", `{"id":1,"parent":1}`))
		w.send(to("child", `{"id":2,"parent":1}`))
		s.exec("INSERT INTO zygote (id, parent) VALUES (1, 1)")
		planner := s.sink(byRecord)
		s.must(planner.CanUndo(s.Context(), w.from(1)))
		for stepByStep, want := range map[bool]int64{false: 1, true: 2} {
			if c, err := planner.(reel.Cascader).Cascade(s.Context(), 1, 2, stepByStep); err != nil || c.Records != want {
				s.Errorf("step by step %v: got %+v and %v, want %d records", stepByStep, c, err, want)
			}
		}
	})
}

func TestADroppedTableAmongMany(t *testing.T) {
	everywhere(t, func(s *site) {
		expectChanged := func(err error) {
			s.Helper()
			if !errors.Is(err, reel.ErrChanged) || !strings.Contains(err.Error(), `table "b"`) {
				s.Errorf("got %v, want ErrChanged about b", err)
			}
		}
		w := s.begin(byRecord)
		unfit := reel.Record{Value: []byte(`{"id":"%"}`), Schema: &reel.Schema{Table: "unfilled", Columns: schemaWith("id bytes").Columns}}
		expectCauses(s, w.sift(to("a", `{"id":1}`), to("b", `{"id":1}`), unfit), "base64")
		s.exec("DROP TABLE unfilled")
		w = w.restarted(byRecord)
		w.send(to("b", `{"id":2}`))
		s.exec("DROP TABLE b")
		expectChanged(w.Write(s.Context(), w.step(to("a", `{"id":3}`), to("b", `{"id":3}`))))
		w, err := w.restart(byRecord)
		expectChanged(err)
		expectChanged(s.sink(byRecord).CanUndo(s.Context(), w.from(1)))
		resetter := s.sink(byRecord).(reel.Resetter)
		expectChanged(resetter.CheckOutput(s.Context(), w.from(1), false))

		s.must(resetter.Reset(s.Context(), w.batch().Mark, false))
		w.restarted(byRecord).send(to("b", `{"id":4}`))
		s.expect(s.ids("b"), "4")
		s.exec("DROP TABLE reel_commits")
		s.must(resetter.CheckOutput(s.Context(), w.from(1), true))
		s.exec("DROP TABLE a; DROP TABLE b")
		if err := resetter.CheckOutput(s.Context(), w.from(1), true); !errors.Is(err, reel.ErrChanged) {
			s.Errorf("with every table gone: got %v, want ErrChanged", err)
		}
	})
}

func TestPruningTakesTheSpreadsOfOldSteps(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(byRecord)
		for _, table := range []string{"a", "b", "c"} {
			w.send(to(table, `{"id":1}`))
		}
		s.must(w.fullSink.(reel.MarkerKeeper).Prune(s.Context(), w.from(3)))
		s.expect("SELECT step, detail FROM reel_commits WHERE state = 'spread'", `3,{"":{"c":1}}`)
		s.exec("DROP TABLE a")
		if _, err := w.restart(byRecord); !errors.Is(err, reel.ErrChanged) {
			s.Errorf("got %v, want ErrChanged for a table whose steps are pruned", err)
		}
	})
}
