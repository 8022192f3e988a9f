package recordform

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

func readAll(text string) ([]reel.Record, error) {
	var b reel.Batch
	for r := NewReader(strings.NewReader(text)); ; {
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return b.Records, nil
		} else if err != nil {
			return nil, err
		}
		b.Add(record)
	}
}

func TestSpelling(t *testing.T) {
	const start = `{"partition":"t/0","offset":7,"time":"2026-01-09T14:05:00.000000001Z",`
	for rest, r := range map[string]reel.Record{
		`"key":"1","value":{"fee":19.90}}`:                           {Key: []byte("1"), Value: []byte(`{"fee":19.90}`)},
		`"key":null,"value":null}`:                                   {},
		`"key":"","value":""}`:                                       {Key: []byte{}, Value: []byte{}},
		`"key":null,"value":null,"value_is_json":true}`:              {Value: []byte("null")},
		`"key":null,"value":"a"}`:                                    {Value: []byte("a")},
		`"key":null,"value":"a","value_is_json":true}`:               {Value: []byte(`"a"`)},
		`"key_base64":"/w==","value_base64":"/g=="}`:                 {Key: []byte{0xff}, Value: []byte{0xfe}},
		`"key":null,"value":1,"headers":[{"key":"h","value":null}]}`: {Value: []byte("1"), Headers: []reel.Header{{Key: "h"}}},
	} {
		r.Partition, r.Offset, r.Time = "t/0", 7, time.Date(2026, 1, 9, 14, 5, 0, 1, time.UTC)
		line := string(Append(nil, &r))
		back, err := readAll(line)
		if line != start+rest+"\n" || err != nil || !reflect.DeepEqual(back, []reel.Record{r}) {
			t.Errorf("want …%s, got %s, read as %+v, %v", rest, line, back, err)
		}
	}
	got := string(Append(nil, &reel.Record{Offset: reel.NoOffset, Value: []byte(" [1,\r\n2]\n")}))
	if want := `{"partition":"","offset":null,"time":null,"key":null,"value":[1,2]}` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestChanges(t *testing.T) {
	const start = `{"partition":"","offset":0,"time":null,`
	item, key, old := reel.Schema{Table: `it"em`}.Shared(), []byte("1"), []byte(`{"id":1}`)
	for rest, r := range map[string]reel.Record{
		`"table":"it\"em","key":"1","value":1}`:                     {Schema: item, Key: key, Value: key},
		`"op":"update","key":"1","value":1,"before":{"id":1}}`:      {Op: reel.OpUpdate, Key: key, Value: key, Before: old},
		`"op":"delete","key":null,"value":null,"before":{"id":1}}`:  {Op: reel.OpDelete, Before: old},
		`"table":"it\"em","op":"truncate","key":null,"value":null}`: {Schema: item, Op: reel.OpTruncate},
	} {
		if line := string(Append(nil, &r)); line != start+rest+"\n" {
			t.Errorf("want …%s, got %s", rest, line)
		}
		checkRoundTrip(t, r)
	}
	got, err := readAll(`{"op":"delete","key":1}` + "\n" + `{"op":"truncate","table":""}` + "\n" + `{"value":1,"op":null,"table":null,"before":null,"error":null}`)
	want := []reel.Record{{Op: reel.OpDelete, Key: key, Offset: reel.NoOffset}, {Op: reel.OpTruncate, Offset: reel.NoOffset}, {Value: key, Offset: reel.NoOffset}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARefusalNeedOnlyNameItsRecord(t *testing.T) {
	r, err := new(Parser).Parse([]byte(`{"partition":"t/0","offset":7,"op":"insert","error":"no \"fee\""}`))
	if !errors.Is(err, Refusal(`no "fee"`)) || r.Partition != "t/0" || r.Offset != 7 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestRoundTrip(t *testing.T) {
	data := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOf(rapid.Byte()),
		rapid.Map(rapid.StringMatching(`null|"?[a\\"é]{0,3}"?|-?\d|\{"a":1,"a":\[\]\}|.*`), func(s string) []byte { return []byte(s) }))
	rapid.Check(t, func(t *rapid.T) {
		r := reel.Record{Key: data.Draw(t, "key"), Value: data.Draw(t, "value"), Partition: rapid.String().Draw(t, "partition"),
			Offset: rapid.Int64().Draw(t, "offset"), Time: time.UnixMilli(rapid.Int64().Draw(t, "time")).Add(1).UTC()}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			r.Headers = append(r.Headers, reel.Header{Key: string(data.Draw(t, "name")), Value: data.Draw(t, "header")})
		}
		r = changed(r, rapid.String().Draw(t, "table"), rapid.Byte().Draw(t, "op"))
		line := Append(nil, &r)
		if jsonrow.Valid(r.Value) {
			r.Value = appendOnOneLine(nil, r.Value)
		}
		if back, err := readAll(string(line)); err != nil || !reflect.DeepEqual(back, []reel.Record{r}) {
			t.Fatalf("%s was read as %+v, %v; want %+v", line, back, err, r)
		}
	})
}

func TestLinesAsProgramsPrintThem(t *testing.T) {
	got, err := readAll("\ufeff{\"value\": 1}\r\n \r\n\n" + `{"value": [2], "value_is_json": true, "key": [1, "a"], "time": "2026-01-09T01:00:00+01:00"}`)
	want := []reel.Record{{Value: []byte("1"), Offset: reel.NoOffset},
		{Value: []byte("[2]"), Key: []byte(`[1,"a"]`), Offset: reel.NoOffset, Time: time.Date(2026, 1, 9, 0, 0, 0, 0, time.UTC)}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadLines(t *testing.T) {
	for line, want := range map[string]string{
		`starting`:                               "not valid JSON",
		`{"value":NaN}`:                          "not valid JSON",
		`[1]`:                                    "not a JSON object",
		`{"id":1}`:                               `no field "id"`,
		`{"key":"k"}`:                            `"value" is missing`,
		`{"value":1,"value_base64":""}`:          "both",
		`{"value_base64":"*"}`:                   "base64",
		`{"op":"delete","key":1,"value":{}}`:     "a delete has no value",
		`{"op":"delete"}`:                        "which row is gone",
		`{"op":"insert","value":null}`:           "op is insert has the whole row",
		`{"op":"update"}`:                        `"value" is missing`,
		`{"op":"truncate","key":1}`:              "neither key nor value",
		`{"op":"upsert","value":1}`:              "use one of read, insert",
		`{"op":"update","value":1,"before":[]}`:  "is a JSON object",
		`{"op":"insert","value":1,"before":{}}`:  "only an update or a delete",
		`{"value":1,"table":7}`:                  `"table" must be a string`,
		`{"value":1,"error":true}`:               `"error" must be a string`,
		`{"value":1,"offset":1.5}`:               "integer",
		`{"value":1,"time":"2026-01-09"}`:        "zone",
		`{"value":1,"time":1767967500}`:          "zone",
		`{"value":1,"headers":{"a":"b"}}`:        "list",
		`{"value":1,"headers":[{"a":"b"}]}`:      "list",
		strings.Repeat("x", limit.CommandLine+1): "longer than the limit of 96 MiB",
	} {
		if _, err := readAll("{\"value\":1}\n\n" + line); err == nil || !strings.HasPrefix(err.Error(), "line 3") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want line 3 and %q", line, err, want)
		}
	}
}

var sample = reel.Record{Partition: "orders/0", Offset: 1995008, Time: time.Unix(1767967500, 120e6), Key: []byte("4711"),
	Value: []byte(`{"id":4711,"customer":"Zoë \"Z\" Adams","total":19.90,"at":"2026-01-09T14:05:00Z","tags":["a","b"]}`)}

func BenchmarkAppend(b *testing.B) {
	b.ReportAllocs()
	var line []byte
	for b.Loop() {
		line = Append(line[:0], &sample)
	}
}

func BenchmarkRead1000(b *testing.B) {
	b.ReportAllocs()
	text := bytes.Repeat(Append(nil, &sample), 1000)
	for b.Loop() {
		r := NewReader(bytes.NewReader(text))
		for range 1000 {
			if _, err := r.Read(); err != nil {
				b.Fatal(err)
			}
		}
	}
}
