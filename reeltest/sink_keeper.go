package reeltest

import (
	"errors"
	"slices"

	"github.com/reel/reel"
)

var keeperChecks = []check[*sinkTrial]{
	{"Markers", listMarkers},
	{"Prune", pruneMarkers},
	{"Try", trySample},
}

func (t *sinkTrial) openKeeper() *writer {
	t.Helper()
	w := t.open()
	need[reel.MarkerKeeper](t.trial, w.sink)
	return w.begin()
}

// writeSince commits a step of one id, whose marker rests on those from step since on.
func (w *writer) writeSince(since, step int64) reel.Mark {
	w.Helper()
	b := w.batch(step, step)
	b.Mark.Since = since
	w.must("Write", w.try(w.ctx, b))
	b.Mark.Since = 0 // a sink need not store it
	return b.Mark
}

// expectMarkers asks a new instance for the markers from a step on.
func (t *sinkTrial) expectMarkers(when string, first int64, want ...reel.Mark) {
	t.Helper()
	got, err := t.open().sink.(reel.MarkerKeeper).Markers(t.ctx, reel.Mark{Pipeline: t.pipeline, ID: t.id, Step: first})
	t.must("Markers", err)
	for i := range got {
		got[i].Since = 0
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s the markers from step %d on are %+v, want %+v", when, first, got, want)
	}
}

func listMarkers(t *sinkTrial) {
	one, other := t.openKeeper(), t.openKeeper()
	marks := []reel.Mark{one.writeSince(1, 1), one.writeSince(1, 2), other.writeSince(1, 4), one.writeSince(1, 3)}
	t.expectMarkers("after four steps of two writers", 1, marks[0], marks[1], marks[3], marks[2])
	t.expectMarkers("after four steps of two writers", 3, marks[3], marks[2])
	fifth := one.writeSince(4, 5) // listing has fenced nobody
	t.expectMarkers("after a later checkpoint", 4, marks[2], fifth)
}

func pruneMarkers(t *sinkTrial) {
	frozen, w := t.openKeeper(), t.openKeeper()
	first, late := w.writeSince(1, 1), frozen.batch(2, 2)
	resolver, key := t.open().sink.(reel.Resolver), late.Mark
	key.Detail = ""
	_, err := resolver.Resolve(t.ctx, key)
	t.must("Resolve", err)
	w.writeSince(1, 3)
	kept := []reel.Mark{w.writeSince(4, 4), w.writeSince(4, 5)}
	for range 2 {
		t.must("Prune", t.open().sink.(reel.MarkerKeeper).Prune(t.ctx, reel.Mark{Pipeline: t.pipeline, ID: t.id, Step: 4}))
	}
	t.expectMarkers("after pruning", 1, kept...)
	if !t.CannotFence && frozen.try(t.ctx, late) == nil {
		t.Fatal("after pruning, the Write of a step that was resolved as uncommitted returned nil")
	}
	// One who was settling the first step wakes long after another has done so.
	first.Detail = ""
	_, err = resolver.Resolve(t.ctx, first)
	t.must("Resolve of a pruned step", err)
	if newest := t.open().begin().newest; newest.Step != 5 || newest.Detail != kept[1].Detail {
		t.Fatalf("after pruning Begin returned %+v, want %+v", newest, kept[1])
	}
	t.expectStored("after pruning", 1, 3, 4, 5)
}

func trySample(t *sinkTrial) {
	w := t.open()
	trier := need[reel.Trier](t.trial, w.sink)
	sample := w.batch(1, 7, 8)
	t.must("Try", trier.Try(t.ctx, sample))
	if t.Unstorable != nil {
		sample.Add(*t.Unstorable)
		var rejects reel.Rejects
		if err := trier.Try(t.ctx, sample); !errors.As(err, &rejects) || len(rejects) != 1 || rejects[0].Index != 2 {
			t.Fatalf("Try of an unstorable third record returned %v, want its reject", err)
		}
	}
	w.begin().write(1, 1)
	t.expectStored("after a Try and a Write", 1)
}
