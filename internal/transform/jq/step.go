package jq

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// A step gathers the results of one Apply. It belongs to the worker whose turn it is.
type step struct {
	program *Program
	out     *reel.Batch
	rejects reel.Rejects
	room    int // for further output
}

var errStepTooLarge = reel.Permanent(fmt.Errorf(
	"the program adds more than the limit of %s to one step: lower step.records", limit.Size(limit.StepGrowth)))

// add takes the results of a worker's run.
func (s *step) add(w *worker) error {
	if s.room -= w.size; s.room < 0 {
		return errStepTooLarge
	}
	w.addTo(s.out)
	s.rejects = append(s.rejects, w.rejects...)
	return nil
}

// oneByOne transforms records[from:], and rejects those that go past a limit. Each
// of these counts as a full record, or a program that runs away with every record
// would take hours over one step.
func (s *step) oneByOne(ctx context.Context, records []reel.Record, from int) error {
	w := worker{program: s.program} // whose buffers may grow large, and so are not kept
	for i := from; i < len(records); i++ {
		err := w.run(ctx, records[:i+1], i, recordLimit)
		if errors.Is(err, errTooMuchMemory) {
			err = w.runAlone(ctx, records[:i+1], i)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case isTooSlow(err):
			return err
		case err == nil:
			if err := s.add(&w); err != nil {
				return err
			}
			continue
		}
		s.rejects = append(s.rejects, reel.Reject{Index: i, Cause: err})
		if s.room -= limit.Record; s.room < 0 {
			return reel.Permanent(fmt.Errorf("too many records of one step go past a limit, the last being record %d of the step: %w; "+
				"mend the program, or lower step.records", i+1, err))
		}
	}
	return nil
}
