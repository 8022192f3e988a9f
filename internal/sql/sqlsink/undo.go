package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// stepsPerDelete bounds one statement of an undo.
const stepsPerDelete = 1000

// CanUndo implements [reel.Undoer].
func (s *sink) CanUndo(ctx context.Context, first reel.Mark) error {
	defer reel.Waiting(ctx, fmt.Sprintf("a look at table %q, which may be locked", s.options.Table))()
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.lookWithoutCreating(ctx)
	if err != nil {
		return err
	}
	if err := t.checkUndoable(); err != nil || !t.exists && first.Step == 0 || !t.hasMarkers {
		return err
	}
	return s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if !t.exists {
			return s.checkDropped(ctx, conn, first)
		}
		// An undo that has begun blocks the pipeline until it ends, so the grant is tried now.
		if err := sqldb.Exec(ctx, conn, "DELETE FROM "+t.Quoted+" WHERE 1 = 0"); err != nil {
			return fmt.Errorf("delete from table %q: %w", t.Name, err)
		}
		if err := s.checkNumbered(ctx, conn, first); err != nil {
			return err
		}
		return s.checkSoleWriter(ctx, conn)
	})
}

// checkNumbered fails if a step's rows do not carry its number in today's step
// column. Such steps are the old ones, so it need not read a long ledger's worth.
func (s *sink) checkNumbered(ctx context.Context, conn *sql.Conn, first reel.Mark) error {
	const mostMarkers = 50_000
	var last sql.NullInt64
	err := conn.QueryRowContext(ctx, s.markerSQL(
		"SELECT MAX(step + 0) FROM reel_commits WHERE pipeline_id = ? AND step BETWEEN ? AND ? AND state = ? AND step_column NOT IN (?, ?)"),
		first.ID, first.Step, first.Step+mostMarkers, stateCommitted, s.only.target.step.Name, noTable).Scan(&last)
	if err == nil && last.Valid && first.Step > 0 {
		return reel.Permanentf("step %d wrote to table %q without its number in %s, so its rows cannot be found: "+
			"choose later steps, or remove the rows yourself and rewind without undo", last.Int64, s.only.target.Name, s.only.target.step.Name)
	}
	return err
}

func (t *Target) checkUndoable() error {
	switch {
	case t.Upsert:
		return reel.Permanentf("table %q is written in upsert mode, which keeps no earlier rows: rewind without undo, and the records overwrite them", t.Name)
	case t.exists && t.step == nil:
		return reel.Permanentf("table %q does not say which step wrote a row: remove the rows yourself and rewind without undo; "+
			"to mend later steps, add a bigint column %s, or name one in step_column", t.Name, defaultStepColumn)
	}
	return nil
}

// checkSoleWriter fails if two pipelines number their rows in one column, where
// undoing one's step would delete the other's. It reads one marker of each.
func (s *sink) checkSoleWriter(ctx context.Context, conn *sql.Conn) error {
	t := s.only.target
	var pipeline, column, writer string
	for {
		found, err := sqldb.First(ctx, conn, s.markerSQL(
			"SELECT pipeline FROM reel_commits WHERE destination = ? AND state = ? AND pipeline > ? ORDER BY pipeline LIMIT 1"),
			[]any{t.Name, stateCommitted, pipeline}, &pipeline)
		if found && err == nil {
			err = conn.QueryRowContext(ctx, s.markerSQL(
				"SELECT step_column FROM reel_commits WHERE destination = ? AND state = ? AND pipeline = ? ORDER BY step DESC LIMIT 1"),
				t.Name, stateCommitted, pipeline).Scan(&column)
		}
		switch {
		case err != nil || !found:
			return err
		case column == t.step.Name && writer != "":
			return reel.Permanentf("pipelines %q and %q both number the rows of table %q in %s, so an undo could remove the other's: give each its own step_column",
				writer, pipeline, t.Name, column)
		case column == t.step.Name:
			writer = pipeline
		}
	}
}

// Undo implements [reel.Undoer].
func (s *sink) Undo(ctx context.Context, m reel.Mark, steps []int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.settle(ctx, m, stateCommitted); err != nil {
		return err
	}
	for part := range slices.Chunk(steps, stepsPerDelete) {
		err := s.patiently(ctx, fmt.Sprintf("the removal of rows from table %q", s.options.Table), func(ctx context.Context, conn *sql.Conn) error {
			return s.transact(ctx, conn, s.dialect.Begin(m, false), func() error { return s.only.target.deleteSteps(ctx, conn, part) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A StepFinder is a [Dialect] that can find a step's rows without an index or a scan.
type StepFinder interface {
	// RemoveStep deletes rows of a step that has so many, and reports whether that was all.
	RemoveStep(ctx context.Context, conn *sql.Conn, t *Target, column *Column, step, rows int64) (whole bool, err error)
}

// deleteReplaced removes the rows whose place the batch takes.
func (t *Target) deleteReplaced(ctx context.Context, conn *sql.Conn, b *reel.Batch) error {
	if finder, ok := t.dialect.(StepFinder); ok && b.Step.Replaced != nil && t.step != nil && !t.Upsert {
		if whole, err := finder.RemoveStep(ctx, conn, t, t.step, b.Mark.Replaces, *b.Step.Replaced); whole || err != nil {
			return err
		}
	}
	return t.deleteSteps(ctx, conn, []int64{b.Mark.Replaces})
}

func (t *Target) deleteSteps(ctx context.Context, conn *sql.Conn, steps []int64) error {
	if err := t.checkUndoable(); err != nil || !t.exists {
		return err
	}
	numbers := make([]string, len(steps))
	for i, step := range steps {
		numbers[i] = strconv.FormatInt(step, 10)
	}
	return sqldb.Exec(ctx, conn, fmt.Sprintf("DELETE FROM %s WHERE %s IN (%s)", t.Quoted, t.step.Quoted, strings.Join(numbers, ", ")))
}
