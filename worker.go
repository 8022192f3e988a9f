package reel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/retry"
	"github.com/reel/reel/internal/timing"
)

// A worker is a session that runs the pipeline.
type worker struct {
	*session
	outage *retry.Outage
	// owner is set once the worker has been granted its partitions.
	owner bool
	// copied is set if the first copy was over at its last claim.
	copied bool
	// generation is the last one of a shared source's group that the worker claimed
	// by, and lostGeneration the last one in which it then lost a partition.
	generation, lostGeneration int64
	// goal is where every partition must get for UntilEmpty, and ends is where
	// this worker stops reading. They differ only while it waits for others.
	goal, ends map[string]Position
	prunedAt   time.Time
	// markersFrom is the step before which it has pruned the sink's markers.
	markersFrom int64
	// held is what the worker is making steps for, or nil.
	held atomic.Pointer[assignment]
}

// An assignment is what one claim has granted.
type assignment struct {
	epoch      int64
	partitions []string
	// interrupt stops reading, so that the loop ends after the step in flight.
	interrupt context.CancelCauseFunc
}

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
	first, err := s.ledger.Create(ctx, s.identity, recast[ledger.Position](s.source.Start), false)
	if err != nil {
		return err
	}
	w := &worker{session: s, outage: s.newOutage()}
	entry, err := s.ledger.Entry(ctx)
	if err := cmp.Or(err, entry.Admits(w.claimOn(nil))); err != nil {
		return err
	}
	s.announce(first)
	defer w.keepAlive(ctx, w.heartbeat)()
	described := true
	err = retryIn(ctx, w.outage, func() error {
		if !described {
			if err := w.describeSource(ctx); err != nil {
				return err
			}
			if err := w.describeSink(ctx); err != nil {
				return err
			}
		}
		described = false
		a, start, err := w.claim(ctx)
		if err != nil {
			return err
		}
		return w.loop(ctx, a, start)
	})
	if err != nil || w.copied {
		return err
	}
	return w.retry(ctx, func() error { return w.ledger.EndFirstCopy(ctx) })
}

func (s *session) announce(first bool) {
	s.log.Info("starting", "source", s.identity.Source, "sink", s.identity.Sink, "guarantee", s.identity.Guarantee)
	if !first && s.source.StartSetting != "" {
		s.log.Info("the positions saved in the ledger override " + s.source.StartSetting + "; `reel rewind` moves them")
	}
	for _, warning := range slices.Concat(s.source.Warnings, s.sink.Warnings) {
		s.log.Warn(warning)
	}
}

// claim is step 1 of the protocol: a new epoch, Begin, and every pending step
// on the worker's partitions settled. It also returns where the partitions stand.
func (w *worker) claim(ctx context.Context) (*assignment, map[string]ledger.Partition, error) {
	take := w.claimAll
	if w.source.Shared {
		take = w.claimShare
	}
	partitions, granted, err := take(ctx)
	if err != nil {
		return nil, nil, err
	}
	w.copied = granted.Copied
	if err := w.begin(ctx, granted); err != nil {
		return nil, nil, err
	}
	if err := w.ledger.Reconcile(ctx); err != nil {
		return nil, nil, err
	}
	if err := w.settle(ctx, partitions); err != nil {
		return nil, nil, err
	}
	start, err := w.witnessedPartitions(ctx, partitions)
	return &assignment{epoch: granted.LastEpoch, partitions: partitions}, start, err
}

// claimOn returns the worker's claim on the partitions, as one who owns them already.
func (w *worker) claimOn(partitions []string) ledger.Claim {
	return ledger.Claim{Identity: w.identity, Mode: ledger.Renew, Partitions: partitions,
		Follows: !w.UntilEmpty, Unfollowable: w.unfollowable(), State: w.pulse.Take()}
}

// claimAll takes all of the source's partitions, standing by while a live
// worker has them.
func (w *worker) claimAll(ctx context.Context) ([]string, ledger.Entry, error) {
	c := w.claimOn(slices.Sorted(maps.Keys(w.source.Start)))
	c.All = true
	switch {
	case w.owner:
	case w.Takeover:
		c.Mode = ledger.Force
	default:
		c.Mode = ledger.IfExpired
	}
	for announced := false; ; announced = true {
		granted, err := w.ledger.Claim(ctx, c)
		var owned ledger.OwnedError
		switch {
		case !errors.As(err, &owned):
			w.owner = w.owner || err == nil
			return c.Partitions, granted, err
		case w.owner:
			return nil, granted, fmt.Errorf("%w: %s", ErrTakenOver, owned.Owner)
		case !announced:
			w.log.Info(fmt.Sprintf("standing by until that worker stops or is silent for %s; --takeover does not wait",
				timing.Lapse), "worker", owned.Owner)
			defer w.pulse.Add(pulse.Wait{Reason: "its turn, as a standby", Since: time.Now(), Cause: pulse.Planned})()
		}
		// The ledger has answered, and a standby owes nothing more.
		w.outage.End()
		w.pulse.ReadNothing()
		if err := pause.For(ctx, timing.Heartbeat/4); err != nil {
			return nil, granted, err
		}
	}
}

// claimShare takes the partitions that a shared source assigns to this worker. A
// worker that slept through a rebalance may claim by the old assignment and so take
// a partition from its rightful owner, who then asks for another rebalance.
func (w *worker) claimShare(ctx context.Context) (partitions []string, granted ledger.Entry, _ error) {
	sharer, ok := w.Source.(Sharer)
	if !ok || !w.source.Offsets {
		return nil, granted, Permanentf("source: only a Sharer with offsets can be shared")
	}
	entry, err := w.ledger.Entry(ctx)
	if err != nil {
		return nil, granted, err
	}
	w.id = entry.ID
	done := Waiting(ctx, "the group to assign the partitions")
	generation, partitions, err := sharer.Assignment(ctx, w.id, w.lostGeneration)
	done()
	if err != nil {
		return nil, granted, fromSource(err)
	}
	c := w.claimOn(partitions)
	if generation != w.generation {
		c.Mode = ledger.Force
	}
	granted, err = w.ledger.Claim(ctx, c)
	switch {
	case errors.As(err, new(ledger.OwnedError)):
		w.lostGeneration, err = generation, fmt.Errorf("%w: %w", ledger.ErrStale, err)
	case err == nil && generation != w.generation:
		w.generation = generation
		w.log.Info("assigned partitions", "partitions", partitions)
	}
	return partitions, granted, err
}

// witnessedPartitions returns where the partitions stand, having stored a witness for
// each named one whose position had none, so that a source which is replaced before
// its next step is noticed too.
func (s *session) witnessedPartitions(ctx context.Context, names []string) (map[string]ledger.Partition, error) {
	known, err := s.ledger.Partitions(ctx)
	witnesser, ok := s.Source.(Witnesser)
	if err != nil || !ok {
		return known, err
	}
	for _, name := range names {
		p := known[name]
		if p.Position == "" || p.Witness != "" {
			continue
		}
		if p.Witness, err = witnesser.Witness(ctx, name, Position(p.Position)); err != nil {
			return nil, fromSource(err)
		}
		if known[name] = p; p.Witness != "" {
			if err := s.ledger.SetWitness(ctx, name, p.Position, p.Witness); err != nil {
				return nil, err
			}
		}
	}
	return known, nil
}

// keepAlive calls beat at each heartbeat until stop is called, which lets others
// take over the session's work at once.
func (s *session) keepAlive(ctx context.Context, beat func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause.For(ctx, timing.Heartbeat) == nil {
			ctx, cancel := context.WithTimeout(ctx, timing.Lapse/2)
			if err := beat(ctx); err != nil {
				s.log.Debug("no heartbeat", "error", err)
			}
			cancel()
		}
	})
	return func() {
		cancel()
		beating.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := s.ledger.Release(ctx); err != nil {
			s.log.Debug("not released; the heartbeat will lapse", "error", err)
		}
	}
}

// heartbeat also interrupts the loop if the worker's claim has ended.
func (w *worker) heartbeat(ctx context.Context) error {
	a := cmp.Or(w.held.Load(), &assignment{})
	ended, err := w.ledger.Heartbeat(ctx, w.pulse, a.epoch, a.partitions)
	if a.interrupt != nil && (ended || IsPermanent(err)) {
		a.interrupt(ledger.ErrStale) // the next claim finds the cause
	}
	return err
}
