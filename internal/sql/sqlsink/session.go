package sqlsink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/retry"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/watchdog"
)

// session runs work on one connection that has the sink's settings, under the
// guard against a silent server. One is enough, so a pool of one works.
func (s *sink) session(ctx context.Context, work func(ctx context.Context, conn *sql.Conn) error) error {
	if err := s.connected(ctx, work); !errors.Is(err, ErrBulkBroke) {
		return err
	}
	return s.connected(ctx, work)
}

func (s *sink) connected(ctx context.Context, work func(ctx context.Context, conn *sql.Conn) error) error {
	return s.server.Guard(ctx, s.db, func(ctx context.Context) error {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		if enter, leave := s.dialect.Session(); enter != "" {
			if err := Exec(ctx, conn, enter); err != nil {
				discard(conn)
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
	if err := Exec(ctx, conn, begin); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	err := Exec(ctx, conn, "COMMIT")
	committed = err == nil
	return err
}

// tidy runs a statement without which the connection must not be used again,
// even if ctx has ended.
func tidy(ctx context.Context, conn *sql.Conn, statement string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sqldb.IdleTransactionTimeout)
	defer cancel()
	if err := Exec(ctx, conn, statement); err != nil {
		discard(conn)
	}
}

func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // the error closes the connection
}

// Exec runs a statement and tells the guard that the server has answered.
func Exec(ctx context.Context, conn *sql.Conn, statement string) error {
	_, err := conn.ExecContext(ctx, statement)
	watchdog.Heard(ctx)
	return err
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
