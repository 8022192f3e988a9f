package reel

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/ledger"
)

// settle brings to an end, oldest first, the pending steps that stand in the way
// of work on the partitions.
func (s *session) settle(ctx context.Context, partitions []string) error {
	steps, err := s.ledger.Unsettled(ctx, partitions)
	for i := 0; err == nil && i < len(steps); i++ {
		err = s.settleStep(ctx, &steps[i], !ledger.Rewinds(steps[i:]))
	}
	return err
}

// settleStep ends one pending step. A sink without markers cannot tell whether
// it has the step, so it gets it again if that is wanted and possible.
func (s *session) settleStep(ctx context.Context, step *ledger.Step, again bool) error {
	switch {
	case step.Kind == ledger.KindRewind:
		return s.finishRewind(ctx, step)
	case s.identity.ExactlyOnce:
		return s.resolve(ctx, step)
	case !again || !s.source.Rereads:
		return s.ledger.Finish(ctx, step, ledger.StateAborted)
	}
	var b Batch
	if err := s.reread(ctx, rangesOf(step.Ranges), &b); errors.Is(err, ErrChanged) {
		// Its records were mended, perhaps. The next Read tells whether more has changed.
		return s.ledger.Finish(ctx, step, ledger.StateAborted)
	} else if err != nil {
		return err
	}
	return s.deliver(ctx, step, ledger.Marker{}, &b, nil)
}

// resolve asks the sink whether a step committed, and finishes it accordingly.
func (s *session) resolve(ctx context.Context, step *ledger.Step) error {
	stored, err := s.committed(ctx, s.mark(step, nil))
	if err != nil {
		return err
	}
	if stored == (Mark{}) {
		return s.ledger.Finish(ctx, step, ledger.StateAborted)
	}
	if stored.Detail != "" {
		detail, err := readMarkDetail(stored)
		if err != nil {
			return err
		}
		for _, r := range step.Ranges {
			if step.Kind == ledger.KindData && detail.Positions[r.Partition] != Position(r.Until) {
				return fmt.Errorf("%w: the sink has a step %d with other ranges, so a copy of this ledger has been at work; "+
					"stop it, then `reel reset --to-sink` goes on from where the sink stands", ErrChanged, step.Number)
			}
		}
		step.Written = detail.Written
	}
	if err := s.ledger.Finish(ctx, step, ledger.StateDone); err != nil {
		return err
	}
	if step.Worker == s.ledger.Worker {
		s.report(step)
	}
	return nil
}

// finishRewind completes a pending rewind whose earlier steps are settled.
// Several processes may do so at once, and any of them may wake much later:
// that is safe because undoing goes by listed numbers, which no later output has.
func (s *session) finishRewind(ctx context.Context, rewind *ledger.Step) error {
	if rewind.Undo {
		err := s.undo(ctx, rewind)
		if IsPermanent(err) {
			err = fmt.Errorf("rewind step %d cannot finish its undo: %w; mend that and run again, or give it up with `reel reset`",
				rewind.Number, err)
		}
		if err != nil {
			return err
		}
	}
	return s.ledger.Finish(ctx, rewind, ledger.StateDone)
}

func (s *session) undo(ctx context.Context, rewind *ledger.Step) error {
	const stepsPerUndo = 10_000
	undoer, err := s.undoer(ctx, 0)
	if err != nil {
		return err
	}
	defer Waiting(ctx, "the sink to undo its steps")()
	// It walks to the last part and undoes on the way back, as output may refer to older output.
	afters, back := []int64{*rewind.Target}, false
	for len(afters) > 0 {
		numbers, to, err := s.ledger.Undone(ctx, rewind, afters[len(afters)-1], stepsPerUndo)
		if err != nil || to == nil {
			return err
		}
		if back = back || len(numbers) < stepsPerUndo; !back {
			afters = append(afters, numbers[len(numbers)-1])
			continue
		}
		m := s.mark(rewind, &ledger.Marker{Positions: to})
		if err := s.useSink(func() error { return undoer.Undo(ctx, m, numbers) }); err != nil {
			return err
		}
		afters = afters[:len(afters)-1]
	}
	return nil
}

// undoer returns the sink if it can take away the output of the steps from first
// on, or of any step if first is 0.
func (s *session) undoer(ctx context.Context, first int64) (Undoer, error) {
	undoer, ok := s.Sink.(Undoer)
	if !ok || !s.identity.ExactlyOnce {
		return nil, Permanentf("the sink (%s) cannot take its output away, as a table in insert mode with a step "+
			"column, a file: sink or another Undoer can; a rewind without --undo delivers the records again", s.identity.Sink)
	}
	return undoer, s.useSink(func() error { return undoer.CanUndo(ctx, Mark{Pipeline: s.Name, ID: s.id, Step: first}) })
}

// checkUndo refuses to remove the output of the steps from first on unless the sink can find it.
func (s *session) checkUndo(ctx context.Context, first int64) error {
	entry, err := s.ledger.Entry(ctx)
	if err == nil {
		s.id, err = entry.ID, entry.CheckOwnOutput(first)
	}
	if err == nil {
		_, err = s.undoer(ctx, first)
	}
	return err
}
