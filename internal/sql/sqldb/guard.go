package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/sql/sqlerr"
)

// ErrSilent means that the server stopped answering. It is worth retrying.
var ErrSilent = sqlerr.Passing(errors.New("the database server stopped answering"))

const (
	probeInterval = 5 * time.Second
	// idleProbes in a row must find the server not working before a wait ends.
	idleProbes = 3
	// longestSilence ends a wait even if the server looks busy, since it may be
	// busy with another of the user's statements.
	longestSilence = 30 * time.Minute
)

type heardKey struct{}

// Heard tells the [Dialect.Guard] around ctx that the server has answered.
// Work that is not one long statement calls it after each statement or bunch
// of rows.
func Heard(ctx context.Context) { Hearing(ctx)() }

// Hearing returns a [Heard] that is cheap enough to call for every row.
func Hearing(ctx context.Context) func() {
	heard, ok := ctx.Value(heardKey{}).(*atomic.Bool)
	return func() {
		if ok && !heard.Load() {
			heard.Store(true)
		}
	}
}

// Guard runs work and classifies its error. While nothing is [Heard], it asks
// the server over a second connection whether it is busy with a long statement.
// If for 15 to 30 seconds it is not, or does not say, Guard cancels work's
// context and returns [ErrSilent].
func (d *Dialect) Guard(ctx context.Context, db *sql.DB, work func(ctx context.Context) error) error {
	err := d.watched(ctx, db, work)
	sqlerr.Reconnect(ctx, db, err)
	return d.Classify(err)
}

func (d *Dialect) watched(ctx context.Context, db *sql.DB, work func(ctx context.Context) error) error {
	if d.BusyQuery == "" {
		return work(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	heard := new(atomic.Bool)
	watcher := time.AfterFunc(probeInterval, func() {
		d.watch(ctx, db, heard)
		cancel(ErrSilent)
	})
	defer watcher.Stop()
	err := work(context.WithValue(ctx, heardKey{}, heard))
	if err != nil && errors.Is(context.Cause(ctx), ErrSilent) {
		return ErrSilent
	}
	return err
}

// watch returns when the server is silent or ctx ends.
func (d *Dialect) watch(ctx context.Context, db *sql.DB, heard *atomic.Bool) {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	lastHeard, idle := time.Now(), 0
	for {
		busy := heard.Load() || d.mayBeBusy(ctx, db)
		switch {
		case heard.Swap(false):
			lastHeard, idle = time.Now(), 0
		case busy:
			idle = 0
		default:
			idle++
		}
		if idle == idleProbes || time.Since(lastHeard) > longestSilence {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// mayBeBusy gives the server the benefit of the doubt where it cannot be asked.
func (d *Dialect) mayBeBusy(ctx context.Context, db *sql.DB) bool {
	if pool := db.Stats(); pool.MaxOpenConnections > 0 && pool.InUse >= pool.MaxOpenConnections {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, probeInterval)
	defer cancel()
	var statements int
	if err := db.QueryRowContext(ctx, d.BusyQuery).Scan(&statements); err != nil {
		return ctx.Err() == nil // a refusal, such as too many connections, is an answer
	}
	return statements > 0
}
