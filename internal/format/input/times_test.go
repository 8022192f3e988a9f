package input

import (
	"io"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/reel/reel/internal/format/jsonrow"
)

var now = time.Date(2026, 1, 9, 0, 0, 0, 0, time.UTC)

func TestTimes(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const want = "2020-04-13T12:05:00Z"
	// Of texts with a |, the last is checked, after the others have been read.
	for _, c := range []struct{ format, texts, want string }{
		{"", "2020-04-13t12:05:00z", want},
		{"", "2020-04-13 14:05:00.123456789", "2020-04-13T12:05:00.123456789Z"},
		{"", " 2020-04-13 08:05:00 -0400 ", want},
		{"", "2020-04-13 12:05:00+00", want},
		{"", "2020-04-13 12:05:00 UTC", want},
		{"", "2020/4/13 14:05", want},
		{"", "20200413T120500Z", want},
		{"", "Mon, 13 Apr 2020 12:05:00 GMT", want},
		{"", "April 13, 2020, 2:05\u202fpm", want},
		{"", "13/Apr/2020:14:05:00 +0200", want},
		{"", "4/13/2020 2:05:00 PM", want},
		{"", "13.04.2020 14:05", want},
		{"", "2020-04-13", "2020-04-12T22:00:00Z"},
		{"", "03/04/2020", "either way"},
		{"", "03/03/2020|03/04/2020", "either way"},
		{"", "13/03/2020|03/04/2020", "2020-04-02T22:00:00Z"},
		{"", "03/03/2020|03/13/2020|03/04/2020", "2020-03-03T23:00:00Z"},
		{"", "13/03/2020|03/14/2020", "not in the order"},
		{"", "13/04/20", "two digits"},
		{"dmy", "13/04/20 14:05", want},
		{"mdy", "03/04/2020", "2020-03-03T23:00:00Z"},
		{"mdy", "13/04/2020", "not in the order"},
		{"", "2023-10-29 02:30", "twice or not at all"},
		{"", "2023-03-26 02:30", "twice or not at all"},
		{"", "2020-02-30", "no valid date"},
		{"", "2020-04-13 12:05:00 CST", "no valid date"},
		{"", "-2h", "no valid date"},
		{"", " ", "is missing"},
		{"", "1586779500", want},
		{"", "1586779500000", want},
		{"", "1586779500000000001", "2020-04-13T12:05:00.000000001Z"},
		{"", "1586779500.000000001", "2020-04-13T12:05:00.000000001Z"},
		{"", "20200413", "unit"},
		{"", "2020041312", "unit"},
		{"", "43934.5", "unit"},
		{"", "1.58678E+12", "exponent"},
		{"unix", "0", "1970-01-01T00:00:00Z"},
		{"unix", "-1", "before 1970"},
		{"unix", "1586779500000", "check its unit"},
		{"unix-ns", "99999999999999999999", "check its unit"},
		{"unix-ms", "1500.25", "1970-01-01T00:00:01.50025Z"},
		{"unix-us", "2020-04-13", "asks for a number"},
		{"%Y%m%d%H%M", "202004131405", want},
		{"%d/%m/%Y %Hh%M %z", "13/4/2020 13h05 +0100", want},
		{"%d/%m/%Y %Hh%M", "29/10/2023 02h30", "twice or not at all"},
		{"%Y%m%d", "20200230", "no valid date of the form"},
	} {
		times, err := NewTimes(c.format, berlin, now)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for text := range strings.SplitSeq(c.texts, "|") {
			at, err := times.Read(&jsonrow.Field{Value: jsonrow.Value{Kind: jsonrow.String, Text: []byte(text)}})
			if got = at.Format(time.RFC3339Nano); err != nil {
				got = err.Error()
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q as %q: got %s, want %s", c.texts, c.format, got, c.want)
		}
	}
	for _, format := range []string{"seconds", "2006-01-02", "%F %T %Z", "%F %s", "%H:%M"} {
		if _, err := NewTimes(format, berlin, now); err == nil {
			t.Errorf("the format %q was accepted", format)
		}
	}
}

// endless repeats a text.
type endless struct{ text, rest string }

func (e *endless) Read(p []byte) (int, error) {
	if e.rest == "" {
		e.rest = e.text
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

func BenchmarkRowAndTime(b *testing.B) {
	for _, c := range []struct{ name, header, row string }{
		{"csv", "t,sensor,value\n", "2014-07-01 00:30:00,boiler,73.96732207\n"},
		{"jsonl", "", `{"t":"2014-07-01T00:30:00Z","sensor":"boiler","value":73.96732207}` + "\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			r, err := open(io.MultiReader(strings.NewReader(c.header), &endless{text: strings.Repeat(c.row, 1000)}), Options{Column: "t"})
			if err != nil {
				b.Fatal(err)
			}
			times, _ := NewTimes("", time.UTC, now)
			b.SetBytes(int64(len(c.row)))
			b.ReportAllocs()
			for b.Loop() {
				row, err := r.Next()
				if err != nil {
					b.Fatal(err)
				}
				field, _ := Field(row.Fields, "t")
				if _, err := times.Read(field); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
