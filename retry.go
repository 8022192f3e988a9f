package reel

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/timing"
)

// newBackOff pauses for a second at most, jitter included. A pipeline is to be
// back within five of its server, which is slow when it has just started.
func newBackOff() *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval, pauses.Multiplier = 25*time.Millisecond, 800*time.Millisecond, 2
	pauses.RandomizationFactor = 0.25
	return pauses
}

// An outage is a run of failures with no progress between them.
type outage struct {
	session *session
	mu      sync.Mutex
	pauses  *backoff.ExponentialBackOff
	began   time.Time
	logged  time.Time
	cause   string // the last one logged
	endWait func()
	// unknownSince is when the present run of [Unknown] errors began.
	unknownSince time.Time
}

// retry calls attempt until it succeeds, fails for good, or ctx ends.
func (o *outage) retry(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			o.end()
		}
		if err == nil || IsPermanent(err) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if o.outlasts(err) {
			return Permanentf("giving up on an error that reel does not know, and that has lasted %s: %w; "+
				"mend its cause and run again, which goes on from the last step", timing.UnknownLimit, err)
		}
		if err := pause.For(ctx, o.failed(err)); err != nil {
			return err
		}
	}
}

// outlasts reports whether err is [Unknown], as all errors have been for timing.UnknownLimit.
func (o *outage) outlasts(err error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case errors.Is(err, errStale): // says nothing of the cause
	case !isUnknown(err):
		o.unknownSince = time.Time{}
	case o.unknownSince.IsZero():
		o.unknownSince = time.Now()
	default:
		return time.Since(o.unknownSince) >= timing.UnknownLimit
	}
	return false
}

// failed notes a failure and returns how long to pause.
func (o *outage) failed(err error) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pauses == nil {
		o.pauses, o.began = newBackOff(), time.Now()
	}
	if errors.Is(err, errStale) || errors.Is(err, ErrPartitionsChanged) {
		o.session.log.Debug("claiming again", "cause", err)
		return o.pauses.NextBackOff()
	}
	// A cause that names a step is new each time, so new ones are spaced too.
	if quiet := time.Since(o.logged); quiet > 30*time.Second || quiet > 3*time.Second && err.Error() != o.cause {
		o.session.log.Warn("trying again", "error", err)
		o.logged, o.cause = time.Now(), err.Error()
	}
	if o.endWait != nil {
		o.endWait()
	}
	o.session.pulse.Retry()
	o.endWait = o.session.pulse.Add(pulse.Wait{Reason: "an error to pass: " + err.Error(), Since: o.began, Cause: pulse.Failing})
	return o.pauses.NextBackOff()
}

// end notes progress.
func (o *outage) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.endWait != nil {
		o.endWait()
		o.session.log.Info("recovered", "after", time.Since(o.began).Round(time.Millisecond))
	}
	o.pauses, o.logged, o.endWait, o.unknownSince = nil, time.Time{}, nil, time.Time{}
}

// retry is for work whose only progress is its success.
func (s *session) retry(ctx context.Context, attempt func() error) error {
	return (&outage{session: s}).retry(ctx, attempt)
}

// withGrace returns a context that outlives ctx by the grace period, so that
// work in flight can finish and still cannot hang.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = pause.For(lasting, grace)
		cancel()
	})
	return lasting, func() {
		stop()
		cancel()
	}
}
