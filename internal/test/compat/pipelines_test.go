package compat

import (
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/test/testenv"
)

// eachWorld loads each release's fixture for each kind of database.
func eachWorld(t *testing.T, test func(w *world, seen []byte)) {
	t.Parallel()
	for _, d := range testenv.Databases {
		eachFixture(t, d.Name, func(t *testing.T, fixture *txtar.Archive) {
			w := newWorld(t, d)
			test(w, w.load(fixture))
		})
	}
}

func TestStoredPipelinesCarryOn(t *testing.T) {
	eachWorld(t, func(w *world, seen []byte) {
		ledger := w.ledger()
		w.expectPipelinesSeen(seen, ledger)
		for _, r := range w.routesIn(seen, routes) {
			w.carryOn(r, w.pipeline(r, ledger))
		}
		if w.hasTyped(seen) {
			w.carryOnTyped(ledger)
		}
	})
}

func (w *world) carryOn(r route, p *reel.Pipeline) {
	const last = storedRecords + 2
	t, ctx := w.t, w.t.Context()
	stored := w.steps(p)
	w.feed(r, storedRecords+1, last)
	must(t, p.Run(ctx))
	w.expect(r, "after a run", last)

	settled, want := w.steps(p), reel.StateDone
	if r.crash == beforeWrite {
		want = reel.StateAborted
	}
	for i, step := range stored {
		if step.State == reel.StatePending && settled[i].State != want {
			t.Fatalf("pending step %d of %s is now %s, want %s", step.Number, r.name, settled[i].State, want)
		}
		if step.Kind == reel.KindData && step.State == reel.StateAborted && r.sink != toTopic {
			w.expectTombstone(p, step)
		}
	}
	if r.sink == toTopic {
		return
	}
	w.change(p.Redo(ctx, reel.StepFilter{First: stored[0].Number + 1}))
	w.expect(r, "after a redo", last)
	w.change(p.Rewind(ctx, reel.ToStep(stored[0].Number).WithUndo()))
	w.expect(r, "after an undo", prunedRecords)
	must(t, p.Run(ctx))
	w.expect(r, "after an undo and a run", last)
}

// expectTombstone plays a writer that wakes after its step was aborted.
func (w *world) expectTombstone(p *reel.Pipeline, step reel.Step) {
	late := reel.Batch{Step: step, Mark: reel.Mark{Pipeline: p.Name, ID: w.pipelineID(p.Name), Step: step.Number, Epoch: 1, Detail: "{}"}}
	late.Add(reel.Record{Value: []byte(`{"id":0}`)})
	if p.Sink.Write(w.t.Context(), &late) == nil {
		w.t.Fatalf("%s_out took the aborted step %d", p.Name, step.Number)
	}
}

func (w *world) pipelineID(name string) string {
	return w.column("SELECT id FROM reel_pipelines WHERE pipeline = '%s'", name)[0]
}

func (w *world) emptyLedger() *reel.Ledger {
	db, err := sqlite.Open(testenv.SQLite(w.t))
	must(w.t, err)
	w.t.Cleanup(func() { db.Close() })
	ledger, err := reel.OpenLedger(w.t.Context(), db)
	must(w.t, err)
	return ledger
}

func TestStoredMarkersReplaceALostLedger(t *testing.T) {
	eachWorld(t, func(w *world, seen []byte) {
		ledger := w.emptyLedger()
		for _, r := range w.routesIn(seen, routes) {
			p := w.pipeline(r, ledger)
			p.KfkOffsetGroup = "" // the table went with the ledger
			w.change(p.Reset(w.t.Context(), reel.ToSink()))
			must(w.t, p.Run(w.t.Context()))
			w.expect(r, "after a reset and a run", storedRecords)
		}
		if w.hasTyped(seen) {
			w.resetTyped(ledger)
		}
	})
}

// Workers of the release that stored a ledger may still be using it.
func TestLookingUpgradesNothing(t *testing.T) {
	eachWorld(t, func(w *world, seen []byte) {
		version := func() string { return w.column("SELECT MAX(version_id) FROM reel_migrations")[0] }
		stored := version()
		ledger, err := reel.FindLedger(w.t.Context(), w.pool)
		must(w.t, err)
		w.expectPipelinesSeen(seen, ledger)
		p := w.pipeline(routeNamed("by_time"), ledger)
		w.change(p.PlanRewind(w.t.Context(), reel.ToStep(w.steps(p)[0].Number).WithUndo()))
		if now := version(); now != stored {
			w.t.Fatalf("looking took the ledger from version %s to %s", stored, now)
		}
		w.carryOn(routeNamed("by_time"), p)
	})
}
