package reel_test

import (
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// wideRig has a log of so many partitions, with the ids from 1 to n spread over them.
func wideRig(t *testing.T, partitions int, n int64) (r *rig, ids []int64) {
	r = newRig(t, testenv.SQLite(t))
	r.log = model.NewLog(partitions)
	for id := int64(1); id <= n; id++ {
		r.log.Append(int(id)%partitions, id)
		ids = append(ids, id)
	}
	return r, ids
}

// markers returns those that the model table holds.
func (r *rig) markers() []reel.Mark {
	newest, err := r.table.Begin(r.Context(), reel.Mark{Pipeline: "test"})
	must(r, err)
	markers, err := r.table.Markers(r.Context(), reel.Mark{Pipeline: "test", ID: newest.ID})
	must(r, err)
	return markers
}

// loseLedger gives the rig a new one.
func (r *rig) loseLedger() {
	fresh := newRig(r.T, testenv.SQLite(r))
	r.url, r.db, r.ledger = fresh.url, fresh.db, fresh.ledger
}

func TestAMarkersSizeFollowsItsStep(t *testing.T) {
	t.Parallel()
	r, ids := wideRig(t, 1000, 1000)
	p := r.pipeline()
	p.Limits.Records = 1000
	r.drain(p)
	for id := int64(1001); id <= 1100; id++ {
		r.log.Append(int(id*7)%1000, id)
		ids = append(ids, id)
	}
	p.Limits.Records = 1
	r.drain(p)
	markers := r.markers()
	equal(t, len(markers), 101)
	for _, m := range markers[1:] {
		if len(m.Detail) > 100 {
			t.Fatalf("the marker of one record has %d bytes: %.200s", len(m.Detail), m.Detail)
		}
	}

	r.loseLedger()
	must(t, second(r.pipeline().Reset(t.Context(), reel.ToSink())))
	r.log.Append(3, 2000)
	r.drain(r.pipeline())
	r.holds(append(ids, 2000)...)
}

func TestKeepPrunesMarkersAndEveryPositionIsStillFound(t *testing.T) {
	t.Parallel()
	for name, partitions := range map[string]int{"whole markers": 2, "partial markers": 20} {
		t.Run(name, func(t *testing.T) {
			r, ids := wideRig(t, partitions, 110)
			p := r.pipeline()
			p.Limits.Records = 1
			r.drain(p)
			p.Keep = time.Nanosecond
			r.drain(p)
			if left := len(r.markers()); left > partitions {
				t.Fatalf("%d of 110 markers are left", left)
			}
			r.loseLedger()
			must(t, second(r.pipeline().Reset(t.Context(), reel.ToSink())))
			r.drain(r.pipeline())
			r.holds(ids...)
		})
	}
}

func TestAFrozenWorkerStaysFencedAfterItsStepIsPruned(t *testing.T) {
	t.Parallel()
	r, ids := wideRig(t, 2, 10)
	sleeper, frozen, wake := r.freezing(false)
	late := r.start(sleeper)
	<-frozen
	p := r.pipeline()
	p.Takeover = true
	r.drain(p)
	p.Keep = time.Nanosecond
	r.drain(p)
	if markers := r.markers(); len(markers) != 1 {
		t.Fatalf("%d markers are left", len(markers))
	}
	wake()
	refused(r, late.wait(), reel.ErrTakenOver)
	r.holds(ids...)
}

func TestResetToLedgerGoesOnAfterTheMarkersAreLost(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	last := r.markers()[2]
	last.Step++
	must(t, r.table.Prune(t.Context(), last))
	r.log.Append(0, 7)
	refused(r, r.drainErr(r.pipeline()), reel.ErrChanged, "--to-ledger")
	must(t, second(r.pipeline().Reset(t.Context(), reel.ToLedger())))
	r.drain(r.pipeline())
	r.holds(1, 2, 3, 4, 5, 6, 7)

	// Markers that are ahead of a restored ledger know better.
	r.exec("DELETE FROM reel_steps WHERE step = 5", "UPDATE reel_pipelines SET last_step = 4, marker_step = 0")
	refused(r, second(r.pipeline().PlanReset(t.Context(), reel.ToLedger())), reel.ErrChanged, "--to-sink")
}
