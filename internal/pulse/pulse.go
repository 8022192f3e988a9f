// Package pulse is what a running pipeline knows of itself between steps: what
// it waits for, and for how long it has been behind its source. The pipeline
// keeps it up to date, and whoever put it in the run's context may watch.
package pulse

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/timing"
)

// A Pulse belongs to one call on a pipeline. It is safe for concurrent use.
type Pulse struct {
	// OnStep, if set, hears of each data step: the bytes read, and the time from
	// intending to finishing it. OnRetry hears of each error that is tried again.
	OnStep  func(bytes int, took time.Duration)
	OnRetry func()
	// Unreachable is the source's latest count of the records that no step can reach.
	Unreachable atomic.Int64

	mu    sync.Mutex
	waits []*Wait
	// owed are the batches that were read and are not delivered, oldest first.
	owed []batch
	// behindSince is zero while all that the source gave is delivered.
	behindSince time.Time
	lastStep    time.Duration
	// longestWait is among the Slow waits that have ended since the last read, and
	// usualWait among those before it: a query that is always slow is no stall.
	longestWait, usualWait time.Duration
}

type key struct{}

// With returns a context under which a pipeline keeps p up to date.
func With(ctx context.Context, p *Pulse) context.Context { return context.WithValue(ctx, key{}, p) }

// From returns the context's pulse, or one that nobody watches.
func From(ctx context.Context) *Pulse {
	if p, ok := ctx.Value(key{}).(*Pulse); ok {
		return p
	}
	return new(Pulse)
}

// A Wait is something that holds a pipeline up.
type Wait struct {
	Reason string
	Since  time.Time
	Cause  Cause
}

// A Cause tells what a wait says about a pipeline's health.
type Cause int

// The causes of a wait.
const (
	Slow    Cause = iota // something has yet to answer or to end
	Failing              // errors are being tried again
	Planned              // nothing is amiss: a set time has to pass, or another worker does the work
)

type causeKey struct{}

// AsPlanned returns a context whose waits are [Planned].
func AsPlanned(ctx context.Context) context.Context {
	return context.WithValue(ctx, causeKey{}, Planned)
}

// CauseIn returns the cause of a wait that is told under ctx.
func CauseIn(ctx context.Context) Cause {
	cause, _ := ctx.Value(causeKey{}).(Cause)
	return cause
}

// slowIsStalled is how much longer than usual a Slow wait may take.
const slowIsStalled = 10 * time.Second

func (w *Wait) lasts(now time.Time) bool { return now.Sub(w.Since) >= timing.Lasting }

// Add notes a wait until done is called.
func (p *Pulse) Add(w Wait) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waits = append(p.waits, &w)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.behindSince = p.since(time.Now()) // the time that was lost stays lost until the pipeline catches up
		if w.Cause == Slow {
			p.longestWait = max(p.longestWait, time.Since(w.Since))
		}
		p.waits = slices.DeleteFunc(p.waits, func(other *Wait) bool { return other == &w })
	}
}

// Retry notes that an error is tried again.
func (p *Pulse) Retry() {
	if p.OnRetry != nil {
		p.OnRetry()
	}
}

// A Reading is a pulse at one moment.
type Reading struct {
	// Wait is the newest of the waits that last, as that is the most specific, or zero.
	// An error that is tried again comes first, and is followed by what the next try waits for.
	Wait Wait
	// Behind is the time since the pipeline last had nothing left to deliver.
	Behind time.Duration
	// Stalled is set if a wait shows that the pipeline cannot make progress.
	Stalled bool
}

// Take reads the pulse.
func (p *Pulse) Take() (r Reading) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	allowed := slowIsStalled + 2*max(p.lastStep, p.usualWait)
	var failing *Wait
	for _, w := range p.waits {
		if !w.lasts(now) {
			continue
		}
		r.Wait = *w
		switch w.Cause {
		case Failing:
			failing, r.Stalled = w, true
		case Slow:
			r.Stalled = r.Stalled || now.Sub(w.Since) > allowed
		case Planned:
		}
	}
	if failing != nil && r.Wait.Cause == Slow {
		r.Wait = Wait{failing.Reason + "; the next try waits for " + r.Wait.Reason, failing.Since, Failing}
	}
	if since := p.since(now); !since.IsZero() {
		r.Behind = now.Sub(since)
	}
	return r
}
