package reel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/internal/ledger"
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
	if _, err := s.ledger.Create(ctx, s.identity, ledger.Untils(rangeRows(plan.Moves)), true); err != nil {
		return plan, err
	}
	lapsed := time.Now().Add(timing.Lapse + timing.Heartbeat)
	err = s.retry(ctx, func() error {
		lastStep, err := s.fence(ctx, lapsed)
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
		plan.Step, err = s.ledger.Restart(ctx, s.identity, lastStep,
			newest.ID, ledger.Step{Number: newest.Step, Epoch: newest.Epoch}, ledger.Untils(rangeRows(plan.Moves)))
		return err
	})
	if err == nil {
		err = s.resetSink(ctx, to, plan.Step)
	}
	if err == nil {
		// The reset stands without a witness, and the next claim asks again.
		_, _ = s.witnessedPartitions(ctx, slices.Collect(maps.Keys(untils(plan.Moves))))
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

// fence ends every claim and pending step, and returns the last step's number.
// A worker that is still alive when a dead one would have lapsed is refused.
func (s *session) fence(ctx context.Context, lapsed time.Time) (lastStep int64, err error) {
	was, pending, err := s.ledger.Fence(ctx)
	switch alive, ok := errors.AsType[ledger.OwnedError](err); {
	case ok && time.Now().After(lapsed):
		return 0, Permanentf("worker %s is running: stop it before a reset", alive.Owner)
	case ok:
		return 0, fmt.Errorf("worker %s may still be running", alive.Owner)
	case err != nil:
		return 0, err
	}
	s.id = was.ID
	for i := range pending {
		err := Permanentf("the sink that it was for is gone")
		if was.Sink == s.identity.Sink {
			err = s.settleStep(ctx, &pending[i], false)
		}
		if IsPermanent(err) {
			s.log.Warn("giving up a pending step, whose work may be half done", "step", pending[i].Number, "cause", err)
			err = s.ledger.Finish(ctx, &pending[i], ledger.StateAborted)
		}
		if err != nil {
			return 0, err
		}
	}
	return was.LastStep, nil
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
	found, pending, err := s.ledger.PlanReset(ctx, s.identity, s.inLedger(ctx, target))
	if errors.Is(err, ErrNotStarted) && !target.needsLedger() {
		found.Entry.Identity, err = s.identity, nil
	}
	was, now, to := found.Entry, recast[Position](found.From), recast[Position](found.To)
	plan.Target = found.Step
	switch {
	case err != nil:
	case was.Source != s.identity.Source && target.needsLedger():
		err = Permanentf("the recorded positions are of another source (%s): use --to-earliest or --to-latest", was.Source)
	case target.kind == toSink:
		to, err = s.markedPositions(ctx, newest, committed)
	case target.kind == toLedger:
		if newest != (Mark{}) && was.Sink == s.identity.Sink {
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
	plan.Changes = changes(was, s.identity, newest)
	for _, step := range pending {
		if target.kind == toLedger && newest == (Mark{}) && step.Kind == ledger.KindData {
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

// changes lists what a reset accepts.
func changes(e ledger.Entry, now ledger.Identity, newest Mark) (changes []string) {
	for _, c := range [][3]string{{"source", e.Source, now.Source}, {"sink", e.Sink, now.Sink},
		{"guarantee", e.Guarantee, now.Guarantee}} {
		if c[1] != c[2] {
			changes = append(changes, fmt.Sprintf("the %s was %s and is now %s", c[0], c[1], c[2]))
		}
	}
	if newest.Step != e.MarkerStep || newest.ID != e.MarkerID {
		changes = append(changes, fmt.Sprintf("the sink's newest marker is of step %d, where the ledger expects step %d",
			newest.Step, e.MarkerStep))
	}
	return changes
}

// checkOutput refuses a reset that would go on from output which is gone.
func (s *session) checkOutput(ctx context.Context, target Target, was ledger.Entry, newest Mark) error {
	resetter, ok := s.Sink.(Resetter)
	if !ok || !target.keepsOutput() || target.kind == toLedger && was.Sink != s.identity.Sink {
		return nil
	}
	first := Mark{Pipeline: s.Name, ID: was.ID, Step: was.Since()}
	var output ledger.Selection
	switch {
	case newest == (Mark{}):
		var err error
		if output, err = s.ledger.Output(ctx); err != nil {
			return err
		}
	case target.kind == toSink && (newest.ID != first.ID || newest.Step < first.Step):
		first.ID, first.Step = newest.ID, 1
	}
	return s.useSink(func() error { return resetter.CheckOutput(ctx, first, output.Written > 0) })
}

// resetSink tells the sink of the start step that a reset has made.
func (s *session) resetSink(ctx context.Context, target Target, start int64) error {
	resetter, ok := s.Sink.(Resetter)
	if !ok {
		return nil
	}
	return s.retry(ctx, func() error {
		return s.useSink(func() error {
			return resetter.Reset(ctx, Mark{Pipeline: s.Name, ID: s.id, Step: start}, target.keepsOutput())
		})
	})
}
