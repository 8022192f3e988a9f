package sqlsink_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// A theme is what a column mostly holds: values without a type, and values with each of some types.
type theme struct {
	untyped []string
	typed   map[string][]string
}

var themes = []theme{
	{
		[]string{"7", "0", "-3", "1067", "70000", "9007199254740993", "9223372036854775807", "-9223372036854775808", "9223372036854775808"},
		map[string][]string{"integer(16)": {"7", "-32768"}, "integer(32)": {"70000", "7"}, "integer": {"9007199254740993"}, "decimal(20,0)": {"18446744073709551615"}},
	},
	{
		[]string{"7", "1.5", "2.25", "-0.001", "100", "123456.789", "0.0001"},
		map[string][]string{"decimal(8,2)": {"1.50", "2.25", `"3.10"`}, "decimal(12,4)": {"1.5000", "0.0001"}, "decimal": {"1.5", "12345678901234567890.125"}},
	},
	{
		[]string{"7", "7.0", "19.90", "1e3", "-0", "0.30000000000000004", "1e-7", "1.2345678901234567e-20", "1e300", "0.1234567890123456789012345678901234567", "1" + strings.Repeat("0", 69) + "1"},
		map[string][]string{"float": {"0.1", "1e21"}, "integer(32)": {"5"}},
	},
	{[]string{"true", "false"}, map[string][]string{"boolean": {"true", "false"}}},
	{[]string{`"2021-01-31"`, `"2024-02-29"`, `"1000-01-01"`}, map[string][]string{"date": {`"2021-01-31"`}}},
	{
		[]string{`"2021-01-31T09:30:00"`, `"2021-01-31T00:00:00.5"`, `"1969-12-31T23:59:50.000001"`},
		map[string][]string{"timestamp(0)": {`"2021-01-31T09:30:10"`}, "timestamp": {`"2021-01-31T09:30:00.123456"`}},
	},
	{
		[]string{`"2021-01-31T09:30:00Z"`, `"2050-06-01T10:00:00.12Z"`, `"2021-01-31T09:30:00Z"`, `"2021-01-31T10:30:00+01:00"`, `"2021-01-31T09:30:00.000Z"`, `"2021-01-31T09:30:00.123456789Z"`},
		map[string][]string{"timestamptz(3)": {`"2021-01-31T09:30:00.123Z"`}, "timestamptz": {`"2021-01-31T09:30:00.123456Z"`}},
	},
	{
		[]string{`"007"`, `"7"`, `"01067"`, `"12E3"`, `""`, `"n/a"`, `"true"`, `"it's \\ é😀"`, `"2021-02-30"`},
		map[string][]string{"text(3)": {`"abc"`, `"007"`}, "text(12)": {`"2021-01-31"`}, "text": {`"x"`}},
	},
	{[]string{`{"a":1}`, `[1,"x",null]`, `{}`}, map[string][]string{"json": {`{"a":[1.5]}`, `"s"`}}},
	{[]string{`"123e4567-e89b-12d3-a456-426614174000"`}, map[string][]string{"uuid": {`"123e4567-e89b-12d3-a456-426614174001"`}}},
}

const keyThemes = 8 // the first few

// A story is some records for one table. Each has its place in the field id.
type story struct {
	options sqlsink.Options
	records []reel.Record
}

func newStory(seed uint64) story {
	const length = 10
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	st := story{options: sqlsink.Options{NewFields: "add", Upsert: seed%2 == 1}}
	if st.options.Upsert {
		st.options.Key = []string{"k"}
	}
	if seed%3 == 0 {
		st.options.SchemaChanges = "apply"
	}
	names := []string{"k", "a", "b", "c"}
	usual := []int{random.IntN(keyThemes), random.IntN(len(themes)), random.IntN(len(themes)), random.IntN(len(themes))}
	typedShare := []float64{0, 0.5, 0.9}[random.IntN(3)]
	for id := range length {
		value, schema := fmt.Sprintf(`{"id":%d`, id), reel.Schema{Distinct: true}
		typed := random.Float64() < typedShare
		for i, name := range names {
			theme, column, chance := themes[usual[i]], reel.Columns{{Name: name}}, random.Float64()
			text := pick(theme.untyped)
			switch {
			case chance < 0.12:
				text = pick(themes[random.IntN(keyThemes)].untyped)
			case chance < 0.2:
				text = pick([]string{"null", ""})
			case typed:
				typeName := pick(slices.Sorted(maps.Keys(theme.typed)))
				text, column = pick(theme.typed[typeName]), nil
				if err := column.Set(name, typeName); err != nil {
					panic(err)
				}
				column[0].NotNull = chance < 0.9
			}
			if name == "k" {
				column[0].Key = 1
			}
			if schema.Columns = append(schema.Columns, column...); text != "" {
				value += fmt.Sprintf(`,%q:%s`, name, text)
			}
		}
		record := reel.Record{Value: []byte(value + "}")}
		if typed {
			record.Schema = schema.Shared()
		}
		st.records = append(st.records, record)
	}
	return st
}

func (st story) String() (text string) {
	for _, r := range st.records {
		if text += "\n" + string(r.Value); r.Schema != nil {
			for _, c := range r.Schema.Columns {
				text += fmt.Sprintf(" %s:%s", c.Name, c.TypeName())
			}
		}
	}
	return text
}

// An ending is all that a story leaves behind.
type ending struct {
	Rows     []map[string]string // without their nulls
	Columns  map[string]string
	Rejected []int
}

// tell writes a story as a pipeline with on_reject: keep does. After each record, cut says
// whether the step ends, and whether a new sink writes the next.
func (s *site) tell(st story, table string, cut func() (ends, restarts bool)) (e ending) {
	st.options.Table = table
	w := s.begin(st.options)
	var ids []int
	for id := range st.records {
		ids = append(ids, id)
		ends, restarts := cut()
		if !ends && id < len(st.records)-1 {
			continue
		}
		for b := w.batch(); ; {
			b.Records = nil
			for _, id := range ids {
				b.Add(st.records[id])
			}
			err := w.Write(s.Context(), b)
			rejects, refused := errors.AsType[reel.Rejects](err)
			if !refused {
				if err != nil {
					s.Fatalf("%s: %v%s", table, err, st)
				}
				break
			}
			for _, r := range slices.Backward(rejects) {
				e.Rejected, ids = append(e.Rejected, ids[r.Index]), slices.Delete(ids, r.Index, r.Index+1)
			}
		}
		if ids = nil; restarts {
			w = s.begin(st.options)
		}
	}
	slices.Sort(e.Rejected)
	if e.Columns = s.columnsOf(table); len(e.Columns) > 0 {
		e.Rows = s.rowsOf(table, e.Columns)
	}
	return e
}

// columnsOf gives each column's type, followed by NOT NULL and KEY where they apply.
func (s *site) columnsOf(table string) map[string]string {
	s.Helper()
	listed := s.query(strings.ReplaceAll(s.pick(
		`SELECT attname, format_type(atttypid, atttypmod) || CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END ||
			CASE WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)) THEN ' KEY' ELSE '' END
			FROM pg_attribute WHERE attrelid = to_regclass('@') AND attnum > 0 AND NOT attisdropped`,
		`SELECT column_name, CONCAT(IF(data_type LIKE '%int', data_type, column_type), IF(is_nullable = 'NO', ' NOT NULL', ''), IF(column_key = 'PRI', ' KEY', ''))
			FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '@'`,
		`SELECT name, type || iif("notnull", ' NOT NULL', '') || iif(pk, ' KEY', '') FROM pragma_table_info('@')`), "@", table))
	columns := map[string]string{}
	for column := range strings.FieldsFuncSeq(listed, func(r rune) bool { return r == '|' }) {
		name, declared, _ := strings.Cut(column, ",")
		columns[name] = declared
	}
	return columns
}

func (s *site) rowsOf(table string, columns map[string]string) (all []map[string]string) {
	rows, err := s.admin.Query("SELECT * FROM " + table + " ORDER BY id")
	s.must(err)
	defer rows.Close()
	names, err := rows.Columns()
	s.must(err)
	for rows.Next() {
		cells, dest, row := make([]sql.NullString, len(names)), []any{}, map[string]string{}
		for i := range cells {
			dest = append(dest, &cells[i])
		}
		s.must(rows.Scan(dest...))
		for i, cell := range cells {
			// To a column of numbers, 1.50 is 1.5 and -0 is 0.
			if n, ok := new(big.Rat).SetString(cell.String); ok && holdsNumbers(columns[names[i]]) {
				cell.String = n.RatString()
			}
			if cell.Valid && names[i] != "_reel_step" {
				row[names[i]] = cell.String
			}
		}
		all = append(all, row)
	}
	s.must(rows.Err())
	return all
}

var holdsNumbers = regexp.MustCompile(`(?i)int|decimal|numeric|double|real`).MatchString

// isStored reports whether a column of a type shows a JSON value. Text must have it letter for letter.
func isStored(declared, stored string, given json.RawMessage) bool {
	text := string(given)
	_ = json.Unmarshal(given, &text) // what is not a string is stored as its JSON
	instant := func(text string) time.Time {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
			if t, err := time.Parse(layout, text); err == nil {
				return t
			}
		}
		return time.Time{}
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(declared), word) })
	}
	var a, b any
	switch {
	case has("json"), has("longtext") && stored != text: // MariaDB's JSON
		return json.Unmarshal(given, &a) == nil && json.Unmarshal([]byte(stored), &b) == nil && reflect.DeepEqual(a, b) && (has("json") || stored == string(given))
	case has("bool", "tinyint"):
		return stored == text || stored == map[string]string{"true": "1", "false": "0"}[text]
	case holdsNumbers(declared):
		x, isNumber := new(big.Rat).SetString(stored)
		y, wasNumber := new(big.Rat).SetString(text)
		if f, err := strconv.ParseFloat(stored, 64); err == nil && wasNumber && has("double", "real") && x.Cmp(y) != 0 {
			x.SetFloat64(f) // it may hold a number exactly and print a shorter one, as for 2^63
		}
		return isNumber && wasNumber && x.Cmp(y) == 0 && (given[0] != '"' || text == "3.10") // the one typed string
	case has("date", "time"):
		return !instant(text).IsZero() && instant(stored).Equal(instant(text))
	}
	return stored == text
}

// checkValues compares each row with the record that wrote it last, and looks for each record's row.
func (s *site) checkValues(st story, e ending) {
	for id, r := range st.records {
		var fields map[string]json.RawMessage
		s.must(json.Unmarshal(r.Value, &fields))
		place := slices.IndexFunc(e.Rows, func(row map[string]string) bool { return row["id"] == fmt.Sprint(id) })
		replaced := st.options.Upsert && slices.ContainsFunc(e.Rows, func(row map[string]string) bool {
			return row["id"] > fmt.Sprint(id) && fields["k"] != nil && isStored(e.Columns["k"], row["k"], fields["k"])
		})
		if rejected := slices.Contains(e.Rejected, id); rejected && place >= 0 || !rejected && place < 0 && !replaced {
			s.Errorf("record %d is rejected: %t, and has the row %d%s", id, rejected, place, st)
		}
		for name, given := range fields {
			if place < 0 {
				break
			}
			stored, filled := e.Rows[place][name]
			if filled != (string(given) != "null") || filled && !isStored(e.Columns[name], stored, given) {
				s.Errorf("%s of record %d is %s, and %s has %q%s", name, id, given, e.Columns[name], stored, st)
			}
		}
	}
}

func TestTableDoesNotDependOnCuts(t *testing.T) {
	everywhere(t, func(s *site) {
		stories := uint64(8)
		if s.kind == "sqlite" {
			stories = 24
		}
		if os.Getenv("REEL_TEST_LONG") != "" {
			stories *= 8
		}
		rejected, records := 0, 0
		for seed := range stories {
			st, random := newStory(seed), rand.New(rand.NewPCG(seed, 1))
			whole := s.tell(st, fmt.Sprint("whole", seed), func() (bool, bool) { return false, false })
			s.checkValues(st, whole)
			for name, cut := range map[string]func() (bool, bool){
				"each": func() (bool, bool) { return true, seed%4 < 2 },
				"some": func() (bool, bool) { return random.IntN(3) == 0, random.IntN(2) == 0 },
			} {
				if e := s.tell(st, fmt.Sprint(name, seed), cut); !reflect.DeepEqual(e, whole) {
					s.Errorf("seed %d, %+v:\nin one step    %+v\ncut after %s %+v%s", seed, st.options, whole, name, e, st)
				}
			}
			rejected, records = rejected+len(whole.Rejected), records+len(st.records)
		}
		if rejected == 0 || rejected > records/3 {
			s.Errorf("%d of %d records are rejects, so the stories try too little", rejected, records)
		}
	})
}
