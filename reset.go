package reel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/internal/timing"
)

// PlanReset returns what [Pipeline.Reset] would do, or why it would refuse.
func (p *Pipeline) PlanReset(ctx context.Context, to Target) (Plan, error) {
	_, _, plan, err := p.openReset(ctx, to)
	return plan, err
}

// Reset accepts the source, the sink, the sink's markers and the guarantee as
// they are now, after [ErrChanged], and starts the pipeline's history anew at
// the target. Earlier steps stay in the ledger, but cannot be gone back to.
// Nothing is removed from the sink. No worker may be running.
func (p *Pipeline) Reset(ctx context.Context, to Target) (Plan, error) {
	ctx, s, plan, err := p.openReset(ctx, to) // first, so that a refusal changes nothing
	if err != nil {
		return plan, err
	}
	if _, err := s.book.enter(ctx, s.identity, untils(plan.Moves)); err != nil {
		return plan, err
	}
	lapsed := time.Now().Add(timing.Lapse + timing.Heartbeat)
	err = s.retry(ctx, func() error {
		lastStep, err := s.quiesce(ctx, lapsed)
		if err != nil {
			return err
		}
		newest, err := s.fenceNewest(ctx)
		if err != nil {
			return err
		}
		if plan, err = s.planReset(ctx, to, newest, s.committed); err != nil {
			return err
		}
		plan.Step, err = s.book.restart(ctx, s.identity, lastStep, newest, untils(plan.Moves))
		return err
	})
	if err == nil {
		err = s.resetSink(ctx, to, plan.Step)
	}
	if err == nil {
		// The reset stands without a witness, and the next claim asks again.
		_ = s.witnessPositions(ctx, slices.Collect(maps.Keys(untils(plan.Moves))))
	}
	return plan, err
}

func (p *Pipeline) openReset(ctx context.Context, to Target) (context.Context, *session, Plan, error) {
	ctx, s, err := p.open(ctx)
	if err != nil {
		return ctx, nil, Plan{}, err
	}
	newest, err := s.peekMarker(ctx)
	if err != nil {
		return ctx, nil, Plan{}, err
	}
	plan, err := s.planReset(ctx, to, newest, undecided)
	return ctx, s, plan, err
}

// undecided is the resolve of a plan: asking about a step in flight would end it.
func undecided(context.Context, Mark) (Mark, error) { return Mark{}, nil }

// quiesce ends every claim and pending step, and returns the last step's number.
// A worker that is still alive when a dead one would have lapsed is refused.
func (s *session) quiesce(ctx context.Context, lapsed time.Time) (lastStep int64, err error) {
	var was entry
	var pending []Step
	if err := s.book.update(ctx, func(tx *bookTx) error {
		alive, err := tx.liveWorkers()
		if err != nil {
			return err
		}
		for name := range alive {
			if time.Now().After(lapsed) {
				return Permanentf("worker %s is running: stop it before a reset", name)
			}
			return fmt.Errorf("worker %s may still be running", name)
		}
		if err := tx.raiseEpochs(); err != nil {
			return err
		}
		was = tx.entry
		pending, err = tx.pendingSteps()
		return err
	}); err != nil {
		return 0, err
	}
	s.id = was.id
	for i := range pending {
		err := Permanentf("the sink that it was for is gone")
		if was.sink == s.identity.sink {
			err = s.settleStep(ctx, &pending[i], false)
		}
		if IsPermanent(err) {
			s.log.Warn("giving up a pending step, whose work may be half done", "step", pending[i].Number, "cause", err)
			err = s.book.conclude(ctx, &pending[i], StateAborted)
		}
		if err != nil {
			return 0, err
		}
	}
	return was.lastStep, nil
}

// fenceNewest returns the sink's newest marker, having made sure that the worker
// who left it cannot add the next step: a lost ledger no longer holds it back.
func (s *session) fenceNewest(ctx context.Context) (Mark, error) {
	newest, err := s.peekMarker(ctx)
	if err != nil || newest == (Mark{}) {
		return newest, err
	}
	next, err := s.committed(ctx, Mark{Pipeline: s.Name, ID: newest.ID, Step: newest.Step + 1, Epoch: newest.Epoch})
	if err == nil && next != (Mark{}) {
		err = fmt.Errorf("a worker with another ledger has just written step %d: stop it", next.Step)
	}
	return newest, err
}

func (s *session) planReset(ctx context.Context, target Target, newest Mark, committed resolve) (plan Plan, err error) {
	if target.undo {
		return plan, Permanentf("a reset removes no output: use `reel rewind --undo`")
	}
	was := entry{identity: s.identity}
	var now, to map[string]Position
	var pending []Step
	err = s.book.view(ctx, func(tx *bookTx) (err error) {
		if was = tx.entry; was.source != s.identity.source {
			if target.needsLedger() {
				return Permanentf("the recorded positions are of another source (%s): use --to-earliest or --to-latest", was.source)
			}
			return nil
		}
		if now, err = tx.positions(); err != nil {
			return err
		}
		if pending, err = tx.pendingSteps(); err != nil {
			return err
		}
		if plan.Target, err = s.stepOf(ctx, tx, target); err == nil && plan.Target != nil {
			to, err = tx.positionsAt(*plan.Target)
		}
		return err
	})
	switch {
	case err != nil && (!errors.Is(err, ErrNotStarted) || target.needsLedger()):
	case target.kind == toSink:
		to, err = s.markedPositions(ctx, newest, committed)
	case target.kind == toLedger:
		if newest != (Mark{}) && was.sink == s.identity.sink {
			err = s.checkMarker(ctx, was, newest) // markers that are left know better
		}
	case plan.Target == nil:
		to, err = s.locate(ctx, target, now)
	}
	if err == nil {
		err = s.checkOutput(ctx, target, was, newest)
	}
	if err != nil {
		return plan, err
	}
	plan.Changes = was.changes(s.identity, newest)
	for _, step := range pending {
		if target.kind == toLedger && newest == (Mark{}) && step.Kind == KindData {
			plan.Changes = append(plan.Changes, fmt.Sprintf("no marker tells whether the sink has step %d, "+
				"so its %d records are written again", step.Number, step.Count))
		}
	}
	plan.Moves = moves(s.withOrigins(now), to)
	// What comes again is counted from where the sink stands, which a lost or
	// restored ledger does not know.
	if target.kind == toSink {
		now = to
	} else if marked, err := s.markedPositions(ctx, newest, undecided); err == nil {
		now = marked
	}
	plan.Records, err = s.measureAgain(ctx, moves(s.withOrigins(now), untils(plan.Moves)))
	return plan, err
}

func (e entry) changes(now identity, newest Mark) (changes []string) {
	for _, c := range [][3]string{{"source", e.source, now.source}, {"sink", e.sink, now.sink},
		{"guarantee", e.guarantee, now.guarantee}} {
		if c[1] != c[2] {
			changes = append(changes, fmt.Sprintf("the %s was %s and is now %s", c[0], c[1], c[2]))
		}
	}
	if newest.Step != e.markerStep || newest.ID != e.markerID {
		changes = append(changes, fmt.Sprintf("the sink's newest marker is of step %d, where the ledger expects step %d",
			newest.Step, e.markerStep))
	}
	return changes
}
