package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/reel/reel"
)

const startAgain = "or write all its rows again with `reel reset --to-earliest`"

// checkDropped fails if the table is missing although the steps of first.ID, from
// first.Step on, have written to it. Made again, it would look whole without their rows.
func (s *sink) checkDropped(ctx context.Context, conn *sql.Conn, first reel.Mark) error {
	if s.only.target.exists || !s.only.target.hasMarkers {
		return nil
	}
	if filled, err := s.wasFilled(ctx, conn, first); err != nil || !filled {
		return err
	}
	// Another worker may have created it since the last look.
	if err := s.look(ctx, conn); err != nil || s.only.target.exists {
		return err
	}
	return s.dropped()
}

func (s *sink) dropped() error {
	return fmt.Errorf("%w: table %q, which holds earlier steps, has been dropped or renamed, or this user can no longer see it; "+
		"put it back and run again, %s", reel.ErrChanged, s.options.Table, startAgain)
}

// wasFilled reports whether the markers tell of rows in the table, from the step first on.
func (s *sink) wasFilled(ctx context.Context, conn *sql.Conn, first reel.Mark) (bool, error) {
	const steps = "pipeline_id = ? AND step >= ? AND state = ? AND destination = ? AND step_column <> ?"
	kept, err := s.anyMarker(ctx, conn, steps, noteID(first.ID, stateKept), first.Step, stateKept, s.only.target.Name, noTable)
	if err != nil || kept {
		return kept, err
	}
	args := []any{first.ID, first.Step, stateCommitted, s.only.target.Name, noTable}
	if existed, err := s.anyMarker(ctx, conn, steps, args...); err != nil || !existed {
		return false, err
	}
	// Not every marker tells whether there was a table, and one without rows is no loss.
	if filled, err := s.anyMarker(ctx, conn, steps+" AND detail NOT LIKE ?", append(args, `%"written":0}`)...); err != nil || filled {
		return filled, err
	}
	return s.anyMarker(ctx, conn, "pipeline_id = ? AND step < 0", first.ID) // pruned
}

// noteFile remembers which file the database is, if it is one.
func (s *sink) noteFile(ctx context.Context, conn *sql.Conn) (err error) {
	files, ok := s.dialect.(Files)
	if !ok || s.file != nil {
		return nil
	}
	if s.path, err = files.Path(ctx, conn); err == nil && s.path != "" {
		s.file, _ = os.Stat(s.path) // checkFile reports one that is gone
	}
	return err
}

// checkFile fails if the database's file has lost its name. An open connection
// would go on writing to it, and nobody could read that.
func (s *sink) checkFile() error {
	if s.path == "" {
		return nil
	}
	now, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(s.file, now) {
		return fmt.Errorf("%w: the file %s has been deleted, moved or replaced while it was open; put it in place and run again, %s",
			reel.ErrChanged, s.path, startAgain)
	}
	return err
}
