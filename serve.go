package reel

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/timing"
)

// serve makes steps until the term ends. It returns nil when UntilEmpty is met.
//
// Two batches go round between this goroutine, which writes, and one that reads
// ahead. The reader cannot start a third, which is all the back-pressure there is.
func (w *worker) serve(ctx context.Context, t *term) error {
	reading, interrupt := context.WithCancelCause(ctx)
	t.interrupt = interrupt
	w.serving.Store(t)
	var reader sync.WaitGroup
	defer func() {
		w.serving.Store(nil)
		interrupt(nil)
		reader.Wait()
		w.pulse.Discard()
	}()
	w.acknowledge(t)
	if err := w.pruneIfDue(ctx); err != nil {
		return err
	}
	want, err := w.wanted(reading, t)
	if err != nil {
		return causeOr(reading, err)
	}
	filled, spent := make(chan *Batch), make(chan *Batch, 2)
	spent <- new(Batch)
	spent <- new(Batch)
	var readErr error
	reader.Go(func() {
		defer close(filled)
		readErr = w.readAhead(reading, want, spent, filled)
	})
	writing, cancel := withGrace(ctx, timing.StopGrace)
	defer cancel()
	for b := range filled {
		if reading.Err() != nil {
			return context.Cause(reading)
		}
		if err := w.step(writing, t, b); err != nil {
			return err
		}
		spent <- b
		if err := w.pruneIfDue(ctx); err != nil {
			return err
		}
	}
	return causeOr(reading, readErr)
}

// causeOr returns why ctx was cancelled in place of an error that followed from it.
func causeOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// step is steps 3 to 5 of the protocol: intend, write, finish.
func (w *worker) step(ctx context.Context, t *term, b *Batch) error {
	began := time.Now()
	b.Step.Kind, b.Step.Worker, b.Step.epoch = KindData, w.name, t.epoch
	detail, err := w.book.intend(ctx, &b.Step, w.markerSpread())
	if err != nil {
		return err
	}
	if err := w.deliver(ctx, b, detail, nil); err != nil {
		return err
	}
	maps.Copy(t.positions, untils(b.Step.Ranges))
	w.acknowledge(t)
	w.outage.end()
	w.pulse.Delivered(b.Size(), time.Since(began))
	return nil
}

func (w *worker) acknowledge(t *term) {
	if source, ok := w.Source.(Acknowledger); ok {
		source.Acknowledge(t.positions)
	}
}

func (w *worker) pruneIfDue(ctx context.Context) error {
	if w.Keep == 0 || time.Since(w.prunedAt) < min(w.Keep, time.Minute) {
		return nil
	}
	start, more, err := w.book.prune(ctx, w.Keep)
	if err == nil {
		err = w.pruneMarkers(ctx, start)
	}
	if err == nil && !more {
		w.prunedAt = time.Now()
	}
	return err
}

// wanted returns the ranges that the term is to read.
func (w *worker) wanted(ctx context.Context, t *term) ([]Range, error) {
	if w.UntilEmpty && w.ends == nil {
		bounds, err := w.Source.Bounds(ctx)
		if err != nil {
			return nil, fromSource(err)
		}
		w.ends = untils(bounds)
		w.goal = w.ends
	}
	var want []Range
	for _, name := range t.partitions {
		if end := w.ends[name]; end != "" || !w.UntilEmpty {
			want = append(want, Range{Partition: name, From: t.positions[name], Until: end, Witness: t.witnesses[name]})
		}
	}
	return want, nil
}

// readAhead is step 2 of the protocol. It fills batches from want onwards,
// taking it that each will be done: if one is not, the term ends anyway.
func (w *worker) readAhead(ctx context.Context, want []Range, spent chan *Batch, filled chan<- *Batch) error {
	for {
		var b *Batch
		select {
		case b = <-spent:
		case <-ctx.Done():
			return ctx.Err()
		}
		began := time.Now()
		b.Reset(w.Limits)
		moved, err := w.read(ctx, want, b)
		if err != nil {
			return err
		}
		var rest time.Duration
		if rate := b.limits.Rate; rate > 0 {
			rest = time.Duration(float64(b.Count()) / rate * float64(time.Second))
		}
		if !w.UntilEmpty && !b.Full() {
			rest = max(rest, b.limits.Interval)
		}
		if moved {
			b.Step.tally = tallyOf(b).String()
			w.pulse.Read(!b.Full())
			select {
			case filled <- b:
			case <-ctx.Done():
				return ctx.Err()
			}
		} else {
			if len(spent) > 0 { // no step is in flight, so idling is all that is asked
				w.outage.end()
			}
			w.pulse.ReadNothing()
			spent <- b
			if w.UntilEmpty {
				return w.awaitOthers(ctx, want)
			}
		}
		if err := pause.For(ctx, time.Until(began.Add(rest))); err != nil {
			return err
		}
	}
}

// awaitOthers keeps a worker of a shared source that has read its own partitions
// to their ends until all partitions are at the goal. Meanwhile it may be dealt
// more, and it reads on in its own, where a later worker's goal may lie further.
func (w *worker) awaitOthers(ctx context.Context, own []Range) error {
	sharer, ok := w.Source.(Sharer)
	if !ok || !w.source.Shared {
		return nil
	}
	for {
		if err := pause.For(ctx, timing.Heartbeat/5); err != nil {
			return err
		}
		var positions map[string]Position
		if err := w.book.view(ctx, func(tx *bookTx) (err error) {
			positions, err = tx.positions()
			return err
		}); err != nil || len(offsetsBefore(positions, w.goal)) == 0 {
			return err
		}
		deal, _, err := sharer.Assignment(ctx, w.id, w.lostDeal)
		if err != nil {
			return fromSource(err)
		}
		bounds, err := w.Source.Bounds(ctx)
		if err != nil {
			return fromSource(err)
		}
		w.ends = untils(bounds)
		if deal != w.deal || slices.ContainsFunc(own, func(r Range) bool { return w.ends[r.Partition] != r.Until }) {
			return ErrPartitionsChanged
		}
	}
}

// offsetsBefore returns the marks of the partitions that stand before theirs.
func offsetsBefore(positions, marks map[string]Position) map[string]Position {
	behind := map[string]Position{}
	for name, mark := range marks {
		at, _ := positions[name].Int()
		if n, _ := mark.Int(); at < n {
			behind[name] = mark
		}
	}
	return behind
}
