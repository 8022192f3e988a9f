package kafka

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/reel/reel"
)

// rows makes a step of JSON rows of about the given size.
func rows(count, size int) *reel.Batch {
	b, random, now := new(reel.Batch), rand.New(rand.NewPCG(1, 1)), time.Now()
	for i := range count {
		value := fmt.Appendf(nil, `{"id":%d,"user_id":%d,"ratio":%v,"note":"%016x%016x`, i, random.IntN(1e5), random.Float64(), random.Uint64(), random.Uint64())
		value = fmt.Appendf(value, `%*s"}`, size-len(value)-2, "")
		b.Add(reel.Record{Key: strconv.AppendInt(nil, int64(i), 10), Value: value, Time: now})
	}
	return b
}

func BenchmarkWrite(b *testing.B) {
	for _, count := range []int{100, 50_000} {
		b.Run(fmt.Sprint(count, " records a step"), func(b *testing.B) {
			k, batch := realBroker(b), rows(count, 205)
			s, m := k.begun(k.topic(4), SinkOptions{})
			b.SetBytes(int64(batch.Size()))
			b.ReportAllocs()
			for batch.Mark = m; b.Loop(); batch.Mark.Step++ {
				must(b, s.Write(b.Context(), batch))
			}
		})
	}
}

// BenchmarkWriteTables writes the same typed rows to one topic or to many.
func BenchmarkWriteTables(b *testing.B) {
	for _, tables := range []int{1, 100} {
		b.Run(fmt.Sprint(tables, " topics"), func(b *testing.B) {
			k, batch := realBroker(b), rows(50_000, 205)
			schemas := make([]*reel.Schema, tables)
			for i := range schemas {
				schemas[i] = typed(fmt.Sprint("t", i))
			}
			for i := range batch.Records {
				batch.Records[i].Schema = schemas[i%tables]
			}
			s, m := k.begun(k.prefix()+"{table}", SinkOptions{Partitions: 1})
			write(b, s, &m, batch.Records...) // it creates the topics
			b.SetBytes(int64(batch.Size()))
			b.ReportAllocs()
			for b.Loop() {
				write(b, s, &m, batch.Records...)
			}
		})
	}
}

func BenchmarkFirstStep(b *testing.B) {
	k := realBroker(b)
	topic := k.topic(4)
	for b.Loop() {
		s, m := k.begun(topic, SinkOptions{})
		must(b, s.Write(b.Context(), step(m, "x")))
	}
}

func BenchmarkRead(b *testing.B) {
	for _, shape := range []struct {
		partitions, records, size int
		compression               string
	}{{4, 50_000, 205, "snappy"}, {200, 50_000, 205, "snappy"}, {200, 160, 100_000, "zstd"}} {
		const steps = 20
		b.Run(fmt.Sprintf("%d partitions, %d records of %d bytes", shape.partitions, steps*shape.records, shape.size), func(b *testing.B) {
			k, batch := realBroker(b), rows(shape.records, shape.size)
			topic := k.topic(shape.partitions)
			sink, m := k.begun(topic, SinkOptions{Compression: shape.compression})
			for batch.Mark = m; batch.Mark.Step <= steps; batch.Mark.Step++ {
				must(b, sink.Write(b.Context(), batch))
			}
			must(b, sink.Close())
			s := k.source(topic, SourceOptions{})
			b.SetBytes(int64(steps * batch.Size()))
			b.ReportAllocs()
			var peak uint64
			runtime.GC()
			for b.Loop() {
				want, err := s.Bounds(b.Context())
				must(b, err)
				for left := steps * shape.records; left > 0; left -= len(batch.Records) {
					batch.Reset(reel.Limits{})
					got, err := s.Read(b.Context(), want, batch)
					if must(b, err); len(got) == 0 {
						b.Fatalf("%d records are missing", left)
					}
					advance(want, got)
					var memory runtime.MemStats
					runtime.ReadMemStats(&memory)
					peak = max(peak, memory.HeapAlloc)
				}
			}
			b.ReportMetric(float64(peak>>20), "peak-heap-MiB")
		})
	}
}
