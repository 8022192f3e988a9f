package series

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/test/testenv"
)

func benchRig(b *testing.B) *rig {
	r := newRig(b, testenv.Kafka(b))
	r.beat = time.Second
	return r
}

// BenchmarkBackfill loads records of about 100 bytes, until they are committed.
func BenchmarkBackfill(b *testing.B) {
	for name, o := range map[string]BackfillOptions{"sorted": {}, "reorder": {Reorder: time.Hour}} {
		b.Run(name, func(b *testing.B) {
			r, ctx := benchRig(b), b.Context()
			w := r.backfill(o)
			var value []byte
			b.ReportAllocs()
			b.ResetTimer()
			for n := range b.N {
				value = fmt.Appendf(value[:0], `{"sequence":%d,"symbol":"ACME","venue":"XNAS","price":%d.25,"size":%d,"side":"buy"}`, n, n*7919%10_000, n%997)
				if err := w.AppendAsync(ctx, reel.Record{Time: second(n), Value: value}, nil); err != nil {
					b.Fatal(err)
				}
			}
			r.finish(w)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
}

// BenchmarkAppendToVisible times a slow feed's record, from the call that adds
// it until a following read-committed reader has it.
func BenchmarkAppendToVisible(b *testing.B) {
	r := benchRig(b)
	w, reader := r.recorder(RecordOptions{NoHistory: true}), r.another().client.NewReader()
	topics, err := r.client.Topics(b.Context(), r.name)
	r.must(err)
	rest := []kafkaconn.Span{{Partition: r.mainLog(), Until: kafkaconn.Follow}}
	var delays []time.Duration
	for b.Loop() {
		sent := time.Now()
		r.must(w.AppendAsync(b.Context(), reel.Record{Time: sent}, nil))
		for seen := false; !seen; {
			reached, err := reader.Read(b.Context(), topics, rest, time.Second, func(int, *kgo.Record) bool {
				seen = true
				return false
			})
			r.must(err)
			rest[0].From = reached[0]
		}
		delays = append(delays, time.Since(sent))
	}
	report := func(d time.Duration, unit string) { b.ReportMetric(d.Seconds()*1000, unit) }
	report(delays[0], "first-ms")
	slices.Sort(delays)
	report(delays[len(delays)/2], "p50-ms")
	report(delays[len(delays)*99/100], "p99-ms")
}
