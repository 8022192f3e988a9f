package reel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// spell tells a schema in short.
func spell(s *Schema) string {
	if s == nil {
		return "none"
	}
	var parts []string
	for _, c := range s.Columns {
		part := strings.TrimSpace(c.Name + " " + c.TypeName())
		if c.Key > 0 {
			part += fmt.Sprint(" key", c.Key)
		}
		if c.NotNull {
			part += " not null"
		}
		parts = append(parts, part)
	}
	if s.Distinct {
		parts = append(parts, "distinct")
	}
	return strings.TrimSpace(s.Namespace + "." + s.Table + ": " + strings.Join(parts, ", "))
}

var invoices = Schema{Namespace: "shop", Table: "invoice", Distinct: true, Columns: Columns{
	{Name: "id", Type: TypeInteger, Width: 32, Key: 1, NotNull: true}, {Name: "fee", Type: TypeDecimal, Precision: 12, Scale: 2},
	{Name: "day", Type: TypeDate, NotNull: true}}}.Shared()

// rowsOf returns records of a schema, with keys and offsets from 0.
func rowsOf(s *Schema, values ...string) (records []Record) {
	for i, value := range values {
		records = append(records, Record{Partition: "p", Offset: int64(i), Key: fmt.Append(nil, i), Value: []byte(value), Schema: s})
	}
	return records
}

// A stage runs steps through a transform as one run of a pipeline does.
type stage struct{ session }

func (s *stage) run(read []Record, transform func(in, out *Batch) error) ([]Record, error) {
	s.Pipeline = &Pipeline{Transform: TransformFunc(func(_ context.Context, in, out *Batch) error { return transform(in, out) })}
	in := &Batch{Records: read}
	out, err := s.transform(context.Background(), new(stepRow(in)), in)
	return out.Records, err
}

// give returns what becomes of made, as the output for read.
func (s *stage) give(t *testing.T, read []Record, made ...Record) []Record {
	t.Helper()
	out, err := s.run(read, func(_, out *Batch) error { out.Records = slices.Clone(made); return nil })
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func expectSchemas(t *testing.T, records []Record, want ...string) {
	t.Helper()
	for i, r := range records {
		if want := want[min(i, len(want)-1)]; spell(r.Schema) != want {
			t.Errorf("record %d has %s\nwant %s", i, spell(r.Schema), want)
		}
	}
}

func TestUnchangedFieldsKeepTheirTypes(t *testing.T) {
	read := []string{`{"id":0,"fee":0.00,"day":"2026-01-01"}`, `{"id":1,"fee":19.90,"day":"2026-01-02"}`}
	const id, fee, day = "shop.invoice: id integer(32) key1", ", fee decimal(12,2)", ", day date"
	for name, c := range map[string]struct{ first, second, want string }{
		"untouched":            {read[0], read[1], id + fee + day},
		"respelled":            {`{"id": 0, "fee": 0.0, "day": "2026-01-01"}`, `{"day": "2026-01-02", "id": 1, "fee": 19.9}`, id + fee + day},
		"removed and added":    {`{"id":0,"n":0}`, `{"id":1,"n":1}`, id + ", n"},
		"renamed":              {`{"no":0,"total":0}`, `{"no":1,"total":19.9}`, "shop.invoice: no integer(32) key1, total decimal(12,2)"},
		"renamed over another": {`{"id":0,"fee":"2026-01-01"}`, `{"id":1,"fee":"2026-01-02"}`, id + ", fee date"},
		"the same by chance":   {read[0], `{"id":1,"fee":23.681,"day":"2026-01-02"}`, id + ", fee" + day},
		"renamed by chance":    {`{"id":0,"n":0}`, `{"id":1,"n":7}`, id + ", n"},
		"made text":            {`{"id":0,"fee":"0.00"}`, `{"id":1,"fee":"19.90"}`, id + ", fee"},
		"a last digit":         {`{"id":0,"fee":0}`, `{"id":1,"fee":19.900000000000000001}`, id + ", fee"},
		"sometimes null":       {`{"id":0,"day":null}`, `{"id":1,"day":"2026-01-02"}`, id + day},
		"a changed key":        {`{"id":0}`, `{"id":null}`, "shop.invoice: id"},
		"no rows":              {`[0]`, `text`, "shop.invoice:"},
	} {
		t.Run(name, func(t *testing.T) {
			// Go code copies the schema's pointer, and a command prints its table or nothing.
			for _, s := range []*Schema{invoices, Schema{Table: "invoice"}.Shared(), nil} {
				expectSchemas(t, new(stage).give(t, rowsOf(invoices, read...), rowsOf(s, c.first, c.second)...), c.want)
			}
		})
	}
}

func TestATransformMayAssignToItsInput(t *testing.T) {
	out, _ := new(stage).run(rowsOf(invoices, `{"id":0,"fee":1.00}`), func(in, out *Batch) error {
		in.Records[0].Value = []byte(`{"id":0,"fee":1.005}`)
		out.Add(in.Records[0])
		return nil
	})
	expectSchemas(t, out, "shop.invoice: id integer(32) key1, fee")
}

func TestTypesAreSteadyFromStepToStep(t *testing.T) {
	var s stage
	step := func(read, made string) []Record { return s.give(t, rowsOf(invoices, read), rowsOf(nil, made)...) }
	expectSchemas(t, step(`{"id":1,"fee":1}`, `{"x":1}`), "shop.invoice: x") // it could be either
	const want = "shop.invoice: x integer(32) key1, fee"
	expectSchemas(t, step(`{"id":2,"fee":3}`, `{"x":2,"fee":6}`), want)
	expectSchemas(t, step(`{"id":3,"fee":0}`, `{"x":3,"fee":0}`), want)
	gone := Record{Partition: "p", Key: []byte("3"), Op: OpDelete, Schema: invoices}
	expectSchemas(t, s.give(t, []Record{gone}, gone), want)
	expectSchemas(t, new(stage).give(t, []Record{gone}, gone), "shop.invoice: id integer(32) key1")
}

func TestOutputsFindTheirOrigins(t *testing.T) {
	read := Batch{Records: rowsOf(nil, `{"a":1}`, `{"a":2}`, `{"a":2}`, `{"a":3}`)}
	read.Records[3].Offset, read.Records[3].Key = 2, []byte("0")
	at := func(offset int64) Record { return Record{Partition: "p", Offset: offset} }
	value := func(text string) Record { return Record{Value: []byte(text)} }
	for want, made := range map[string][]Record{
		"[1 1 0 -1 -1]": {at(1), at(1), at(0), at(2), at(9)},
		"[2 -1]":        {{Key: []byte("2")}, {Key: []byte("0")}},
		"[3 1 2]":       {value(`{"a": 3.0}`), value(`{"a":2}`), value(`{"a":2}`)},
		"[0 1 2 3]":     {{}, at(1), {}, {}},
		"[1 -1 -1 -1]":  {at(1), {}, {}, {}},
		"[-1 -1 -1]":    {{}, {}, {}},
	} {
		if got := fmt.Sprint(read.Origins(made)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNewRecordsKeepTheirTables(t *testing.T) {
	anew := func(values ...string) (made []Record) {
		for _, value := range values {
			made = append(made, Record{Value: []byte(value)})
		}
		return made
	}
	read := rowsOf(invoices, `{"id":7}`, `{"id":8}`)
	expectSchemas(t, new(stage).give(t, read, anew(`{"no":7}`, `{"no":8}`)...), "shop.invoice: no integer(32)")
	expectSchemas(t, new(stage).give(t, read, anew(`{"sum":15}`)...), "shop.invoice:")
	out, err := new(stage).run(read, func(_, out *Batch) error {
		out.Records = anew(`{"no":8}`)
		return Rejects{{Index: 0, Cause: errors.New("no")}}
	})
	if expectSchemas(t, out, "shop.invoice: no integer(32)"); !errors.As(err, new(Rejects)) {
		t.Errorf("got %v, want the rejects", err)
	}

	read[1].Schema = Schema{Table: "line"}.Shared()
	expectSchemas(t, new(stage).give(t, read, anew(`{"no":7}`, `{"no":8}`)...), "shop.invoice: no integer(32)", ".line:")
	expectSchemas(t, new(stage).give(t, read, anew(`{"no":8}`, `{"no":7}`)...), "none")
}

func TestTransformsOwnSchemas(t *testing.T) {
	read, own := rowsOf(invoices, `{"id":0}`), &Schema{Table: "own", Distinct: true, Columns: Columns{{Name: "id", Type: TypeText}}}
	expectSchemas(t, new(stage).give(t, read, rowsOf(own, `{"id":0}`)...), ".own: id text, distinct")
	expectSchemas(t, new(stage).give(t, read, rowsOf(&Schema{Table: "routed"}, `{"id": 0}`)...), "shop.routed: id integer(32) key1")
	expectSchemas(t, new(stage).give(t, read, read[0], read[0]), "shop.invoice: id integer(32) key1, fee decimal(12,2), day date")
	out, _ := new(stage).run(read, func(_, out *Batch) error {
		out.Typed, out.Records = true, rowsOf(invoices, `{"id":5}`)
		return nil
	})
	expectSchemas(t, out, spell(invoices))
}

func TestOpsFollowTheValueAndOldRowsAreDropped(t *testing.T) {
	key, row, old := []byte("1"), []byte(`{"id":1}`), []byte(`{"id":1,"secret":2}`)
	update, gone, truncate := Record{Op: OpUpdate, Key: key, Value: old, Before: old}, Record{Op: OpDelete, Key: key, Before: old}, Record{Op: OpTruncate}
	for name, c := range map[string]struct {
		read, made, want Record
		keepBefore       bool
		fails            string
	}{
		"copied":           {read: update, made: Record{Op: OpUpdate, Key: key, Value: row, Before: old}, want: Record{Op: OpUpdate, Key: key, Value: row}},
		"untouched":        {read: gone, made: gone, want: Record{Op: OpDelete, Key: key}},
		"anew":             {read: update, made: Record{Value: row}, want: Record{Op: OpUpdate, Value: row}},
		"treated":          {read: gone, made: Record{Op: OpDelete, Before: row}, keepBefore: true, want: Record{Op: OpDelete, Before: row}},
		"made a tombstone": {read: update, made: Record{Op: OpUpdate, Key: key}, want: Record{Op: OpDelete, Key: key}},
		"made a row":       {read: gone, made: Record{Op: OpDelete, Key: key, Value: row}, want: Record{Op: OpUpdate, Key: key, Value: row}},
		"a truncate anew":  {read: truncate, made: Record{Key: key}, want: truncate},
		"an op of its own": {read: update, made: Record{Op: OpInsert, Value: row}, want: Record{Op: OpInsert, Value: row}},
		"a contradiction":  {read: Record{Value: row}, made: Record{Op: OpDelete, Key: key, Value: row}, fails: "a delete has no value"},
		"nothing to go by": {read: gone, made: Record{Op: OpDelete, Before: old}, fails: "keep_before"},
	} {
		out, err := new(stage).run([]Record{c.read}, func(_, out *Batch) error {
			out.KeepBefore, out.Records = c.keepBefore, []Record{c.made}
			return nil
		})
		if c.fails != "" && (!IsPermanent(err) || !strings.Contains(err.Error(), c.fails)) || c.fails == "" && (err != nil || !reflect.DeepEqual(out[0], c.want)) {
			t.Errorf("%s: got %+v, %v", name, out, err)
		}
	}
	if _, err := new(stage).run([]Record{update, truncate}, func(_, out *Batch) error { out.Add(Record{}); return nil }); !errors.Is(err, errLostTruncate) {
		t.Errorf("a truncate passed for a tombstone: %v", err)
	}
}

func TestCheckRefusesAKeyThatDeletesWouldMiss(t *testing.T) {
	for _, c := range []struct {
		key, names string
		before     []byte
		refused    bool
	}{
		{key: "7", names: "no"}, {key: "a b", names: "code"}, {key: `["a b",7]`, names: "no code"},
		{key: "7", names: "code", refused: true}, {key: "7", names: "no code", refused: true}, {key: `["a b",7]`, names: "no", refused: true},
		{key: "7", names: "code", before: []byte("{}")},
	} {
		b := &Batch{Records: []Record{{Key: []byte(c.key), Value: []byte(`{"no":7,"code":"a b"}`)}, {Key: []byte("1"), Op: OpDelete, Before: c.before}}}
		if err := checkDeletes(b, strings.Fields(c.names)); (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func retypeStep(s *Schema, value string) func() {
	read := rowsOf(s, slices.Repeat([]string{`{"id":4711,"fee":19.90,"day":"2026-01-09"}`}, 1000)...)
	made := rowsOf(s, slices.Repeat([]string{cmp.Or(value, string(read[0].Value))}, 1000)...)
	var t retyper
	in, out := &Batch{Records: read}, new(Batch)
	transform := TransformFunc(func(context.Context, *Batch, *Batch) error {
		out.Records = append(out.Records[:0], made...)
		return nil
	})
	return func() {
		if err := t.run(context.Background(), transform, in, out); err != nil {
			panic(err)
		}
	}
}

var retypeSteps = map[string]func() func(){
	"no schema": func() func() { return retypeStep(nil, `{}`) },
	"unchanged": func() func() { return retypeStep(invoices, "") },
	"changed":   func() func() { return retypeStep(invoices, `{"id": 4711, "total": 19.9, "day": "2026-01-09", "n": 1}`) },
}

func TestRetypingAllocatesNothing(t *testing.T) {
	for name, step := range retypeSteps {
		if n := testing.AllocsPerRun(3, step()); n > 10 {
			t.Errorf("%s: %v allocations for 1000 records", name, n)
		}
	}
}

func BenchmarkRetype1000(b *testing.B) {
	for name, prepare := range retypeSteps {
		b.Run(name, func(b *testing.B) {
			for step := prepare(); b.Loop(); {
				step()
			}
		})
	}
}
