package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel"
)

// lastOf settles the types from head, and returns the last value of head and rest, or why its row is a reject.
func lastOf(t *testing.T, head, rest string, o Options) (last string) {
	t.Helper()
	o, _, err := SurveyStream(strings.NewReader(head), o)
	if err != nil {
		t.Fatal(err)
	}
	r := NewReader(strings.NewReader(head+rest), o)
	for range strings.Count(head+rest, "\n") {
		if row, err := r.Next(); err != nil {
			last = err.Error()
		} else {
			last = string(row.Fields[len(row.Fields)-1].Raw)
		}
	}
	return last
}

func TestMarkThatReadsEitherWay(t *testing.T) {
	const point, comma = "`thousands: point` if the point parts thousands, or `decimal: point`", "`thousands: comma`"
	integer := reel.Columns{{Name: "v", Type: reel.TypeInteger}}
	for _, c := range []struct {
		options          Options
		head, rest, want string
	}{
		// Another column settles it.
		{Options{}, "a;v\n19,90;2\n1.234,50;1.000", "", "1000"},
		{Options{Columns: integer}, "a;v\n1.234,50;1.000", "", "1000"},
		{Options{}, "a,v\n\"1.234,50\",-1.000", "", "-1000"},
		{Options{}, "a;v\n19,90;1,250", "", "1.250"},
		{Options{}, "a;v\n1,234.50;1,250", "", "1250"},
		{Options{}, "a;v\n1,234.50;1.000", "", "1.000"},

		// The table only casts doubt on it.
		{Options{}, "a;v\nx;1.000", "", point},
		{Options{Columns: integer}, "a;v\nx;1.000", "", point},
		{Options{Columns: integer}, "a,v\nx,2.000.000\nx,1.000", "", point},
		{Options{}, "a;v\nx;-2\nx;+1.000", "", point},
		{Options{}, "a;v\n1.1;1.000", "", point},
		{Options{}, "a\tv\n19,90\t48.137", "", point},
		{Options{}, "a\tv\n1,250\t2\n3\t1.000", "", point},
		{Options{}, "a,v\n\"19,90\",1.000", "", point},
		{Options{}, "a;b;v\n1.234,50;2.5;1.000", "", point},
		{Options{}, "a;v\n2.5;1,250", "", comma},

		// It comes after the types are settled.
		{Options{}, "a;v\n1.234,50;2", "\n1;1.000", point},
		{Options{}, "a\tv\n1,5\t", "\n1\t1.000", point},
		{Options{}, "a;v\nx;2", "\nx;1.5", "1.5"},

		// Nothing casts doubt on it, or the column or a setting removes the doubt.
		{Options{}, "a,v\nx,1.000", "", "1.000"},
		{Options{}, "a,v\n\"1,250\",3.141", "", "3.141"},
		{Options{}, "a,b,v\n\"3,12\",2.5,3.141", "", "3.141"},
		{Options{}, "a\tv\nx\t3.141", "", "3.141"},
		{Options{}, "a;v\nx;0.125\nx;3.141", "", "3.141"},
		{Options{Decimal: "point"}, "a;v\nx;1.000", "", "1.000"},
		{Options{Thousands: "point"}, "a;v\nx;1.000", "", "1000"},
	} {
		c.options.Strict = true
		if got := lastOf(t, c.head, c.rest, c.options); got != c.want && (c.want[0] != '`' || !strings.Contains(got, c.want)) {
			t.Errorf("%q: got %s, want %s", c.head+c.rest, got, c.want)
		}
	}
}

func TestWarningNamesTheMarksThatWork(t *testing.T) {
	for _, c := range []struct {
		given, advised     Options
		cell, advice, want string
	}{
		{Options{Decimal: "comma"}, Options{Decimal: "comma", Thousands: "point"}, "1.000", "use `thousands: point`", "1000"},
		{Options{Decimal: "point"}, Options{Decimal: "point", Thousands: "comma"}, "1,000", "use `thousands: comma`", "1000"},
		{Options{Decimal: "comma"}, Options{Decimal: "point"}, "1.5", "use `decimal: point`", "1.5"},
		{Options{Decimal: "point"}, Options{Decimal: "comma", Thousands: "space"}, "1 000,5", "use `decimal: comma` and `thousands: space`", "1000.5"},
		{Options{}, Options{Thousands: "apostrophe"}, "1'000", "use `thousands: apostrophe`", "1000"},
		{Options{}, Options{Thousands: "point"}, "1.000.000", "use `thousands: point`", "1000000"},
		{Options{}, Options{Thousands: "point"}, "1.000", "use `thousands: point` if the point parts thousands, or `decimal: point` if it is decimal", "1000"},
	} {
		var warning string
		c.given.Warn = func(_ int64, doubt string) { warning += doubt }
		if got := lastOf(t, "a;v\nx;7\nx;"+c.cell, "", c.given); got != fmt.Sprintf("%q", c.cell) || !strings.HasSuffix(warning, c.advice) {
			t.Errorf("%s: got %s with the warning %q, want %s", c.cell, got, warning, c.advice)
		}
		if got := lastOf(t, "a;v\nx;"+c.cell, "", c.advised); got != c.want {
			t.Errorf("%s as advised: got %s, want %s", c.cell, got, c.want)
		}
	}
}
