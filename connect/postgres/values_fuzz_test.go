package postgres

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

// forSink returns the text that the sink sends for a value, in a column of a type.
func forSink(t *testing.T, base string, value []byte) string {
	values, err := new(jsonrow.Parser).Array(fmt.Appendf(nil, "[%s]", value))
	if err != nil {
		t.Fatalf("%s: %v", value, err)
	}
	d := sinkDialect{types: valueTypes{"_text": {kind: arrayKind, parts: []*valueType{{base: "text", delimiter: ","}}}}}
	text, err := d.Converter(&sqldb.Column{Base: base, Declared: base})(nil, &values[0].Value)
	if err != nil {
		t.Fatalf("%s: %v", value, err)
	}
	return string(text)
}

// FuzzArrays has pgx write the text that the source reads, and read the text that the sink writes.
func FuzzArrays(f *testing.F) {
	f.Add("a|NULL|null||{,}|\"\\| b |é|~", uint8(2), int16(0))
	f.Add("a", uint8(0), int16(1))
	types := pgtype.NewMap()
	f.Fuzz(func(t *testing.T, joined string, rows uint8, lower int16) {
		var row []*string
		for element := range strings.SplitSeq(strings.ReplaceAll(strings.ToValidUTF8(joined, ""), "\x00", ""), "|") {
			if row = append(row, &element); element == "~" {
				row[len(row)-1] = nil
			}
		}
		var grid [][]*string
		array := pgtype.Array[*string]{Valid: true, Dims: []pgtype.ArrayDimension{{Length: 1 + int32(rows%3), LowerBound: int32(lower)}, {Length: int32(len(row)), LowerBound: 1}}}
		for range array.Dims[0].Length {
			grid, array.Elements = append(grid, row), append(array.Elements, row...)
		}
		cell, err := types.Encode(pgtype.TextArrayOID, pgtype.TextFormatCode, array, nil)
		if err != nil {
			t.Fatal(err)
		}
		value, err := arrayEncoder("text", sqlsource.Options{})(nil, cell)
		if want, _ := json.Marshal(grid); err != nil || !reflect.DeepEqual(jsongen.Read(t, value), jsongen.Read(t, want)) {
			t.Fatalf("%s became %s, %v; want %s", cell, value, err, want)
		}
		var back [][]*string
		sent := forSink(t, "_text", value)
		if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(sent), &back); err != nil || !reflect.DeepEqual(back, grid) {
			t.Fatalf("%s is sent as %s: %v", value, sent, err)
		}
	})
}

// FuzzBytesAndTimes takes the server's text to JSON, and back.
func FuzzBytesAndTimes(f *testing.F) {
	f.Add([]byte(strings.Repeat("\x00\xff", 200)), uint64(63745090200_120000))
	f.Add([]byte{}, uint64(0))
	f.Fuzz(func(t *testing.T, data []byte, micros uint64) {
		const yearOne, toYear9999 = -62135596800e6, 315537897600e6
		at := time.UnixMicro(yearOne + int64(micros%toYear9999)).UTC()
		stamp := at.Format("2006-01-02 15:04:05.999999")
		for _, c := range []struct{ base, cell, json, sent string }{
			{"bytea", fmt.Sprintf(`\x%x`, data), base64.StdEncoding.EncodeToString(data), fmt.Sprintf(`\x%x`, data)},
			{"timestamptz", stamp + "+00", at.Format(time.RFC3339Nano), stamp},
			{"timestamp", stamp + " BC", at.Format("2006-01-02T15:04:05.999999 BC"), at.Format("2006-01-02T15:04:05.999999 BC")},
		} {
			value, err := valueEncoder(c.base, sqlsource.Options{})(nil, []byte(c.cell))
			if err != nil || jsongen.Read(t, value) != c.json {
				t.Fatalf("%s became %s, %v; want %s", c.cell, value, err, c.json)
			}
			if sent := forSink(t, c.base, value); sent != c.sent {
				t.Fatalf("%s is sent as %s, want %s", value, sent, c.sent)
			}
		}
	})
}
