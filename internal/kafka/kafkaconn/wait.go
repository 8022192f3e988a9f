package kafkaconn

import (
	"context"

	"github.com/reel/reel"
)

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
	return Pause(ctx, w.tries)
}

// End says that the wait is over.
func (w *Wait) End() {
	if w.done != nil {
		w.done()
	}
	*w = Wait{}
}
