package reel_test

import (
	"testing"
	"testing/synctest"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

func (r *rig) reset(to reel.Target) reel.Plan {
	r.Helper()
	plan, err := r.pipeline().Reset(r.Context(), to)
	must(r, err)
	return plan
}

func TestRecreatedSourceNeedsAReset(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		r.log.Recreate()
		r.log.Append(0, 11, 12, 13, 14, 15)
		refused(r, r.drainErr(r.pipeline()), reel.ErrChanged, "was log 0 and is now log 1", "reel reset")
		refused(r, second(r.pipeline().Reset(r.Context(), reel.ToStep(1))), nil, "another source")
		refused(r, second(r.pipeline().Reset(r.Context(), reel.ToSink())), nil, "another source")
		equal(r, r.reset(reel.ToEarliest()).Changes, "[the source was log 0 and is now log 1]")
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6, 11, 12, 13, 14, 15)
		refused(r, second(r.pipeline().Rewind(r.Context(), reel.ToStep(3))), nil, "no longer a target")
	})
}

func TestWeakerGuaranteeNeedsAReset(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	p := r.pipeline()
	p.Sink = reel.SinkFunc(r.table.Write)
	refused(t, r.drainErr(p), reel.ErrChanged, "exactly once", "at least once")
}

func TestLostLedgerGoesOnFromTheSink(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		for _, table := range []string{"pipelines", "steps", "ranges", "positions"} {
			r.exec("DELETE FROM reel_" + table)
		}
		r.log.Append(0, 7)
		refused(r, r.drainErr(r.pipeline()), reel.ErrChanged, "the ledger was deleted", "--to-sink")
		plan, err := r.pipeline().PlanReset(r.Context(), reel.ToEarliest())
		must(r, err)
		equal(r, plan.Records, 6)
		r.reset(reel.ToSink())
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6, 7)
		equal(r, r.history(), "0 start, 4 start, 5 data")
	})
}

func TestRestoredLedgerIsNoticedAfterAnUndo(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	backup := t.TempDir() + "/backup.db"
	r.exec("VACUUM INTO '" + backup + "'")
	r.rewind(reel.ToStep(1).WithUndo())
	r.ledger = newRig(t, "sqlite:"+backup).ledger
	refused(t, r.drainErr(r.pipeline()), reel.ErrChanged, "restored from a backup")
	refused(t, second(r.pipeline().Rewind(t.Context(), reel.ToStep(0).WithOutputKept())), reel.ErrChanged)
	r.reset(reel.ToSink())
	r.drain(r.pipeline())
	r.holds(1, 2, 3, 4, 5, 6)
}

func TestRestoredSinkGetsWhatItLost(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		backup := r.table.Backup()
		r.log.Append(1, 7)
		r.drain(r.pipeline())
		r.table = backup
		refused(r, r.drainErr(r.pipeline()), reel.ErrChanged, "the sink", "restored from a backup")
		r.reset(reel.ToSink())
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5, 6, 7)
	})
}

func TestToSinkCountsAnotherWorkersStepInFlight(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	group := &model.Group{Log: r.log}
	first, other := group.NewMember(), group.NewMember()
	for _, member := range []*model.Member{first, other} {
		_, _, err := member.Assignment(t.Context(), "", 0)
		must(t, err)
	}
	r.log.Append(0, 1)
	p, frozen, _ := r.freezing(true)
	p.Source = first
	r.start(p)
	<-frozen
	r.log.Append(1, 2)
	p = r.pipeline()
	p.Source = other
	running := r.start(p)
	r.comesToHold(1, 2)
	_ = running.stop()

	r.ledger = newRig(t, testenv.SQLite(t)).ledger
	r.reset(reel.ToSink())
	r.drain(r.pipeline())
	r.holds(1, 2)
}

func TestResetFencesAWorkerOfTheLostLedger(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	r.log.Append(0, 7)
	p, frozen, wake := r.freezing(false)
	old := r.start(p)
	<-frozen
	r.ledger = newRig(t, testenv.SQLite(t)).ledger
	r.reset(reel.ToSink())
	r.drain(r.pipeline())
	wake()
	refused(t, old.wait(), reel.ErrChanged)
	r.holds(1, 2, 3, 4, 5, 6, 7)
}

func TestResetGivesUpAnUndoThatCannotFinish(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	p := r.pipeline()
	p.Sink = halfUndoing{r.table}
	refused(t, second(p.Rewind(t.Context(), reel.ToStep(1).WithUndo())), nil, "reel reset")
	refused(t, r.drainErr(p), nil, "step 4 cannot finish")
	must(t, second(p.Reset(t.Context(), reel.ToLatest())))
	r.drain(p)
}

// The reset waits out a heartbeat's lapse on a fake clock, while the ledger has the real one.
func TestResetRefusesARunningWorker(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, testenv.SQLite(t))
		r.log.Append(0, 1)
		r.start(r.pipeline())
		r.comesToHold(1)
		refused(t, second(r.pipeline().Reset(t.Context(), reel.ToEarliest())), nil, "stop it before a reset")
	})
}
