package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"math"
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
	s.asked = first
	if err := s.lookWithoutCreating(ctx); err != nil {
		return err
	}
	t := s.home.target
	if err := t.checkUndoable(); err != nil || !t.exists && first.Step == 0 || !t.hasMarkers {
		return err
	}
	return s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
		writers, err := s.tablesSince(ctx, conn, first)
		for i := 0; i < len(writers) && err == nil; i++ {
			err = writers[i].canUndo(ctx, conn, first)
		}
		switch {
		case err != nil:
			return err
		case len(writers) == 0:
			return s.checkNumbered(ctx, conn, first, t.stepName)
		case writers[0].target.exists:
			return s.checkNumbered(ctx, conn, first, writers[0].target.step.Name)
		}
		return nil
	})
}

func (w *tableWriter) canUndo(ctx context.Context, conn *sql.Conn, first reel.Mark) error {
	if err := w.checkDropped(ctx, conn, first); err != nil || !w.target.exists {
		return err
	}
	t := w.target
	if err := t.checkUndoable(); err != nil {
		return err
	}
	// An undo that has begun blocks the pipeline until it ends, so the grant is tried now.
	if err := sqldb.Exec(ctx, conn, "DELETE FROM "+t.Quoted+" WHERE 1 = 0"); err != nil {
		return fmt.Errorf("delete from table %q: %w", t.Name, err)
	}
	return w.checkSoleWriter(ctx, conn)
}

// checkNumbered fails if a step's rows do not carry its number in today's step
// column. With one table such steps are the old ones, so it need not read a long ledger's worth.
func (s *sink) checkNumbered(ctx context.Context, conn *sql.Conn, first reel.Mark, column string) error {
	const mostMarkers = 50_000
	last := first.Step + mostMarkers
	if s.routes() {
		last = math.MaxInt64
	}
	var unnumbered sql.NullInt64
	err := conn.QueryRowContext(ctx, s.home.markerSQL(
		"SELECT MAX(step + 0) FROM reel_commits WHERE pipeline_id = ? AND step BETWEEN ? AND ? AND state = ? AND LOWER(step_column) NOT IN (LOWER(?), ?)"),
		first.ID, first.Step, last, stateCommitted, column, noTable).Scan(&unnumbered)
	if err == nil && unnumbered.Valid && first.Step > 0 {
		return reel.Permanentf("step %d wrote to table %q without its number in %s, so its rows cannot be found: "+
			"choose later steps, or remove the rows yourself and rewind without undo", unnumbered.Int64, s.home.destination(), column)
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

// A tableUser is a pipeline that writes to a table, and the column in which it last numbered its rows.
type tableUser struct{ pipeline, column string }

// users lists the pipelines that have written to the table, by name or by a pattern. It reads one row of each.
func (w *tableWriter) users(ctx context.Context, conn *sql.Conn) (users []tableUser, _ error) {
	for _, state := range []string{stateCommitted, stateWrites} {
		for u := (tableUser{}); w.target.hasMarkers; users = append(users, u) {
			found, err := sqldb.First(ctx, conn, w.markerSQL(
				"SELECT pipeline FROM reel_commits WHERE destination = ? AND state = ? AND pipeline > ? ORDER BY pipeline LIMIT 1"),
				[]any{w.destination(), state, u.pipeline}, &u.pipeline)
			if found && err == nil {
				err = conn.QueryRowContext(ctx, w.markerSQL("SELECT step_column FROM reel_commits WHERE "+noteRows+" ORDER BY step DESC LIMIT 1"),
					w.destination(), state, u.pipeline).Scan(&u.column)
			}
			if err != nil {
				return nil, err
			} else if !found {
				break
			}
		}
	}
	return users, nil
}

// checkSoleWriter fails if two pipelines number their rows in one column, where
// undoing one's step would delete the other's.
func (w *tableWriter) checkSoleWriter(ctx context.Context, conn *sql.Conn) error {
	t := w.target
	users, err := w.users(ctx, conn)
	users = slices.DeleteFunc(users, func(u tableUser) bool { return u.column != t.step.Name })
	for _, u := range users {
		if u != users[0] {
			return reel.Permanentf("pipelines %q and %q both number the rows of table %q in %s, so an undo could remove the other's: give each its own step_column",
				users[0].pipeline, u.pipeline, t.Name, u.column)
		}
	}
	return err
}

// Undo implements [reel.Undoer]. Each step leaves all its tables at once. The
// newest go first, as their rows may refer to those of older ones.
func (s *sink) Undo(ctx context.Context, m reel.Mark, steps []int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.settle(ctx, m, stateCommitted); err != nil || len(steps) == 0 {
		return err
	}
	steps = slices.Sorted(slices.Values(steps))
	reason := fmt.Sprintf("the removal of rows from table %q", s.options.Table)
	var writers []*tableWriter
	err := s.patiently(ctx, reason, func(ctx context.Context, conn *sql.Conn) (err error) {
		if writers, err = s.tablesSince(ctx, conn, reel.Mark{Pipeline: m.Pipeline, ID: m.ID, Step: steps[0]}); err == nil {
			writers, err = s.childrenFirst(ctx, conn, writers)
		}
		return err
	})
	for end := len(steps); end > 0 && err == nil; end -= stepsPerDelete {
		err = s.patiently(ctx, reason, func(ctx context.Context, conn *sql.Conn) error {
			return s.transact(ctx, conn, s.dialect.Begin(m, false), func() (err error) {
				for i := 0; i < len(writers) && err == nil; i++ {
					err = writers[i].target.deleteSteps(ctx, conn, steps[max(0, end-stepsPerDelete):end])
				}
				return err
			})
		})
	}
	return err
}

// A StepFinder is a [Dialect] that can find a step's rows without an index or a scan.
type StepFinder interface {
	// RemoveStep deletes rows of a step that has so many, and reports whether that was all.
	RemoveStep(ctx context.Context, conn *sql.Conn, t *Target, column *Column, step, rows int64) (whole bool, err error)
}

// deleteReplaced removes the rows of a step, whose number may be known.
func (t *Target) deleteReplaced(ctx context.Context, conn *sql.Conn, step int64, rows *int64) error {
	if finder, ok := t.dialect.(StepFinder); ok && rows != nil && t.step != nil && !t.Upsert {
		if whole, err := finder.RemoveStep(ctx, conn, t, t.step, step, *rows); whole || err != nil {
			return err
		}
	}
	return t.deleteSteps(ctx, conn, []int64{step})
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
