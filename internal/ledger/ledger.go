// Package ledger holds the tables in which pipelines record their steps, and every
// transaction on them. It knows nothing of sources and sinks.
//
// The commit protocol's transactions are [Client.Claim] (claim.go), [Client.Intend]
// and [Client.Finish] (commit.go). rewind.go has those that go back, and plan.go the
// views that come before them. The tables are in schema.go.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/sql/dialect"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// Errors that callers act on.
var (
	// ErrChanged means that a pipeline is not made of what the ledger has recorded.
	ErrChanged = errors.New("the pipeline has changed")
	// ErrNotStarted means that the ledger has no pipeline of that name.
	ErrNotStarted = errors.New("the pipeline has not run yet")
	// ErrStale means that the ledger has moved on since the worker's claim. Nothing
	// is wrong: the worker claims again.
	ErrStale = errors.New("the ledger has changed since the claim")
)

// A Ledger is the tables in one database. It is safe for concurrent use.
type Ledger struct {
	db      *sql.DB
	dialect *dialect.Dialect
	// outdated is set while the tables may have an older format, which the first change upgrades.
	outdated atomic.Bool
}

// Open returns the ledger in db, creating or upgrading its tables if need be.
func Open(ctx context.Context, db *sql.DB) (*Ledger, error) {
	d, err := dialect.Detect(ctx, db)
	if err != nil {
		return nil, err
	}
	l := &Ledger{db: db, dialect: d}
	return l, l.migrate(ctx)
}

// Find returns the ledger in db, and changes nothing.
func Find(ctx context.Context, db *sql.DB) (*Ledger, error) {
	d, err := dialect.Detect(ctx, db)
	if err != nil {
		return nil, err
	}
	l := &Ledger{db: db, dialect: d}
	var version int
	switch err := db.QueryRowContext(ctx, versionQuery).Scan(&version); {
	case dialect.IsRefusal(err):
		return nil, fmt.Errorf("%w: this user finds no ledger in the database (%w); `reel run` creates it", ErrNotStarted, err)
	case err != nil:
		return nil, err
	case version == 0 || version > len(migrations): // its creation was cut short, or it is refused
		return l, l.migrate(ctx)
	}
	l.outdated.Store(version < len(migrations))
	return l, nil
}

// A Client works on one pipeline's part of a ledger. Each of its methods is one
// transaction, unless it says otherwise.
type Client struct {
	Ledger   *Ledger
	Pipeline string
	// Waiting is told what a transaction waits for, until done is called.
	Waiting func(ctx context.Context, reason string) (done func())
	// Worker names the process in its claims, heartbeats and steps, and Revision
	// what shapes its output. A client that only reads needs neither.
	Worker, Revision string

	hook Hook
	// adopted is set once the hook has taken over what it found at the first claim.
	adopted bool
}

// view runs read on one snapshot of the pipeline, without blocking writers.
func view[T any](ctx context.Context, c *Client, read func(*Tx) (T, error)) (result T, err error) {
	err = c.transact(ctx, &c.Ledger.dialect.Snapshot, func(tx *Tx) (err error) {
		if c.Ledger.outdated.Load() {
			var version int
			if _, err := tx.One(versionQuery, nil, &version); err != nil {
				return err
			}
			if version < len(migrations) {
				tx.oldVersion = version
			}
		}
		if err := tx.loadEntry(""); err != nil {
			return err
		}
		result, err = read(tx)
		return err
	})
	return result, err
}

// update runs change while it holds the lock on the pipeline's row. Every
// change to a pipeline goes through here, so they happen one after another and
// each sees all that came before it.
func (c *Client) update(ctx context.Context, change func(*Tx) error) error {
	d := c.Ledger.dialect
	begin, lock := d.BeginUpdate, "the ledger to lock the pipeline's row"
	if d.LockRow == "" { // the first write locks the file, whether or not it finds a row
		begin = "UPDATE reel_pipelines SET last_step = last_step WHERE 0"
		lock = "the write lock on the ledger's file: wake or end a frozen process that holds it"
	}
	locked := sync.OnceFunc(c.Waiting(ctx, lock))
	defer locked()
	return c.transact(ctx, &d.Update, func(tx *Tx) error {
		if err := tx.Exec(begin); err != nil {
			return err
		}
		if err := tx.loadEntry(d.LockRow); err != nil {
			return err
		}
		locked()
		before := tx.Entry
		if err := change(tx); err != nil || tx.Entry == before {
			return err
		}
		return tx.saveEntry()
	})
}

// timeout ends a transaction on a server that has stopped answering. It
// outlasts the two transactions of a frozen worker, its step and its heartbeat,
// which a server ends after 20 s each and for which this one may be waiting.
const timeout = 45 * time.Second

func (c *Client) transact(ctx context.Context, options *sql.TxOptions, body func(*Tx) error) (err error) {
	l := c.Ledger
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer func() { sqlerr.Reconnect(ctx, l.db, err) }()
	defer c.Waiting(ctx, "the ledger")()
	if l.outdated.Load() && !options.ReadOnly {
		if err := l.migrate(ctx); err != nil {
			return classify(err)
		}
		l.outdated.Store(false)
	}
	tx, err := l.db.BeginTx(ctx, options)
	if err != nil {
		return classify(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := body(&Tx{Dialect: l.dialect, client: c, ctx: ctx, tx: tx}); err != nil {
		return err
	}
	return classify(tx.Commit())
}
