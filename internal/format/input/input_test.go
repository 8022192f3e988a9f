package input

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/reel/reel/internal/limit"
)

// open reads as a stream's callers do.
func open(source io.Reader, o Options) (*Reader, error) {
	o, source, err := SurveyStream(source, o)
	if err != nil {
		return nil, err
	}
	return NewReader(source, o), nil
}

// readAll returns a line for each warning and row, and for the error if there is one.
func readAll(source io.Reader, format Format) string {
	var out []string
	o := Options{Format: format, Column: "t", Warn: func(line int64, doubt string) {
		out = append(out, fmt.Sprintf("warning %d: %s", line, doubt))
	}}
	r, err := open(source, o)
	for err == nil {
		var row *Row
		if row, err = r.Next(); err == nil {
			out = append(out, fmt.Sprintf("%d %s", row.Line, row.JSON))
		}
	}
	if !errors.Is(err, io.EOF) {
		out = append(out, err.Error())
	}
	return strings.Join(out, "\n")
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // a buffer takes all
	w.Close()
	return out.String()
}

func utf16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestSavedFormsGiveTheSameRows(t *testing.T) {
	const (
		clean = "t,v\n1,é\n2,\n"
		want  = "2 {\"t\":1,\"v\":\"é\"}\n3 {\"t\":2,\"v\":null}"
	)
	for name, text := range map[string]string{
		"clean":             clean,
		"no last line end":  strings.TrimSuffix(clean, "\n"),
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons":        strings.ReplaceAll(clean, ",", ";"),
		"tabs":              strings.ReplaceAll(clean, ",", "\t"),
		"spaces":            strings.ReplaceAll(clean, ",", " , "),
		"all quoted":        "\"t\",\"v\"\n\"1\",\"é\"\n\"2\",\n",
		"spaces and quotes": "t, \"v\"\n1, \"é\" \n2, \n",
		"empty columns":     ",t,v,,\n,1,é,,\n,2,,,\n",
		"empty rows":        clean + "\n,\n \n,,,\n",
		"joined":            clean + "\ufefft,v\n",
		"UTF-8 mark":        "\ufeff" + clean,
		"UTF-16 LE":         utf16(clean, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":         utf16(clean, unicode.BigEndian, unicode.UseBOM),
		"gzip":              zipped("\ufeff" + clean),
		"two gzip members":  zipped(clean[:6]) + zipped(clean[6:]),
		"JSON Lines":        "\n{\"t\":1,\"v\":\"é\"}\r\n {\"t\":2,\"v\":null}",
	} {
		for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got := readAll(source, ""); got != want {
				t.Errorf("%s, from a %T:\n%s", name, source, got)
			}
		}
	}
}

func TestOddInput(t *testing.T) {
	deep := func(n int) string { return `{"t":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" }
	cut := zipped("t\n1\n2345")
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{"", "", ""},
		{CSV, "t,v\n", ""},
		{CSV, "t,a,b,c,d,e,f\n-0.5e+3,007,1.,+1,NaN,true,12345678901234567890.10",
			`2 {"t":-0.5e+3,"a":"007","b":"1.","c":"+1","d":"NaN","e":"true","f":12345678901234567890.10}`},
		{CSV, "t,v\n1,\"a\r\n\r\n\"\"b\"\"\"\n2,5\" disk\n 3 , x ", "2 {\"t\":1,\"v\":\"a\\n\\n\\\"b\\\"\"}\n5 {\"t\":2,\"v\":\"5\\\" disk\"}\n6 {\"t\":3,\"v\":\" x \"}"},
		{CSV, " T ;a, b, c\n1;2", `2 {"T":1,"a, b, c":2}`},
		{CSV, "t;\"two\nlines\"\n1;2", `3 {"t":1,"two\nlines":2}`},
		{CSV, ",t\n0,1", `2 {"column_1":0,"t":1}`},
		{CSV, "sep=;\nSales, by day\n\nt;v\n1;2", "warning 2: skipped what stands above the header, which is in line 4; `header_line: N` names another\n5 {\"t\":1,\"v\":2}"},
		{CSV, "t,v\n1\n2", "warning 2: the row has 1 of 2 cells; here and below, missing cells are null\n2 {\"t\":1,\"v\":null}\n3 {\"t\":2,\"v\":null}"},
		{CSV, "t;v\n1;2,5", `2 {"t":1,"v":2.5}`},
		{CSV, "t;v\n1;2,500", `warning 2: with "2,500", column "v" is text throughout: use `},
		{CSV, "t\n1\n(2)", `warning 3: with "(2)", column "t" is text throughout`},
		{CSV, "t,v\n1,$2.50", `warning 2: with "$2.50", column "v" is text throughout`},
		{CSV, "t,v\n1,2 kg", `warning 2: with "2 kg", column "v" is text throughout`},
		{CSV, "t,v\n1,2,3", `line 2: the row has 3 cells and the header 2`},
		{CSV, "t,v,v,v_2,v,,column_6\n1,2,3,4,5,6,7", `2 {"t":1,"v":2,"v_3":3,"v_2":4,"v_4":5,"column_6_2":6,"column_6":7}`},
		{CSV, "Title\nwhen,v\n1,2\n", `line 2: there is no field "t", only "when", "v"`},
		{CSV, "at,field,value\n1,status,paid\n2,t,7\n3,4,8", `line 3: the header is unclear`},
		{CSV, "t|v", `line 1: the header is unclear: a | may part`},
		{CSV, "t,v\n1,\"a\n2,b\n", "line 2: a quote opens in this row and is not closed"},
		{CSV, "t,v\n1,\"a\n2,\"b\"\n", "line 2: text follows a cell's closing quote"},
		{CSV, "t\nx\ncaf\xe9\n", "2 {\"t\":\"x\"}\nline 3: this is not UTF-8 text: save the file as UTF-8"},
		{CSV, "\ufefft\n\"a\ncaf\xe9\"\n", "line 3: this is not UTF-8"},
		{CSV, utf16("t\n1\n", unicode.LittleEndian, unicode.IgnoreBOM), "line 1: with its NUL byte, this is not UTF-8"},
		{CSV, cut[:len(cut)-8], "2 {\"t\":1}\nline 3: the gzip data breaks off"},
		{CSV, "t\n" + strings.Repeat("x", limit.Record+1), "line 2: the row is longer than the limit of 64 MiB"},
		{CSV, "t\n\"" + strings.Repeat("1234567\n", limit.Record/8+1), "line 2: the row is longer than the limit of 64 MiB; perhaps a quote"},
		{CSV, strings.Repeat("a,", limit.Fields) + "t", "line 1: the row has more than the limit of 16384 columns"},
		{JSONLines, "t,v\n", "line 1: this is not JSON Lines"},
		{"", "[\n{\"t\":1}]", "line 1: this is a JSON array"},
		{"", "{\n\"t\":1}", "line 1: not valid JSON: unexpected EOF at offset 1; if an object spans several lines"},
		{"", "{\"t\":1}\n\n{\"t\":2} x", "1 {\"t\":1}\nline 3: not valid JSON"},
		{"", deep(9_999), "1 " + deep(9_999)},
		{"", deep(10_000), "line 1: not valid JSON: it is nested deeper than the limit"},
	} {
		got := readAll(strings.NewReader(c.text), c.format)
		// Messages may go on; rows may not.
		if got != c.want && (!strings.HasPrefix(got, c.want) || c.want == "" || strings.HasSuffix(c.want, "}")) {
			t.Errorf("%.60q:\n got %.300s\nwant %.300s", c.text, got, c.want)
		}
	}
}

// A feed gives what is sent to it, as a pipe would.
type feed chan string

func (f feed) Read(p []byte) (int, error) {
	if piece, ok := <-f; ok {
		return copy(p, piece), nil
	}
	return 0, io.EOF
}

func TestSlowInputShowsAMisspeltColumn(t *testing.T) {
	t.Parallel()
	source := make(feed, 1)
	defer close(source)
	source <- "time,v\n1,2\n"
	if _, err := open(source, Options{Column: "t"}); err == nil || !strings.Contains(err.Error(), `no field "t"`) {
		t.Errorf("got %v", err)
	}
}

// A reader that waited for more than the row would hang here.
func TestRowOfSlowPipeIsNotHeld(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for _, pieces := range [][]string{
		{"{}\n", "{}\n"},
		{"t,v\r\n1,2\r", "\n3,\"a\nb\"\r\n"},
		{"t;v\n1;2\n", "3;4\n"},
		{zipped("t\n1\n"), zipped("2\n")},
		{"\xff\xfet\x00\n\x001\x00\n\x002", "\x00\n\x00"},
		{utf16("t\n1\n", unicode.LittleEndian, unicode.UseBOM), utf16("2\n", unicode.LittleEndian, unicode.IgnoreBOM)},
	} {
		all.Go(func() {
			source := make(feed, 1)
			defer close(source)
			source <- pieces[0]
			r, err := open(source, Options{Column: "t"})
			if err == nil {
				_, err = r.Next()
			}
			if err == nil {
				source <- pieces[1]
				_, err = r.Next()
			}
			if err != nil {
				t.Errorf("%q: %v", pieces, err)
			}
		})
	}
	all.Wait()
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.OneOf(rapid.StringMatching(`[,;\t"\n é\\]{0,4}x[,;\t"\n é\\]{0,4}`), rapid.StringMatching(`x[-:é¬»x]{0,9}`))
		rows := rapid.SliceOf(rapid.SliceOfN(cell, 3, 3)).Draw(t, "rows")
		var text bytes.Buffer
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.RuneFrom([]rune(delimiters)).Draw(t, "delimiter"), rapid.Bool().Draw(t, "CRLF")
		if err := w.WriteAll(slices.Insert(slices.Clone(rows), 0, []string{"a", "b", "c"})); err != nil {
			t.Fatal(err)
		}
		o := Options{Column: "a"}
		if len(rows) > 0 && rapid.Bool().Draw(t, "without a key") {
			o.Column = ""
		}
		r, err := open(&text, o)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range rows {
			var got struct{ A, B, C string }
			row, err := r.Next()
			if err == nil {
				err = json.Unmarshal(row.JSON, &got)
			}
			if err != nil || !slices.Equal([]string{got.A, got.B, got.C}, want) || string(row.Fields[1].Text) != want[1] {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last row: %v", err)
		}
	})
}

func TestField(t *testing.T) {
	row, err := NewReader(strings.NewReader(`{"ts":1,"TS":2," Key ":3}`), Options{Format: JSONLines}).Next()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"TS": "2", "key": "3", "Ts": `"Ts" could be the field "ts" or "TS": rename one`,
		"id": `there is no field "id", only "ts", "TS", " Key "`} {
		f, err := Field(row.Fields, name)
		if err != nil && err.Error() != want || err == nil && string(f.Text) != want {
			t.Errorf("Field(%q) = %v, %v; want %s", name, f, err, want)
		}
	}
}
