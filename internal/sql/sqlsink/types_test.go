package sqlsink_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var (
	typesWide = flag.Bool("types-wide", false, "have TestEveryType try all that it otherwise samples, and more random values")
	typesSeed = flag.Uint64("types-seed", 1, "the seed of TestEveryType's random values and samples")
)

// A trial offers one value to one column, in a record whose other fields are null.
type trial struct {
	column int
	json   string // as it is sent
	value  edge
}

// A trialColumn has a type as it is, or inside another.
type trialColumn struct {
	columnType
	wrap func(json string) string // nil for the type as it is
}

// A way leads the records to one of the sink's ways of loading.
type way struct {
	name   string
	upsert bool
	step   int // 0 for all records at once
	// unbulked starts with a record of other fields, after which a long run goes by
	// multi-row statements, just as when the server allows no bulk load.
	unbulked bool
	// over finds a row for each key.
	over bool
}

var ways = []way{
	{name: "a bulk insert"}, {name: "a long INSERT", unbulked: true}, {name: "small inserts", step: 150},
	{name: "a bulk upsert", upsert: true}, {name: "small updates", upsert: true, step: 150, over: true},
}

// TestEveryType holds that a column of any type has the value that it was given,
// as the server reads it back, or else the record is a reject; and that which of
// the two does not depend on the way of loading.
func TestEveryType(t *testing.T) {
	everywhere(t, func(s *site) {
		server := s.kind
		if s.kind == "mysql" && strings.Contains(s.query("SELECT version()"), "MariaDB") {
			server = "mariadb"
		}
		if server == "postgres" {
			s.exec(postgresOwnTypes)
		}
		for i, f := range families {
			if types := f.typesOf(server); len(types) > 0 {
				s.TB.(*testing.T).Run(f.name, func(t *testing.T) {
					run := &familyRun{site: &site{t, s.kind, s.url, s.admin, s.pool}, family: f, random: rand.New(rand.NewPCG(*typesSeed, uint64(i)))}
					run.create(types)
					run.tryAll()
				})
			}
		}
	})
}

// TestEveryTypeIsListed asks PostgreSQL for its types. Those of its own statistics take no input.
func TestEveryTypeIsListed(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(postgresOwnTypes)
		var listed []string
		for _, f := range families {
			for _, c := range f.typesOf("postgres") {
				listed = append(listed, "'"+c.declared+"'::regtype")
			}
		}
		s.expect(`SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typarray <> 0
			AND typname <> 'gtsvector' AND oid NOT IN (`+strings.Join(listed, ", ")+")", "")
	}, "postgres")
}

type familyRun struct {
	*site
	family
	random  *rand.Rand
	columns []trialColumn
	trials  []trial
}

func (r *familyRun) create(types []columnType) {
	for i, c := range types {
		r.columns = append(r.columns, trialColumn{columnType: c})
		if r.kind == "postgres" && r.name != "arrays" {
			r.nest(c, fmt.Sprintf("%s_%d", r.name, i))
		}
	}
	shared := edges(r.values)
	if r.draw != nil {
		for range map[bool]int{false: 6, true: 150}[*typesWide] {
			shared = append(shared, edges(r.draw(r.random))...)
		}
	}
	definitions := []string{"id int PRIMARY KEY"}
	for i, c := range r.columns {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, c.declared))
		for _, v := range slices.Concat(c.ownEdges(), shared) {
			switch {
			case c.wrap == nil:
				r.trials = append(r.trials, trial{i, v.json, v})
			case v.json[0] != '[' || r.name == "documents": // or else it is another dimension
				r.trials = append(r.trials, trial{i, c.wrap(v.json), v})
			}
		}
	}
	r.random.Shuffle(len(r.trials), func(i, j int) { r.trials[i], r.trials[j] = r.trials[j], r.trials[i] })
	r.exec("CREATE TABLE " + r.name + " (" + strings.Join(definitions, ", ") + ")")
}

// nest adds columns that have the type inside a domain, an array or a composite.
func (r *familyRun) nest(c columnType, name string) {
	r.exec(fmt.Sprintf("CREATE DOMAIN %[1]s AS %[2]s; CREATE TYPE %[1]s_pair AS (n int, x %[2]s)", name, c.declared))
	inside := func(declared, part string, wrap func(string) string) trialColumn {
		nested := c
		nested.declared, nested.read, nested.label = declared, strings.ReplaceAll(c.read, "@", part), c.label+" as "+declared
		return trialColumn{nested, wrap}
	}
	inArray := func(value string) string { return "[" + value + "]" }
	inText := func(before, after string) func(string) string {
		return func(value string) string {
			text, _ := json.Marshal(before + `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(textOf(value)) + `"` + after)
			return string(text)
		}
	}
	nestings := []trialColumn{inside(name+"[]", "@[1]", inArray), inside(name, "@", func(value string) string { return value })}
	if !r.onlyJSON {
		nestings = append(nestings, inside(name+"[]", "@[1]", inText("{", "}")), inside(name+"_pair", "(@).x", inText("(1,", ")")))
	}
	if !strings.HasSuffix(c.declared, "vector") { // whose own elements the subscript would reach
		nestings = append(nestings, inside(c.declared+"[]", "@[1]", inArray))
	}
	r.columns = append(r.columns, sample(r.random, nestings, 1)...)
}

// sample returns so many items, or in a wide run all.
func sample[T any](random *rand.Rand, items []T, count int) []T {
	if *typesWide || len(items) <= count {
		return items
	}
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:count]
}

func (r *familyRun) tryAll() {
	first := r.try(ways[0], r.trials)
	var byServer []trial
	for i, t := range r.trials {
		switch {
		case first[i] != nil && t.value.held:
			r.Errorf("%s is rejected: %v", r.describe(t), first[i])
		case first[i] != nil && !strings.Contains(first[i].Error(), " does not fit "):
			byServer = append(byServer, t)
		}
	}
	for _, w := range ways[1:] {
		for i, cause := range r.try(w, r.trials) {
			if (cause == nil) != (first[i] == nil) {
				r.Errorf("%s: %s gives %v, and %s gives %v", r.describe(r.trials[i]), ways[0].name, first[i], w.name, cause)
			}
		}
	}
	// One bad record has the whole step go through FindRejects, which hides what a load lets by.
	for _, t := range sample(r.random, byServer, 2) {
		for _, w := range sample(r.random, ways, 1) {
			if r.try(w, []trial{t})[0] == nil {
				r.Errorf("%s: alone in %s, it is not rejected", r.describe(t), w.name)
			}
		}
	}
	plain := slices.DeleteFunc(slices.Clone(r.columns), func(c trialColumn) bool { return c.wrap != nil })
	for i, c := range sample(r.random, plain, 1) {
		r.tryNull(c.columnType, fmt.Sprint(r.name, "_required_", i))
		r.tryAsKey(c.columnType, fmt.Sprint(r.name, "_keyed_", i))
	}
}

func (r *familyRun) describe(t trial) string {
	return fmt.Sprintf("%.80s into %s", t.json, r.columns[t.column].label)
}

// record has a field for every column, so that all records load together.
func (r *familyRun) record(id int, t trial) string {
	record := fmt.Appendf(nil, `{"id":%d`, id)
	for i := range r.columns {
		value := "null"
		if i == t.column {
			value = t.json
		}
		record = fmt.Appendf(record, `,"c%d":%s`, i, value)
	}
	return string(record) + "}"
}

// try returns why each trial was rejected, and checks what the others stored.
func (r *familyRun) try(way way, trials []trial) []error {
	r.exec("DELETE FROM " + r.name)
	w := r.begin(sqlsink.Options{Table: r.name, Upsert: way.upsert})
	var records []string
	for i, t := range trials {
		records = append(records, r.record(i, t))
	}
	if way.over {
		w.write(numbered(`{"id":#}`, 0, len(trials))...)
	}
	lead := 0
	if way.unbulked {
		records, lead = slices.Insert(records, 0, `{"id":-1}`), 1
	}
	size := way.step
	if size == 0 {
		for i := range bulk { // so that enough are left without the rejects
			records = append(records, r.record(len(trials)+i, trial{column: -1}))
		}
		size = len(records)
	}
	causes := make([]error, len(trials))
	for start := 0; start < len(records); start += size {
		rejects, rest := w.offer(records[start:min(start+size, len(records))])
		for _, reject := range rejects {
			if i := start + reject.Index - lead; 0 <= i && i < len(trials) {
				causes[i] = reject.Cause
			} else {
				r.Fatalf("%s rejects a record of nulls: %v", way.name, reject.Cause)
			}
		}
		if len(rejects) > 0 {
			w.write(rest...)
		}
	}
	stored := r.readBack(len(trials))
	for i, t := range trials {
		switch got := stored[i][t.column]; {
		case causes[i] != nil && got.Valid, causes[i] == nil && (!got.Valid || !r.same(t.value, got.String, r.columns[t.column].columnType)):
			r.Errorf("%s: after %s, the column has %.80q (%v); the reject is %v", r.describe(t), way.name, got.String, got.Valid, causes[i])
		}
	}
	return causes
}

// offer writes a step. If that has rejects, it also returns the other records.
func (w *writer) offer(records []string) (rejects reel.Rejects, rest []string) {
	w.Helper()
	if err := w.Write(w.Context(), w.batch(records...)); !errors.As(err, &rejects) {
		w.must(err)
	}
	rest = slices.Clone(records)
	for _, reject := range rejects {
		rest[reject.Index] = ""
	}
	return rejects, slices.DeleteFunc(rest, func(record string) bool { return record == "" })
}

func (r *familyRun) readBack(count int) [][]sql.NullString {
	var id int
	selected, row, dest := []string{"id"}, make([]sql.NullString, len(r.columns)), []any{&id}
	for i, c := range r.columns {
		selected, dest = append(selected, strings.ReplaceAll(c.read, "@", fmt.Sprint("c", i))), append(dest, &row[i])
	}
	stored := slices.Repeat([][]sql.NullString{slices.Clone(row)}, count)
	rows, err := r.admin.Query(fmt.Sprintf("SELECT %s FROM %s WHERE id >= 0 AND id < %d", strings.Join(selected, ", "), r.name, count))
	r.must(err)
	defer rows.Close()
	for rows.Next() {
		r.must(rows.Scan(dest...))
		stored[id] = slices.Clone(row)
	}
	r.must(rows.Err())
	return stored
}

// tryNull holds that no way of loading makes up a value for null.
func (r *familyRun) tryNull(c columnType, table string) {
	if r.name == "documents" {
		return // null is a document
	}
	r.exec(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s NOT NULL)", table, strings.TrimSuffix(c.declared, " NULL")))
	for _, upsert := range sample(r.random, []bool{false, true}, 1) {
		w := r.begin(sqlsink.Options{Table: table, Upsert: upsert})
		for _, count := range []int{1, bulk} {
			if rejects, _ := w.offer(numbered(`{"id":#,"v":null}`, 1000*count, count)); len(rejects) != count {
				r.Errorf("%d nulls into %s NOT NULL: %d are rejected", count, c.declared, len(rejects))
			}
		}
	}
}

// tryAsKey holds that a tombstone removes the row that its key wrote.
func (r *familyRun) tryAsKey(c columnType, table string) {
	if _, err := r.admin.Exec(fmt.Sprintf("CREATE TABLE %s (v %s PRIMARY KEY)", table, strings.TrimSuffix(c.declared, " NULL"))); err != nil {
		return // not every type can be a key
	}
	w := r.begin(sqlsink.Options{Table: table, Upsert: true})
	for _, v := range sample(r.random, edges(c.holds), 2) {
		record := `{"v":` + v.json + "}"
		if rejects := w.keyed(record, record); len(rejects) > 0 {
			r.Errorf("%s into the key %s: %v", v.json, c.declared, rejects)
		}
		rejects := w.keyed(record, "")
		if left := r.query("SELECT count(*) FROM " + table); left != "0" && len(rejects) == 0 {
			r.Errorf("%s into the key %s: its tombstone leaves the row", v.json, c.declared)
		}
		r.exec("DELETE FROM " + table)
	}
}
