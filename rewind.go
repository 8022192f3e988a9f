package reel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/timing"
)

// PlanRewind returns what [Pipeline.Rewind] would do, or why it would refuse. For an
// undo it reads the steps again and runs the transform. Beside [ErrLoss] and
// [ErrRepeat], the plan is complete.
func (p *Pipeline) PlanRewind(ctx context.Context, to Target) (Plan, error) {
	ctx, s, err := p.open(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan, _, err := s.planRewind(ctx, to)
	return plan, err
}

// Rewind moves the pipeline's positions, as a step of its own. Workers that are
// running carry on from there. If it is interrupted after it has begun, the next
// run or rewind completes it.
func (p *Pipeline) Rewind(ctx context.Context, to Target) (Plan, error) {
	ctx, s, err := p.open(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan, positions, err := s.planRewind(ctx, to)
	if err != nil {
		return plan, err
	}
	if err := s.verifyMarkers(ctx); err != nil {
		return plan, err
	}
	rewind := ledger.Step{Kind: ledger.KindRewind, Worker: s.ledger.Worker, Target: plan.Target, Undo: plan.Undo}
	for _, move := range rangeRows(plan.Moves) {
		if _, ok := positions[move.Partition]; ok {
			rewind.Ranges = append(rewind.Ranges, move)
		}
	}
	if err := s.retry(ctx, func() error { return s.ledger.IntendRewind(ctx, s.identity, &rewind) }); err != nil {
		return plan, err
	}
	plan.Step = rewind.Number
	if err := s.retry(ctx, func() error { return s.settle(ctx, nil) }); err != nil {
		return plan, fmt.Errorf("the rewind is in the ledger as step %d, and the next run completes it: %w", rewind.Number, err)
	}
	done, err := s.ledger.Step(ctx, rewind.Number)
	if done != nil {
		plan.Moves = rangesOf(done.Ranges)
	}
	return plan, err
}

// verifyMarkers makes a claim's check of the ledger against the sink, without a claim.
func (s *session) verifyMarkers(ctx context.Context) error {
	before, err := s.ledger.Entry(ctx)
	if err != nil {
		return err
	}
	s.id = before.ID
	newest, err := s.peekMarker(ctx)
	if err != nil {
		return err
	}
	return s.checkMarker(ctx, before, newest)
}

// planRewind also returns the positions of the partitions that the target moves.
func (s *session) planRewind(ctx context.Context, target Target) (plan Plan, to map[string]Position, err error) {
	if err := s.checkRereads(); err != nil {
		return plan, nil, err
	}
	if plan.Undo = target.undo; plan.Undo {
		if _, err := s.undoer(ctx, 0); err != nil {
			return plan, nil, err
		}
	}
	found, err := s.ledger.PlanRewind(ctx, s.identity, s.inLedger(ctx, target))
	now, to := recast[Position](found.From), recast[Position](found.To)
	plan.Target, plan.entry = found.Step, found.Entry.ID
	plan.count(found.Later)
	removes := plan.Undo && plan.Steps > 0
	switch {
	case err != nil:
	case plan.Target == nil && plan.Undo:
		err = Permanentf("--undo goes back to one step: use it with --to-step (%d is the start), --to-time or --to-record-time",
			found.Entry.StartStep)
	case plan.Target == nil:
		to, err = s.locate(ctx, target, now)
	case removes:
		err = s.checkUndo(ctx, plan.First)
	}
	if err != nil {
		return plan, nil, err
	}
	plan.Moves = moves(now, to)
	estimate, err := s.measureAgain(ctx, plan.Moves)
	if removes && errors.Is(err, ErrRecordsGone) {
		estimate, err = -1, nil // the survey counts them
	}
	if plan.Target == nil || found.Overlaps { // the ledger cannot tell how many records come again
		plan.Records = estimate
	}
	if err == nil && target.mayRepeat() {
		err = s.checkNoRepeats(ctx, plan)
	}
	if err == nil {
		err = s.awaitRevision(ctx)
	}
	if err != nil || !removes {
		return plan, to, err
	}
	unsurveyed := found.Later
	known, err := s.passedOver(ctx, found.Unread, found.Later.Read)
	if seen := target.plan; seen != nil && seen.surveyed != nil && seen.entry == plan.entry && seen.First == plan.First && !found.Overlaps {
		known, unsurveyed.First = *seen.surveyed, seen.Last+1
	}
	if err == nil {
		err = s.checkCascade(ctx, found.Later, false, &plan, s.surveyLoss(ctx, unsurveyed, known, &plan))
	}
	return plan, to, err
}

// checkNoRepeats refuses to give records a second time to a sink that could have
// taken them away first.
func (s *session) checkNoRepeats(ctx context.Context, plan Plan) error {
	stays := !slices.ContainsFunc(plan.Moves, func(r Range) bool { return r.From != r.Until })
	if stays || plan.Records == 0 || plan.Target != nil && plan.Steps == 0 {
		return nil
	}
	if _, err := s.undoer(ctx, 0); IsPermanent(err) {
		return nil
	} else if err != nil {
		return err
	}
	how := "--undo"
	if plan.Target == nil {
		how = "--undo with --to-step or --to-time"
	}
	return Permanentf("%w: the sink (%s) still holds those that would be read again; use %s to remove them first, "+
		"or --keep-output to have them twice", ErrRepeat, s.identity.Sink, how)
}

// otherRevisions returns the live workers whose revision is not the session's.
func (s *session) otherRevisions(ctx context.Context) ([]ledger.Worker, error) {
	workers, err := s.ledger.Workers(ctx)
	return slices.DeleteFunc(workers, func(w ledger.Worker) bool { return !w.Alive || w.Revision == s.Revision }), err
}

// awaitRevision refuses while a worker with another revision runs. One that has
// just died looks alive, so it waits for that worker's heartbeat to come or to lapse.
func (s *session) awaitRevision(ctx context.Context) error {
	defer Waiting(ctx, "a worker with another transform or other settings to show whether it still runs")()
	heard := map[string]time.Time{}
	for {
		workers, err := s.otherRevisions(ctx)
		if err != nil || len(workers) == 0 {
			return err
		}
		for _, w := range workers {
			if last, ok := heard[w.Name]; ok && w.Heartbeat.After(last) {
				return ledger.OtherRevision(w.Name)
			}
			heard[w.Name] = w.Heartbeat
		}
		if err := pause.For(ctx, timing.Heartbeat/4); err != nil {
			return err
		}
	}
}
