package ledger

import (
	"context"
	"time"

	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/timing"
)

// A Worker is a row of reel_workers.
type Worker struct {
	Name, Revision string
	Heartbeat      time.Time
	// Alive is false once the heartbeat has lapsed.
	Alive        bool
	WaitingFor   string
	WaitingSince time.Time
	BehindMillis int64
}

// Heartbeat records that the worker is alive. With an epoch, it also reports whether
// that claim on the partitions has ended: an idle worker intends no step, and would
// not learn of a rewind or a takeover otherwise.
func (c *Client) Heartbeat(ctx context.Context, state *pulse.Pulse, epoch int64, partitions []string) (ended bool, err error) {
	err = c.update(ctx, func(tx *Tx) error {
		if err := tx.beat(state.Take()); err != nil || epoch == 0 {
			return err
		}
		if err := tx.reconcile(); err != nil {
			return err
		}
		known, err := tx.partitions()
		ended = err == nil && checkEpoch(known, partitions, epoch) != nil
		return err
	})
	return ended, err
}

// beat records that the worker is alive, and what it waits for. It also forgets
// workers that died long ago.
func (tx *Tx) beat(r pulse.Reading) error {
	var now time.Time
	if _, err := tx.One("SELECT @now", nil, &now); err != nil {
		return err
	}
	if err := tx.Exec("DELETE FROM reel_workers WHERE pipeline = @pipeline AND (worker = ? OR heartbeat_at < ?)",
		tx.client.Worker, now.Add(-10*time.Minute)); err != nil {
		return err
	}
	return tx.Insert("reel_workers", "worker, heartbeat_at, waiting_for, waiting_since, behind_ms, revision",
		[][]any{{tx.client.Worker, now, r.Wait.Reason, r.Wait.Since, r.Behind.Milliseconds(), tx.client.Revision}})
}

// Release lets a standby take the worker's partitions at once.
func (c *Client) Release(ctx context.Context) error {
	return c.update(ctx, func(tx *Tx) error {
		return tx.Exec("DELETE FROM reel_workers WHERE pipeline = @pipeline AND worker = ?", c.Worker)
	})
}

// Workers returns those that are alive or died lately, by name.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) { return view(ctx, c, (*Tx).workers) }

func (tx *Tx) workers() (workers []Worker, _ error) {
	var w Worker
	var now time.Time
	err := tx.Each(`SELECT worker, heartbeat_at, waiting_for, waiting_since, behind_ms, COALESCE(revision, ''), @now
		FROM reel_workers WHERE pipeline = @pipeline ORDER BY worker`, nil,
		list(&w.Name, &w.Heartbeat, &w.WaitingFor, &w.WaitingSince, &w.BehindMillis, &w.Revision, &now), func() {
			w.Alive = now.Sub(w.Heartbeat) < timing.Lapse
			workers = append(workers, w)
		})
	return workers, err
}

func (tx *Tx) liveWorkers() (map[string]bool, error) {
	workers, err := tx.workers()
	alive := map[string]bool{}
	for _, w := range workers {
		if w.Alive {
			alive[w.Name] = true
		}
	}
	return alive, err
}
