package reel

import (
	"cmp"
	"context"
	"fmt"

	"github.com/reel/reel/internal/timing"
)

// PlanRedo returns what [Pipeline.Redo] would do, or why it would refuse. It reads
// the steps again and runs the transform. Beside [ErrLoss], the plan is complete.
func (p *Pipeline) PlanRedo(ctx context.Context, steps StepFilter) (Plan, error) {
	ctx, s, err := p.open(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan, chosen, err := s.planRedo(ctx, steps)
	if err == nil {
		err = s.checkCascade(ctx, chosen, true, &plan, s.surveyLoss(ctx, chosen, loss{}, &plan))
	}
	return plan, err
}

// Redo processes the data steps that the filter picks again: it reads the same
// ranges, runs the present transform, and replaces each step's output
// atomically. Later output and all positions stay as they are, and workers keep
// running. The sink must be an [Undoer]. If it is interrupted, each step has
// either its old output or its new one, and it can simply be called again.
//
// Unless AcceptLoss is set, it stops with [ErrLoss] before the first step of which
// records would not come back. [Pipeline.PlanRedo] tells that of all beforehand.
func (p *Pipeline) Redo(ctx context.Context, steps StepFilter) (Plan, error) {
	ctx, s, err := p.open(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan, chosen, err := s.planRedo(ctx, steps)
	if err == nil {
		err = s.checkCascade(ctx, chosen, true, &plan, nil)
	}
	if err != nil {
		return plan, err
	}
	s.warnOfOtherRevisions(ctx)
	defer s.keepAlive(ctx, func(ctx context.Context) error { return s.book.update(ctx, s.beat) })()
	var b Batch
	var epoch int64
	err = s.eachStep(ctx, chosen, func(data Step) error {
		var lost loss
		err := s.retry(ctx, func() (err error) {
			if epoch == 0 {
				epoch, err = s.beginRedo(ctx)
			}
			if err == nil {
				lost, err = s.redo(ctx, epoch, data, &b)
			}
			if err != nil {
				epoch = 0
			}
			return err
		})
		if err == nil {
			plan.Lost += lost.records()
		}
		return from(fmt.Sprintf("redo of step %d", data.Number), err)
	})
	return plan, err
}

// warnOfOtherRevisions tells of workers that still make the output which is being mended.
func (s *session) warnOfOtherRevisions(ctx context.Context) {
	workers, _ := s.otherRevisions(ctx) // a ledger that fails ends the redo anyway
	for _, w := range workers {
		s.log.Warn("a worker still runs another transform or other settings: restart it, and redo the steps that it has added", "worker", w.Name)
	}
}

// beginRedo is a claim on no partition: it gives an epoch and disturbs no worker.
func (s *session) beginRedo(ctx context.Context) (epoch int64, err error) {
	var granted entry
	if err := s.book.update(ctx, func(tx *bookTx) error {
		tx.entry.lastEpoch++
		granted = tx.entry
		return s.beat(tx)
	}); err != nil {
		return 0, err
	}
	if err := s.begin(ctx, granted); err != nil {
		return 0, err
	}
	return granted.lastEpoch, s.settle(ctx, nil)
}

// redo replaces one step's output, and returns what that has lost.
func (s *session) redo(ctx context.Context, epoch int64, data Step, b *Batch) (lost loss, _ error) {
	again, err := s.readAgain(ctx, data, b)
	screen := func(rejects []KeptReject) error {
		lost = again.loss(rejects)
		return s.allow(lost)
	}
	if err := cmp.Or(err, screen(nil)); err != nil {
		return lost, err
	}
	ctx, cancel := withGrace(ctx, timing.StopGrace)
	defer cancel()
	b.Step.Kind, b.Step.Target, b.Step.Worker, b.Step.epoch = KindRedo, &data.Number, s.name, epoch
	detail, err := s.book.intendRedo(ctx, s.identity, &b.Step, s.markerSpread())
	if err == nil {
		err = s.deliver(ctx, b, detail, screen)
	}
	return lost, err
}

func (s *session) planRedo(ctx context.Context, filter StepFilter) (plan Plan, chosen selection, err error) {
	if _, err := s.undoer(ctx, 0); err != nil {
		return plan, chosen, err
	}
	chosen, total, err := s.chooseAgain(ctx, filter, func(tx *bookTx, chosen selection) (selection, error) {
		if err := tx.entry.sameEnds(s.identity); err != nil {
			return chosen, err
		}
		if filter.First > 0 && filter.First == filter.Last {
			if err := tx.checkTarget(filter.First); err != nil {
				return chosen, err
			}
		}
		return tx.withOutput(chosen)
	})
	if err == nil {
		err = s.checkUndo(ctx, chosen)
	}
	plan.Undo = true
	plan.count(total)
	return plan, chosen, err
}

// chooseAgain picks data steps to read again, and refuses unless there are some.
func (s *session) chooseAgain(ctx context.Context, filter StepFilter, narrow func(*bookTx, selection) (selection, error)) (chosen selection, total totals, err error) {
	if err := s.checkRereads(); err != nil {
		return chosen, total, err
	}
	err = s.book.view(ctx, func(tx *bookTx) (err error) {
		if err := tx.checkFilter(filter); err != nil {
			return err
		}
		if chosen, err = tx.choose(filter); err != nil {
			return err
		}
		chosen.first = max(chosen.first, tx.entry.startStep)
		if chosen, err = narrow(tx, chosen); err != nil {
			return err
		}
		if total, err = tx.total(chosen); err != nil {
			return err
		}
		if total.steps == 0 {
			return Permanentf("that picks no data step that is done and not undone; `reel steps` lists steps %d to %d",
				tx.entry.startStep, tx.entry.lastStep)
		}
		chosen.first, chosen.last = total.first, total.last
		return nil
	})
	return chosen, total, err
}

// eachStep visits a selection, oldest first. It fails rather than pass over
// steps that have been pruned since they were chosen.
func (s *session) eachStep(ctx context.Context, chosen selection, visit func(Step) error) error {
	for chosen.first <= chosen.last {
		var page []Step
		if err := s.retry(ctx, func() (err error) {
			page, err = s.book.nextPage(ctx, &chosen, func(tx *bookTx) error {
				if start := tx.entry.startStep; chosen.first <= start {
					return Permanentf("step %d is no longer in the ledger: `keep` or `reel reset` has meanwhile started the "+
						"history anew at step %d; choose later steps", chosen.first, start)
				}
				return nil
			})
			return err
		}); err != nil {
			return err
		}
		for _, step := range page {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := visit(step); err != nil {
				return err
			}
		}
	}
	return nil
}
