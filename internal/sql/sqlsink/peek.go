package sqlsink

import (
	"context"

	"github.com/reel/reel"
)

// NewestStep returns the step of a pipeline's newest marker, or 0, and creates
// nothing. It fails as a run would if the table has been dropped. It knows only of
// sinks that [New] made.
func NewestStep(ctx context.Context, made reel.Sink, status reel.Status) (step int64, known bool, err error) {
	s, known := made.(*sink)
	if !known {
		return 0, false, nil
	}
	s.mu.Lock()
	t, err := s.lookWithoutCreating(ctx)
	s.mu.Unlock()
	if err != nil || !t.hasMarkers {
		return 0, err == nil, err
	}
	newest, err := s.Begin(ctx, reel.Mark{Pipeline: status.Pipeline, ID: status.ID, Since: status.Since})
	return newest.Step, err == nil, err
}
