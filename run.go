package reel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/timing"
)

// Run moves records until ctx ends or, with UntilEmpty, until none is left.
//
// It returns nil only in the second case. When ctx ends, it finishes the step
// that it is writing and returns ctx's error. If the source, the sink or the
// ledger cannot be reached at the start, that is an error; later it backs off
// and tries again for as long as it takes, unless the error [IsPermanent] or [Unknown].
// While another worker runs the pipeline, it stands by.
func (p *Pipeline) Run(ctx context.Context) error {
	ctx, s, err := p.open(ctx)
	if err != nil {
		return err
	}
	if err := s.unfollowable(); err != nil && !p.UntilEmpty {
		return err
	}
	start, err := s.startingPositions(ctx)
	if err != nil {
		return err
	}
	first, err := s.book.enter(ctx, s.identity, start)
	if err != nil {
		return err
	}
	w := &worker{session: s, outage: outage{session: s}}
	if err := s.book.view(ctx, func(tx *bookTx) error { return tx.entry.admits(w.claimOn(nil)) }); err != nil {
		return err
	}
	s.announce(first)
	defer w.keepAlive(ctx, w.heartbeat)()
	described := true
	err = w.outage.retry(ctx, func() error {
		if !described {
			if err := w.describeSource(ctx); err != nil {
				return err
			}
			if err := w.describeSink(ctx); err != nil {
				return err
			}
		}
		described = false
		t, err := w.claim(ctx)
		if err != nil {
			return err
		}
		return w.serve(ctx, t)
	})
	if err != nil || w.copied {
		return err
	}
	return w.retry(ctx, func() error { return w.book.endFirstCopy(ctx) })
}

func (s *session) announce(first bool) {
	s.log.Info("starting", "source", s.identity.source, "sink", s.identity.sink, "guarantee", s.identity.guarantee)
	if !first && s.source.StartSetting != "" {
		s.log.Info("the positions saved in the ledger override " + s.source.StartSetting + "; `reel rewind` moves them")
	}
	for _, warning := range slices.Concat(s.source.Warnings, s.sink.Warnings) {
		s.log.Warn(warning)
	}
}

// A worker is a session that runs the pipeline.
type worker struct {
	*session
	outage outage
	// owner is set once the worker has been granted its partitions.
	owner bool
	// adopted is set once it has imported what kfk_offset held at its start.
	adopted bool
	// copied is set if the first copy was over at its last claim.
	copied bool
	// deal is the last deal of a shared source that the worker claimed, and
	// lostDeal the last one in which it then lost a partition.
	deal, lostDeal int64
	// goal is where every partition must get for UntilEmpty, and ends is where
	// this worker stops reading. They differ only while it waits for others.
	goal, ends map[string]Position
	prunedAt   time.Time
	// markersFrom is the step before which it has pruned the sink's markers.
	markersFrom int64
	serving     atomic.Pointer[term]
}

// A term is the life of one claim.
type term struct {
	epoch      int64
	partitions []string
	// positions are those of the partitions after the last done step.
	positions map[string]Position
	// witnesses are those of the positions at the claim.
	witnesses map[string]string
	// interrupt stops reading, so that the term ends after the step in flight.
	interrupt context.CancelCauseFunc
}

func workerName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.200s-%d-%s", host, os.Getpid(), newID()[:6])
}

// claim is step 1 of the protocol: a new epoch, Begin, and every pending step
// on the worker's partitions settled.
func (w *worker) claim(ctx context.Context) (*term, error) {
	take := w.claimAll
	if w.source.Shared {
		take = w.claimDeal
	}
	partitions, granted, err := take(ctx)
	if err != nil {
		return nil, err
	}
	w.copied = granted.copied
	if err := w.begin(ctx, granted); err != nil {
		return nil, err
	}
	if err := w.checkOffsets(ctx); err != nil {
		return nil, err
	}
	if err := w.settle(ctx, partitions); err != nil {
		return nil, err
	}
	if err := w.witnessPositions(ctx, partitions); err != nil {
		return nil, err
	}
	t := &term{epoch: granted.lastEpoch, partitions: partitions, positions: map[string]Position{}, witnesses: map[string]string{}}
	known, err := w.book.partitions(ctx)
	for _, name := range partitions {
		t.positions[name], t.witnesses[name] = known[name].position, known[name].witness
	}
	return t, err
}

// checkOffsets compares kfk_offset with the ledger. It comes before settling,
// which may write rows there. Another job's rows are welcome only at the start.
func (w *worker) checkOffsets(ctx context.Context) error {
	switch {
	case w.book.offsets == nil:
		return nil
	case w.adopted:
		return w.book.update(ctx, (*bookTx).obeyOffsets)
	}
	err := w.book.adoptOffsets(ctx)
	w.adopted = err == nil
	return err
}

// claimOn returns the worker's claim on the partitions, as one who owns them already.
func (w *worker) claimOn(partitions []string) claim {
	return claim{identity: w.identity, worker: w.name, partitions: partitions, right: fromNobody,
		follows: !w.UntilEmpty, unfollowable: w.unfollowable(), revision: w.Revision, state: w.pulse.Take()}
}

// claimAll takes all of the source's partitions, standing by while a live
// worker has them.
func (w *worker) claimAll(ctx context.Context) ([]string, entry, error) {
	c := w.claimOn(slices.Sorted(maps.Keys(w.source.Start)))
	c.whole = true
	switch {
	case w.owner:
	case w.Takeover:
		c.right = fromAnyone
	default:
		c.right = fromTheLapsed
	}
	for announced := false; ; announced = true {
		granted, err := w.book.claim(ctx, c)
		var owned ownedError
		switch {
		case !errors.As(err, &owned):
			w.owner = w.owner || err == nil
			return c.partitions, granted, err
		case w.owner:
			return nil, granted, fmt.Errorf("%w: %s", ErrTakenOver, owned.owner)
		case !announced:
			w.log.Info(fmt.Sprintf("standing by until that worker stops or is silent for %s; --takeover does not wait",
				timing.Lapse), "worker", owned.owner)
			defer w.pulse.Add(pulse.Wait{Reason: "its turn, as a standby", Since: time.Now(), Cause: pulse.Planned})()
		}
		// The ledger has answered, and a standby owes nothing more.
		w.outage.end()
		w.pulse.ReadNothing()
		if err := pause.For(ctx, timing.Heartbeat/4); err != nil {
			return nil, granted, err
		}
	}
}

// claimDeal takes the partitions that a shared source deals to this worker. A
// worker that slept through a deal may claim by the old one and so take a
// partition from its rightful owner, who then asks for a new deal.
func (w *worker) claimDeal(ctx context.Context) ([]string, entry, error) {
	sharer, ok := w.Source.(Sharer)
	if !ok || !w.source.Offsets {
		return nil, entry{}, Permanentf("source: only a Sharer with offsets can be shared")
	}
	if err := w.book.view(ctx, func(tx *bookTx) error {
		w.id = tx.entry.id
		return nil
	}); err != nil {
		return nil, entry{}, err
	}
	done := Waiting(ctx, "the group to deal out the partitions")
	deal, partitions, err := sharer.Assignment(ctx, w.id, w.lostDeal)
	done()
	if err != nil {
		return nil, entry{}, fromSource(err)
	}
	c := w.claimOn(partitions)
	if deal != w.deal {
		c.right = fromAnyone
	}
	granted, err := w.book.claim(ctx, c)
	switch {
	case errors.As(err, new(ownedError)):
		w.lostDeal, err = deal, fmt.Errorf("%w: %w", errStale, err)
	case err == nil && deal != w.deal:
		w.deal = deal
		w.log.Info("dealt partitions", "partitions", partitions)
	}
	return partitions, granted, err
}
