package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// markersPerDelete bounds one transaction of pruning.
const markersPerDelete = 5000

// Markers implements [reel.MarkerKeeper].
func (s *sink) Markers(ctx context.Context, first reel.Mark) (markers []reel.Mark, err error) {
	err = s.exclusively(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.look(ctx, conn); err != nil || !s.home.target.hasMarkers {
			return err
		}
		m := reel.Mark{ID: first.ID}
		return sqldb.Each(ctx, conn,
			s.home.markerSQL("SELECT step, pipeline, epoch, replaces, detail FROM reel_commits WHERE pipeline_id = ? AND step >= ? AND state = ? ORDER BY step"),
			[]any{first.ID, first.Step, stateCommitted}, []any{&m.Step, &m.Pipeline, &m.Epoch, &m.Replaces, &m.Detail},
			func() { markers = append(markers, m) })
	})
	return markers, err
}

// Prune implements [reel.MarkerKeeper]. Tombstones stay for ever, as each is all
// that keeps a frozen worker from committing; only a failure leaves one.
func (s *sink) Prune(ctx context.Context, first reel.Mark) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.patiently(ctx, "the removal of old markers from "+markersTable, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.look(ctx, conn); err != nil || !s.home.target.hasMarkers {
			return err
		}
		for more := true; more; {
			part := first
			err := conn.QueryRowContext(ctx, s.home.markerSQL(fmt.Sprintf(
				"SELECT step FROM reel_commits WHERE pipeline_id = ? AND step < ? AND state = ? ORDER BY step LIMIT 1 OFFSET %d", markersPerDelete)),
				first.ID, first.Step, stateCommitted).Scan(&part.Step)
			if more = err == nil; !more && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			if err := s.pruneBefore(ctx, conn, part); err != nil {
				return err
			}
		}
		return nil
	})
	if reel.IsPermanent(err) {
		return fmt.Errorf("%w; pruning needs DELETE on %s", err, markersTable)
	}
	return err
}

// pruneBefore puts one row in the place of the markers before m, and of the row
// that the last pruning left.
func (s *sink) pruneBefore(ctx context.Context, conn *sql.Conn, m reel.Mark) error {
	bound := reel.Mark{Pipeline: m.Pipeline, ID: m.ID, Step: -m.Step}
	return s.transact(ctx, conn, s.dialect.Begin(bound, false), func() error {
		if _, err := s.insertMarker(ctx, conn, bound, statePruned); err != nil {
			return err
		}
		if err := s.pruneSpreads(ctx, conn, m); err != nil {
			return err
		}
		_, err := conn.ExecContext(ctx, s.home.markerSQL("DELETE FROM reel_commits WHERE pipeline_id = ? AND step > ? AND step < ? AND state <> ?"),
			m.ID, bound.Step, m.Step, stateAborted)
		return err
	})
}
