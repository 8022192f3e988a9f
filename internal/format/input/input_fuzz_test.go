package input

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/reel/reel/internal/format/jsonrow"
)

// FuzzCells holds that a row which encoding/csv accepts has the same cells here.
func FuzzCells(f *testing.F) {
	for _, seed := range []string{"a,b", `"5"" disk",,""`, "\"a\n\nb\",c\nd", ` a ; "b" ;5"`, `"a"b`, "a\t\"b\tc\""} {
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		text = strings.TrimLeft(strings.ReplaceAll(text, "\r", ""), "\n") // line ends are not the splitter's
		c := cells{delimiter: delimiters[int(choice)%len(delimiters)]}
		var err error
		for line := range strings.SplitSeq(text, "\n") {
			c.add([]byte(line))
			if err = c.fault; err != nil || !c.open {
				break
			}
		}
		var got []string
		for i := range c.count() {
			got = append(got, string(c.cell(i)))
		}
		strict := csv.NewReader(strings.NewReader(text))
		strict.Comma = rune(c.delimiter)
		if want, refused := strict.Read(); refused == nil && (err != nil || c.open || !slices.Equal(got, want)) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// FuzzRows holds that each row is JSON with the fields that come with it, however
// the input arrives.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{"t,v\r\n1,007\r\n-1.5e3,\"a\nb\"\r", "\ufeffTitle\n\nt ; v;\n1 ; 1,5;x\n", "{\"t\":1}\n\n{\"t\":\"\\n\"}", "\xff\xfet\x00\n\x001\x00", ",t\n,1\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if whole, dripped := readAll(strings.NewReader(text), ""), readAll(iotest.OneByteReader(strings.NewReader(text)), ""); whole != dripped && !strings.HasPrefix(text, gzipMagic) {
			t.Fatalf("read at once:\n%s\nbyte by byte:\n%s", whole, dripped)
		}
		for r, err := open(strings.NewReader(text), Options{}); err == nil; {
			row, err := r.Next()
			if err != nil {
				return
			}
			want, err := new(jsonrow.Parser).Object(row.JSON)
			if err != nil || !json.Valid(row.JSON) || !slices.EqualFunc(row.Fields, want, func(a, b jsonrow.Field) bool {
				return a.Kind == b.Kind && bytes.Equal(a.Name, b.Name) && bytes.Equal(a.Raw, b.Raw) && bytes.Equal(a.Text, b.Text)
			}) {
				t.Fatalf("%s comes with the fields %q: %v", row.JSON, row.Fields, err)
			}
		}
	})
}

// FuzzEpochTimes compares with exact arithmetic, cut off at nanoseconds.
func FuzzEpochTimes(f *testing.F) {
	for i, seed := range []string{"1767967500.123456789", "1767967500123.5", "9223372036854775.807", "9223372036854775806", "1e9", "-1", "1.", "0.0000000019"} {
		f.Add(seed, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		if isNumber([]byte(text)) != (json.Valid([]byte(text)) && strings.Trim(text, "-+.eE0123456789") == "") {
			t.Fatalf("isNumber(%q) is wrong", text)
		}
		epoch := epochUnits[int(choice)%len(epochUnits)]
		times, _ := NewTimes(epoch.format, time.UTC, time.Unix(0, 0))
		got, err := times.Read(&jsonrow.Field{Value: jsonrow.Value{Kind: jsonrow.String, Text: []byte(text)}})
		if err != nil {
			return
		}
		exact, ok := new(big.Rat).SetString(strings.TrimSpace(text))
		if !ok {
			t.Fatalf("%q is no number, and was read as %v", text, got)
		}
		exact.Mul(exact, big.NewRat(int64(epoch.unit), 1))
		if want := new(big.Int).Quo(exact.Num(), exact.Denom()); want.Cmp(big.NewInt(got.UnixNano())) != 0 {
			t.Fatalf("%q in %s is %d ns, want %v", text, epoch.format, got.UnixNano(), want)
		}
	})
}
