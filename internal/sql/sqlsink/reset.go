package sqlsink

import (
	"context"
	"database/sql"
	"errors"

	"github.com/reel/reel"
)

// CheckOutput implements [reel.Resetter].
func (s *sink) CheckOutput(ctx context.Context, first reel.Mark, written bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t, err := s.lookWithoutCreating(ctx); {
	case err != nil || t.exists:
		return err
	case written:
		return s.dropped()
	case !t.hasMarkers:
		return nil
	}
	return s.session(ctx, func(ctx context.Context, conn *sql.Conn) error { return s.checkDropped(ctx, conn, first) })
}

// Reset implements [reel.Resetter].
func (s *sink) Reset(ctx context.Context, start reel.Mark, keepsOutput bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.patiently(ctx, "a lock on "+markersTable, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.prepareMarkers(ctx, conn); err != nil {
			return err
		}
		if !keepsOutput {
			return s.forgetStrays(ctx, conn, start)
		}
		return s.noteKept(ctx, conn, start)
	})
}

// noteKept records that the table has rows at a start step, which no marker from there on tells.
func (s *sink) noteKept(ctx context.Context, conn *sql.Conn, start reel.Mark) error {
	if !s.only.target.exists {
		return nil
	}
	// A table that the user may not read is taken to have some.
	err := conn.QueryRowContext(ctx, "SELECT 1 FROM "+s.only.target.Quoted+" LIMIT 1").Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	start.ID = noteID(start.ID, stateKept)
	_, err = s.insertMarker(ctx, conn, start, stateKept)
	return err
}
