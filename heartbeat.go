package reel

import (
	"context"
	"sync"
	"time"

	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/timing"
)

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
		if err := s.book.release(ctx, s.name); err != nil {
			s.log.Debug("not released; the heartbeat will lapse", "error", err)
		}
	}
}

func (s *session) beat(tx *bookTx) error { return tx.beat(s.name, s.Revision, s.pulse.Take()) }

// heartbeat also looks whether the worker's claim still holds: an idle worker
// intends no step, and would not learn of a rewind or a takeover otherwise.
func (w *worker) heartbeat(ctx context.Context) error {
	t := w.serving.Load()
	var stale error
	err := w.book.update(ctx, func(tx *bookTx) error {
		if err := w.beat(tx); err != nil || t == nil {
			return err
		}
		if err := tx.obeyOffsets(); err != nil {
			return err
		}
		known, err := tx.partitions()
		if err == nil {
			stale = checkEpoch(known, t.partitions, t.epoch)
		}
		return err
	})
	if t != nil && (stale != nil || IsPermanent(err)) {
		t.interrupt(errStale) // the next claim finds the cause
	}
	return err
}
