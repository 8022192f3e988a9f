package reel

import (
	"cmp"
	"context"
	"fmt"

	"github.com/reel/reel/internal/ledger"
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
	defer s.keepAlive(ctx, func(ctx context.Context) error {
		_, err := s.ledger.Heartbeat(ctx, s.pulse, 0, nil)
		return err
	})()
	var b Batch
	var epoch int64
	err = s.eachStep(ctx, chosen, func(data ledger.Step) error {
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

func (s *session) planRedo(ctx context.Context, filter StepFilter) (plan Plan, chosen ledger.Selection, err error) {
	if _, err := s.undoer(ctx, 0); err != nil {
		return plan, chosen, err
	}
	if err = s.checkRereads(); err == nil {
		chosen, err = s.ledger.PlanRedo(ctx, s.identity, ledger.Filter(filter))
	}
	if err == nil {
		err = s.checkUndo(ctx, chosen.First)
	}
	plan.Undo = true
	plan.count(chosen)
	return plan, chosen, err
}

// warnOfOtherRevisions tells of workers that still make the output which is being mended.
func (s *session) warnOfOtherRevisions(ctx context.Context) {
	workers, _ := s.otherRevisions(ctx) // a ledger that fails ends the redo anyway
	for _, w := range workers {
		s.log.Warn("a worker still runs another transform or other settings: restart it, and redo the steps that it has added", "worker", w.Name)
	}
}

// beginRedo opens an epoch that disturbs no worker.
func (s *session) beginRedo(ctx context.Context) (epoch int64, err error) {
	granted, err := s.ledger.BeginRedo(ctx, s.pulse)
	if err == nil {
		err = s.begin(ctx, granted)
	}
	if err != nil {
		return 0, err
	}
	return granted.LastEpoch, s.settle(ctx, nil)
}

// redo replaces one step's output, and returns what that has lost.
func (s *session) redo(ctx context.Context, epoch int64, data ledger.Step, b *Batch) (lost loss, _ error) {
	again, err := s.readAgain(ctx, data, b)
	allow := func(rejects []KeptReject) error {
		lost = again.loss(rejects)
		return s.allow(lost)
	}
	if err := cmp.Or(err, allow(nil)); err != nil {
		return lost, err
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	step := stepRow(b)
	step.Kind, step.Target, step.Worker, step.Epoch = ledger.KindRedo, &data.Number, s.ledger.Worker, epoch
	marker, err := s.ledger.IntendRedo(ctx, s.identity, &step, s.markerSpread())
	if err == nil {
		err = s.deliver(ctx, &step, marker, b, allow)
	}
	return lost, err
}

// Replay reads the data steps that the filter picks again, undone and aborted
// ones too, and gives each to the sink to, after the transform. It changes
// nothing in the ledger or in the pipeline's own sink. Rejects of the source and the
// transform are logged and left out. To see all as it was read, the source's
// rejects too, call it on a pipeline without a Transform.
func (p *Pipeline) Replay(ctx context.Context, steps StepFilter, to Sink) error {
	ctx, s, err := p.openSource(ctx)
	if err == nil {
		err = s.checkRereads()
	}
	if err != nil {
		return err
	}
	chosen, err := s.ledger.PlanReplay(ctx, s.identity, ledger.Filter(steps))
	if err != nil {
		return err
	}
	var read Batch
	return s.eachStep(ctx, chosen, func(step ledger.Step) error {
		if err := s.reread(ctx, rangesOf(step.Ranges), &read); err != nil {
			return err
		}
		b, rejects, err := s.preview(ctx, &step, &read)
		if err != nil {
			return err
		}
		if len(rejects) > 0 {
			s.log.Warn("the source or the transform rejects records", "step", step.Number, "records", len(rejects), "cause", rejects[0].Reason)
		}
		return to.Write(ctx, b)
	})
}
