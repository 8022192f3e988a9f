// Package retry paces repeated attempts. [Backoff.Tries] is the loop, and an
// [Outage] adds what a long-running writer needs: log lines, and an end to errors
// that nobody has classified.
package retry

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/reel/reel/internal/pause"
)

// A Backoff is a series of pauses that begins at First and doubles up to Max.
type Backoff struct {
	First, Max time.Duration
	// Jitter is the fraction by which a pause is made longer or shorter at random.
	Jitter float64
}

// Every is a Backoff whose pauses are all d.
func Every(d time.Duration) Backoff { return Backoff{First: d, Max: d} }

// After returns the pause that follows a try, counted from 1.
func (b Backoff) After(try int) time.Duration {
	d := b.First
	for ; try > 1 && d < b.Max; try-- {
		d *= 2
	}
	return time.Duration(float64(min(d, b.Max)) * (1 + b.Jitter*(2*rand.Float64()-1)))
}

// Tries yields 1, 2, 3 and so on, with a pause between them. The first always
// comes. The sequence ends only when ctx does.
func (b Backoff) Tries(ctx context.Context) iter.Seq[int] {
	return func(yield func(int) bool) {
		for try := 1; yield(try) && pause.For(ctx, b.After(try)) == nil; try++ {
		}
	}
}
