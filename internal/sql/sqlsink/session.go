package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/retry"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// session runs work on one connection that has the sink's settings, under the
// guard against a silent server. One is enough, so a pool of one works.
func (s *sink) session(ctx context.Context, work func(ctx context.Context, conn *sql.Conn) error) error {
	if err := s.connected(ctx, work); !errors.Is(err, ErrBulkBroke) {
		return err
	}
	return s.connected(ctx, work)
}

// exclusively is a session for a caller that does not hold the sink's lock.
func (s *sink) exclusively(ctx context.Context, work func(ctx context.Context, conn *sql.Conn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session(ctx, work)
}

func (s *sink) connected(ctx context.Context, work func(ctx context.Context, conn *sql.Conn) error) error {
	return s.server.Guard(ctx, s.db, func(ctx context.Context, conn *sql.Conn) error {
		if enter, leave := s.dialect.Session(); enter != "" {
			if err := sqldb.Exec(ctx, conn, enter); err != nil {
				sqlerr.Discard(conn)
				return err
			}
			defer tidy(ctx, conn, leave)
		}
		return work(ctx, conn)
	})
}

// transact commits what work does, unless it fails.
func (s *sink) transact(ctx context.Context, conn *sql.Conn, begin string, work func() error) error {
	committed := false
	defer func() {
		if !committed {
			tidy(ctx, conn, "ROLLBACK")
		}
	}()
	if err := sqldb.Exec(ctx, conn, begin); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	err := sqldb.Exec(ctx, conn, "COMMIT")
	committed = err == nil
	return err
}

// tidy runs a statement without which the connection must not be used again,
// even if ctx has ended.
func tidy(ctx context.Context, conn *sql.Conn, statement string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sqldb.IdleTransactionTimeout)
	defer cancel()
	if err := sqldb.Exec(ctx, conn, statement); err != nil {
		sqlerr.Discard(conn)
	}
}

// patiently runs work in a session until it gets past other sessions' locks,
// and says what it waits for if that takes a while.
func (s *sink) patiently(ctx context.Context, reason string, work func(ctx context.Context, conn *sql.Conn) error) error {
	defer reel.Waiting(ctx, reason)()
	for range retry.Every(50 * time.Millisecond).Tries(ctx) {
		if err := s.session(ctx, work); s.dialect.Fault(err) != Locked {
			return err
		}
	}
	return ctx.Err()
}
