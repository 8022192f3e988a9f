package schema

import (
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

var (
	roomy   = Room{Digits: 1000, Places: 1000, Unsized: true, SecondPlaces: 6, Arrays: true, WidensFloats: true}
	cramped = Room{Digits: 65, Places: 30, SecondPlaces: 6}
)

func valueOf(t testing.TB, text string) *jsonrow.Value {
	values, err := new(jsonrow.Parser).Array([]byte("[" + text + "]"))
	if err != nil {
		t.Fatal(err)
	}
	return &values[0].Value
}

func columnOf(t testing.TB, typeName string) *reel.Column {
	var columns reel.Columns
	if err := columns.Set("c", typeName); err != nil {
		t.Fatal(err)
	}
	return &columns[0]
}

func TestEvolvingColumns(t *testing.T) {
	// A word is a value, or after a colon the type of a schema that the next values have. An
	// exclamation mark stands for one that is refused.
	for _, c := range []struct{ words, roomy, cramped string }{
		{`7 -9223372036854775808`, "integer", "integer"},
		{`7 9223372036854775808`, "decimal", "decimal(20,0)"},
		{`7 1.5 2.125`, "decimal", "decimal(23,3)"},
		{`7.0`, "decimal", "decimal(21,1)"},
		{`0.1 1e-40`, "decimal", "float"},
		{`9007199254740993 1e-40`, "decimal", "text"},
		{`7 "007"`, "text", "text"},
		{`19.90 5.25 "n/a"`, "text", "text"},
		{`1.5 19.90 "n/a"`, "text", "! decimal(21,1)"},
		{`1e3 "n/a"`, "! decimal", "! decimal(20,0)"},
		{`true 1`, "text", "text"},
		{`{} "x" 1`, "json", "json"},
		{`"2021-01-31" "2021-02-30"`, "text", "text"},
		{`"2021-01-31T09:30:00" "2021-01-31T09:30:00Z"`, "text", "text"},
		{`"2021-01-31T09:30:00.123456789Z"`, "text", "text"},
		{`"2021-01-31T09:30:00+01:00" ""`, "! timestamptz", "! timestamptz"},
		{`:integer(16) 7 : 70000`, "integer", "integer"},
		{`:decimal(8,2) "1.50" : 0.125`, "decimal(9,3)", "decimal(9,3)"},
		{`:decimal(8,2) 1.50 : "n/a"`, "text", "text"},
		{`:text(3) "abc" :text(5) "abcde" : "abcdef"`, "text", "text"},
		{`:bytes "AP8=" : "abcd"`, "! bytes", "! bytes"},
		{`:integer(32) 7 :float 0.5`, "float", "float"},
		{`:float(32) 0.1 :float`, "float", "! float(32)"},
		{`:timestamp(0) "2021-01-31T09:30:00" :timestamptz`, "! timestamp", "! timestamp"},
		{`:array(integer) [1] : [2,null] ["007"]`, "! array(integer)", "json"},
	} {
		for want, room := range map[*string]Room{&c.roomy: roomy, &c.cramped: cramped} {
			var column Evolving
			var given *reel.Column
			got := ""
			for word := range strings.FieldsSeq(c.words) {
				ok := true
				switch {
				case word == ":":
					given = nil
				case word[0] == ':':
					given = columnOf(t, word[1:])
					column, ok = room.Join(column, given)
				default:
					if column, ok = room.Admit(column, valueOf(t, word), given); ok != room.Holds(&column, valueOf(t, word), given) {
						t.Errorf("%s: Admit and Holds differ on %s", c.words, word)
					}
				}
				if !ok {
					got += "! "
				}
			}
			if got += strings.Replace(column.TypeName(), "(64)", "", 1); got != *want {
				t.Errorf("%s with %d digits: got %s, want %s", c.words, room.Digits, got, *want)
			}
		}
	}
}

func TestHoldsDoesNotAllocate(t *testing.T) {
	for _, text := range []string{"7", "-1234567890123456789", "0.30000000000000004", "true", `"text"`, `"2021-01-31T09:30:00.5Z"`, `{}`} {
		room, v := cramped, valueOf(t, text)
		column, _ := room.Admit(Evolving{}, v, nil)
		if count := testing.AllocsPerRun(10, func() { room.Holds(&column, v, nil) }); count > 0 {
			t.Errorf("%s takes %.0f allocations", text, count)
		}
	}
}

func TestNarrower(t *testing.T) {
	for _, pair := range [][2]string{
		{"integer(32)", "integer"}, {"decimal(18,0)", "integer"}, {"integer", "decimal(19,0)"}, {"decimal(9,1)", "decimal(8,2)"}, {"decimal(65,30)", "decimal"},
		{"float(32)", "float"}, {"text(9)", "text"}, {"bytes(1)", "bytes(2)"}, {"date", "timestamp(0)"}, {"timestamp(3)", "timestamptz"}, {"array(text(1))", "array(text)"},
	} {
		small, large := columnOf(t, pair[0]), columnOf(t, pair[1])
		if !Narrower(small, large) || Narrower(large, large) {
			t.Errorf("%s is not narrower than %s, or that is narrower than itself", pair[0], pair[1])
		}
	}
	for _, pair := range [][2]string{{"decimal(19,0)", "integer"}, {"integer", "decimal(18,0)"}, {"text(1)", "integer"}, {"timestamp(0)", "date"}} {
		if Narrower(columnOf(t, pair[0]), columnOf(t, pair[1])) {
			t.Errorf("%s is narrower than %s", pair[0], pair[1])
		}
	}
}
