package schema

import (
	"testing"

	"github.com/reel/reel/internal/format/jsonrow"
)

func BenchmarkConvert(b *testing.B) {
	for name, c := range map[string]struct {
		convert Converter
		text    string
	}{"timestamp": {Timestamp(6), "2021-01-31T09:30:00.123456Z"}, "decimal": {Decimal(10, 2), "1234.50"}} {
		b.Run(name, func(b *testing.B) {
			v, row := &jsonrow.Value{Kind: jsonrow.String, Text: []byte(c.text)}, make([]byte, 0, 64)
			for b.Loop() {
				if _, err := c.convert(row, v); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
