package reeltest

import (
	"cmp"
	"errors"
	"slices"

	"github.com/reel/reel"
)

var writeChecks = []check[*sinkTrial]{
	{"Describe", describeSink},
	{"Write", writeSteps},
	{"EmptyBatch", writeEmptyBatches},
	{"Rejects", writeRejects},
}

func describeSink(t *sinkTrial) {
	w := t.open()
	need[reel.Describer](t.trial, w.sink)
	if w.info.Identity == "" {
		t.Fatal("Describe gave no identity")
	}
	if again := t.open().info; !slices.Equal(again.Setup, w.info.Setup) {
		t.Errorf("Describe changed something: the set-up was %q and is now %q", w.info.Setup, again.Setup)
	}
	w.begin().write(1, 1)
	if later := t.open().info; later.Identity != w.info.Identity {
		t.Errorf("the identity changed from %q to %q", w.info.Identity, later.Identity)
	}
}

func writeSteps(t *sinkTrial) {
	w := t.open().begin()
	w.write(1, 1, 2, 3)
	t.expectStored("after one step", 1, 2, 3)
	w.write(2, span(4, 500)...)
	w.begin().write(3, 501)
	t.open().begin().write(7, 502)
	t.expectStored("after steps in three epochs", span(1, 502)...)
}

func writeEmptyBatches(t *sinkTrial) {
	w := t.open().begin()
	w.write(1)
	w.write(2, 1, 2)
	last := w.write(3)
	t.expectStored("after empty steps", 1, 2)
	if _, ok := w.sink.(reel.Resolver); ok {
		t.open().expectResolved("an empty step", last, last)
	}
}

func writeRejects(t *sinkTrial) {
	if t.Unstorable == nil {
		t.Skip("the fixture has no unstorable record")
	}
	w := t.open().begin()
	w.write(1, 1)
	b := w.batch(2, 2, 3, 4)
	unstorable := *t.Unstorable
	unstorable.Schema = cmp.Or(unstorable.Schema, t.schemaOf(4))
	b.Records = slices.Insert(b.Records, 2, unstorable)
	var rejects reel.Rejects
	if err := w.try(t.ctx, b); !errors.As(err, &rejects) {
		t.Fatalf("Write of an unstorable record returned %v, want Rejects", err)
	}
	if len(rejects) != 1 || rejects[0].Index != 2 || rejects[0].Cause == nil {
		t.Fatalf("Write rejected %+v, want the record at index 2 with a cause", []reel.Reject(rejects))
	}
	t.expectStored("after a rejected step", 1)
	again := w.write(2, 2, 3, 4)
	t.expectStored("after the step was written without its reject", 1, 2, 3, 4)
	if _, ok := w.sink.(reel.Resolver); ok {
		t.open().expectResolved("a step written without its reject", again, again)
	}
}
