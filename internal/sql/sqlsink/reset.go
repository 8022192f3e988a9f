package sqlsink

import (
	"context"
	"database/sql"
	"errors"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
)

// CheckOutput implements [reel.Resetter].
func (s *sink) CheckOutput(ctx context.Context, first reel.Mark, written bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.lookWithoutCreating(ctx); err != nil || s.home.target.exists {
		return err
	}
	if written && (!s.routes() || s.home.target.Schema == "") { // only a missing file has no schema
		return s.home.dropped()
	} else if !written && !s.home.target.hasMarkers {
		return nil
	}
	return s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.loadListings(ctx, conn, first.Pipeline); err != nil {
			return err
		}
		if written && len(s.tables) == 0 {
			return s.checkAnyThere(ctx, conn)
		}
		return s.checkAllThere(ctx, conn, first)
	})
}

// checkAnyThere is all that can be checked once the listings have gone with the markers.
func (s *sink) checkAnyThere(ctx context.Context, conn *sql.Conn) error {
	names, err := s.readCatalog(ctx, conn, s.pattern.Name)
	if err != nil {
		return err
	}
	for name := range names {
		if !isOwn(name.Name) && (route.Varies(s.pattern.Schema) || name.Schema == s.dialect.Fold(s.home.target.Schema)) {
			return nil
		}
	}
	return s.home.dropped()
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
			return s.forget(ctx, conn, start.Pipeline)
		}
		return s.noteKept(ctx, conn, start)
	})
}

// forget removes the notes that were about the output which a reset gives up.
func (s *sink) forget(ctx context.Context, conn *sql.Conn, pipeline string) error {
	if err := s.loadListings(ctx, conn, pipeline); err != nil {
		return err
	}
	noted := []*tableWriter{s.home}
	if s.options.Upsert {
		filled := s.filledTables()
		if err := s.lookAt(ctx, conn, filled...); err != nil {
			return err
		}
		noted = append(filled, s.home) // the listings go last, so that a second try finds the same tables
	}
	for _, w := range noted {
		for _, state := range []string{stateStrays, stateSource, stateTables} {
			if !w.target.hasMarkers {
				break
			}
			if err := w.forgetNotes(ctx, conn, pipeline, state); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteKept records that the table has rows at a start step, which no marker from there on tells.
// The listings of routed tables outlast a reset by themselves.
func (s *sink) noteKept(ctx context.Context, conn *sql.Conn, start reel.Mark) error {
	if !s.home.target.exists {
		return nil
	}
	// A table that the user may not read is taken to have some.
	err := conn.QueryRowContext(ctx, "SELECT 1 FROM "+s.home.target.Quoted+" LIMIT 1").Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	start.ID = noteID(start.ID, stateKept)
	_, err = s.insertMarker(ctx, conn, start, stateKept)
	return err
}
