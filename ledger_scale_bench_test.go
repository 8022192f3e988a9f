package reel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// An endless source always has one more offset in each partition of its share.
type endless struct {
	reel.Source
	partitions, workers, worker int
}

func (e endless) Describe(context.Context) (reel.SourceInfo, error) {
	info := reel.SourceInfo{Identity: "endless", Start: map[string]reel.Position{}, Offsets: true, RangesOnly: true, Shared: true}
	for i := range e.partitions {
		info.Start[strconv.Itoa(i)] = "0"
	}
	return info, nil
}

func (e endless) Assignment(_ context.Context, _ string, after int64) (_ int64, share []string, _ error) {
	for i := e.worker; i < e.partitions; i += e.workers {
		share = append(share, strconv.Itoa(i))
	}
	return after + 1, share, nil
}

func (endless) Read(_ context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	for i, r := range want {
		from, _ := r.From.Int()
		want[i].Until, want[i].Count = reel.IntPosition(from+1), 1
		b.AddUnread(1)
	}
	return want, nil
}

// BenchmarkStepsOfOnePipeline has workers that do nothing but take steps, so its
// time for each is the ledger's alone.
func BenchmarkStepsOfOnePipeline(b *testing.B) {
	for _, server := range testenv.Databases {
		for _, c := range []struct{ partitions, workers int }{{1, 1}, {100, 1}, {100, 10}, {1000, 1}, {1000, 10}} {
			b.Run(fmt.Sprintf("%s/partitions=%d/workers=%d", server.Name, c.partitions, c.workers), func(b *testing.B) {
				benchmarkSteps(b, server.URL(b), c.partitions, c.workers)
			})
		}
	}
}

func benchmarkSteps(b *testing.B, url string, partitions, workers int) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var started, steps atomic.Int64
	var running sync.WaitGroup
	for worker := range workers {
		ledger, err := reel.OpenLedger(ctx, openDB(b, url))
		must(b, err)
		start := sync.OnceFunc(func() { started.Add(1) })
		p := &reel.Pipeline{Name: "test", Ledger: ledger, Source: endless{partitions: partitions, workers: workers, worker: worker},
			Limits: reel.Limits{Records: 1, RangesOnly: true}, Logger: slog.New(slog.DiscardHandler),
			Sink: reel.SinkFunc(func(context.Context, *reel.Batch) error {
				if start(); started.Load() < int64(workers) {
					return nil
				}
				switch steps.Add(1) {
				case 1:
					b.ResetTimer()
				case int64(b.N) + 1:
					b.StopTimer()
					stop()
				}
				return nil
			})}
		running.Go(func() {
			if err := p.Run(ctx); err != nil && !errors.Is(err, context.Canceled) {
				b.Error(err)
				stop()
			}
		})
	}
	running.Wait()
}
