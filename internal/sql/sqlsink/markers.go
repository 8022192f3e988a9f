package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/watchdog"
)

// The markers' table is a stored format, described in docs/contributing/stored-formats.md. It
// stands in the schema of the table whose steps it marks.
const (
	markersTable   = "reel_commits"
	stateCommitted = "committed"
	stateAborted   = "aborted" // an abort marker: it keeps the key from a late writer
	// statePruned is a row whose step is -N. It stands for the markers before step
	// N, which have been removed.
	statePruned = "pruned"
	// stateKept says that the table had rows at a reset that went on from them.
	stateKept = "kept"
	// stateStrays lists keys that a step found to differ from their rows'.
	stateStrays = "strays"
	// stateSource names a table whose records an upsert has put into this one.
	stateSource = "source"
	// stateTables has the [listing] of some routed tables, and stateSpread a step's [spread].
	stateTables = "tables"
	stateSpread = "spread"
	// stateWrites says that a pipeline routes records to the table.
	stateWrites = "writes"

	longestName = 255
	// noTable is the step column of a marker that was written while the table was missing.
	noTable = "(no table)"

	// MarkerIndex lists the columns of the index that finds the newest marker.
	MarkerIndex = "destination, state, pipeline, step"
)

// noteID is the pipeline_id of a row that is no marker. It takes no step's key, and is not pruned.
func noteID(id, state string) string { return id + " " + state }

// MarkerColumns defines reel_commits, given a server's types for short text, for
// text of any length, and for a time that defaults to now.
func MarkerColumns(short, long, now string) string {
	return "pipeline_id " + short + " NOT NULL, step BIGINT NOT NULL, state " + short + " NOT NULL, pipeline " + short +
		" NOT NULL, destination " + short + " NOT NULL, step_column " + short + " NOT NULL, epoch BIGINT NOT NULL, replaces BIGINT NOT NULL, detail " +
		long + " NOT NULL, written_at " + now + ", PRIMARY KEY (pipeline_id, step)"
}

// markerSQL fills in the name of the reel_commits in the table's schema, and the server's placeholders.
func (w *tableWriter) markerSQL(query string) string {
	parts := strings.Split(query, "?")
	for i := range parts[:len(parts)-1] {
		parts[i] += w.server.Placeholder(i + 1)
	}
	return strings.Replace(strings.Join(parts, ""), markersTable, w.server.QuoteTable(w.target.markers()), 1)
}

// numberedBy is what a row of reel_commits says of the table's step column.
func (t *Target) numberedBy() string {
	switch {
	case !t.exists:
		return noTable
	case !t.Upsert && t.step != nil:
		return t.step.Name
	}
	return ""
}

// insertMarker inserts a marker that comes without rows.
func (s *sink) insertMarker(ctx context.Context, conn *sql.Conn, m reel.Mark, state string) (inserted bool, err error) {
	return s.home.insertRow(ctx, conn, m, state, s.home.target.numberedBy())
}

// insertRow waits for any open transaction that has inserted the same key.
func (w *tableWriter) insertRow(ctx context.Context, conn *sql.Conn, m reel.Mark, state, stepColumn string) (inserted bool, err error) {
	if utf8.RuneCountInString(m.Pipeline) > longestName {
		return false, reel.Permanentf("the pipeline's name is longer than %d characters: shorten it", longestName)
	}
	n, err := w.insertRows(ctx, conn, w.markerRow(m, state, stepColumn))
	return n == 1, err
}

// A markerRow has the values that are inserted into reel_commits.
type markerRow []any

func (w *tableWriter) markerRow(m reel.Mark, state, stepColumn string) markerRow {
	return markerRow{m.ID, m.Step, state, m.Pipeline, w.destination(), stepColumn, m.Epoch, m.Replaces, m.Detail}
}

// insertRows passes over those whose keys are taken.
func (w *tableWriter) insertRows(ctx context.Context, conn *sql.Conn, rows ...markerRow) (inserted int64, _ error) {
	values := strings.Repeat(", (?, ?, ?, ?, ?, ?, ?, ?, ?)", len(rows))[len(", "):]
	result, err := conn.ExecContext(ctx, w.dialect.InsertIfAbsent(w.markerSQL(
		"INSERT INTO reel_commits (pipeline_id, step, state, pipeline, destination, step_column, epoch, replaces, detail) VALUES "+values)), slices.Concat(rows...)...)
	if err != nil {
		return 0, err
	}
	watchdog.Heard(ctx)
	return result.RowsAffected()
}

// readMarker returns the marker that a clause selects, or the zero Mark for a tombstone.
func (s *sink) readMarker(ctx context.Context, conn *sql.Conn, clause string, args ...any) (m reel.Mark, err error) {
	var state string
	err = conn.QueryRowContext(ctx, s.home.markerSQL("SELECT pipeline_id, step, state, pipeline, epoch, replaces, detail FROM reel_commits WHERE "+clause), args...).
		Scan(&m.ID, &m.Step, &state, &m.Pipeline, &m.Epoch, &m.Replaces, &m.Detail)
	if err == nil && state != stateCommitted && state != stateAborted {
		err = reel.Permanentf("the marker of step %d in %s has the unknown state %q: upgrade reel", m.Step, markersTable, state)
	}
	if err != nil || state != stateCommitted {
		return reel.Mark{}, err
	}
	return m, nil
}

// prepareMarkers looks at the destination afresh, and creates reel_commits if it is missing.
func (s *sink) prepareMarkers(ctx context.Context, conn *sql.Conn) error {
	if err := s.look(ctx, conn); err != nil {
		return err
	}
	return s.home.prepareNotes(ctx, conn)
}

// Begin implements [reel.Resolver].
func (s *sink) Begin(ctx context.Context, m reel.Mark) (newest reel.Mark, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.patiently(ctx, "a lock on "+markersTable, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.prepareMarkers(ctx, conn); err != nil {
			return err
		}
		// What other workers have done to the tables meanwhile is read when they are next written.
		clear(s.tables)
		s.home.recalled = false
		if err := s.loadListings(ctx, conn, m.Pipeline); err != nil {
			return err
		}
		if m.Since > 0 {
			s.since = m.Since
			if err := s.checkAllThere(ctx, conn, reel.Mark{ID: m.ID, Step: m.Since}); err != nil {
				return err
			}
		}
		newest, err = s.readMarker(ctx, conn, "destination = ? AND state = ? AND pipeline = ? ORDER BY step DESC LIMIT 1",
			s.home.destination(), stateCommitted, m.Pipeline)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	})
	s.held = newest
	return newest, err
}

// checkHeld fails if the last marker that this sink saw is gone. A pool reconnects
// unnoticed to a server that was restored or failed over, and a step written
// there would hide from the next claim that earlier ones are missing.
func (s *sink) checkHeld(ctx context.Context, conn *sql.Conn) error {
	if s.held.Step == 0 {
		return nil
	}
	held, err := s.settled(ctx, conn, s.held.ID, s.held.Step)
	if err == nil && !held {
		return fmt.Errorf("the marker of step %d is gone from %s", s.held.Step, markersTable)
	}
	return err
}

// settled reports whether a step has a marker or a tombstone, or has been pruned.
func (s *sink) settled(ctx context.Context, conn *sql.Conn, id string, step int64) (bool, error) {
	found, err := s.home.anyMarker(ctx, conn, "pipeline_id = ? AND step = ?", id, step)
	if found || err != nil {
		return found, err
	}
	return s.home.anyMarker(ctx, conn, "pipeline_id = ? AND step < ?", id, -step)
}

func (w *tableWriter) anyMarker(ctx context.Context, conn *sql.Conn, clause string, args ...any) (bool, error) {
	return sqldb.First(ctx, conn, w.markerSQL("SELECT 1 FROM reel_commits WHERE "+clause+" LIMIT 1"), args, new(int))
}

// Resolve implements [reel.Resolver].
func (s *sink) Resolve(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settle(ctx, m, stateAborted)
}

// settle stores a marker unless its key is taken, and returns what the key then holds.
func (s *sink) settle(ctx context.Context, m reel.Mark, state string) (stored reel.Mark, err error) {
	reason := fmt.Sprintf("an open transaction that may be writing step %d to table %q", m.Step, s.options.Table)
	err = s.patiently(ctx, reason, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.prepareMarkers(ctx, conn); err != nil {
			return err
		}
		return s.transact(ctx, conn, s.dialect.Begin(m, true), func() error {
			if _, err := s.insertMarker(ctx, conn, m, state); err != nil {
				return err
			}
			stored, err = s.readMarker(ctx, conn, "pipeline_id = ? AND step = ?", m.ID, m.Step)
			return err
		})
	})
	if err != nil {
		return reel.Mark{}, err
	}
	return stored, nil
}

// Peek returns what [reel.Pipeline.Check] needs to read a sink's newest marker: a
// Begin that creates nothing. It is nil unless [New] made the sink.
func Peek(made reel.Sink) func(context.Context, reel.Mark) (reel.Mark, error) {
	s, ok := made.(*sink)
	if !ok {
		return nil
	}
	return func(ctx context.Context, m reel.Mark) (reel.Mark, error) {
		s.mu.Lock()
		err := s.lookWithoutCreating(ctx)
		marked := err == nil && s.home.target.hasMarkers
		s.mu.Unlock()
		if !marked {
			return reel.Mark{}, err
		}
		return s.Begin(ctx, m)
	}
}
