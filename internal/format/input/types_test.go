package input

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

// valuesOf reads cells as a table's second column, and spells a reject as !.
func valuesOf(t *testing.T, cells []string, delimiter string, o Options) []string {
	o.Strict = true
	r, err := open(strings.NewReader("k"+delimiter+"v\n1"+delimiter+strings.Join(cells, "\n1"+delimiter)), o)
	if err != nil {
		t.Fatal(err)
	}
	var values []string
	for range cells {
		if row, err := r.Next(); err != nil {
			values = append(values, "!")
		} else {
			values = append(values, string(row.Fields[1].Raw))
		}
	}
	return values
}

func TestColumnHasOneType(t *testing.T) {
	for _, c := range []struct {
		delimiter   string
		options     Options
		cells, want string // parted by |
	}{
		{",", Options{}, `90210|02134`, `"90210"|"02134"`},
		{",", Options{}, `12E3|AB12`, `"12E3"|"AB12"`},
		{",", Options{}, `"10115"|"01067"`, `"10115"|"01067"`},
		{",", Options{}, `"1"| 2 |-1.5e3|`, `1|2|-1.5e3|null`},
		{",", Options{}, `1|n/a|NULL|#N/A|\N|NaN|-|""`, `1|null|null|null|null|null|null|null`},
		{",", Options{}, `DE|NA|NULL|""||" "`, `"DE"|"NA"|"NULL"|""|null|" "`},
		{",", Options{}, `""`, `""`},
		{",", Options{}, `None|`, `"None"|null`},
		{",", Options{}, `1|#DIV/0!|n/a`, `"1"|"#DIV/0!"|"n/a"`},

		{";", Options{}, `1234,50|7`, `1234.50|7`},
		{";", Options{}, `+50,00|-3,2|,5|+4`, `50.00|-3.2|0.5|4`},
		{";", Options{}, `1.234,50|1.234|2.000.000`, `1234.50|1234|2000000`},
		{";", Options{}, `1,234|12,5`, `1.234|12.5`},
		{";", Options{}, `1,234|12.5`, `1234|12.5`},
		{";", Options{}, `0,123`, `0.123`},
		{";", Options{}, "1\u00a0234,5|15 000", `1234.5|15000`},
		{",", Options{}, `"1,234.50"|"1,234"`, `1234.50|1234`},
		{",", Options{}, `"1,234,567"|"12,000"`, `1234567|12000`},
		{",", Options{}, `"1,234,567"|+7`, `1234567|7`},
		{",", Options{}, `"1.234,50"|"2,5"`, `1234.50|2.5`},
		{",", Options{}, `"+50,00"`, `50.00`},
		{",", Options{}, `.50|-.5|+1.5|−2|1'234.5`, `0.50|-0.5|1.5|-2|1234.5`},
		{",", Options{}, `+3|-2`, `3|-2`},
		{",", Options{}, `1.234`, `1.234`},

		// What could be read in two ways asks, or stays as it is written.
		{";", Options{}, `1,234|7`, `!|7`},
		{";", Options{}, `1,234|+7`, `!|!`},
		{",", Options{}, `"1,234"|7`, `"1,234"|"7"`},
		{",", Options{}, `"3,12"|7`, `"3,12"|"7"`},
		{";", Options{}, `12,5|12.5`, `"12,5"|"12.5"`},
		{",", Options{}, `+4915112345678|4917012345678`, `"+4915112345678"|"4917012345678"`},
		{",", Options{}, `123 456 789`, `"123 456 789"`},
		{",", Options{}, `192.168.100.200`, `"192.168.100.200"`},
		{";", Options{Decimal: "comma"}, `1,234|7`, `1.234|7`},
		{";", Options{Thousands: "comma"}, `1,234|7`, `1234|7`},
		{";", Options{Decimal: "point"}, `1,234|7`, `"1,234"|"7"`},
	} {
		// The order of the rows has no say.
		cells, want := strings.Split(c.cells, "|"), strings.Split(c.want, "|")
		for range 2 {
			if got := valuesOf(t, cells, c.delimiter, c.options); !slices.Equal(got, want) {
				t.Errorf("%q: got %s, want %s", cells, got, want)
			}
			slices.Reverse(cells)
			slices.Reverse(want)
		}
	}
}

func TestNoCellContradictsASettledColumn(t *testing.T) {
	cell := rapid.OneOf(rapid.StringMatching(`[-+]?[019]{0,3}([., ][019]{3}){0,2}([.,][019]{1,3})?`), rapid.SampledFrom([]string{"n/a", `""`, "x", "1e3"}))
	rapid.Check(t, func(r *rapid.T) {
		cells := rapid.SliceOfN(cell, 1, 4).Draw(r, "cells")
		o := rapid.SampledFrom([]Options{{}, {Decimal: "comma"}, {Decimal: "point"}, {Thousands: "point"}, {Thousands: "space"}}).Draw(r, "options")
		values := valuesOf(t, cells, ";", o)
		var texts, numbers bool
		for _, value := range values {
			texts, numbers = texts || value[0] == '"', numbers || isNumber([]byte(value))
		}
		asks := !o.namesMarks() && slices.ContainsFunc(cells, func(c string) bool { return strings.Contains(c, ",") || hasUnclearPoint([]byte(c)) })
		if texts && numbers || slices.Contains(values, "!") && (texts || !asks) {
			r.Fatalf("got %s", values)
		}
	})
}

func TestTotalsAndUnits(t *testing.T) {
	for text, want := range map[string]string{
		"id,a,b,sum\n1,x,y,3.5\nTotal,,,3761.65":   `{"id":1,"a":"x","b":"y","sum":3.5} 3"Total,,,3761.65"`,
		"id;day;sum\n1;x;3,5\n;Summe:;3.761,65 €":  `{"id":1,"day":"x","sum":3.5} 3";Summe:;3.761,65 €"`,
		"id,a,b,sum\n1,x,y,3\nTotal sales,,,3":     `{"id":1,"a":"x","b":"y","sum":3} 3"Total sales,,,3"`,
		"region,sum\nNorth,1\nTOTAL,1":             `{"region":"North","sum":1} 3"TOTAL,1"`,
		"id,sum\n1,1\nSubtotal,1\n2,2":             `{"id":1,"sum":1} 3"Subtotal,1" {"id":2,"sum":2}`,
		"firm,sum\nTotal,1\nShell,2\nTotal,3":      `{"firm":"Total","sum":1} {"firm":"Shell","sum":2} {"firm":"Total","sum":3}`,
		"film,year\nAlien,1979\nTotal Recall,1990": `{"film":"Alien","year":1979} {"film":"Total Recall","year":1990}`,
		"a,b,c\nx,y,1\nTotal,y,2":                  `{"a":"x","b":"y","c":1} {"a":"Total","b":"y","c":2}`,
		"id,name,weight\n,,kg\n1,Ann,60":           `2",,kg" {"id":1,"name":"Ann","weight":60}`,
		"at,area\nUTC,m2\n2024-01-05 10:00,60":     `2"UTC,m2" {"at":"2024-01-05 10:00","area":60}`,
		"name,weight\ntext,[kg]\nAnn,60":           `2"text,[kg]" {"name":"Ann","weight":60}`,
		"name,note,age\nAnn,,unknown\nBob,x,27":    `{"name":"Ann","note":null,"age":"unknown"} {"name":"Bob","note":"x","age":"27"}`,
		"id,sku\n,AB12\n1,12":                      `{"id":null,"sku":"AB12"} {"id":1,"sku":"12"}`,
		"size,code\nS,AB\n42,12\nM,CD":             `{"size":"S","code":"AB"} {"size":"42","code":"12"} {"size":"M","code":"CD"}`,
		"s\nx\n\"\"\n\ny":                          `{"s":"x"} {"s":""} {"s":"y"}`,
	} {
		if got := readStrictly(text, Options{}); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestCellThatComesAfterTheTypes(t *testing.T) {
	const head, rest = "zip,sum\n\"10115\",1\n", "\"01067\",1\n"
	for strict, want := range map[bool]string{true: "`columns: {\"zip\": text}`", false: `{"zip":"01067","sum":1}`} {
		o, err := Survey(strings.NewReader(head), Options{Strict: strict})
		if err == nil {
			o.Types, err = Settle(t.Context(), strings.NewReader(head), o, AllLines)
		}
		if err != nil {
			t.Fatal(err)
		}
		r := NewReader(strings.NewReader(head+rest), o)
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
		if row, err := r.Next(); err != nil && !strings.Contains(err.Error(), want) || err == nil && string(row.JSON) != want {
			t.Errorf("got %s, %v; want %s", r.row.JSON, err, want)
		}
	}
}

// A stream's types come from a head of any length.
func TestCellAfterTheHeadIsNeverMisread(t *testing.T) {
	cell := rapid.SampledFrom([]string{
		"", `""`, "n/a", "NA", "x", "7", "-7", "+7", "007", "12E3", "1.5", "1,5", ".5", "1.234", "1,234", "1 234", "1.234,5", "1,234.5", "1,234,567", "1.234.567",
	})
	rapid.Check(t, func(r *rapid.T) {
		cells := rapid.SliceOfN(cell, 2, 5).Draw(r, "cells")
		text := "k;v\n1;" + strings.Join(cells, "\n1;")
		o, err := Survey(strings.NewReader(text), Options{Strict: true})
		if err == nil {
			o.Types, err = Settle(t.Context(), strings.NewReader(text), o, 1+rapid.Int64Range(0, int64(len(cells))).Draw(r, "head"))
		}
		if err != nil {
			r.Fatal(err)
		}
		var got []string
		for rows := NewReader(strings.NewReader(text), o); len(got) < len(cells); {
			row, err := rows.Next()
			if err != nil {
				return // the user is asked
			}
			got = append(got, string(row.Fields[1].Raw))
		}
		for i, whole := range valuesOf(t, cells, ";", Options{}) {
			if got[i] != whole && strings.Trim(got[i], `"`) != strings.Trim(cells[i], `"`) {
				r.Fatalf("%s became %s, and is %s in the whole input", cells[i], got[i], whole)
			}
		}
	})
}

func TestSignsDoNotSettleWhatACommaMeans(t *testing.T) {
	const head = "k;v\n1;-7\n1;+7\n"
	o := Options{Format: CSV, HeaderLine: 1, Delimiter: ";", Strict: true}
	o.Types, _ = Settle(t.Context(), strings.NewReader(head), o, AllLines)
	r := NewReader(strings.NewReader("k;v\n1;3,125\n"), o)
	if _, err := r.Next(); err == nil || !strings.Contains(err.Error(), "`decimal: comma`") {
		t.Errorf("got %s, %v", r.row.JSON, err)
	}
}

func TestStreamsHeadEndsAtItsSizeHoweverItIsRead(t *testing.T) {
	for _, from := range []io.Reader{strings.NewReader("abcdef"), iotest.OneByteReader(strings.NewReader("abcdef"))} {
		h := &head{from: from, buffer: make([]byte, readSize), patience: time.Hour}
		if got, err := io.ReadAll(h.again(4)); string(got) != "abcd" || !errors.Is(err, ErrNotYet) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestSettleFailsWithItsSource(t *testing.T) {
	failure := errors.New("the disk is gone")
	from, to := io.Pipe()
	to.CloseWithError(failure)
	if _, err := Settle(t.Context(), io.MultiReader(strings.NewReader("a\n1\n"), from), Options{Format: CSV}, AllLines); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestStringsAreEscapedWhereverTheByteStands(t *testing.T) {
	for c := range rune(0x100) {
		for place := range 18 {
			want := strings.Repeat("é", place/2) + strings.Repeat(" ", place%2) + string(c) + "1234567"
			var got string
			if err := json.Unmarshal(appendString(nil, []byte(want)), &got); err != nil || got != want {
				t.Fatalf("%q became %q, %v", want, got, err)
			}
		}
	}
}
