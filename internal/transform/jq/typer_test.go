package jq

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reel/reel"
)

// tableOf returns the schema of shop.t, with columns such as "id:integer!*". A ! is
// NOT NULL, and a * marks the key.
func tableOf(columns string) *reel.Schema {
	s, keys := reel.Schema{Namespace: "shop", Table: "t", Distinct: true}, 0
	for text := range strings.FieldsSeq(columns) {
		name, kind, _ := strings.Cut(text, ":")
		c := reel.Column{Name: name, Type: reel.ColumnType(strings.TrimRight(kind, "!*")), NotNull: strings.Contains(kind, "!")}
		if strings.HasSuffix(kind, "*") {
			keys++
			c.Key = keys
		}
		s.Columns = append(s.Columns, c)
	}
	return s.Shared()
}

func spell(s *reel.Schema) string {
	if s == nil {
		return "none"
	}
	text := s.Namespace + "." + s.Table
	for _, c := range s.Columns {
		text += strings.TrimSuffix(" "+c.Name+":"+string(c.Type), ":")
		if c.NotNull {
			text += "!"
		}
		if c.Key > 0 {
			text += "*"
		}
	}
	if s.Distinct {
		text += " distinct"
	}
	return text
}

// transform returns a program's outputs, and the cause of its first reject.
func transform(t *testing.T, program string, o Options, records ...reel.Record) ([]reel.Record, error) {
	t.Helper()
	p, err := Compile(program, o)
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	var out reel.Batch
	err = p.Apply(t.Context(), &reel.Batch{Records: records}, &out)
	for _, r := range out.Records {
		if flaw := r.Validate(); flaw != nil || !out.Typed {
			t.Errorf("%s gives %+v, typed %v: %v", program, r, out.Typed, flaw)
		}
	}
	if rejects, ok := errors.AsType[reel.Rejects](err); ok {
		return out.Records, rejects[0].Cause
	} else if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	return out.Records, nil
}

func rowsOf(schema *reel.Schema, values ...string) (records []reel.Record) {
	for _, value := range values {
		records = append(records, reel.Record{Key: []byte("1"), Value: []byte(value), Schema: schema})
	}
	return records
}

func TestTypesOfOutputs(t *testing.T) {
	schema := tableOf("id:integer!* n:decimal s:text! at:date to:time ok:boolean j:json")
	const full = `{"id":1,"n":1,"s":"a\"b","at":"2021-01-01","to":"09:30:00","ok":true,"j":{"at":null,"l":[1]}}`
	const blank = `{"id":1,"n":1,"s":"","at":null,"to":null,"ok":true,"j":[]}`
	for _, c := range []struct{ program, in, want string }{
		{`select(.id > 0)`, full, "id:integer!* n:decimal s:text! at:date to:time ok:boolean j:json distinct"},
		{`del(.s, .at)`, full, "id:integer!* n:decimal to:time ok:boolean j:json distinct"},
		{`{a: .n, b: .id, c: .s, d: .j}`, full, "a:decimal b:integer!* c:text! d:json distinct"},
		{`{id: .n, n: .id}`, full, "id:decimal n:integer!* distinct"},
		{`{id, copy: .id}`, full, "id:integer!* copy:integer! distinct"},
		{`{id: (.id | tostring), n: (.n + 0), s: .s[:1], at: "2021-01-01", j: (.j | .at = 1), l: .j.l}`, full, "id n s at j l"},
		{`{n: 1, ok: (.n > 0)}`, full, "n ok"},
		{`.n as $n | {x: first(.at, .to), y: $n}`, full, "x:date y:decimal"},
		{`{id}, {id}`, full, "id:integer!*"},
		{`{id, l: .j.l[]}`, full, "id:integer!* l"},
		{`{id} | tojson`, full, ""},

		{`del(.n)`, blank, "id:integer!* s:text! at:date to:time ok:boolean j:json distinct"},
		{`{at: .to, to: .at, x: .ok, y: .s, z: .j}`, blank, "at:time to:date x:boolean y:text! z:json"},
		{`.day = .at | del(.at, .id, .n, .s, .ok, .j)`, blank, "to:time day:date"},
		{`{at, to} | . + {to: .at, "u": .["to"]}`, blank, "at:date to:date u:time"},
		{`{at, to} | .at |= (if . then .[:4] else null end)`, blank, "at to:time"},
		{`{at, x: .nothing, y: null, z: (.j | .[0])}`, blank, "at:date x y z"},
		{`. as $row | {at: $row.at, x: $row.j[0]}`, blank, "at:date x"},
		{`{at, to, s} | with_entries(select(.key != "to"))`, blank, "s:text! at:date"},
		{`del(.to, .id, .n) | with_entries(.key |= ascii_upcase)`, `{"s":"","at":null,"ok":false}`, "AT:date OK:boolean S:text!"},
		{`{at, to} | with_entries(.key |= ascii_upcase)`, blank, "AT TO"},
		{`{s}`, `{"s":null}`, "s:text"},
		{`{n, more, other: .more}`, `{"more":1,"n":2,"n":3}`, "n:decimal other"},
	} {
		out, err := transform(t, c.program, Options{}, rowsOf(schema, c.in)...)
		if err != nil || len(out) == 0 {
			t.Fatalf("%s: %v", c.program, err)
		}
		for _, r := range out {
			if got, want := spell(r.Schema), strings.TrimSpace("shop.t "+c.want); got != want {
				t.Errorf("%s over %s:\n got %s\nwant %s", c.program, c.in, got, want)
			}
		}
	}
}

func TestSchemasFromRecordToRecord(t *testing.T) {
	schema := tableOf("a:date b:time!")
	for _, c := range []struct {
		program  string
		in, want []string
	}{
		{`with_entries(.key += "2")`, []string{`{"a":null,"b":null}`, `{"a":"x","b":"x"}`, `{"a":null,"b":"x"}`, `{"b":"x","a":null}`, `{"a":null,"b":null}`},
			[]string{"a2 b2", "a2:date b2:time!", "a2:date b2:time!", "a2:date b2:time!", "a2:date b2:time"}},
		{`.c = 1`, []string{`{"a":null,"b":"x"}`, `{"b":"x","a":"y"}`}, []string{"a:date b:time! c", "b:time! a:date c"}},
		{`{a: first(.[] | strings)}`, []string{`{"a":"x"}`, `{"b":"x","a":null}`}, []string{"a:date", "a:time!"}},
		{`{c: (.a // .b // "none")}`, []string{`{"a":"x","b":"x"}`, `{"a":null,"b":"x"}`, `{}`, `{"a":"none"}`}, []string{"c:date", "c:time!", "c", "c:date"}},
	} {
		out, _ := transform(t, c.program, Options{}, rowsOf(schema, c.in...)...)
		for i, want := range c.want {
			if got := spell(out[i].Schema); got != "shop.t "+want+" distinct" {
				t.Errorf("%s over %s: got %s, want %s", c.program, c.in[i], got, want)
			}
		}
	}
}

func TestSchemasThatHaveNoColumns(t *testing.T) {
	for _, schema := range []*reel.Schema{nil, {Table: "t"}} {
		if out, _ := transform(t, `{b: .a}`, Options{}, rowsOf(schema, `{"a":1}`)...); out[0].Schema != schema {
			t.Errorf("%s became %s", spell(schema), spell(out[0].Schema))
		}
	}
}

func TestSeveralOutputsThatTheTextHidesAreNotDistinct(t *testing.T) {
	out, _ := transform(t, `{id, word: (.s | match("."; "g").string)}`, Options{}, rowsOf(tableOf("id:integer* s:text"), `{"id":1,"s":"ab"}`)...)
	if len(out) != 2 || out[0].Schema.Distinct || out[1].Schema.Distinct {
		t.Errorf("got %+v", out)
	}
}

// However alike or blank the values are, a program that picks and renames gives one schema.
func TestRenamingGivesOneSchema(t *testing.T) {
	types := []string{"date", "time", "text", "json", "uuid"}
	schema := tableOf("c0:date c1:time c2:text c3:json c4:uuid")
	value := rapid.SampledFrom([]string{`null`, `true`, `false`, `""`, `[]`, `{}`, `[1]`, `1`, `"1"`, `"\n"`})
	rapid.Check(t, func(r *rapid.T) {
		var pairs []string
		want := "shop.t"
		for i, from := range rapid.SliceOfN(rapid.IntRange(0, 4), 1, 5).Draw(r, "sources") {
			pairs, want = append(pairs, fmt.Sprintf("c%d: .c%d", i, from)), want+fmt.Sprintf(" c%d:%s", i, types[from])
		}
		var rows []string
		for _, v := range rapid.SliceOfN(rapid.SliceOfN(value, 5, 5), 1, 6).Draw(r, "rows") {
			rows = append(rows, fmt.Sprintf(`{"c0":%s,"c1":%s,"c2":%s,"c3":%s,"c4":%s}`, v[0], v[1], v[2], v[3], v[4]))
		}
		out, _ := transform(t, "{"+strings.Join(pairs, ",")+"}", Options{}, rowsOf(schema, rows...)...)
		for i := range rows {
			if got := spell(out[i].Schema); got != want+" distinct" || out[i].Schema != out[0].Schema {
				r.Fatalf("row %d has %s, want %s", i, got, want)
			}
		}
	})
}
