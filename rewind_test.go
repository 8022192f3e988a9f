package reel_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// threeSteps makes step 1 of ids 1 and 2, step 2 of 3 and 4 with partition 1
// idle, and step 3 of 5 and 6, each at a time of its own.
func (r *rig) threeSteps() {
	for _, step := range [][2]int{{0, 1}, {0, 0}, {0, 1}} {
		next := int64(len(r.table.IDs())) + 1
		r.log.Append(step[0], next)
		r.log.Append(step[1], next+1)
		r.drain(r.pipeline())
		testenv.Eventually(r, "the ledger's clock to move", func() bool {
			status := r.status()
			return status.Time.After(status.Last.Time)
		})
	}
}

func TestRewindDeliversExactlyTheLaterRecords(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		plan, err := r.pipeline().PlanRewind(r.Context(), reel.ToStep(2).WithOutputKept())
		must(r, err)
		equal(r, []any{plan.Steps, plan.First, plan.Records, plan.Removed, plan.Moves}, "[1 3 2 0 [{0 4 3 0 } {1 2 1 0 }]]")
		equal(r, r.history(), "0 start, 1 data, 2 data, 3 data")
		equal(r, r.rewind(reel.ToStep(2).WithOutputKept()).Step, 4)
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6, 5, 6)
	})
}

func TestRewindCanBeRewound(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		r.rewind(reel.ToStep(0).WithOutputKept())
		r.rewind(reel.ToStep(3))
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6)
	})
}

func TestTargets(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		at := r.steps(reel.StepFilter{First: 2})[0].Time
		for _, c := range []struct {
			target reel.Target
			moves  string
		}{
			{reel.ToTime(at).WithOutputKept(), "[{0 4 3 0 } {1 2 1 0 }]"},
			{reel.ToTime(at.Add(-time.Microsecond)).WithOutputKept(), "[{0 4 1 0 } {1 2 1 0 }]"},
			{reel.ToRecordTime(time.Unix(4, 0)).WithOutputKept(), "[{0 4 2 0 } {1 2 1 0 }]"},
			{reel.ToRecordTime(time.Unix(4, 0)).WithUndo(), "[{0 4 1 0 } {1 2 1 0 }]"},
			{reel.ToEarliest().WithOutputKept(), "[{0 4 0 0 } {1 2 0 0 }]"},
		} {
			plan, err := r.pipeline().PlanRewind(r.Context(), c.target)
			must(r, err)
			equal(r, plan.Moves, c.moves)
		}
		r.log.Append(1, 7)
		r.rewind(reel.ToLatest())
		r.log.Append(1, 8)
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6, 8)
	})
}

func TestUndoRemovesLaterOutput(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		equal(r, r.rewind(reel.ToStep(1).WithUndo()).Removed, 4)
		r.holds(1, 2)
		equal(r, r.steps(reel.StepFilter{First: 3})[0].UndoneBy, 4)
		refused(r, second(r.pipeline().Rewind(r.Context(), reel.ToStep(2))), nil, "undone by step 4", "step 1 or an earlier")
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6)
		equal(r, r.rewind(reel.ToStep(0).WithUndo()).Removed, 6)
		r.holds()
	})
}

func TestRewindUnderAFrozenWorker(t *testing.T) {
	for name, committed := range map[string]bool{"uncommitted": false, "committed": true} {
		t.Run(name, func(t *testing.T) {
			onEachLedger(t, func(r *rig) {
				r.threeSteps()
				r.log.Append(0, 7)
				p, frozen, wake := r.freezing(committed)
				r.start(p)
				<-frozen
				r.rewind(reel.ToStep(1).WithUndo())
				r.holds(1, 2)
				wake()
				r.log.Append(1, 8)
				r.comesToHold(1, 2, 3, 4, 5, 6, 7, 8)
			})
		})
	}
}

type halfUndoing struct{ *model.Table }

func (h halfUndoing) Undo(ctx context.Context, m reel.Mark, steps []int64) error {
	return errors.Join(h.Table.Undo(ctx, m, steps[:1]), reel.Permanent(errors.New("killed")))
}

func TestNextClaimFinishesAnInterruptedRewind(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		p := r.pipeline()
		p.Sink = halfUndoing{r.table}
		refused(r, second(p.Rewind(r.Context(), reel.ToStep(1).WithUndo())), nil, "the next run completes it")
		r.holds(1, 2, 5, 6)
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6)
	})
}

func TestRefusedRewindChangesNothing(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		rewind := func(to reel.Target) error { return second(r.pipeline().Rewind(r.Context(), to)) }
		refused(r, rewind(reel.ToStep(0)), reel.ErrNotStarted)
		r.threeSteps()
		refused(r, rewind(reel.ToStep(4)), nil, "no step 4", "from 0 to 3")
		refused(r, rewind(reel.ToTime(time.Unix(0, 0))), nil, "before the pipeline's history", "--to-step 0")
		refused(r, rewind(reel.ToEarliest().WithUndo()), nil, "--to-step")
		refused(r, rewind(reel.SkipLost()), nil, "nothing to skip")
		refused(r, rewind(reel.Target{}), nil, "choose where")
		r.log.Expire(0, 2)
		refused(r, rewind(reel.ToStep(1).WithUndo()), reel.ErrRecordsGone)
		p := r.pipeline()
		p.Sink = reel.SinkFunc(r.table.Write)
		refused(r, second(p.Rewind(r.Context(), reel.ToStep(2).WithUndo())), nil, "cannot take its output away")
		equal(r, r.history(), "0 start, 1 data, 2 data, 3 data")
	})
}

func TestSkipLostMovesOnlyThePartitionsThatLostRecords(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		r.log.Append(0, 7, 8, 9)
		r.log.Expire(0, 6)
		refused(r, r.drainErr(r.pipeline()), reel.ErrRecordsGone)
		r.rewind(reel.SkipLost())
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6, 9)
	})
}

func TestKeepFoldsOldSteps(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		r.exec("UPDATE reel_steps SET committed_at = '2020-01-01 00:00:00' WHERE step <= 2")
		p := r.pipeline()
		p.Keep = time.Hour
		r.drain(p)
		equal(r, r.history(), "2 start, 3 data")
		refused(r, second(p.Rewind(r.Context(), reel.ToStep(1))), nil, "no longer a target", "from 2 to 3")
		r.rewind(reel.ToStep(2).WithUndo())
		r.holds(1, 2, 3, 4)
		r.drain(p)
		r.holds(1, 2, 3, 4, 5, 6)
	})
}

func TestUndoAfterAPlainRewindStillNeedsTheRecords(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	r.rewind(reel.ToStep(0).WithOutputKept())
	r.log.Expire(0, 2)
	refused(t, second(r.pipeline().Rewind(t.Context(), reel.ToStep(0).WithUndo())), reel.ErrRecordsGone)
	r.holds(1, 2, 3, 4, 5, 6)
}

// overtaken is a log on which a worker gets past the end just after it is taken.
type overtaken struct {
	*model.Log
	worker func()
}

func (o overtaken) Bounds(ctx context.Context) ([]reel.Range, error) {
	defer o.worker()
	return o.Log.Bounds(ctx)
}

func TestToLatestNeverGoesBack(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	r.log.Append(0, 7)
	p := r.pipeline()
	p.Source = overtaken{r.log, func() {
		r.log.Append(0, 8)
		r.log.Append(1, 9)
		r.drain(r.pipeline())
	}}
	must(t, second(p.Rewind(t.Context(), reel.ToLatest())))
	r.drain(r.pipeline())
	r.holds(1, 2, 3, 4, 5, 6, 7, 8, 9)
}

func TestToTimeGoesBeforeAStepThatFinishedLate(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		r.exec("UPDATE reel_steps SET committed_at = '2020-01-01 00:00:00.000' WHERE step <> 2")
		plan, err := r.pipeline().PlanRewind(r.Context(), reel.ToTime(time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)).WithOutputKept())
		must(r, err)
		equal(r, *plan.Target, 1)
	})
}
