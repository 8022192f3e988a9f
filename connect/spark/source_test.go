package spark

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/reeltest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
		t.Parallel()
		f := newFolder(t)
		return reeltest.SourceFixture{Append: f.add, Open: func() reel.Source {
			return borrow(t, "SELECT * FROM "+f.view, by("id")).Source
		}}
	})
}

func TestAFileThatComesWhileTheLagPassesIsRead(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.add(2)
	s := borrow(t, "SELECT * FROM "+f.view+" -- all", by("ID"))
	all := everything(t, s)
	f.add(1)
	_, records := drain(t, s, all, reel.Limits{})
	same(t, values(records), []string{`{"id":1}`, `{"id":2}`})
}

// Each row differs from the one before in one column, so that a step's end tries
// that type's order and the equality of the types before it.
func TestEveryTypeOfCursor(t *testing.T) {
	t.Parallel()
	pairs := [][2]string{
		{"false", "true"},
		{"9007199254740992", "9007199254740993"},
		{"-0.10000000000000000002BD", "-0.10000000000000000001BD"},
		{"0.1F", "0.3F"},
		{"double('-Infinity')", "double('NaN')"},
		{"DATE '0001-01-01'", "DATE '+10000-01-01'"},
		{"TIMESTAMP_NTZ '1500-01-01 00:00:00'", "TIMESTAMP_NTZ '1500-01-01 00:00:00.000001'"},
		{"TIMESTAMP '2021-10-31 00:30:00Z'", "TIMESTAMP '2021-10-31 01:30:00Z'"},
		{"''", sparkconn.QuoteText("it's \\ ${spark.app.name} é\n")},
		{"X''", "X'00ff'"},
	}
	var names, rows, want []string
	for n := range len(pairs) + 1 {
		cells := []string{fmt.Sprint(n)}
		for i, pair := range pairs {
			if cells = append(cells, pair[0]); i < n {
				cells[i+1] = pair[1]
			}
		}
		rows, want = append(rows, "("+strings.Join(cells, ", ")+")"), append(want, fmt.Sprint(n))
		names = append(names, sparkconn.QuoteName(fmt.Sprint("c.`", n)))
	}
	slices.Reverse(rows)
	o := CursorOptions{Key: []string{"n"}}
	for i := range pairs {
		o.Cursor = append(o.Cursor, fmt.Sprint("c.`", i))
	}
	s := borrow(t, fmt.Sprintf("SELECT * FROM VALUES %s v(n, %s)", strings.Join(rows, ", "), strings.Join(names[:len(pairs)], ", ")), o)
	steps, records := drain(t, s, everything(t, s), reel.Limits{Records: 1})
	var got []string
	for _, r := range records {
		got = append(got, string(r.Key))
	}
	same(t, got, want)
	same(t, len(steps), len(want))
}

func TestCursorSettings(t *testing.T) {
	t.Parallel()
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	const rows = `SELECT id, IF(id = 0, NULL, timestamp_seconds(3600 * id)) AS at, TIMESTAMP_NTZ '2021-01-01 12:00:00' AS wall,
		named_struct('tags', array('a')) AS more FROM range(5)`
	for name, c := range map[string]struct {
		options CursorOptions
		keys    string
	}{
		"start":      {CursorOptions{Start: []string{"1970-01-01T04:00:00"}}, `[3,{"tags":["a"]}][4,{"tags":["a"]}]`},
		"descending": {CursorOptions{After: []string{"1970-01-01T03:00:00Z"}, Descending: true}, `[2,{"tags":["a"]}][1,{"tags":["a"]}]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := c.options
			o.Cursor, o.Timezone, o.Key, o.Time = []string{"at", "id"}, berlin, []string{"id", "more"}, "wall"
			s := borrow(t, rows, o)
			_, records := drain(t, s, everything(t, s), reel.Limits{Records: 1})
			keys := ""
			for _, r := range records {
				keys += string(r.Key)
				same(t, r.Time.Format(time.RFC3339), "2021-01-01T11:00:00Z")
			}
			same(t, keys, c.keys)
			same(t, *s.unreachable.Load(), 1)
		})
	}
}

func TestATimeInTheFutureWaits(t *testing.T) {
	t.Parallel()
	s := borrow(t, "SELECT * FROM VALUES (TIMESTAMP '2021-01-01 09:30:00'), (TIMESTAMP '9000-01-01 09:30:00') v(at)", by("at"))
	steps, _ := drain(t, s, reel.Range{Partition: partitionName}, reel.Limits{})
	same(t, steps, []reel.Range{{Partition: partitionName, Until: `"2021-01-01T09:30:00Z"`, Count: 1, Witness: steps[0].Witness}})
}

func TestFilesThatAreWrittenAnewAreNoticed(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.add(10, 20, 30)
	s := borrow(t, "SELECT * FROM "+f.view, by("id"))
	steps, _ := drain(t, s, everything(t, s), reel.Limits{})
	at := []reel.Range{{Partition: partitionName, From: steps[0].Until, Witness: steps[0].Witness}}
	must(t, os.Remove(filepath.Join(f.path, "10")))
	f.add(40)
	_, err := s.Measure(t.Context(), at)
	must(t, err)
	f.add(1, 2)
	_, err = s.Measure(t.Context(), at)
	refused(t, err, "emptied", "reel reset")
}

func TestAStepEndsAfterAllThatSparkTakesForEqual(t *testing.T) {
	t.Parallel()
	s := borrow(t, "SELECT name COLLATE UTF8_LCASE AS name FROM VALUES ('a'), ('B'), ('A'), ('b'), ('a') v(name)", by("name"))
	steps, _ := drain(t, s, everything(t, s), reel.Limits{Records: 1})
	same(t, counts(steps), []int64{3, 2})
}

func TestMilestonesLeaveStepsWhole(t *testing.T) {
	t.Parallel()
	s := borrow(t, "SELECT * FROM range(200)", by("id"))
	_, err := s.Describe(t.Context())
	must(t, err)
	r := s.rows.Load()
	r.route = route{until: "199", next: "9", passed: legRows, milestones: []reel.Position{"5", "20", "100"}}
	for _, page := range [][2]reel.Position{{"9", "79"}, {"79", "149"}, {"149", ""}} {
		end, err := r.Nth(t.Context(), page[0], "199", 70)
		must(t, err)
		same(t, end, page[1])
	}
	all, err := r.survey(t.Context(), between("9", "12"), 1)
	must(t, err)
	same(t, all, []reel.Position{"10", "11", "12"})
}

func TestLocateSplitsAStepAmongTasks(t *testing.T) {
	t.Parallel()
	s := borrow(t, "SELECT id, id DIV 10 AS tens FROM range(5000)", by("tens"))
	step := reel.Range{Partition: partitionName, From: "9", Until: "399", Count: 3900}
	reading, err := s.Locate(t.Context(), []reel.Range{step}, 3)
	must(t, err)
	rows, err := shared.Relation(t.Context(), reading)
	must(t, err)
	var parts []byte
	summary := sparkconn.SQL("SELECT min(id), max(id), count(*) FROM step GROUP BY task ORDER BY 1 LIMIT 9")
	must(t, shared.Query(t.Context(), summary.With("step", rows.Select("id", "spark_partition_id() AS task")), func(row *sparkconn.Row) (err error) {
		parts, err = appendArray(parts, row, []int{0, 1, 2})
		return err
	}))
	same(t, string(parts), "[100,1399,1300][1400,2699,1300][2700,3999,1300]")
}

func TestRangesArePushedDownToParquet(t *testing.T) {
	t.Parallel()
	testenv.Spark(t)
	path := t.TempDir()
	_, err := shared.Write(t.Context(), sparkconn.SQL("SELECT timestamp_seconds(id) AS at, id FROM range(3)"), sparkconn.Write{Format: "parquet", Path: path})
	must(t, err)
	s := borrow(t, "SELECT * FROM parquet."+sparkconn.QuoteName(path), by("id", "at"))
	reading, err := s.Locate(t.Context(), []reel.Range{{Partition: partitionName, From: `[1,"1970-01-01T00:00:01Z"]`, Until: "[2]"}}, 1)
	must(t, err)
	var plan []byte
	must(t, shared.Query(t.Context(), sparkconn.SQL("EXPLAIN FORMATTED "+reading.Query+" WHERE "+reading.Predicates[0]), func(row *sparkconn.Row) (err error) {
		plan, err = row.AppendText(plan, 0)
		return err
	}))
	for _, filter := range []string{"GreaterThanOrEqual(id,1)", "LessThanOrEqual(id,2)"} {
		if !strings.Contains(string(plan), filter) {
			t.Errorf("%s is not pushed down in\n%s", filter, plan)
		}
	}
}

func TestRepeat(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	s, err := NewSource(Connection{URL: testenv.Spark(t)}, SourceOptions{
		Query: "SELECT id, 1.50 AS price FROM " + f.view + " ORDER BY id DESC LIMIT 9;\n", Setup: []string{f.creation()},
		Repeat: true, CursorOptions: CursorOptions{DecimalsAsStrings: true},
	})
	must(t, err)
	defer s.Close()
	var want []string
	for id := range int64(2) {
		f.add(id)
		want = slices.Insert(want, 0, fmt.Sprintf(`{"id":%d,"price":"1.50"}`, id))
		steps, records := drain(t, s, everything(t, s), reel.Limits{Records: 1})
		same(t, values(records), want)
		same(t, len(steps), len(want))
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	const rows = "SELECT id, array(id) AS list FROM range(1)"
	for _, c := range []struct {
		query   string
		options CursorOptions
		parts   []string
	}{
		{"SELECT nope FROM range(1)", by("id"), []string{"`nope` cannot be resolved", "line 1 pos 7"}},
		{"SELECT 1\nFORM a b", by("id"), []string{"PARSE_SYNTAX_ERROR", "line 2, pos"}},
		{"SELECT 1 / id AS id FROM range(1)", by("id"), []string{"DIVIDE_BY_ZERO", "line 1, position 8)"}},
		{"DROP TABLE absent", by("id"), []string{"PARSE_SYNTAX_ERROR"}},
		{"SELECT id, id FROM range(1)", by("id"), []string{`two columns named "id"`}},
		{rows, by("di"), []string{`cursor: the query has no column "di"; it has id, list`}},
		{rows, by("list"), []string{"array<bigint>"}},
		{rows, CursorOptions{Cursor: []string{"id"}, Time: "list"}, []string{"holds no time"}},
		{rows, CursorOptions{Cursor: []string{"id"}, After: []string{"1 OR true"}}, []string{"after:", "whole number"}},
	} {
		s := borrow(t, c.query, c.options)
		_, err := s.Describe(t.Context())
		if err == nil {
			_, err = s.Bounds(t.Context())
		}
		refused(t, err, c.parts...)
	}
}
