package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/watchdog"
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

// Guard runs work on one connection and classifies its error. While nothing is
// [watchdog.Heard], it asks the server over a second connection whether it is busy with
// a long statement. If for 15 to 30 seconds it is not, or does not say, Guard cancels
// work's context and returns [ErrSilent].
func (d *Dialect) Guard(ctx context.Context, db *sql.DB, work func(context.Context, *sql.Conn) error) error {
	err := d.watched(ctx, db, func(ctx context.Context) error {
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return work(ctx, conn)
	})
	sqlerr.Reconnect(ctx, db, err)
	return d.Classify(err)
}

func (d *Dialect) watched(ctx context.Context, db *sql.DB, work func(ctx context.Context) error) error {
	if d.BusyQuery == "" {
		return work(ctx)
	}
	ctx, stop := watchdog.Watchdog{
		Every: probeInterval, Checks: idleProbes, Longest: longestSilence,
		Probe: func(ctx context.Context) bool { return d.mayBeBusy(ctx, db) },
	}.Watch(ctx, func() error { return ErrSilent })
	defer stop()
	err := work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), ErrSilent) {
		return ErrSilent
	}
	return err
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
