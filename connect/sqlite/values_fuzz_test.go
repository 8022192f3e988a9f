package sqlite

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

// FuzzValues puts a value of each class in a column of each type, as SQLite allows.
// Its JSON is the value, or what the value spells in the column's type.
func FuzzValues(f *testing.F) {
	for _, text := range []string{"19.90", " 1e3 ", "2021-01-31 09:30:00+01:00", `{"a": 1}`, "null", "\xff", ""} {
		f.Add(text, int64(1), 19.9)
	}
	f.Add("a", int64(math.MinInt64), math.Inf(-1))
	f.Add("a", int64(0), 1e21)
	f.Fuzz(func(t *testing.T, text string, integer int64, float float64) {
		for _, declared := range []string{"", "TEXT", "INTEGER", "BOOLEAN", "DECIMAL(10,2)", "DATETIME", "JSON"} {
			c := sqldb.Column{Declared: declared}
			setCatalogType(&c)
			read := func(cell []byte) any {
				value, err := valueEncoder(&c, sqlsource.Options{})(nil, cell)
				if err != nil {
					return err
				}
				return jsongen.Read(t, value)
			}
			for want, cell := range map[string][]byte{
				strconv.FormatInt(integer, 10):          strconv.AppendInt([]byte{integerCell}, integer, 10),
				strconv.FormatFloat(float, 'g', -1, 64): appendRealCell(nil, float),
			} {
				exact, finite := new(big.Rat).SetString(want)
				if !finite {
					continue
				}
				got := read(cell)
				number, _ := got.(json.Number)
				asBoolean := declared == "BOOLEAN" && (got == true && want == "1" || got == false && want == "0")
				if n, ok := new(big.Rat).SetString(string(number)); !asBoolean && (!ok || n.Cmp(exact) != 0) {
					t.Fatalf("%s in %s became %v", want, declared, got)
				}
			}
			if got := read(append([]byte{blobCell}, text...)); got != base64.StdEncoding.EncodeToString([]byte(text)) {
				t.Fatalf("the blob %q in %s became %v", text, declared, got)
			}
			var want any = text
			switch at, zoned, isTime := units.ParseStamp([]byte(text)); {
			case declared == "DATETIME" && isTime && zoned:
				want = at.Format(time.RFC3339Nano)
			case declared == "DATETIME" && isTime:
				want = at.Format("2006-01-02T15:04:05.999999999")
			case json.Valid([]byte(text)):
				if _, isNumber := jsongen.Read(t, []byte(text)).(json.Number); declared == "JSON" || isNumber && c.Scale > 0 {
					want = jsongen.Read(t, []byte(text))
				}
			}
			got := read(append([]byte{textCell}, text...))
			if _, refused := got.(error); refused == utf8.ValidString(text) || !refused && !reflect.DeepEqual(got, want) {
				t.Fatalf("%q in %s became %#v, want %#v", text, declared, got, want)
			}
		}
	})
}
