package sqlsink_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func TestReadOnlyIsNoReject(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int)")
		s.pool.SetMaxOpenConns(1)
		w := s.begin(sqlsink.Options{})
		_, err := s.pool.Exec(s.pick("SET default_transaction_read_only = on", "SET SESSION TRANSACTION READ ONLY", "PRAGMA query_only = 1"))
		s.must(err)
		b := w.batch(numbered(`{"id":#}`, 1, 5)...)
		if err := w.Write(s.Context(), b); err == nil || reel.IsPermanent(err) {
			s.Fatalf("got %v, want an error that is retried", err)
		}
		s.must(w.Write(s.Context(), b)) // on a new connection, which can write
		s.expect("SELECT count(*) FROM t", "5")
	})
}

func TestUserWithoutCreateRights(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY)")
		s.begin(sqlsink.Options{})
		s.asUser("GRANT SELECT, INSERT, UPDATE ON t TO #; GRANT SELECT, INSERT ON reel_commits TO #")
		if s.kind == "postgres" {
			s.exec("REVOKE TEMP ON DATABASE " + s.query("SELECT current_database()") + " FROM PUBLIC")
		}
		s.begin(sqlsink.Options{Upsert: true}).write(numbered(`{"id":#}`, 1, bulk)...)
		if r := s.begin(sqlsink.Options{}).rejects(numbered(`{"id":#}`, 1, 1000)...); len(r) != bulk {
			s.Errorf("got %d rejects, want %d", len(r), bulk)
		}
	}, "postgres", "mysql", "mariadb")
}

// A session that waits for COPY data is not idle, so the server never ends it.
func TestWorkerFrozenInCopy(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out the 20 seconds that a worker may freeze")
	}
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int)")
		w := s.begin(sqlsink.Options{})
		ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
		defer cancel()
		frozen, err := s.admin.Conn(ctx)
		s.must(err)
		defer frozen.Close()
		_, err = frozen.ExecContext(ctx, "BEGIN; SET LOCAL application_name = 'reel "+w.mark.ID+" step 1'; "+
			"INSERT INTO reel_commits VALUES ('"+w.mark.ID+"', 1, 'committed', 'p', 't', '', 1, 0, '')")
		s.must(err)
		data, feed := io.Pipe()
		ended := make(chan error)
		go func() {
			ended <- frozen.Raw(func(conn any) error {
				_, err := conn.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, data, "COPY t FROM STDIN")
				return err
			})
		}()
		m, err := w.Resolve(ctx, w.batch().Mark)
		feed.Close()
		if copyErr := <-ended; err != nil || m != (reel.Mark{}) || copyErr == nil || errors.Is(copyErr, context.DeadlineExceeded) {
			s.Errorf("Resolve returned %+v, %v, and the frozen COPY %v", m, err, copyErr)
		}
	}, "postgres")
}
