package jq

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/pause"
)

var errTooMuchMemory = fmt.Errorf("the transform needs more than the limit of %s of memory for this one record", limit.Size(limit.JQMemory))

// runs is held by every run of every program in the process, and whole by one that runs alone.
var runs = semaphore.NewWeighted(allRuns)

const allRuns = 1 << 30

// A tooSlow is a record on which the program has not ended. How long that takes
// depends on the machine too, so it stops the run and is no reject.
type tooSlow struct {
	record  int
	allowed time.Duration
}

func (e tooSlow) Error() string {
	return fmt.Sprintf("the jq program has not ended after the limit of %v on record %d of the step: "+
		"look for a loop that never ends, in until, while, repeat, range or a function that calls itself", e.allowed, e.record+1)
}

func isTooSlow(err error) bool { return errors.As(err, new(tooSlow)) }

// recordTime is a variable so that a test need not wait for it.
var recordTime = limit.JQTime

// watch returns a context that ends with errTooMuchMemory once the process's heap
// has grown by more than room, and with a tooSlow once records[working] has had its
// time. gojq keeps no account of its own, and stops between two instructions. Most
// runs are over before the first look.
func watch(ctx context.Context, room int, records []reel.Record, working *atomic.Int64) (_ context.Context, stop func()) {
	const period = 5 * time.Millisecond
	ctx, cancel := context.WithCancelCause(ctx)
	start, over := heapInUse(), make(chan struct{})
	looks := time.AfterFunc(period, func() {
		defer close(over)
		slow := tooSlow{record: -1}
		var began time.Time
		var usedBefore time.Duration
		for ; ctx.Err() == nil; _ = pause.For(ctx, period) {
			// Both clocks must agree: a process that is starved or suspended has not had its
			// time, and one that uses many processors has not spent it all on this record.
			if i := int(working.Load()); i != slow.record {
				slow = tooSlow{i, recordTime + time.Duration((len(records[i].Value)+len(records[i].Before))>>20)*time.Second}
				began, usedBefore = time.Now(), cpuTime()
			} else if time.Since(began) > slow.allowed && cpuTime()-usedBefore > slow.allowed {
				cancel(reel.Permanent(slow))
			}
			// Garbage that was there at the start must not count as room once it is gone.
			if now := heapInUse(); now-start <= room {
				start = min(start, now)
				continue
			}
			// Nor must the program's own garbage count against it.
			if runtime.GC(); heapLive()-start > room {
				cancel(errTooMuchMemory)
			}
		}
	})
	return ctx, func() {
		if cancel(nil); !looks.Stop() {
			<-over // the records are the caller's again
		}
	}
}

// collectGarbage returns how many bytes it freed.
func collectGarbage() int {
	before := heapInUse()
	runtime.GC()
	return before - heapLive()
}

func heapInUse() int { return readMetric("/memory/classes/heap/objects:bytes") }
func heapLive() int  { return readMetric("/gc/heap/live:bytes") }

func readMetric(name string) int {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
