package reel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

func TestRunRecordsEachStepAndResumes(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1, 2, 3)
		r.log.Append(1, 4)
		r.drain(r.pipeline())
		r.drain(r.pipeline())
		equal(r, r.history(), "0 start, 1 data, 2 data")
		step := r.steps(reel.StepFilter{First: 2})[0]
		equal(r, step.Ranges, []reel.Range{{Partition: "0", From: "2", Until: "3", Count: 1}, {Partition: "1", From: "0", Until: "1", Count: 1}})
		equal(r, []any{step.Count, step.Written, step.Earliest.Unix(), step.Latest.Unix()}, "[2 2 3 4]")
		if age := time.Since(step.Time); age < -time.Minute || age > 10*time.Minute {
			r.Errorf("committed at %v", step.Time)
		}
		r.log.Append(1, 5)
		r.drain(r.pipeline())
		r.holds(1, 2, 3, 4, 5)
	})
}

func TestUnknownOutcomesAreSettled(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1, 2, 3, 4, 5, 6)
		p := r.pipeline()
		p.Sink = tapped{r.table, func(b *reel.Batch, write func() error) error {
			switch b.Step.Number {
			case 1:
				return errors.New("request lost")
			case 3:
				return errors.Join(write(), errors.New("reply lost"))
			}
			return write()
		}}
		var written int64
		p.OnStep = func(s reel.Step) { written += s.Written }
		r.drain(p)
		r.holds(1, 2, 3, 4, 5, 6)
		equal(r, r.history(), "0 start, 1 data aborted, 2 data, 3 data, 4 data")
		equal(r, written, 6)
	})
}

func TestFrozenWorkerChangesNothingWhenItWakes(t *testing.T) {
	for _, committed := range []bool{false, true} {
		t.Run(fmt.Sprint("committed=", committed), func(t *testing.T) {
			onEachLedger(t, func(r *rig) {
				r.log.Append(0, 1, 2, 3, 4, 5)
				p, frozen, wake := r.freezing(committed)
				old := r.start(p)
				<-frozen
				successor := r.pipeline()
				successor.Takeover = true
				r.drain(successor)
				r.log.Append(0, 6)
				wake()
				refused(r, old.wait(), reel.ErrTakenOver)
				r.holds(1, 2, 3, 4, 5)
				equal(r, r.status().Partitions[0].Position, "5")
			})
		})
	}
}

func TestIdleWorkerNoticesTakeover(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1)
		old := r.start(r.pipeline())
		r.comesToHold(1)
		successor := r.pipeline()
		successor.Takeover = true
		r.drain(successor)
		refused(r, old.wait(), reel.ErrTakenOver)
	})
}

func TestStandbyWaitsForTheOwnerToLeave(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1)
		owner := r.start(r.pipeline())
		r.comesToHold(1)
		first := r.status().Partitions[0].Owner
		r.start(r.pipeline())
		testenv.Eventually(r, "the standby to show", func() bool {
			return strings.Contains(fmt.Sprint(r.status().Workers), "as a standby")
		})
		equal(r, r.status().Partitions[0].Owner, first)
		equal(r, owner.stop(), context.Canceled)
		r.log.Append(0, 2)
		r.comesToHold(1, 2)
	})
}

func TestStandbyTakesPartitionsThatAppearedWhileItWaited(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1)
		owner := r.start(r.pipeline())
		r.comesToHold(1)
		r.start(r.pipeline())
		testenv.Eventually(r, "the standby to show", func() bool { return len(r.status().Workers) == 2 })
		r.log.Append(2, 2)
		r.comesToHold(1, 2)
		equal(r, owner.stop(), context.Canceled)
		r.log.Append(2, 3)
		r.comesToHold(1, 2, 3)
	})
}

func TestLapsedOwnerIsReplaced(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.drain(r.pipeline())
		r.exec("UPDATE reel_positions SET owner = 'dead'",
			"INSERT INTO reel_workers (pipeline, worker, heartbeat_at, waiting_for, behind_ms) VALUES ('test', 'dead', '2020-01-01 00:00:00', '', 0)")
		r.log.Append(0, 1)
		r.drain(r.pipeline())
		r.holds(1)
	})
}

func TestStopFinishesTheStepInFlight(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1, 2, 3, 4)
		p, frozen, wake := r.freezing(false)
		running := r.start(p)
		<-frozen
		running.cancel()
		wake()
		equal(r, running.wait(), context.Canceled)
		r.holds(1, 2)
		equal(r, r.history(), "0 start, 1 data")
		equal(r, r.status().Workers, "[]")
	})
}

func TestSinkWithoutMarkersGetsTheSameStepAgain(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1)
		var got []string
		p := r.pipeline()
		p.Sink = reel.SinkFunc(func(_ context.Context, b *reel.Batch) error {
			if got = append(got, fmt.Sprint("step ", b.Step.Number, " of ", len(b.Records))); len(got) == 1 {
				return reel.Permanent(errors.New("broken"))
			}
			return nil
		})
		refused(r, r.drainErr(p), nil, "sink: broken")
		r.log.Append(0, 2, 3)
		r.drain(p)
		equal(r, got, []string{"step 1 of 1", "step 1 of 1", "step 2 of 2"})
	})
}

func TestNewPartitionIsReadFromItsBeginning(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1)
		r.start(r.pipeline())
		r.comesToHold(1)
		r.log.Append(2, 2, 3)
		r.comesToHold(1, 2, 3)
		r.rewind(reel.ToStep(0).WithUndo())
		r.log.Append(0, 4)
		r.comesToHold(1, 2, 3, 4)
	})
}

func TestOutageShowsInStatusAndPasses(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.SQLite(t))
	r.log.Append(0, 1)
	var mended atomic.Bool
	p := r.pipeline()
	p.Sink = tapped{r.table, func(_ *reel.Batch, write func() error) error {
		if !mended.Load() {
			return errors.New("disk full")
		}
		return write()
	}}
	r.start(p)
	shows := func() bool {
		status, _ := r.ledger.Status(t.Context(), "test")
		return strings.Contains(fmt.Sprint(status.Workers), "sink: disk full")
	}
	testenv.Eventually(t, "the outage to show", shows)
	mended.Store(true)
	r.comesToHold(1)
	testenv.Eventually(t, "the outage to clear", func() bool { return !shows() })
}

func TestLedgerOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	proxy := testenv.Proxy(t, testenv.Postgres(t))
	r := newRig(t, proxy.URL)
	r.log.Append(0, 1, 2, 3, 4)
	p := r.pipeline()
	p.Sink = tapped{r.table, func(b *reel.Batch, write func() error) error {
		if b.Step.Number == 1 {
			proxy.Cut()
			time.AfterFunc(200*time.Millisecond, proxy.Restore)
		}
		return write()
	}}
	r.drain(p)
	r.holds(1, 2, 3, 4)
	equal(t, r.history(), "0 start, 1 data, 2 data")
}

func TestSharedWorkersDeliverEachRecordOnce(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		var all []int64
		for id := range int64(120) {
			r.log.Append(int(id%6), id)
			all = append(all, id)
		}
		group := &model.Group{Log: r.log}
		p, frozen, wake := r.freezing(false)
		sleeper := group.NewMember()
		p.Source = sleeper
		r.start(p)
		<-frozen
		sleeper.Leave()
		var runs []*run
		for range 3 {
			p := r.pipeline()
			p.Source, p.UntilEmpty = group.NewMember(), true
			runs = append(runs, r.start(p))
		}
		testenv.Eventually(r, "the others to get going", func() bool { return len(r.table.IDs()) > 20 })
		wake()
		for _, one := range runs {
			must(r, one.wait())
		}
		r.holds(all...)
	})
}

type skipping struct{ *model.Log }

func (s skipping) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	want[0].From = "1"
	return s.Log.Read(ctx, want, b)
}

func TestSourceThatSkipsIsStopped(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.log.Append(0, 1, 2)
	p := r.pipeline()
	p.Source = skipping{r.log}
	refused(t, r.drainErr(p), nil, "no prefix")
	r.holds()
}

func TestRateSpacesSteps(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.SQLite(t))
	r.log.Append(0, 1, 2, 3, 4, 5, 6)
	p := r.pipeline()
	p.Limits = reel.Limits{Rate: 20, Interval: 100 * time.Millisecond}
	began := time.Now()
	r.drain(p)
	equal(t, r.history(), "0 start, 1 data, 2 data, 3 data")
	if took := time.Since(began); took < 250*time.Millisecond {
		t.Errorf("6 records at 20 a second took %v", took)
	}
}
