package schema

import (
	"reflect"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// columnsOf takes names and types in turn.
func columnsOf(t testing.TB, pairs ...string) (columns reel.Columns) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if err := columns.Set(pairs[i], pairs[i+1]); err != nil {
			t.Fatal(err)
		}
	}
	return columns
}

func TestDeclaredTypesLieOverASchema(t *testing.T) {
	source := reel.Schema{Table: "t", Distinct: true, Columns: reel.Columns{
		{Name: "id", Type: reel.TypeInteger, Key: 1, NotNull: true, System: "mysql", Native: "bigint"}, {Name: "note", Type: reel.TypeText},
	}}.Shared()
	d := Declare(columnsOf(t, "extra", "uuid", "id", "text(9)"))
	want := &reel.Schema{Table: "t", Distinct: true, Columns: reel.Columns{
		{Name: "id", Type: reel.TypeText, Width: 9, Key: 1, NotNull: true}, {Name: "note", Type: reel.TypeText}, {Name: "extra", Type: reel.TypeUUID},
	}}
	if got := d.Over(source); !reflect.DeepEqual(got, want) || got != want.Shared() || source.Columns[0].Type != reel.TypeInteger {
		t.Errorf("got %+v of %+v, want %+v", got, source, want)
	}
	if got := d.Over(nil); len(got.Columns) != 2 || Declare(nil).Over(source) != source || Declare(nil).Over(nil) != nil {
		t.Errorf("no schema becomes %+v, or no columns change one", got)
	}
}

func TestADeclaredTypeKeepsADefaultThatFits(t *testing.T) {
	source := &reel.Schema{Columns: reel.Columns{{Name: "a", Type: reel.TypeInteger, Default: "7"}, {Name: "b", Type: reel.TypeText, Default: `"x"`}}}
	if got := Declare(columnsOf(t, "a", "decimal(5,2)", "b", "integer")).Over(source).Columns; got[0].Default != "7" || got[1].Default != "" {
		t.Errorf("got %+v", got)
	}
}

func TestDeclaredTypesCheckValues(t *testing.T) {
	for _, c := range []struct{ typeName, fit, misfits string }{
		{"integer(8)", `127 -128 "5" 1.0e1 "+5"`, `128 -129 1.5 true "x"`},
		{"integer", `-9223372036854775808`, `9223372036854775808`},
		{"decimal(4,2)", `99.99 "+50,00" ".50" "0,100"`, `100 0.001 "1,234" "1,2,3"`},
		{"float(32)", `0.1 "NaN" "1,5"`, `16777217`},
		{"text(2)", `"éé" 12`, `"abc"`},
		{"bytes(2)", `"AP8="`, `"AP9c" "%"`},
		{"date", `"2021-01-31" "2021-01-31T00:00:00+02:00" "31.01.2021"`, `"2021-01-31T09:30:00Z" "01.02.2021"`},
		{"time(0)", `"09:30:00"`, `"09:30:00.5" "now"`},
		{"timestamp(3)", `"2021-01-31T09:30:00.123" "20210131T093000.123"`, `"2021-01-31T09:30:00.1234" "20210131T093000.1234" "20210131T093000.1234+01:00"`},
		{"timestamp(9)", `"2021-01-31T09:30:00.1234567890"`, `"2021-01-31T09:30:00.0000000001"`},
		{"uuid", `"123E4567-e89b-12d3-a456-426614174000"`, `"123e4567e89b12d3a456426614174000" "123e4567-e89b-12d3-a456-42661417400g"`},
		{"array(integer(8))", `[] [1,null] [[1],[2]]`, `[300] [[300]] {} "x"`},
		{"record", `{"a":1}`, `[1] 5`},
	} {
		d := Declare(columnsOf(t, "v", c.typeName))
		for _, value := range strings.Fields(c.fit + " null") {
			if _, err := d.Check([]byte(`{"other":[],"v":` + value + "}")); err != nil {
				t.Errorf("%s refuses %s: %v", c.typeName, value, err)
			}
		}
		for _, value := range strings.Fields(c.misfits) {
			if field, err := d.Check([]byte(`{"v":` + value + "}")); field != "v" || err == nil || !strings.Contains(err.Error(), " does not fit "+c.typeName) {
				t.Errorf("%s into %s: field %q, %v", value, c.typeName, field, err)
			}
		}
	}
	d := Declare(columnsOf(t, "v", "text"))
	if _, err := d.Check(nil); err != nil {
		t.Errorf("a tombstone gives %v", err)
	}
	if _, err := d.Check([]byte("oops")); err == nil {
		t.Error("what is not JSON passes")
	}
}

func TestConstants(t *testing.T) {
	for _, c := range [][3]string{
		{"integer", "-007", "-7"}, {"integer", "1.5", ""}, {"decimal(4,2)", "1.50", "1.5"}, {"decimal(4,2)", "1.234", ""}, {"float", "NaN", `"NaN"`},
		{"boolean", "t", "true"}, {"boolean", "2", ""}, {"text", `a"b`, `"a\"b"`}, {"text", "", `""`}, {"text(1)", "ab", ""}, {"bytes", "00ff", `"AP8="`},
		{"date", "0000-00-00", ""}, {"date", "2021-01-31", `"2021-01-31"`}, {"timestamp", "CURRENT_TIMESTAMP", ""}, {"json", `{"a": 1}`, `{"a":1}`},
		{"timestamptz", "2021-01-31 09:30:00+02", `"2021-01-31T07:30:00Z"`}, {"timestamp", "2021-01-31 09:30:00+02", ""},
	} {
		if got := Constant(&columnsOf(t, "v", c[0])[0], c[1]); got != c[2] {
			t.Errorf("%q as %s is %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestPlainTimesCostNoAllocation(t *testing.T) {
	convert, row := Timestamp(6), make([]byte, 0, 64)
	for _, text := range []string{"2021-01-31", "2021-01-31 09:30:00", "2021-01-31T09:30:00.123456Z", "2021-01-31T09:30:00+02:00"} {
		v := &jsonrow.Value{Kind: jsonrow.String, Text: []byte(text)}
		var err error
		if n := testing.AllocsPerRun(10, func() { _, err = convert(row, v) }); n > 0 || err != nil {
			t.Errorf("%s costs %v allocations: %v", text, n, err)
		}
	}
}
