package reel

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/timing"
)

// loop makes steps from start on until the claim ends. It returns nil when UntilEmpty is met.
//
// Two batches go round between this goroutine, which writes, and one that reads
// ahead. The reader cannot start a third, which is all the back-pressure there is.
func (w *worker) loop(ctx context.Context, a *assignment, start map[string]ledger.Partition) error {
	reading, interrupt := context.WithCancelCause(ctx)
	a.interrupt = interrupt
	w.held.Store(a)
	var reader sync.WaitGroup
	defer func() {
		w.held.Store(nil)
		interrupt(nil)
		reader.Wait()
		w.pulse.Discard()
	}()
	done := make(map[string]Position, len(a.partitions)) // after the last done step
	for _, name := range a.partitions {
		done[name] = Position(start[name].Position)
	}
	w.acknowledge(done)
	if err := w.pruneIfDue(ctx); err != nil {
		return err
	}
	want, err := w.wanted(reading, a.partitions, start)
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
	writing, cancel := withGrace(ctx)
	defer cancel()
	for b := range filled {
		if reading.Err() != nil {
			return context.Cause(reading)
		}
		began, step := time.Now(), stepRow(b)
		step.Worker, step.Epoch = w.ledger.Worker, a.epoch
		// Step 3 of the protocol, then 4 and 5.
		marker, err := w.ledger.Intend(writing, &step, w.markerSpread())
		if err != nil {
			return err
		}
		if err := w.deliver(writing, &step, marker, b, nil); err != nil {
			return err
		}
		maps.Copy(done, untils(b.Step.Ranges))
		w.acknowledge(done)
		w.outage.End()
		w.pulse.Delivered(b.Size(), time.Since(began))
		spent <- b
		if err := w.pruneIfDue(ctx); err != nil {
			return err
		}
	}
	return causeOr(reading, readErr)
}

// wanted returns the ranges that the loop is to read.
func (w *worker) wanted(ctx context.Context, partitions []string, start map[string]ledger.Partition) ([]Range, error) {
	if w.UntilEmpty && w.ends == nil {
		bounds, err := w.Source.Bounds(ctx)
		if err != nil {
			return nil, fromSource(err)
		}
		w.ends = untils(bounds)
		w.goal = w.ends
	}
	var want []Range
	for _, name := range partitions {
		if end := w.ends[name]; end != "" || !w.UntilEmpty {
			want = append(want, Range{Partition: name, From: Position(start[name].Position), Until: end, Witness: start[name].Witness})
		}
	}
	return want, nil
}

// readAhead is step 2 of the protocol. It fills batches from want onwards,
// taking it that each will be done: if one is not, the loop ends anyway.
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
			b.tally = tallyOf(b).String()
			w.pulse.Read(!b.Full())
			select {
			case filled <- b:
			case <-ctx.Done():
				return ctx.Err()
			}
		} else {
			if len(spent) > 0 { // no step is in flight, so idling is all that is asked
				w.outage.End()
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

// read adds a prefix of want to b and to b.Step, moves want past it, and reports
// whether there was one. It stops a source that breaks its contract before the
// ledger can record a range that was not read.
func (s *session) read(ctx context.Context, want []Range, b *Batch) (moved bool, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	before, counted := len(b.Records), b.Count()
	got, err := s.Source.Read(ctx, append([]Range(nil), want...), b)
	if err != nil {
		return false, fromSource(err)
	}
	if len(got) == 0 && b.Count() > counted {
		return false, Permanentf("source: Read gave records and no range")
	}
	place := make(map[string]int, len(want))
	for i, r := range want {
		place[r.Partition] = i
	}
	for _, r := range got {
		i, ok := place[r.Partition]
		if !ok || r.From != want[i].From || !json.Valid([]byte(r.Until)) || r.Until == r.From {
			return false, Permanentf("source: Read gave %s from %q until %q, which is no prefix of a wanted range", r.Partition, r.From, r.Until)
		}
		want[i].From, want[i].Witness = r.Until, r.Witness
		delete(place, r.Partition)
	}
	b.Step.Ranges = append(b.Step.Ranges, got...)
	b.Step.Count = b.Count()
	for i := range b.Records[before:] {
		b.Step.cover(b.Records[before+i].Time)
	}
	return len(got) > 0, nil
}

func (s *Step) cover(t time.Time) {
	if t.IsZero() {
		return
	}
	if s.Earliest.IsZero() || t.Before(s.Earliest) {
		s.Earliest = t
	}
	if t.After(s.Latest) {
		s.Latest = t
	}
}

// awaitOthers keeps a worker of a shared source that has read its own partitions
// to their ends until all partitions are at the goal. Meanwhile it may be assigned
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
		known, err := w.ledger.Partitions(ctx)
		if err != nil || len(offsetsBefore(recast[Position](ledger.PositionsOf(known)), w.goal)) == 0 {
			return err
		}
		generation, _, err := sharer.Assignment(ctx, w.id, w.lostGeneration)
		if err != nil {
			return fromSource(err)
		}
		bounds, err := w.Source.Bounds(ctx)
		if err != nil {
			return fromSource(err)
		}
		w.ends = untils(bounds)
		if generation != w.generation || slices.ContainsFunc(own, func(r Range) bool { return w.ends[r.Partition] != r.Until }) {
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

func (w *worker) acknowledge(done map[string]Position) {
	if source, ok := w.Source.(Acknowledger); ok {
		source.Acknowledge(done)
	}
}

func (w *worker) pruneIfDue(ctx context.Context) error {
	if w.Keep == 0 || time.Since(w.prunedAt) < min(w.Keep, time.Minute) {
		return nil
	}
	start, more, err := w.ledger.Prune(ctx, w.Keep)
	if err == nil {
		err = w.pruneMarkers(ctx, start)
	}
	if err == nil && !more {
		w.prunedAt = time.Now()
	}
	return err
}

// withGrace returns a context that outlives ctx by the grace period, so that
// work in flight can finish and still cannot hang.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = pause.For(lasting, timing.StopGrace)
		cancel()
	})
	return lasting, func() {
		stop()
		cancel()
	}
}

// causeOr returns why ctx was cancelled in place of an error that followed from it.
func causeOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
