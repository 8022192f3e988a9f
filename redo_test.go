package reel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// rewriting returns a transform that gives each record the value made of its id.
func rewriting(value func(id int64) string) reel.Transform {
	return reel.TransformFunc(func(_ context.Context, in, out *reel.Batch) error {
		var rejects reel.Rejects
		for i, r := range in.Records {
			if r.Value = []byte(value(r.Time.Unix())); len(r.Value) == 0 {
				rejects = append(rejects, reel.Reject{Index: i, Cause: errors.New("no value")})
			} else {
				out.Add(r)
			}
		}
		if rejects != nil {
			return rejects
		}
		return nil
	})
}

var timesTen = rewriting(func(id int64) string { return fmt.Sprintf(`{"id":%d}`, id*10) })

func TestRedoMendsOnlyItsStretch(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		r.start(r.pipeline())
		p := r.pipeline()
		p.Transform = timesTen
		at := r.steps(reel.StepFilter{First: 2})[0].Time
		plan, err := p.Redo(r.Context(), reel.StepFilter{Since: at, Until: at})
		must(r, err)
		equal(r, []int64{plan.Steps, plan.First, plan.Records, plan.Removed}, "[1 2 2 2]")
		r.log.Append(0, 7)
		r.comesToHold(1, 2, 30, 40, 5, 6, 7)

		// The new output keeps the step's number, so undoing that step removes it.
		r.rewind(reel.ToStep(1).WithUndo())
		r.comesToHold(1, 2, 3, 4, 5, 6, 7)
		refused(r, second(p.Redo(r.Context(), reel.StepFilter{First: 2, Last: 2})), nil, "was undone")
		refused(r, second(p.Redo(r.Context(), reel.StepFilter{First: 1, Last: 99})), nil, "no step 99")
		r.log.Expire(1, 1)
		refused(r, second(p.Redo(r.Context(), reel.StepFilter{First: 1, Last: 1})), reel.ErrRecordsGone)
	})
}

func TestRedoSurvivesUnknownOutcomes(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		p := r.pipeline()
		p.Transform = timesTen
		p.Sink = tapped{r.table, func(b *reel.Batch, write func() error) error {
			switch b.Step.Number {
			case 4:
				return errors.New("request lost")
			case 6:
				return errors.Join(write(), errors.New("reply lost"))
			}
			return write()
		}}
		must(r, second(p.Redo(r.Context(), reel.StepFilter{First: 1, Last: 2})))
		r.drain(r.pipeline())
		r.holds(10, 20, 30, 40, 5, 6)
	})
}

func TestReplayChangesNothing(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	p := r.pipeline()
	p.Transform, p.Sink = timesTen, nil
	var got []string
	must(t, p.Replay(t.Context(), reel.StepFilter{First: 2}, reel.SinkFunc(func(_ context.Context, b *reel.Batch) error {
		for _, record := range b.Records {
			got = append(got, fmt.Sprintf("%d:%s", b.Step.Number, record.Value))
		}
		return nil
	})))
	equal(t, got, `[2:{"id":30} 2:{"id":40} 3:{"id":50} 3:{"id":60}]`)
	equal(t, r.history(), "0 start, 1 data, 2 data, 3 data")
}

// spoiling rejects id 2 in the transform, and makes id 3 one that the sink rejects.
var spoiling = rewriting(func(id int64) string {
	if id == 2 {
		return ""
	}
	return fmt.Sprintf(`{"id":%d,"bad":%t}`, id, id == 3)
})

func TestRejectStopsTheRunAndLosesNothing(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(1, 4, 5, 6, 3)
		p := r.pipeline()
		p.Transform = spoiling
		refused(r, r.drainErr(p), nil, "partition 1, offset 3", `field "bad"`)
		equal(r, r.history(), "0 start, 1 data, 2 data aborted")
		r.drain(r.pipeline())
		r.holds(3, 4, 5, 6)
	})
}

func (r *rig) rejects() []string { return r.rejectsOf(reel.StepFilter{}) }

func (r *rig) rejectsOf(steps reel.StepFilter) (kept []string) {
	for reject, err := range r.ledger.Rejects(r.Context(), "test", steps) {
		must(r, err)
		kept = append(kept, fmt.Sprintf("%d %d %s %s", reject.Step, reject.Record.Offset, reject.Record.Value, reject.Reason))
	}
	return kept
}

func TestKeptRejectsAreDeliveredByRedo(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1, 2, 3, 4)
		p := r.pipeline()
		p.Transform, p.KeepRejects, p.Limits.Records = spoiling, true, 4
		p.Sink = tapped{r.table, func(b *reel.Batch, write func() error) error {
			if b.Step.Number == 1 && len(b.Records) == 2 {
				return errors.New("request lost, with the rejects already stored")
			}
			return write()
		}}
		r.drain(p)
		r.holds(1, 4)
		equal(r, r.rejects(), []string{`2 1 {"id":2} no value`, `2 2 {"id":3,"bad":true} the value is bad`})
		for steps, want := range map[reel.StepFilter]int{
			{First: 2, Last: 2}: 2, {Last: 1}: 0, {First: 3}: 0, {Partition: "0", Offset: 3}: 2, {Partition: "0", Offset: 4}: 0,
		} {
			equal(r, len(r.rejectsOf(steps)), want)
		}
		step := r.status().Last
		equal(r, []int64{step.Count, step.Written, step.Rejected}, "[4 2 2]")
		must(r, second(r.pipeline().Redo(r.Context(), reel.StepFilter{First: 2, Last: 2})))
		r.holds(1, 2, 3, 4)
		equal(r, r.rejects(), "[]")
	})
}

func TestAWholeStepOfRejectsIsKept(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, slices.Repeat([]int64{3}, 1000)...)
		p := r.pipeline()
		p.Transform, p.KeepRejects, p.Limits.Records = spoiling, true, 1000
		r.drain(p)
		equal(r, len(r.rejects()), 1000)
	})
}

func TestWorkersLeaveALiveRedoAlone(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	p, frozen, wake := r.freezing(false)
	p.Transform = timesTen
	redone := make(chan error)
	go func() { redone <- second(p.Redo(t.Context(), reel.StepFilter{First: 1, Last: 1})) }()
	<-frozen
	r.log.Append(0, 7)
	r.drain(r.pipeline())
	wake()
	must(t, <-redone)
	r.holds(10, 20, 3, 4, 5, 6, 7)
	equal(t, r.history(), "0 start, 1 data, 2 data, 3 data, 4 redo, 5 data")
}

func TestNextStepSettlesTheRedoOfADeadProcess(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	r.log.Append(0, 7)
	r.start(r.pipeline())
	r.comesToHold(1, 2, 3, 4, 5, 6, 7)
	p, frozen, wake := r.freezing(true)
	redone := make(chan error)
	go func() { redone <- second(p.Redo(t.Context(), reel.StepFilter{First: 1, Last: 1})) }()
	<-frozen
	r.exec("UPDATE reel_steps SET worker = 'dead' WHERE kind = 'redo'")
	r.log.Append(0, 8)
	r.comesToHold(1, 2, 3, 4, 5, 6, 7, 8)
	equal(t, r.steps(reel.StepFilter{First: 5})[0].State, reel.StateDone)
	wake()
	must(t, <-redone)
}

// pruning is the model table, with something to do while a redo is being planned.
type pruning struct {
	*model.Table
	prune func()
}

func (p pruning) CanUndo(_ context.Context, first reel.Mark) error {
	if first.Step > 0 {
		p.prune()
	}
	return nil
}

func TestRedoDoesNotPassOverStepsPrunedMeanwhile(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	r.exec("UPDATE reel_steps SET committed_at = '2020-01-01 00:00:00' WHERE step <= 2")
	worker, p := r.pipeline(), r.pipeline()
	worker.Keep = time.Hour
	p.Sink, p.Transform = pruning{r.table, func() { r.drain(worker) }}, timesTen
	refused(t, second(p.Redo(t.Context(), reel.StepFilter{First: 1, Last: 3})), nil, "step 1 is no longer in the ledger")
	r.holds(1, 2, 3, 4, 5, 6)
}

func TestRejectsAreThoseOfTheWriterThatFinishes(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.log.Append(0, 1, 2, 3)
	// Each worker's transform rejects record 2, and its sink halts in the Write
	// that has the given number of records.
	halting := func(records int) (_ *run, wake func()) {
		halted := make(chan struct{})
		asleep, wake := context.WithCancel(t.Context())
		p := r.pipeline()
		p.Transform, p.KeepRejects, p.Limits.Records, p.Takeover = spoiling, true, 3, true
		p.Sink = reel.SinkFunc(func(ctx context.Context, b *reel.Batch) error {
			if len(b.Records) == records {
				close(halted)
				<-asleep.Done()
			}
			return model.NewTable().Write(ctx, b)
		})
		started := r.start(p)
		<-halted
		return started, wake
	}
	first, wakeFirst := halting(1)
	halting(2) // it has yet to learn that the sink rejects record 3
	wakeFirst()
	refused(t, first.wait(), reel.ErrTakenOver)
	equal(t, r.rejects(), []string{`1 1 {"id":2} no value`, `1 2 {"id":3,"bad":true} the value is bad`})
}
