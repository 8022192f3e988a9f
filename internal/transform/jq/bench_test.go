package jq

import (
	"fmt"
	"testing"

	"github.com/reel/reel"
)

func BenchmarkApply(b *testing.B) {
	var in, out reel.Batch
	typed := tableOf("id:integer* customer_id:integer placed_at:timestamptz city:text note:text paid:boolean total:decimal")
	for i := range 50_000 {
		in.Add(reel.Record{Value: fmt.Appendf(nil, `{"id":%d,"customer_id":%d,"placed_at":"2021-01-01T09:30:00.123456Z",`+
			`"city":"Stuttgart","note":"leave the parcel with a neighbour","paid":true,"total":%d.90}`, i, i%59, i%40)})
	}
	for _, c := range []struct {
		name, program string
		Options
	}{
		{name: "select", program: `select(.total > 1)`},
		{name: "project", program: `{id, total}`},
		{name: "rename", program: `select(.total > 1) | {id, customer: .customer_id, placed_at, city, note, paid, total}`},
		{name: "update", program: `.city |= ascii_upcase`},
		{name: "variable", program: `{id, total, table: $table}`},
		{"route1", `.table = "t\(.value.id % 1)"`, Options{Record: true}},
		{"route100", `.table = "t\(.value.id % 100)"`, Options{Record: true}},
	} {
		for suffix, schema := range map[string]*reel.Schema{"": nil, "-typed": typed} {
			b.Run(c.name+suffix, func(b *testing.B) {
				p, err := Compile(c.program, c.Options)
				if err != nil {
					b.Fatal(err)
				}
				for i := range in.Records {
					in.Records[i].Schema = schema
				}
				b.ReportAllocs()
				for b.Loop() {
					out.Reset(reel.Limits{})
					if err := p.Apply(b.Context(), &in, &out); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.N*len(in.Records))/b.Elapsed().Seconds(), "records/s")
			})
		}
	}
}
