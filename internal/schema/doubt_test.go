package schema

import (
	"testing"

	"github.com/reel/reel"
)

func TestDoubtKeepsOnlyTypesWhoseFormAValueHas(t *testing.T) {
	var d Doubter
	for typeName, values := range map[string]struct{ kept, untyped []string }{
		"integer(8)":     {[]string{`7`, `300`, `null`}, []string{`"007"`, `"7"`, `true`}},
		"decimal(4,2)":   {[]string{`1.2345`, `"-19.90"`, `"NaN"`}, []string{`"01067"`, `"+49"`, `"1,5"`, `"12E3"`}},
		"float":          {[]string{`1e3`, `"Infinity"`}, []string{`"1.5"`}},
		"boolean":        {[]string{`false`}, []string{`1`, `"t"`}},
		"text":           {[]string{`""`}, []string{`1`, `{}`}},
		"bytes":          {[]string{`"AP8="`}, []string{`"***"`, `"AP9="`, `1234`}},
		"date":           {[]string{`"2021-01-01"`, `"infinity"`}, []string{`"2021-01-01T09:30:00"`, `20210101`}},
		"timestamp":      {[]string{`"2021-01-01T09:30:00.5"`}, []string{`"2021-01-01T09:30:00+02:00"`, `"2021-01-01"`}},
		"timestamptz":    {[]string{`"2021-01-01T09:30:00+02:00"`}, []string{`"2021-01-01T09:30:00"`, `1609493400000`}},
		"uuid":           {[]string{`"123e4567-e89b-12d3-a456-426614174000"`}, []string{`"hidden"`}},
		"array(integer)": {[]string{`[1,null]`, `[[1],[2]]`}, []string{`[[1],["02"]]`, `"1,2"`, `[[[[[[[1]]]]]]]`}},
		"record":         {[]string{`{}`}, []string{`"{}"`}},
	} {
		columns := reel.Columns{{Name: "other", Type: reel.TypeInteger}}
		if err := columns.Set("f", typeName); err != nil {
			t.Fatal(err)
		}
		s := reel.Schema{Columns: columns}.Shared()
		untyped := reel.Schema{Columns: reel.Columns{columns[0], {Name: "f"}}}.Shared()
		for want, values := range map[*reel.Schema][]string{s: values.kept, untyped: values.untyped} {
			for _, value := range values {
				if got := d.Amend(s, []byte(`{"f":`+value+`,"new":"1","other":1}`)); got != want {
					t.Errorf("%s as %s gives the columns %+v", value, typeName, got.Columns)
				}
			}
		}
	}
}
