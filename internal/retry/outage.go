package retry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/reel/reel/internal/pause"
)

// A Class says what an [Outage] does about an error.
type Class int

const (
	// Passing errors are retried for ever.
	Passing Class = iota
	// Final errors are returned at once.
	Final
	// Unknown errors are retried until there has been no other for the outage's Patience.
	Unknown
	// Secondary errors follow from an earlier one. They are retried, and neither
	// begin nor end a run of Unknown ones.
	Secondary
)

// ErrGaveUp wraps an Unknown error that has lasted too long. The caller adds advice.
var ErrGaveUp = errors.New("giving up on an error that reel does not know")

// An Outage is a run of failures with no progress between them. Its methods may
// be called concurrently.
type Outage struct {
	Backoff  Backoff
	Log      *slog.Logger
	Classify func(error) Class
	Patience time.Duration
	// Routine, if set, picks the errors that normal work causes, such as those of a
	// hand-over. They are retried with no warning.
	Routine func(error) bool
	// Report, if set, is told of each other failure and when the outage began. What it
	// returns is called at the next such failure, or when the outage ends.
	Report func(err error, since time.Time) (withdraw func())

	mu       sync.Mutex
	failures int
	began    time.Time
	unknown  time.Time // when the present run of Unknown errors began
	warned   time.Time
	warning  string
	withdraw func()
}

// Retry calls attempt until it succeeds, fails for good, or ctx ends.
func (o *Outage) Retry(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			o.End()
			return nil
		}
		class := o.Classify(err)
		switch {
		case class == Final:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case o.outlasts(class):
			return fmt.Errorf("%w, and that has lasted %s: %w", ErrGaveUp, o.Patience, err)
		}
		if err := pause.For(ctx, o.failed(err)); err != nil {
			return err
		}
	}
}

// outlasts reports whether class is Unknown, as that of all errors has been for Patience.
func (o *Outage) outlasts(class Class) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case class == Secondary:
	case class != Unknown:
		o.unknown = time.Time{}
	case o.unknown.IsZero():
		o.unknown = time.Now()
	default:
		return time.Since(o.unknown) >= o.Patience
	}
	return false
}

// failed notes a failure, and returns how long to pause.
func (o *Outage) failed(err error) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failures++; o.failures == 1 {
		o.began = time.Now()
	}
	if o.Routine != nil && o.Routine(err) {
		o.Log.Debug("trying again", "cause", err)
		return o.Backoff.After(o.failures)
	}
	// An error that names a step is new each time, so new ones are spaced too.
	if quiet := time.Since(o.warned); quiet > 30*time.Second || quiet > 3*time.Second && err.Error() != o.warning {
		o.Log.Warn("trying again", "error", err)
		o.warned, o.warning = time.Now(), err.Error()
	}
	if o.withdraw != nil {
		o.withdraw()
	}
	if o.Report != nil {
		o.withdraw = o.Report(err, o.began)
	}
	return o.Backoff.After(o.failures)
}

// End notes progress. An attempt that runs for long calls it whenever it makes some.
func (o *Outage) End() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.withdraw != nil {
		o.withdraw()
	}
	if !o.warned.IsZero() {
		o.Log.Info("recovered", "after", time.Since(o.began).Round(time.Millisecond))
	}
	o.failures, o.unknown, o.warned, o.withdraw = 0, time.Time{}, time.Time{}, nil
}
