package series

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

var (
	readRecords      = flag.Int("read.records", 200_000, "the size of BenchmarkRead's series")
	readTransactions = flag.Int("read.transactions", 200, "how many transactions it is backfilled in, at least")
)

func seedSecond(n int) time.Time { return seedStart.Add(time.Duration(n) * time.Second) }

// BenchmarkRead reads an old-dated series on the real broker.
func BenchmarkRead(b *testing.B) {
	broker, total := testenv.Kafka(b), *readRecords
	r := readRigOn(b, broker, 0)
	r.loadReadings(total, max(total / *readTransactions, 1))

	random := rand.New(rand.NewPCG(1, 0))
	for _, first := range []struct {
		name  string
		query func(at int) (q Query, first int)
	}{
		{"range", func(at int) (Query, int) { return Query{From: seedSecond(at), To: seedSecond(at + 86400)}, at }},
		{"last", func(int) (Query, int) { return Query{Last: 1000}, max(total-1000, 0) }},
		{"last-before", func(at int) (Query, int) { return Query{Last: 1000, To: seedSecond(at + 1)}, max(at-999, 0) }},
	} {
		b.Run("first-record/"+first.name, func(b *testing.B) {
			var waits []time.Duration
			r.fetched.take()
			for b.Loop() {
				q, want := first.query(random.IntN(total))
				waits = append(waits, r.timeToFirst(b, q, seedSecond(want)))
			}
			requests, size := r.fetched.take()
			b.ReportMetric(float64(slices.Max(waits))/1e6, "worst-ms")
			b.ReportMetric(float64(requests)/float64(b.N), "fetches/op")
			b.ReportMetric(float64(size)/float64(b.N)/1024, "KiB-fetched/op")
		})
	}
	for _, share := range []int{10, 1} {
		b.Run(fmt.Sprintf("iterate/%d", total/share), func(b *testing.B) { r.iterate(b, total/share) })
	}

	binary := filepath.Join(b.TempDir(), "reel")
	r.ok(exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../cmd/reel").Run())
	for _, format := range []string{"jsonl", "value", "csv"} {
		b.Run("print/"+format, func(b *testing.B) { readByCommand(b, total, binary, "series", "read", r.url, "--format", format) })
	}
	b.Run("print/kcat", func(b *testing.B) {
		if _, err := exec.LookPath("kcat"); err != nil {
			b.Skip(err)
		}
		readByCommand(b, total, "kcat", "-C", "-e", "-q", "-b", strings.TrimPrefix(broker, "kafka://"), "-t", r.name)
	})
}

func (r *readRig) loadReadings(total, perTransaction int) {
	w, err := r.Backfill(r.Context(), BackfillOptions{Logger: readQuiet})
	r.ok(err)
	defer w.Close()
	random := rand.New(rand.NewPCG(0, 0))
	for n := range total {
		at := seedSecond(n)
		value := fmt.Appendf(nil, `{"timestamp":%q,"sensor":"pump-%d","value":%.6f}`, show(at), random.IntN(100), 100*random.Float64())
		if err = w.AppendAsync(r.Context(), reel.Record{Time: at, Value: value}, func(error) {}); err == nil && (n+1)%perTransaction == 0 {
			err = w.Flush(r.Context())
		}
		if err != nil {
			r.Fatal(err)
		}
	}
	_, err = w.Finish(r.Context())
	r.ok(err)
}

// timeToFirst includes connecting.
func (r *readRig) timeToFirst(b *testing.B, q Query, want time.Time) time.Duration {
	began := time.Now()
	topic, err := Open(Connection{URL: r.url, Client: []kgo.Opt{kgo.WithHooks(&r.fetched)}})
	if err != nil {
		b.Fatal(err)
	}
	defer topic.Close()
	for record, err := range topic.Read(b.Context(), q) {
		if err != nil || !record.Time.Equal(want) {
			b.Fatalf("got %v (%v), want %v", record.Time, err, want)
		}
		return time.Since(began)
	}
	b.Fatal("no record came")
	return 0
}

// iterate reports the largest heap that it saw between fetches.
func (r *readRig) iterate(b *testing.B, records int) {
	var before, now runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	peak := before.HeapAlloc
	q := Query{To: seedSecond(records), Idle: func() {
		runtime.ReadMemStats(&now)
		peak = max(peak, now.HeapAlloc)
	}}
	for b.Loop() {
		seen := 0
		for _, err := range r.Read(b.Context(), q) {
			if seen++; err != nil {
				b.Fatal(err)
			}
		}
		if seen != records {
			b.Fatalf("got %d records, want %d", seen, records)
		}
	}
	runtime.ReadMemStats(&now)
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
	b.ReportMetric(float64(now.Mallocs-before.Mallocs)/float64(b.N*records), "allocs/record")
	b.ReportMetric(float64(peak-before.HeapAlloc)/(1<<20), "heap-MiB")
}

type readLineCounter int

func (c *readLineCounter) Write(text []byte) (int, error) {
	*c += readLineCounter(bytes.Count(text, []byte{'\n'}))
	return len(text), nil
}

func readByCommand(b *testing.B, records int, name string, args ...string) {
	var cpu time.Duration
	for b.Loop() {
		var lines readLineCounter
		cmd := exec.CommandContext(b.Context(), name, args...)
		cmd.Stdout = &lines
		if err := cmd.Run(); err != nil || int(lines) < records || int(lines) > records+1 { // CSV has a header
			b.Fatalf("%s printed %d lines for %d records (%v)", name, lines, records, err)
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
