package reel

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/sql/sqlerr"
)

// A Ledger records the steps of any number of pipelines in plain SQL tables.
// It is safe for concurrent use, by goroutines and by processes.
type Ledger struct {
	db      *sql.DB
	dialect *dialect
	// outdated is set while the tables may have an older format, which the first change upgrades.
	outdated atomic.Bool
}

// OpenLedger returns the ledger in db, which is SQLite, PostgreSQL, MySQL or
// MariaDB, creating or upgrading its tables if need be. It refuses a ledger
// that a newer version of reel has upgraded. The caller owns db and closes it.
func OpenLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	return openLedger(ctx, db, func(ctx context.Context, l *Ledger) error { return migrate(ctx, l.db, l.dialect) })
}

// FindLedger is [OpenLedger] for those who only look: it creates nothing, and reads
// an older format as it is until something is changed. If db holds no ledger, the
// error matches [ErrNotStarted].
func FindLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	return openLedger(ctx, db, func(ctx context.Context, l *Ledger) error {
		var version int64
		switch err := db.QueryRowContext(ctx, versionQuery).Scan(&version); {
		case isRefusal(err):
			return fmt.Errorf("%w: this user finds no ledger in the database (%w); `reel run` creates it", ErrNotStarted, err)
		case err != nil:
			return err
		case version > 0 && version < ledgerVersion:
			l.outdated.Store(true)
			return nil
		}
		return migrate(ctx, db, l.dialect)
	})
}

func openLedger(ctx context.Context, db *sql.DB, prepare func(context.Context, *Ledger) error) (_ *Ledger, err error) {
	l := &Ledger{db: db}
	if l.dialect, err = detectDialect(ctx, db); err == nil {
		err = prepare(ctx, l)
	}
	if err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	return l, nil
}

// ledgerTimeout ends a transaction on a server that has stopped answering. It
// outlasts the two transactions of a frozen worker, its step and its heartbeat,
// which a server ends after 20 s each and for which this one may be waiting.
const ledgerTimeout = 45 * time.Second

// A book is one pipeline's part of a ledger.
type book struct {
	*Ledger
	pipeline string
	// offsets is set if the pipeline mirrors its steps in kfk_offset.
	offsets *offsetTable
}

// view runs read on one snapshot of the book, without blocking writers.
func (b book) view(ctx context.Context, read func(*bookTx) error) error {
	return b.transact(ctx, &b.dialect.snapshot, func(tx *bookTx) error {
		if b.outdated.Load() {
			var version int64
			if _, err := tx.one(versionQuery, nil, &version); err != nil {
				return err
			}
			tx.lacksAdded = version < ledgerVersion
		}
		if err := tx.loadEntry(""); err != nil {
			return err
		}
		return read(tx)
	})
}

// update runs change while it holds the lock on the pipeline's row. Every
// change to a pipeline goes through here, so they happen one after another and
// each sees all that came before it.
func (b book) update(ctx context.Context, change func(*bookTx) error) error {
	locked := sync.OnceFunc(Waiting(ctx, b.dialect.lock))
	defer locked()
	return b.transact(ctx, &b.dialect.update, func(tx *bookTx) error {
		if err := tx.exec(b.dialect.beginUpdate); err != nil {
			return err
		}
		if err := tx.loadEntry(b.dialect.lockRow); err != nil {
			return err
		}
		locked()
		before := tx.entry
		if err := change(tx); err != nil || tx.entry == before {
			return err
		}
		return tx.saveEntry()
	})
}

func (b book) transact(ctx context.Context, options *sql.TxOptions, body func(*bookTx) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	defer func() { sqlerr.Reconnect(ctx, b.db, err) }()
	defer Waiting(ctx, "the ledger")()
	if b.outdated.Load() && options != &b.dialect.snapshot {
		if err := migrate(ctx, b.db, b.dialect); err != nil {
			return ledgerError(err)
		}
		b.outdated.Store(false)
	}
	tx, err := b.db.BeginTx(ctx, options)
	if err != nil {
		return ledgerError(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := body(&bookTx{book: b, ctx: ctx, tx: tx}); err != nil {
		return err
	}
	return ledgerError(tx.Commit())
}

// A bookTx is a transaction on a book. Its statements are written once for all
// servers: ? is an argument, @pipeline the book's name, @now the server's clock.
type bookTx struct {
	book
	ctx   context.Context
	tx    *sql.Tx
	entry entry
	// lacksAdded is set in a view of an older format.
	lacksAdded bool
}

func (tx *bookTx) bind(statement string, args []any) (string, []any) {
	if statement = strings.ReplaceAll(statement, "@now", tx.dialect.now); tx.lacksAdded {
		statement = withoutAdded(statement)
	}
	var text strings.Builder
	var bound []any
	for {
		at := strings.IndexAny(statement, "?@")
		if at < 0 {
			return text.String() + statement, bound
		}
		text.WriteString(statement[:at])
		if rest, ok := strings.CutPrefix(statement[at:], "@pipeline"); ok {
			bound, statement = append(bound, tx.pipeline), rest
		} else if statement[at] == '@' { // one of the server's own variables
			text.WriteByte('@')
			statement = statement[at+1:]
			continue
		} else {
			bound, statement = append(bound, tx.dialect.argument(args[0])), statement[at+1:]
			args = args[1:]
		}
		text.WriteString(tx.dialect.placeholder(len(bound)))
	}
}

func (tx *bookTx) exec(statement string, args ...any) error {
	if statement == "" {
		return nil
	}
	statement, args = tx.bind(statement, args)
	_, err := tx.tx.ExecContext(tx.ctx, statement, args...)
	return ledgerError(err)
}

// each calls visit for every row, after scanning the row into fields.
func (tx *bookTx) each(query string, args, fields []any, visit func()) error {
	query, args = tx.bind(query, args)
	rows, err := tx.tx.QueryContext(tx.ctx, query, args...)
	if err != nil {
		return ledgerError(err)
	}
	defer rows.Close()
	for i, field := range fields {
		fields[i] = tx.dialect.field(field)
	}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return ledgerError(err)
		}
		visit()
	}
	return ledgerError(rows.Err())
}

// one scans the query's only row into fields, and reports whether it has one.
func (tx *bookTx) one(query string, args []any, fields ...any) (found bool, err error) {
	err = tx.each(query, args, fields, func() { found = true })
	return found, err
}

// insert adds rows to a table whose first column is the pipeline's name, in
// statements small enough for every server's limits on arguments and packets.
func (tx *bookTx) insert(table, columns string, rows [][]any) error {
	const mostRows, mostBytes = 200, 1 << 20
	for len(rows) > 0 {
		var tuples []string
		var args []any
		for size := 0; len(rows) > 0 && len(tuples) < mostRows && size < mostBytes; rows = rows[1:] {
			tuples = append(tuples, "(@pipeline, "+placeholders(len(rows[0]))+")")
			args = append(args, rows[0]...)
			for _, value := range rows[0] {
				data, _ := value.([]byte)
				size += len(data)
			}
		}
		statement := "INSERT INTO " + table + " (pipeline, " + columns + ") VALUES " + strings.Join(tuples, ", ")
		if err := tx.exec(statement, args...); err != nil {
			return err
		}
	}
	return nil
}

func placeholders(n int) string { return "?" + strings.Repeat(", ?", n-1) }

func list(values ...any) []any { return values }

func ledgerError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("ledger: no answer in time: %w", err)
	case isRefusal(err):
		return Permanentf("ledger: %w; check its tables and the user's rights to them", err)
	case sqlerr.Of(err).Passes():
		return fmt.Errorf("ledger: %w", err)
	}
	return Unknown(fmt.Errorf("ledger: %w", err))
}
