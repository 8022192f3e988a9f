// Package watchdog ends a wait for a server that has gone silent, which on a
// half-dead connection would otherwise last for ever.
package watchdog

import (
	"context"
	"sync/atomic"
	"time"
)

// A Watchdog checks Every so often whether a server has been [Heard]. It gives
// the server up once so many Checks in a row have found no sign of life.
type Watchdog struct {
	Every  time.Duration
	Checks int
	// Probe, if set, asks a server that has not been heard whether it is still at
	// work. It must bound its own wait.
	Probe func(ctx context.Context) (alive bool)
	// Longest, if set, ends a silence whatever Probe says.
	Longest time.Duration
}

type heardKey struct{}

// Watch returns the context for some work. If the server is given up, that ends
// with the cause that silent returns. Work that ends before the first check
// costs no goroutine.
func (w Watchdog) Watch(ctx context.Context, silent func() error) (_ context.Context, stop func()) {
	heard := new(atomic.Bool)
	watched, cancel := context.WithCancelCause(ctx)
	first := time.AfterFunc(w.Every, func() {
		if w.awaitSilence(watched, heard); watched.Err() == nil {
			cancel(silent())
		}
	})
	return context.WithValue(watched, heardKey{}, heard), func() {
		first.Stop()
		cancel(nil)
	}
}

// awaitSilence returns when the server is to be given up, or ctx ends.
func (w Watchdog) awaitSilence(ctx context.Context, heard *atomic.Bool) {
	ticker := time.NewTicker(w.Every)
	defer ticker.Stop()
	for lastHeard, failed := time.Now(), 0; ; {
		alive := heard.Load() || w.Probe != nil && w.Probe(ctx)
		switch {
		case heard.Swap(false):
			lastHeard, failed = time.Now(), 0
		case alive:
			failed = 0
		default:
			failed++
		}
		if failed == w.Checks || w.Longest > 0 && time.Since(lastHeard) > w.Longest {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Heard tells the watchdog of ctx, if there is one, that the server has answered.
// Work that is not one long request calls it after each answer.
func Heard(ctx context.Context) { Hearing(ctx)() }

// Hearing returns a [Heard] that is cheap enough to call for every row.
func Hearing(ctx context.Context) func() {
	heard, ok := ctx.Value(heardKey{}).(*atomic.Bool)
	return func() {
		if ok && !heard.Load() {
			heard.Store(true)
		}
	}
}
