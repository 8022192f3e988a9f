package reel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// edited is the model log with a change to what each Read has added.
type edited struct {
	*model.Log
	edit func(records []reel.Record) []reel.Record
}

func (e edited) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	before := len(b.Records)
	got, err := e.Log.Read(ctx, want, b)
	b.Records = append(b.Records[:before], e.edit(b.Records[before:])...)
	return got, err
}

// without returns a pipeline whose source has lost the ids, as to compaction.
func (r *rig) without(ids ...int64) *reel.Pipeline {
	p := r.pipeline()
	p.Source = edited{r.log, func(records []reel.Record) []reel.Record {
		return slices.DeleteFunc(records, func(record reel.Record) bool { return slices.Contains(ids, record.Time.Unix()) })
	}}
	return p
}

var allThree = reel.StepFilter{First: 1, Last: 3}

func TestMendingRefusesALossAndChangesNothing(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		p := r.without(4, 5, 6)
		plan, err := p.PlanRedo(r.Context(), allThree)
		refused(r, err, reel.ErrLoss, "3 of the records", "step 2", "--accept-loss")
		equal(r, plan.Lost, 3)
		refused(r, second(p.Redo(r.Context(), reel.StepFilter{First: 2, Last: 3})), reel.ErrLoss, "redo of step 2")
		plan, err = p.Rewind(r.Context(), reel.ToStep(2).WithUndo())
		refused(r, err, reel.ErrLoss, "2 of the records", "step 3")
		equal(r, plan.Lost, 2)
		equal(r, r.history(), "0 start, 1 data, 2 data, 3 data")
		r.holds(1, 2, 3, 4, 5, 6)

		p.AcceptLoss = true
		plan, err = p.Redo(r.Context(), allThree)
		must(r, err)
		equal(r, plan.Lost, 3)
		r.holds(1, 2, 3)
		// What has been given up is not lost a second time.
		must(r, second(r.without(4, 5, 6).Redo(r.Context(), allThree)))
	})
}

func TestAnUndoWithItsPlanReadsOnlyTheNewSteps(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	to := reel.ToStep(1).WithUndo()
	plan, err := r.pipeline().PlanRewind(t.Context(), to)
	must(t, err)
	r.log.Append(0, 7)
	r.drain(r.pipeline())
	plan, err = r.without(3, 4, 5, 6, 7).Rewind(t.Context(), to.WithPlan(plan))
	refused(t, err, reel.ErrLoss, "1 of the records", "step 4")
	// What a plan has found is still refused.
	refused(t, second(r.pipeline().Rewind(t.Context(), to.WithPlan(plan))), reel.ErrLoss, "step 4")
}

func TestARecordThatTakesALostOnesPlaceHidesNothing(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	keyed := func(key func(id int64) int64) *reel.Pipeline {
		p := r.pipeline()
		p.Source = edited{r.log, func(records []reel.Record) []reel.Record {
			for i := range records {
				records[i].Offset, records[i].Key = reel.NoOffset, fmt.Append(nil, key(records[i].Time.Unix()))
			}
			return records
		}}
		return p
	}
	r.log.Append(0, 1, 2)
	r.drain(keyed(func(id int64) int64 { return id }))
	refused(r, second(keyed(func(id int64) int64 { return id * id }).PlanRedo(t.Context(), reel.StepFilter{First: 1})), reel.ErrLoss, "1 of the records")
}

func TestRedoChecksEachStepAgainAsItReplacesIt(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	p := r.pipeline()
	p.Transform = timesTen
	p.Sink = tapped{r.table, func(_ *reel.Batch, write func() error) error {
		r.log.Expire(0, 3)
		return write()
	}}
	refused(r, second(p.Redo(t.Context(), allThree)), reel.ErrLoss, "redo of step 2")
	r.holds(10, 20, 3, 4, 5, 6)
}

func TestNewRejectsAreALoss(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	p := r.pipeline()
	p.KeepRejects, p.Transform = true, rewriting(func(int64) string { return "" })
	refused(r, second(p.PlanRedo(t.Context(), allThree)), reel.ErrLoss, "6 that were written would now be rejected", "no value")
	refused(r, second(p.Redo(t.Context(), allThree)), reel.ErrLoss, "no value")
	refused(r, second(p.Rewind(t.Context(), reel.ToStep(0).WithUndo())), reel.ErrLoss)
	p.Transform = rewriting(func(id int64) string { return fmt.Sprintf(`{"id":%d,"bad":true}`, id) })
	refused(r, second(p.Redo(t.Context(), allThree)), reel.ErrLoss, "the value is bad")
	r.holds(1, 2, 3, 4, 5, 6)
	equal(r, r.rejects(), "[]")
}

func TestARejectThatStaysOneIsNoLoss(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.log.Append(0, 1, 2, 3, 4)
	p := r.pipeline()
	p.KeepRejects, p.Transform = true, spoiling
	r.drain(p)
	must(t, second(p.Redo(t.Context(), reel.StepFilter{First: 1, Last: 2})))
	r.holds(1, 4)
}

func TestLossToRetentionCanBeAccepted(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	r.log.Expire(0, 2)
	p := r.pipeline()
	plan, err := p.PlanRedo(t.Context(), allThree)
	refused(r, err, reel.ErrRecordsGone, "--accept-loss")
	equal(r, plan.Lost, 2)
	p.AcceptLoss = true
	must(t, second(p.Redo(t.Context(), allThree)))
	r.holds(2, 4, 5, 6)
}

// witnessed is the model log, which can be replaced by one that looks the same.
type witnessed struct {
	*model.Log
	life *atomic.Int64
}

func (w witnessed) check(ranges []reel.Range) error {
	for _, r := range ranges {
		if r.Witness != "" && r.Witness != fmt.Sprint(w.life.Load(), " at ", r.From) {
			return reel.Permanent(errors.Join(reel.ErrChanged, reel.ErrRecordsGone))
		}
	}
	return nil
}

func (w witnessed) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	if err := w.check(want); err != nil {
		return nil, err
	}
	got, err := w.Log.Read(ctx, want, b)
	for i := range got {
		got[i].Witness = fmt.Sprint(w.life.Load(), " at ", got[i].Until)
	}
	return got, err
}

func (w witnessed) Measure(ctx context.Context, ranges []reel.Range) ([]reel.Range, error) {
	if err := w.check(ranges); err != nil {
		return nil, err
	}
	return w.Log.Measure(ctx, ranges)
}

func TestAWitnessStaysWithItsPosition(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		source := witnessed{r.log, new(atomic.Int64)}
		p := r.pipeline()
		p.Source = source
		r.log.Append(0, 1, 2, 3, 4, 5, 6)
		r.drain(p)
		r.exec("UPDATE reel_steps SET committed_at = '2020-01-01 00:00:00' WHERE step <= 1")
		p.Keep = 1 << 40
		r.drain(p)
		must(r, second(p.Rewind(r.Context(), reel.ToStep(1).WithUndo())))
		equal(r, r.status().Partitions[0].Witness, "0 at 2")
		r.drain(p)
		r.holds(1, 2, 3, 4, 5, 6)

		source.life.Add(1)
		r.log.Append(0, 7)
		refused(r, r.drainErr(p), reel.ErrChanged)
		refused(r, second(p.PlanRedo(r.Context(), reel.StepFilter{First: 5, Last: 6})), reel.ErrLoss, "4 of the records", "made again")
		must(r, second(p.Rewind(r.Context(), reel.ToEarliest().WithOutputKept())))
		r.drain(p)
		r.holds(1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7)
	})
}

func TestPlainRewindOfASinkThatCanUndoAsksWhatToDo(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	for _, to := range []reel.Target{reel.ToStep(1), reel.ToEarliest()} {
		refused(r, second(r.pipeline().Rewind(t.Context(), to)), reel.ErrRepeat, "--undo", "--keep-output")
	}
	r.rewind(reel.ToStep(1).WithOutputKept())
	r.rewind(reel.ToStep(3)) // forwards
	p := r.pipeline()
	p.Sink = reel.SinkFunc(r.table.Write)
	p.Name = "other"
	r.drain(p)
	must(t, second(p.Rewind(t.Context(), reel.ToStep(1))))
}

func TestRewindRefusesAWorkerOfAnotherRevision(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.SQLite(t))
	old, fixed := r.pipeline(), r.pipeline()
	old.Revision, old.Transform, fixed.Revision = "old", timesTen, "fixed"
	r.log.Append(0, 1, 2)
	worker := r.start(old)
	r.comesToHold(10, 20)
	refused(r, second(fixed.Rewind(t.Context(), reel.ToStep(0).WithUndo())), nil, "another transform", "restart")
	r.holds(10, 20)
	var log strings.Builder
	redoer := r.pipeline()
	redoer.Revision, redoer.Logger = "fixed", slog.New(slog.NewTextHandler(&log, nil))
	must(t, second(redoer.Redo(t.Context(), reel.StepFilter{First: 1})))
	equal(t, strings.Contains(log.String(), "restart it"), true)
	_ = worker.stop()
	r.start(fixed)
	must(t, second(fixed.Rewind(t.Context(), reel.ToStep(0).WithUndo())))
	r.comesToHold(1, 2)
}
