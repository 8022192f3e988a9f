package sqlsink

import (
	"context"

	"github.com/reel/reel"
)

// Peek returns what [reel.Pipeline.Check] needs to read a sink's newest marker: a
// Begin that creates nothing. It is nil unless [New] made the sink.
func Peek(made reel.Sink) func(context.Context, reel.Mark) (reel.Mark, error) {
	s, ok := made.(*sink)
	if !ok {
		return nil
	}
	return func(ctx context.Context, m reel.Mark) (reel.Mark, error) {
		s.mu.Lock()
		t, err := s.lookWithoutCreating(ctx)
		s.mu.Unlock()
		if err != nil || !t.hasMarkers {
			return reel.Mark{}, err
		}
		return s.Begin(ctx, m)
	}
}
