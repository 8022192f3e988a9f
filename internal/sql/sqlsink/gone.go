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

// checkAllThere is [tableWriter.checkDropped] for all of the sink's tables. The listings are loaded.
func (s *sink) checkAllThere(ctx context.Context, conn *sql.Conn, first reel.Mark) error {
	filled := s.filledTables()
	if len(filled) == 0 {
		return s.home.checkDropped(ctx, conn, first)
	}
	names, err := s.readCatalog(ctx, conn, s.pattern.Name)
	for i := 0; i < len(filled) && err == nil; i++ {
		if _, there := names[s.fold(filled[i].place())]; !there {
			err = filled[i].dropped()
		}
	}
	return err
}

// checkDropped fails if the table is missing although the steps of first.ID, from
// first.Step on, have written to it. Made again, it would look whole without their rows.
func (w *tableWriter) checkDropped(ctx context.Context, conn *sql.Conn, first reel.Mark) error {
	if w.target.exists || !w.home.target.hasMarkers {
		return nil
	}
	if filled, err := w.wasFilled(ctx, conn, first); err != nil || !filled {
		return err
	}
	// Another worker may have created it since the last look.
	if err := w.look(ctx, conn); err != nil || w.target.exists {
		return err
	}
	return w.dropped()
}

func (w *tableWriter) dropped() error {
	mend := "put it back and run again"
	if w.isRouted() {
		mend += " (an empty table of that name will do, to give its rows up)"
	}
	return fmt.Errorf("%w: table %q, which holds earlier steps, has been dropped or renamed, or this user can no longer see it; %s, %s",
		reel.ErrChanged, w.name, mend, startAgain)
}

// wasFilled reports whether the markers tell of rows in the table, from the step first on.
func (w *tableWriter) wasFilled(ctx context.Context, conn *sql.Conn, first reel.Mark) (bool, error) {
	if w.routes() {
		return w.listing.Filled, nil
	}
	const steps = "pipeline_id = ? AND step >= ? AND state = ? AND destination = ? AND step_column <> ?"
	kept, err := w.anyMarker(ctx, conn, steps, noteID(first.ID, stateKept), first.Step, stateKept, w.destination(), noTable)
	if err != nil || kept {
		return kept, err
	}
	args := []any{first.ID, first.Step, stateCommitted, w.destination(), noTable}
	if existed, err := w.anyMarker(ctx, conn, steps, args...); err != nil || !existed {
		return false, err
	}
	// Not every marker tells whether there was a table, and one without rows is no loss.
	if filled, err := w.anyMarker(ctx, conn, steps+" AND detail NOT LIKE ?", append(args, `%"written":0}`)...); err != nil || filled {
		return filled, err
	}
	return w.anyMarker(ctx, conn, "pipeline_id = ? AND step < 0", first.ID) // pruned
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
