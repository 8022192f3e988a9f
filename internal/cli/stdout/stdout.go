// Package stdout is the sink that prints values as JSON Lines.
package stdout

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/recordform"
)

// writeSize spares the sink a second copy of the step.
const writeSize = 256 << 10

// A Sink prints each record's value, or all of a change, on one line. Pipelines may
// share it: their steps do not mix.
type Sink struct {
	mu  sync.Mutex
	out io.Writer
	buf []byte
}

// New returns a sink that prints to out.
func New(out io.Writer) *Sink { return &Sink{out: out} }

// Describe names the sink.
func (s *Sink) Describe(context.Context, reel.SourceInfo) (reel.SinkInfo, error) {
	return reel.SinkInfo{Identity: "standard output"}, nil
}

// Write prints the whole step before it returns. A failure ends the run, since a
// closed pipe never opens again, and leaves the step pending for the next run.
func (s *Sink) Write(_ context.Context, b *reel.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rest := b.Records; len(rest) > 0; {
		for s.buf = s.buf[:0]; len(rest) > 0 && len(s.buf) < writeSize; rest = rest[1:] {
			s.buf = recordform.AppendValueOrChange(s.buf, &rest[0])
		}
		if _, err := s.out.Write(s.buf); err != nil {
			return reel.Permanent(fmt.Errorf("standard output did not take all of step %d, so the next run prints it again: %w", b.Step.Number, err))
		}
	}
	return nil
}
