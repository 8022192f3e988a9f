package reel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/timing"
)

// A Plan says what a rewind, a redo or a reset will do, or did. Under a running
// pipeline its figures are those of the moment it was made.
type Plan struct {
	// Step is the step that carried out a rewind or a reset. It is 0 in a plan
	// that has not been carried out, and for a redo, which adds many.
	Step int64 `json:"step,omitempty"`
	// Target is the step that it goes back to, if it goes to a step.
	Target *int64 `json:"target,omitempty"`
	// Moves has for each partition the position it has and the one it gets.
	Moves []Range `json:"moves,omitempty"`
	// Steps is the number of data steps that are superseded or done again, and
	// First and Last are the lowest and the highest of them.
	Steps int64 `json:"steps"`
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
	// Records estimates how many records are read again, or is -1 if unknown.
	Records int64 `json:"records"`
	// Undo is set if those steps' output is removed, which is Removed records.
	Undo    bool  `json:"undo"`
	Removed int64 `json:"removed"`
	// Lost counts the records that went into that output and do not come back, as
	// the source no longer has them or they are now rejected. Where others have
	// taken their place, more may be lost.
	Lost int64 `json:"lost"`
	// Estimated is set if the steps are too many to add up at once (over 50,000),
	// so that Steps, Records and Removed are scaled up from the first of them.
	Estimated bool `json:"estimated,omitempty"`
	// Changes lists what a reset accepts.
	Changes []string `json:"changes,omitempty"`
}

func (p *Plan) count(t totals) {
	p.Steps, p.First, p.Last, p.Records, p.Estimated = t.steps, t.first, t.last, t.read, t.estimated
	if p.Undo {
		p.Removed = t.written
	}
}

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
	rewind := Step{Kind: KindRewind, Worker: s.name, Target: plan.Target, Undo: plan.Undo}
	for _, move := range plan.Moves {
		if _, ok := positions[move.Partition]; ok {
			rewind.Ranges = append(rewind.Ranges, move)
		}
	}
	if err := s.retry(ctx, func() error { return s.book.intendRewind(ctx, s.identity, s.Revision, &rewind) }); err != nil {
		return plan, err
	}
	plan.Step = rewind.Number
	if err := s.retry(ctx, func() error { return s.settle(ctx, nil) }); err != nil {
		return plan, fmt.Errorf("the rewind is in the ledger as step %d, and the next run completes it: %w", rewind.Number, err)
	}
	return plan, s.book.view(ctx, func(tx *bookTx) error {
		done, err := tx.step(rewind.Number)
		if done != nil {
			plan.Moves = done.Ranges
		}
		return err
	})
}

// verifyMarkers makes a claim's check of the ledger against the sink, without a claim.
func (s *session) verifyMarkers(ctx context.Context) error {
	var before entry
	if err := s.book.view(ctx, func(tx *bookTx) error {
		before = tx.entry
		return nil
	}); err != nil {
		return err
	}
	s.id = before.id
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
	var now map[string]Position
	var later selection
	var stretches []unread
	counted := false // whether the ledger can tell how many records come again
	err = s.book.view(ctx, func(tx *bookTx) (err error) {
		if err := tx.entry.sameEnds(s.identity); err != nil {
			return err
		}
		if now, err = tx.positions(); err != nil {
			return err
		}
		if plan.Target, err = s.stepOf(ctx, tx, target); err != nil || plan.Target == nil {
			return err
		}
		if to, err = tx.positionsAt(*plan.Target); err != nil {
			return err
		}
		later, err = tx.withOutput(selection{first: *plan.Target + 1, last: tx.entry.lastStep})
		if err != nil {
			return err
		}
		total, err := tx.total(later)
		if err != nil {
			return err
		}
		plan.count(total)
		later.first, later.last = total.first, total.last
		// After a rewind that undid nothing, steps overlap or leave gaps.
		overlap, err := tx.firstStep(tx.stepsBy("kind"),
			"kind = 'rewind' AND pipeline = @pipeline AND step > ? AND NOT undoes", *plan.Target)
		if counted = overlap == nil; err == nil && !counted {
			stretches, err = tx.unreadBefore(*plan.Target)
		}
		return err
	})
	switch {
	case err != nil:
	case plan.Target == nil:
		to, err = s.locate(ctx, target, now)
	case plan.Undo && plan.Steps > 0:
		err = s.checkUndo(ctx, later)
	}
	if err != nil {
		return plan, nil, err
	}
	plan.Moves = moves(now, to)
	removes, read := plan.Undo && plan.Steps > 0, plan.Records
	estimate, err := s.measureAgain(ctx, plan.Moves)
	if removes && errors.Is(err, ErrRecordsGone) {
		estimate, err = -1, nil // the survey counts them
	}
	if !counted {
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
	passed, err := s.passedOver(ctx, stretches, read)
	if err == nil {
		err = s.checkCascade(ctx, later, false, &plan, s.surveyLoss(ctx, later, passed, &plan))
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
		"or --keep-output to have them twice", ErrRepeat, s.identity.sink, how)
}

// otherRevisions returns the live workers whose revision is not the session's.
func (s *session) otherRevisions(ctx context.Context) (workers []WorkerStatus, _ error) {
	err := s.book.view(ctx, func(tx *bookTx) (err error) {
		workers, err = tx.workers()
		return err
	})
	return slices.DeleteFunc(workers, func(w WorkerStatus) bool { return !w.Alive || w.revision == s.Revision }), err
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
				return otherRevision(w.Name)
			}
			heard[w.Name] = w.Heartbeat
		}
		if err := pause.For(ctx, timing.Heartbeat/4); err != nil {
			return err
		}
	}
}

func (s *session) checkRereads() error {
	if !s.source.Rereads {
		return Permanentf("the source (%s) cannot give its records again, so there is no going back", s.identity.source)
	}
	return nil
}

// measureAgain estimates the records that the moves bring again, and refuses
// moves to records that the source no longer holds.
func (s *session) measureAgain(ctx context.Context, moves []Range) (int64, error) {
	var again []Range
	for _, move := range moves {
		if move.From != move.Until && move.From != "" {
			again = append(again, Range{Partition: move.Partition, From: move.Until, Until: move.From})
		}
	}
	return s.measure(ctx, again)
}

func (s *session) measure(ctx context.Context, ranges []Range) (int64, error) {
	measurer, ok := s.Source.(Measurer)
	switch {
	case len(ranges) == 0:
		return 0, nil
	case !ok:
		return -1, nil
	}
	measured, err := measurer.Measure(ctx, ranges)
	if errors.Is(err, ErrRecordsGone) {
		return 0, fmt.Errorf("cannot go back that far, so choose later steps or `reel rewind --to-earliest`: %w", err)
	}
	var total int64
	for _, r := range measured {
		if r.Count < 0 {
			return -1, nil
		}
		total += r.Count
	}
	return total, fromSource(err)
}

// withOrigins returns a position for each of the source's partitions: the given
// one, or else its very beginning.
func (s *session) withOrigins(positions map[string]Position) map[string]Position {
	all := map[string]Position{}
	for name := range s.source.Start {
		all[name] = s.identity.origin()
	}
	maps.Copy(all, positions)
	return all
}
