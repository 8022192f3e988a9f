package file

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reel/reel"
)

func columns(t *testing.T, pairs ...string) (declared reel.Columns) {
	for pair := range slices.Chunk(pairs, 2) {
		must(t, declared.Set(pair[0], pair[1]))
	}
	return declared
}

// entriesOf returns a file's records, and the causes of its rejects in their place.
func entriesOf(t *testing.T, name, text string, o SourceOptions) (spelled []string, last reel.Record) {
	s, err := NewSource(newFile(t, name, text), o)
	must(t, err)
	if timed, ok := s.(timedSource); ok {
		s = timed.source
	}
	c, err := s.(*source).openCursor(t.Context(), span{until: &position{}, lines: describedLines}, nil)
	must(t, err)
	defer c.close()
	for {
		switch e, err := c.next(t.Context()); {
		case err != nil:
			return append(spelled, err.Error()), last
		case e == nil:
			return spelled, last
		case e.fault != nil:
			spelled = append(spelled, e.fault.Error())
		default:
			spelled, last = append(spelled, string(e.record.Value)), e.record
		}
	}
}

func TestCellFarDownMakesItsColumnText(t *testing.T) {
	path := newFile(t, "a.csv", "zip\n"+strings.Repeat("\"10115\"\n", 3*describedLines)+"\"01067\"\n")
	w := newWalk(t, path, SourceOptions{}, "")
	got, err := w.read("", 500)
	if err != nil || got[0] != `{"zip":"10115"}` || got[len(got)-1] != `{"zip":"01067"}` {
		t.Fatalf("got %q … %q, %v", got[0], got[len(got)-1], err)
	}
}

// Once the first rows are read, neither steps nor restarts nor later rows change any record.
func TestTypesOutliveStepsRestartsAndGrowth(t *testing.T) {
	t.Parallel()
	cell := rapid.SampledFrom([]string{"", "", "1", "2.5", "007", "x", "n/a", `""`, "1,5", "1,234", "+3"})
	rows := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) string {
		return "1;" + strings.Join(rapid.SliceOfN(cell, 2, 2).Draw(r, "cells"), ";") + "\n"
	}), 1, 4)
	rapid.Check(t, func(r *rapid.T) {
		head, more := "id;v;\n"+strings.Join(rows.Draw(r, "head"), ""), rows.Draw(r, "more")
		o := SourceOptions{HeaderLine: 1}
		straight := newWalk(t, newFile(t, "a.csv", head), o, "")
		defer straight.source.(io.Closer).Close()
		want, _ := straight.read("", 99)
		grow(t, straight.source.(*source).path, strings.Join(more, ""))
		rest, _ := straight.read("", 99)
		want = append(want, rest...)

		path := newFile(t, "a.csv", head)
		w := newWalk(t, path, o, "")
		defer w.source.(io.Closer).Close()
		var got []string
		ends, counts := []reel.Position{""}, []int{0}
		for _, row := range append(more, "") {
			until := reel.Position("")
			if rapid.Bool().Draw(r, "until empty") {
				until = w.end()
			}
			values, err := w.read(until, rapid.IntRange(1, 3).Draw(r, "step"))
			must(t, err)
			got, ends, counts = append(got, values...), append(ends, w.at), append(counts, len(got)+len(values))
			if grow(t, path, row); rapid.Bool().Draw(r, "restart") {
				w.source.(io.Closer).Close()
			}
		}
		if !slices.Equal(got, want) {
			r.Fatalf("got %q, want %q", got, want)
		}
		for _, i := range rapid.Permutation([]int{0, 1}).Draw(r, "ranges") {
			w.at = ends[i]
			if again, err := w.read(ends[i+1], 2); err != nil || !slices.Equal(again, got[counts[i]:counts[i+1]]) {
				r.Fatalf("range %d of %q again: %q, %v", i, got, again, err)
			}
		}
	})
}

func TestFileThatHadOnlyItsHeaderIsSettledByItsFirstRows(t *testing.T) {
	for _, closed := range []bool{false, true} {
		path := newFile(t, "a.csv", "zip\n")
		w, until := newWalk(t, path, SourceOptions{Key: []string{"zip"}}, ""), reel.Position("")
		if closed {
			until = w.end()
		}
		w.gives(until)
		grow(t, path, "90210\n02134\n")
		w.gives("", `{"zip":"90210"}`, `{"zip":"02134"}`)
	}
}

func TestSettingsMendAStepThatIsReadAgain(t *testing.T) {
	path := newFile(t, "a.csv", "id,v\n1,\"1,5\"\n")
	w := newWalk(t, path, SourceOptions{}, "")
	w.gives("", `{"id":1,"v":"1,5"}`)
	newWalk(t, path, SourceOptions{Decimal: "comma"}, "").gives(w.at, `{"id":1,"v":1.5}`)
	newWalk(t, path, SourceOptions{Columns: columns(t, "v", "decimal", "id", "text")}, "").gives(w.at, `{"id":"1","v":1.5}`)
}

func TestRecordsNameTheirTableAndColumns(t *testing.T) {
	o := SourceOptions{Columns: columns(t, "zip", "text")}
	for name, c := range map[string]struct{ text, want string }{
		"Orders.CSV.gz": {"id,zip,,,\n1,2,,x,\n", "Orders [id: zip:text column_4:]"},
		"a.b.jsonl":     {`{"id":1}`, "a.b [zip:text]"},
	} {
		_, r := entriesOf(t, name, c.text, o)
		var got []string
		for _, column := range r.Schema.Columns {
			got = append(got, column.Name+":"+column.TypeName())
		}
		if got := fmt.Sprint(r.Table(), " ", got); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestFieldsAreReadAsTheirDeclaredTypes(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	// A want that is no JSON is a part of the reject's cause.
	for _, c := range []struct{ file, typeName, format, cell, want string }{
		{"csv", "text", "", `90210`, `"90210"`},
		{"csv", "text", "", `n/a`, `"n/a"`},
		{"csv", "text(3)", "", `abcd`, `column "v": "abcd" does not fit text(3)`},
		{"csv", "integer", "", `007`, `7`},
		{"csv", "integer", "", `1 000`, `1000`},
		{"csv", "integer", "", `NULL`, `null`},
		{"csv", "integer", "", `1.5`, `column "v": 1.5 does not fit integer`},
		{"csv", "integer(8)", "", `300`, `300 does not fit integer(8)`},
		{"csv", "integer", "", `1,234`, "`thousands: comma`"},
		{"csv", "decimal(6,2)", "", `+1.234,50`, `1234.50`},
		{"csv", "decimal(6,2)", "", `00.50`, `0.50`},
		{"csv", "decimal(6,2)", "", `0.125`, `0.125 does not fit decimal(6,2)`},
		{"csv", "decimal", "", `12 kg`, `"12 kg" does not fit decimal`},
		{"csv", "float", "", `NaN`, `"NaN"`},
		{"csv", "boolean", "", `Yes`, `true`},
		{"csv", "boolean", "", `2`, `"2" does not fit boolean`},
		{"csv", "timestamptz", "", `2024-07-01 12:00:00`, `"2024-07-01T10:00:00Z"`},
		{"csv", "timestamptz", "", `1 Jul 2024 12:00 UTC`, `"2024-07-01T12:00:00Z"`},
		{"csv", "timestamptz", "", `1719828000500`, `"2024-07-01T10:00:00.5Z"`},
		{"csv", "timestamptz", "dmy", `01/07/2024 12:00`, `"2024-07-01T10:00:00Z"`},
		{"csv", "timestamptz", "", `01/07/2024 12:00`, "set `time_format` to dmy"},
		{"csv", "timestamptz", "", `2024-03-31 02:30`, "twice or not at all"},
		{"csv", "timestamptz(0)", "", `2024-07-01 12:00:00.5`, "does not fit timestamptz(0)"},
		{"csv", "timestamp", "", `2024-07-01 12:00:00`, `"2024-07-01T12:00:00"`},
		{"csv", "timestamp", "", `2024-07-01T10:00:00Z`, `"2024-07-01T12:00:00"`},
		{"csv", "timestamp", "", `2024-03-31 02:30`, `"2024-03-31T02:30:00"`},
		{"csv", "date", "%Y%m%d", `20240701`, `"2024-07-01"`},
		{"csv", "date", "unix-ms", `July 1, 1924`, `"1924-07-01"`},
		{"csv", "date", "", `2024-07-01 12:00`, "it has a time of day"},
		{"csv", "date", "", `n/a`, `null`},
		{"csv", "time", "", `2:05 pm`, `"14:05:00"`},
		{"csv", "uuid", "", `123E4567-E89B-12D3-A456-426614174000`, `"123e4567-e89b-12d3-a456-426614174000"`},
		{"csv", "json", "", `"{""a"":1}"`, `{"a":1}`},
		{"csv", "array(integer)", "", `[1,2]`, `[1,2]`},
		{"csv", "array(integer)", "", `[1,true]`, `does not fit array(integer)`},
		{"jsonl", "text", "", `90210`, `"90210"`},
		{"jsonl", "integer", "", `"42"`, `42`},
		{"jsonl", "integer", "", `{}`, `column "v": {} does not fit integer`},
		{"jsonl", "json", "", `"[1]"`, `"[1]"`},
		{"jsonl", "timestamptz", "unix", `86400`, `"1970-01-02T00:00:00Z"`},
	} {
		text := "k;v\n1;" + c.cell
		if c.file == "jsonl" {
			text = `{"k":1,"v":` + c.cell + "}"
		}
		got, _ := entriesOf(t, "a."+c.file, text, SourceOptions{Columns: columns(t, "v", c.typeName), TimeFormat: c.format, Timezone: berlin})
		if len(got) != 1 || got[0] != `{"k":1,"v":`+c.want+"}" && (got[0][0] == '{' || len(c.want) < 15 || !strings.Contains(got[0], c.want)) {
			t.Errorf("%s as %s: got %s, want %s", c.cell, c.typeName, got, c.want)
		}
	}
}

func TestDeclaredKeyAndTime(t *testing.T) {
	o := SourceOptions{Key: []string{"id"}, Time: "at", TimeFormat: "%d.%m.%y", Columns: columns(t, "id", "integer", "at", "date")}
	got, r := entriesOf(t, "a.csv", "id,at\n007,01.02.24\n", o)
	if got := fmt.Sprintf("%s %s %s", got, r.Key, r.Time.Format(time.DateOnly)); got != `[{"id":7,"at":"2024-02-01"}] 7 2024-02-01` {
		t.Errorf("got %s", got)
	}
	if got, _ := entriesOf(t, "a.csv", "id\n1\n", SourceOptions{Columns: columns(t, "zip", "text")}); !strings.Contains(got[0], `columns: there is no field "zip", only "id"`) {
		t.Errorf("got %s", got)
	}
}

func TestFileWithoutHeader(t *testing.T) {
	o := SourceOptions{HeaderLine: NoHeader, Key: []string{"day"}, Columns: columns(t, "day", "date", "payee", "text", "amount", "decimal")}
	path := newFile(t, "a.csv", "2024-01-05;Bakery, Ulm, DE;-3,20\n2024-01-06;Salary;900\n")
	w := newWalk(t, path, o, "")
	w.gives(w.end(), `{"day":"2024-01-05","payee":"Bakery, Ulm, DE","amount":-3.20}`, `{"day":"2024-01-06","payee":"Salary","amount":900}`)
	grow(t, path, "2024-01-07;Rent;-1.200\n2024-01-08;short\n")
	newWalk(t, path, o, w.at).gives("", `{"day":"2024-01-07","payee":"Rent","amount":-1200}`, "2024-01-08;short")
	if _, err := NewSource(path, SourceOptions{HeaderLine: NoHeader}); err == nil || !strings.Contains(err.Error(), "columns") {
		t.Errorf("without columns: %v", err)
	}
}

func TestTotalsAndUnclearPointsAreRejectsWhereverStepsAreCut(t *testing.T) {
	path := newFile(t, "a.csv", "Nr;Betrag;Menge\n1;1,50;2\n2;19,90;1.000\nGesamtergebnis;21,40;\n")
	want := []string{`{"Nr":1,"Betrag":1.50,"Menge":2}`, "2;19,90;1.000", "Gesamtergebnis;21,40;"}
	for size := 1; size <= len(want); size++ {
		var got []string
		for at := reel.Position(""); len(got) < len(want); {
			// Each step has a new source, which knows only the position.
			w, b := newWalk(t, path, SourceOptions{}, at), new(reel.Batch)
			b.Reset(reel.Limits{Records: size})
			read, err := w.source.Read(t.Context(), []reel.Range{{Partition: partition, From: at}}, b)
			must(t, err)
			must(t, w.source.(io.Closer).Close())
			for _, r := range b.Records {
				got = append(got, string(r.Value))
			}
			at = read[0].Until
		}
		if !slices.Equal(got, want) {
			t.Errorf("steps of %d: got %q", size, got)
		}
	}
}
