package kafkaconn

import (
	"context"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/retry"
)

// Backoff paces the attempts at whatever a broker needs a moment for.
var Backoff = retry.Backoff{First: 5 * time.Millisecond, Max: 250 * time.Millisecond}

// PollEvery paces a loop that has found nothing to read.
const PollEvery = 80 * time.Millisecond

// A Wait paces a polling loop, and tells the pipeline what the loop waits for
// once that is more than the moment a broker needs to finish a commit.
type Wait struct {
	tries int
	done  func()
}

// Pause sleeps a little longer each time, unless ctx ends first.
func (w *Wait) Pause(ctx context.Context, reason string) error {
	const quietTries = 6 // about 300 ms
	if w.tries++; w.tries > quietTries && w.done == nil {
		w.done = reel.Waiting(ctx, reason)
	}
	return pause.For(ctx, Backoff.After(w.tries))
}

// End says that the wait is over.
func (w *Wait) End() {
	if w.done != nil {
		w.done()
	}
	*w = Wait{}
}
