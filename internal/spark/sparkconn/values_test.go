package sparkconn

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"pgregory.net/rapid"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// {"a":[1,"x"]} as a variant.
var variantNames, variantValue = []byte{1, 1, 0, 1, 'a'}, []byte{2, 1, 0, 0, 9, 3, 2, 0, 2, 4, 12, 1, 5, 'x'}

// mixed is a batch of like rows with most kinds of column, and then a row of NULLs.
func mixed(t testing.TB, rows int) *wire.ExecuteResponse_Batch {
	field := func(name string, kind arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: kind, Nullable: true}
	}
	text, whole, blob := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.Binary
	tagged := arrow.Field{Name: "metadata", Type: blob, Metadata: arrow.NewMetadata([]string{"variant"}, []string{"true"})}
	row := fmt.Sprintf(`{"id":7,"name":"a \"b\"","price":"-0.50","ratio":0.1,"at":"2021-01-01T09:30:00.120Z","day":"1969-12-31","raw":"AQI=",
		"tags":["x",null],"by":[{"key":1,"value":{"ok":true}}],"took":90500000,"doc":{"value":%q,"metadata":%q}},`,
		base64.StdEncoding.EncodeToString(variantValue), base64.StdEncoding.EncodeToString(variantNames))
	return batchOf(t, "["+strings.Repeat(row, rows)+"{}]",
		field("id", whole), field("name", text), field("price", &arrow.Decimal128Type{Precision: 10, Scale: 2}),
		field("ratio", arrow.PrimitiveTypes.Float32), field("at", arrow.FixedWidthTypes.Timestamp_us), field("day", arrow.FixedWidthTypes.Date32),
		field("raw", blob), field("tags", arrow.ListOf(text)), field("by", arrow.MapOf(whole, arrow.StructOf(field("ok", arrow.FixedWidthTypes.Boolean)))),
		field("took", arrow.FixedWidthTypes.Duration_us), field("doc", arrow.StructOf(field("value", blob), tagged)))
}

func TestRowsBecomeJSONWithoutAllocating(t *testing.T) {
	var got []string
	must(t, (&Row{quoteDecimals: true}).visit(mixed(t, 1), func(r *Row) (err error) {
		var line []byte
		same(t, testing.AllocsPerRun(5, func() {
			line, _ = r.AppendText(line[:0], 1)
			id, hasID := r.Int(0)
			at, hasTime := r.Time(4)
			if hasID != hasTime || hasID && (id != 7 || at.UnixMilli() != 1609493400120) {
				t.Error("the ID or the time is wrong")
			}
			line, err = r.AppendObject(line)
		}), 0)
		got = append(got, string(line))
		return err
	}))
	same(t, strings.Join(got, "\n"), `a "b"{"id":7,"name":"a \"b\"","price":"-0.50","ratio":0.1,"at":"2021-01-01T09:30:00.12Z","day":"1969-12-31",`+
		`"raw":"AQI=","tags":["x",null],"by":{"1":{"ok":true}},"took":"PT1M30.5S","doc":{"a":[1,"x"]}}`+"\n"+
		`{"id":null,"name":null,"price":null,"ratio":null,"at":null,"day":null,"raw":null,"tags":null,"by":null,"took":null,"doc":null}`)
}

func TestBadBatchesAreRefused(t *testing.T) {
	visit := func(batch *wire.ExecuteResponse_Batch) error {
		return new(Row).visit(batch, func(*Row) error { return nil })
	}
	batch := mixed(t, 1)
	fails(t, visit(&wire.ExecuteResponse_Batch{Rows: 3, Arrow: batch.Arrow}), retried, "2 rows in place of 3")
	fails(t, visit(&wire.ExecuteResponse_Batch{Rows: 2, Arrow: batch.Arrow[:len(batch.Arrow)-20]}), permanent, "cannot be read")
	fails(t, visit(batchOf(t, `[{"u":1}]`, arrow.Field{Name: "u", Type: arrow.PrimitiveTypes.Uint8})), permanent, `column "u"`, "cast it")
}

func TestDecimalsAgreeWithBigRat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, _ := new(big.Int).SetString(rapid.StringMatching(`-?[0-9]{1,19}0{0,19}|-?[0-9]{19,38}`).Draw(t, "digits"), 10)
		scale := rapid.IntRange(-3, 38).Draw(t, "scale")
		exact, _ := new(big.Rat).SetString(fmt.Sprint(n, "e", -scale))
		if got, want := string(appendDecimal(nil, decimal128.FromBigInt(n), scale, false)), exact.FloatString(max(scale, 0)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestDamagedVariantIsJSONOrAnError(t *testing.T) {
	for _, part := range [][]byte{variantNames, variantValue} {
		for at, was := range part {
			for damage := range 256 {
				part[at] = byte(damage)
				v := variantReader{metadata: variantNames, longest: 1 << 20}
				if got := v.append(nil, variantValue, 0); v.err == nil && !jsonrow.Valid(got) {
					t.Errorf("%v, %v gave %s", variantNames, variantValue, got)
				}
			}
			part[at] = was
		}
	}
}

// Java puts 😀 before ！, and UTF-8 after it.
func TestVariantKeepsSparksOrderOfFields(t *testing.T) {
	v := variantReader{metadata: append([]byte{1, 2, 0, 4, 7}, "😀！"...), longest: 1 << 20}
	got := v.append(nil, []byte{2, 2, 0, 1, 0, 2, 4, 12, 1, 12, 2}, 0)
	must(t, v.err)
	same(t, string(got), `{"😀":1,"！":2}`)
}

func BenchmarkRowsToJSON(b *testing.B) {
	batch := mixed(b, 9999)
	var row Row
	var line []byte
	b.ReportAllocs()
	for b.Loop() {
		must(b, row.visit(batch, func(r *Row) (err error) {
			line, err = r.AppendObject(line[:0])
			return err
		}))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(batch.Rows), "ns/row")
}
