package jq

import (
	"math"
	"reflect"
	"testing"

	"github.com/itchyny/gojq"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

func FuzzDecodeAndEncode(f *testing.F) {
	jsongen.Seeds(f)
	var d decoder
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := d.decode(t.Context(), data)
		if (err == nil) != jsonrow.Valid(data) {
			t.Fatalf("decoding: %v", err)
		} else if err != nil {
			return
		}
		want := jsongen.Read(t, data)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("decoded as %#v, want %#v", got, want)
		}
		var e encoder
		if err := e.encode(got, d.names, limit.Record); err != nil || !reflect.DeepEqual(jsongen.Read(t, e.buf), want) {
			t.Fatalf("encoded as %s, %v", e.buf, err)
		}
	})
}

// FuzzComputedValues encodes what only a program can make, as gojq's own encoder does.
func FuzzComputedValues(f *testing.F) {
	f.Add("a\xff\x7f\u2028", 0.1, -7)
	f.Add("", math.NaN(), math.MinInt)
	f.Add("\x00", math.Inf(-1), 0)
	f.Fuzz(func(t *testing.T, text string, float float64, integer int) {
		value := []any{map[string]any{text: float}, text, integer}
		want, _ := gojq.Marshal(value)
		var e encoder
		if err := e.encode(value, nil, limit.Record); err != nil || !jsonrow.Valid(e.buf) || !reflect.DeepEqual(jsongen.Read(t, e.buf), jsongen.Read(t, want)) {
			t.Fatalf("got %s, %v; want %s", e.buf, err, want)
		}
	})
}
