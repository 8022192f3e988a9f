package reel

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// settle brings to an end, oldest first, the pending steps that stand in the way
// of work on the partitions: those that touch them, any rewind with all that
// comes before it, and any redo that no other live worker is busy with.
func (s *session) settle(ctx context.Context, partitions []string) error {
	var pending []Step
	abandoned := map[int64]bool{}
	if err := s.book.view(ctx, func(tx *bookTx) (err error) {
		pending, err = tx.pendingSteps()
		for i := 0; err == nil && i < len(pending); i++ {
			abandoned[pending[i].Number], err = tx.abandoned(&pending[i], s.name)
		}
		return err
	}); err != nil {
		return err
	}
	for i := range pending {
		step := &pending[i]
		rewound := slices.ContainsFunc(pending[i:], func(later Step) bool { return later.Kind == KindRewind })
		if rewound || abandoned[step.Number] || step.blocks(partitions) {
			if err := s.settleStep(ctx, step, !rewound); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleStep ends one pending step. A sink without markers cannot tell whether
// it has the step, so it gets it again if that is wanted and possible.
func (s *session) settleStep(ctx context.Context, step *Step, again bool) error {
	switch {
	case step.Kind == KindRewind:
		return s.finishRewind(ctx, step)
	case s.identity.exactlyOnce:
		return s.resolve(ctx, step)
	case !again || !s.source.Rereads:
		return s.book.conclude(ctx, step, StateAborted)
	}
	var b Batch
	if err := s.reread(ctx, step.Ranges, &b); errors.Is(err, ErrChanged) {
		// Its records were mended, perhaps. The next Read tells whether more has changed.
		return s.book.conclude(ctx, step, StateAborted)
	} else if err != nil {
		return err
	}
	b.Step = *step
	return s.deliver(ctx, &b, markDetail{}, nil)
}

func (s *session) resolve(ctx context.Context, step *Step) error {
	stored, err := s.committed(ctx, s.mark(step, nil))
	if err != nil {
		return err
	}
	if stored == (Mark{}) {
		return s.book.conclude(ctx, step, StateAborted)
	}
	if stored.Detail != "" {
		detail, err := readMarkDetail(stored)
		if err != nil {
			return err
		}
		for _, r := range step.Ranges {
			if step.Kind == KindData && detail.Positions[r.Partition] != r.Until {
				return fmt.Errorf("%w: the sink has a step %d with other ranges, so a copy of this ledger has been at work; "+
					"stop it, then `reel reset --to-sink` goes on from where the sink stands", ErrChanged, step.Number)
			}
		}
		step.Written = detail.Written
	}
	if err := s.book.conclude(ctx, step, StateDone); err != nil {
		return err
	}
	if step.Worker == s.name {
		s.report(*step)
	}
	return nil
}

// finishRewind completes a pending rewind whose earlier steps are settled.
// Several processes may do so at once, and any of them may wake much later:
// that is safe because undoing goes by listed numbers, which no later output has.
func (s *session) finishRewind(ctx context.Context, rewind *Step) error {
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
	return s.book.conclude(ctx, rewind, StateDone)
}

func (s *session) undo(ctx context.Context, rewind *Step) error {
	const stepsPerUndo = 10_000
	undoer, err := s.undoer(ctx, 0)
	if err != nil {
		return err
	}
	defer Waiting(ctx, "the sink to undo its steps")()
	for after, more := *rewind.Target, true; more; {
		var numbers []int64
		var detail markDetail
		if err := s.book.view(ctx, func(tx *bookTx) (err error) {
			if stored, err := tx.step(rewind.Number); err != nil || stored == nil || stored.State != StatePending {
				return err // another process has finished it
			}
			var number int64
			if err := tx.each(`SELECT step FROM reel_steps WHERE pipeline = @pipeline AND step > ? AND step < ?
				AND kind = 'data' AND state = 'done' ORDER BY step LIMIT ?`, list(after, rewind.Number, stepsPerUndo),
				list(&number), func() { numbers = append(numbers, number) }); err != nil {
				return err
			}
			detail.Positions, err = tx.positionsAt(*rewind.Target)
			return err
		}); err != nil || detail.Positions == nil {
			return err
		}
		if err := s.useSink(func() error { return undoer.Undo(ctx, s.mark(rewind, &detail), numbers) }); err != nil {
			return err
		}
		if more = len(numbers) == stepsPerUndo; more {
			after = numbers[len(numbers)-1]
		}
	}
	return nil
}

// undoer returns the sink if it can take away the output of the steps from first
// on, or of any step if first is 0.
func (s *session) undoer(ctx context.Context, first int64) (Undoer, error) {
	undoer, ok := s.Sink.(Undoer)
	if !ok || !s.identity.exactlyOnce {
		return nil, Permanentf("the sink (%s) cannot take its output away, as only a table in insert mode with a step "+
			"column and a folder of files can; a rewind without --undo delivers the records again", s.identity.sink)
	}
	return undoer, s.useSink(func() error { return undoer.CanUndo(ctx, Mark{Pipeline: s.Name, ID: s.id, Step: first}) })
}

// checkUndo refuses to remove the output of a selection's steps unless the sink can find it.
func (s *session) checkUndo(ctx context.Context, chosen selection) error {
	err := s.book.view(ctx, func(tx *bookTx) error {
		s.id = tx.entry.id
		return tx.checkOwnOutput(chosen.first)
	})
	if err == nil {
		_, err = s.undoer(ctx, chosen.first)
	}
	return err
}
