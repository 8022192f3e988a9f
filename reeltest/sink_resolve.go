package reeltest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/reel/reel"
)

var resolveChecks = []check[*sinkTrial]{
	{"Begin", beginFindsNewest},
	{"BeginAcrossIDs", beginAcrossIDs},
	{"ResolveCommitted", resolveCommitted},
	{"ResolveUnwritten", resolveUnwritten},
	{"Fence", fenceLateWrite},
	{"ResolveDuringWrite", resolveDuringWrite},
	{"CancelledWrite", cancelWrite},
}

func (w *writer) needResolver() *writer {
	need[reel.Resolver](w.trial, w.sink)
	return w
}

func (t *sinkTrial) needFencing() {
	if t.CannotFence {
		t.Skip("the fixture cannot fence")
	}
}

// resolve asks as a pipeline does: again after an error that is not permanent,
// which is what one of several callers at once may get.
func (w *writer) resolve(m reel.Mark) (reel.Mark, error) {
	m.Detail = ""
	for {
		got, err := w.sink.(reel.Resolver).Resolve(w.ctx, m)
		if err == nil || reel.IsPermanent(err) || w.ctx.Err() != nil {
			return got, err
		}
		w.Logf("Resolve of step %d will be tried again: %v", m.Step, err)
		time.Sleep(10 * pause)
	}
}

func (w *writer) expectResolved(what string, m, want reel.Mark) {
	w.Helper()
	got, err := w.resolve(m)
	w.must("Resolve of "+what, err)
	if got != want {
		w.Fatalf("Resolve of %s returned %+v, want %+v", what, got, want)
	}
}

func (w *writer) expectNewest(when string, want reel.Mark) {
	w.Helper()
	if w.newest != want {
		w.Fatalf("%s Begin returned %+v, want %+v", when, w.newest, want)
	}
}

func beginFindsNewest(t *sinkTrial) {
	w := t.open().needResolver().begin()
	w.expectNewest("before any step", reel.Mark{})
	w.write(9, 1)
	newest := w.write(10, 2)
	w.begin().expectNewest("on the same instance", newest)
	// Workers that share a source commit their steps out of order.
	w.write(8, 3)
	t.open().begin().expectNewest("on a new instance", newest)
	t.pipeline, t.id = t.pipeline+"x", randomID()
	t.open().begin().expectNewest("for another pipeline", reel.Mark{})
}

func beginAcrossIDs(t *sinkTrial) {
	old := t.open().needResolver().begin().write(2, 1)
	t.id, t.epoch = randomID(), 0
	w := t.open().begin()
	w.expectNewest("after the ledger was lost", old)
	w.write(1, 2)
	w.begin().expectNewest("while the old ID has the highest step", old)
	w.write(2, 3)
	newest := w.write(3, 4)
	w.begin().expectNewest("once the new ID has the highest step", newest)
	t.expectStored("after two IDs used one step number", 1, 2, 3, 4)
}

func resolveCommitted(t *sinkTrial) {
	w := t.open().needResolver().begin()
	w.write(1, 1)
	m := w.write(2, 2, 3)
	other := t.open()
	other.expectResolved("a committed step, without Begin", m, m)
	other.begin().expectResolved("a committed step, again", m, m)
	other.write(3, 4)
	w.begin().expectResolved("a committed step, by its writer", m, m)
	t.expectStored("after Resolve", 1, 2, 3, 4)
}

func resolveUnwritten(t *sinkTrial) {
	w := t.open().needResolver().begin()
	t.open().expectResolved("the unwritten first step", markOf(w.opened, 1), reel.Mark{})
	w.begin().expectNewest("after an aborted first step", reel.Mark{})
	committed := w.write(2, 1)
	unwritten := markOf(w.opened, 3)
	other := t.open()
	other.expectResolved("an unwritten step", unwritten, reel.Mark{})
	other.expectResolved("an unwritten step, again", unwritten, reel.Mark{})
	w.begin().expectNewest("after an aborted step", committed)
	w.write(4, 2)
	t.expectStored("after aborted steps", 1, 2)
}

func fenceLateWrite(t *sinkTrial) {
	t.needFencing()
	paused := t.open().needResolver().begin()
	paused.write(1, 1)
	late := paused.batch(2, 2, 3)
	successor := t.open().begin()
	successor.expectResolved("an unwritten step", late.Mark, reel.Mark{})
	// The second try catches a client that mends its own fenced session.
	for range 2 {
		if err := paused.try(t.ctx, late); err == nil || errors.As(err, new(reel.Rejects)) {
			t.Fatalf("Write of a step that was resolved as uncommitted returned %v, want a failure", err)
		}
	}
	successor.expectResolved("a fenced step", late.Mark, reel.Mark{})
	successor.write(3, 4)
	t.expectStored("after a fenced Write", 1, 4)
}

func resolveDuringWrite(t *sinkTrial) {
	t.needFencing()
	resolvers := []*writer{t.open().needResolver(), t.open()}
	t.race(func(w *writer, b *reel.Batch, delay time.Duration) (reel.Mark, error) {
		var group sync.WaitGroup
		answers, failures := make([]reel.Mark, len(resolvers)), make([]error, len(resolvers))
		for i, r := range resolvers {
			group.Go(func() {
				time.Sleep(delay)
				answers[i], failures[i] = r.resolve(b.Mark)
			})
		}
		err := w.try(t.ctx, b)
		group.Wait()
		t.must("Resolve during Write", errors.Join(failures...))
		if answers[0] != answers[1] {
			t.Fatalf("two calls of Resolve at once returned %+v and %+v", answers[0], answers[1])
		}
		return answers[0], err
	})
}

func cancelWrite(t *sinkTrial) {
	t.needFencing()
	resolver := t.open().needResolver()
	t.race(func(w *writer, b *reel.Batch, delay time.Duration) (reel.Mark, error) {
		ctx, cancel := context.WithTimeout(t.ctx, delay)
		defer cancel()
		err := w.try(ctx, b)
		answer, failure := resolver.resolve(b.Mark)
		t.must("Resolve after a cancelled Write", failure)
		return answer, err
	})
}

// race disturbs steps at moments spread over the time that a Write takes. Each
// may commit or not, but Write, Resolve and the data must tell the same story.
func (t *sinkTrial) race(disturb func(w *writer, b *reel.Batch, delay time.Duration) (resolved reel.Mark, written error)) {
	const rounds, size = 6, 20
	w := t.open().begin()
	w.write(1, 1)
	started := time.Now()
	w.begin().write(2, 2)
	took := time.Since(started)

	stored := span(1, 2)
	for round := range int64(rounds) {
		step := 3 + round
		ids := span(step*size, (step+1)*size-1)
		b := w.begin().batch(step, ids...)
		// The delays halve towards 0, since Begin may be most of the time taken.
		delay := took >> (rounds - 1 - round) * time.Duration(min(round, 1))
		resolved, err := disturb(w, b, delay)
		switch {
		case errors.As(err, new(reel.Rejects)):
			t.Fatalf("a disturbed Write rejected good records: %v", err)
		case resolved == b.Mark:
			stored = append(stored, ids...)
		case resolved != reel.Mark{} || err == nil:
			t.Fatalf("Write of step %d returned %v, and Resolve %+v", step, err, resolved)
		}
	}
	w.begin().write(3+rounds, 3)
	t.expectStored("by the answers of Resolve,", append(stored, 3)...)
}
