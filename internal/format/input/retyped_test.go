package input

import (
	"testing"

	"github.com/reel/reel/internal/format/jsonrow"
)

func TestRetypedFindsARowOnce(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`"x"`, `"x"`, true},
		{`90210`, `"90210"`, true},
		{`1234.50`, `"1.234,50"`, true},
		{`0.5`, `" .5"`, true},
		{`null`, `"n/a"`, true},
		{`null`, `""`, true},
		{`1.5`, `15`, false},
		{`10`, `"100"`, false},
		{`7`, `"007"`, false},
		{`0`, `null`, false},
		{`"NA"`, `"-"`, false},
	} {
		for _, pair := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
			var earlier Retyped
			want := `{"v":` + pair[0] + "}"
			earlier.Add([]byte(want))
			fields, err := new(jsonrow.Parser).Object([]byte(`{"v":` + pair[1] + "}"))
			if err != nil {
				t.Fatal(err)
			}
			if row := earlier.Take(fields); (row != nil) != c.same || c.same && string(row.JSON) != want || earlier.Take(fields) != nil {
				t.Errorf("%s: got %v", pair, row)
			}
		}
	}
}
