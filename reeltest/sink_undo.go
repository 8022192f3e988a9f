package reeltest

import (
	"sync"

	"github.com/reel/reel"
)

var undoChecks = []check[*sinkTrial]{
	{"Undo", undoListedSteps},
	{"UndoAtOnce", undoAtOnce},
	{"Replace", replaceStep},
}

// openUndoable returns a writer whose steps 1 to 4 hold two ids each, 1 to 8.
func (t *sinkTrial) openUndoable() *writer {
	t.Helper()
	w := t.open()
	undoer := need[reel.Undoer](t.trial, w.sink)
	w.begin()
	for step := int64(1); step <= 4; step++ {
		w.write(step, 2*step-1, 2*step)
	}
	if err := undoer.CanUndo(t.ctx, reel.Mark{}); err != nil {
		t.Skipf("the destination cannot undo: %v", err)
	}
	t.expectStored("before the undo", span(1, 8)...)
	return w
}

func (w *writer) undo(m reel.Mark, steps ...int64) error {
	return w.sink.(reel.Undoer).Undo(w.ctx, m, steps)
}

func undoListedSteps(t *sinkTrial) {
	w := t.openUndoable()
	rewind, other := markOf(t.nextEpoch(), 6), t.open()
	t.must("Undo without Begin", other.undo(rewind, 2))
	t.expectStored("after undoing step 2", 1, 2, 5, 6, 7, 8)
	t.must("Undo of the list's second part", other.undo(rewind, 4, 5))
	t.expectStored("after undoing steps 2, 4 and the unwritten 5", 1, 2, 5, 6)
	w.begin().expectNewest("after Undo", rewind)

	w.write(7, 3, 4)
	t.must("Undo, again", other.undo(rewind, 2, 4, 5))
	t.expectStored("after a late repeat of the undo", span(1, 6)...)
}

func undoAtOnce(t *sinkTrial) {
	w := t.openUndoable()
	rewind := markOf(t.nextEpoch(), 5)
	var group sync.WaitGroup
	for _, other := range []*writer{t.open(), t.open(), t.open()} {
		group.Go(func() {
			err := other.undo(rewind, 3, 4)
			for err != nil && !reel.IsPermanent(err) && t.ctx.Err() == nil {
				err = other.undo(rewind, 3, 4)
			}
			if err != nil {
				t.Errorf("Undo beside others: %v", err)
			}
		})
	}
	group.Wait()
	t.expectStored("after three undos at once", 1, 2, 3, 4)
	w.begin().expectNewest("after Undo", rewind)
}

func replaceStep(t *sinkTrial) {
	w := t.openUndoable().begin()
	redo := func(step, replaces int64, ids ...int64) reel.Mark {
		b := w.batch(step, ids...)
		b.Step.Kind, b.Step.Target, b.Mark.Replaces = reel.KindRedo, &replaces, replaces
		t.must("Write of a redo", w.try(t.ctx, b))
		return b.Mark
	}
	redo(5, 2, 3, 20)
	t.expectStored("after replacing step 2", 1, 2, 3, 20, 5, 6, 7, 8)
	last := redo(6, 3)
	t.expectStored("after replacing step 3 with nothing", 1, 2, 3, 20, 7, 8)
	t.open().expectResolved("a redo", last, last)
	t.must("Undo", w.undo(markOf(t.nextEpoch(), 7), 2))
	t.expectStored("after undoing the replaced step by its own number", 1, 2, 7, 8)
}
