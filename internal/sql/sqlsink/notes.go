package sqlsink

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A note is a row of reel_commits that is no marker, and says something about one
// table. It stands in that table's schema, takes no step's key, and is not pruned.

// noteRows goes by the pipeline's name, so that notes outlast a lost ledger.
const noteRows = "destination = ? AND state = ? AND pipeline = ?"

// destination is what the notes call the table.
func (w *tableWriter) destination() string { return w.target.Name }

func withDetail(m reel.Mark, detail string) reel.Mark {
	m.Detail = detail
	return m
}

// storeNote stores m.Detail as a note about the table, unless the step m has left one in that state.
func (w *tableWriter) storeNote(ctx context.Context, conn *sql.Conn, m reel.Mark, state string) error {
	return w.storeNoteAbout(ctx, conn, m, state, "")
}

// storeNoteAbout lets a step leave several notes in one state, one for each subject.
func (w *tableWriter) storeNoteAbout(ctx context.Context, conn *sql.Conn, m reel.Mark, state, subject string) error {
	m.ID = w.noteKey(m.ID, state, subject)
	_, err := w.insertRow(ctx, conn, m, state, w.target.numberedBy())
	return err
}

// noteEach is [tableWriter.storeNote] for many tables, in one statement for neighbours in a schema.
func noteEach(ctx context.Context, conn *sql.Conn, writers []*tableWriter, m reel.Mark, state string) error {
	const notesPerInsert = 100
	var rows []markerRow
	for i, w := range writers {
		note := m
		note.ID = w.noteKey(m.ID, state, "")
		rows = append(rows, w.markerRow(note, state, w.target.numberedBy()))
		if i+1 < len(writers) && writers[i+1].target.Schema == w.target.Schema && len(rows) < notesPerInsert {
			continue
		}
		if _, err := w.insertRows(ctx, conn, rows...); err != nil {
			return err
		}
		rows = rows[:0]
	}
	return nil
}

func (w *tableWriter) noteKey(id, state, subject string) string {
	return fmt.Sprintf("%s %.12x", noteID(id, state), sha256.Sum256([]byte(w.destination()+"\x00"+subject)))
}

// forgetNotes removes a pipeline's notes about the table. It needs the right to delete only if there are some.
func (w *tableWriter) forgetNotes(ctx context.Context, conn *sql.Conn, pipeline, state string) error {
	args := []any{w.destination(), state, pipeline}
	if found, err := w.anyMarker(ctx, conn, noteRows, args...); err != nil || !found {
		return err
	}
	if _, err := conn.ExecContext(ctx, w.markerSQL("DELETE FROM reel_commits WHERE "+noteRows), args...); err != nil {
		return fmt.Errorf("forget what earlier steps have noted of table %q, which needs DELETE on %s: %w", w.name, markersTable, err)
	}
	return nil
}

// loadNotes returns the details of a pipeline's notes about the table in one state, oldest first.
func (w *tableWriter) loadNotes(ctx context.Context, conn *sql.Conn, pipeline, state string) (details []string, _ error) {
	var detail string
	err := sqldb.Each(ctx, conn, w.markerSQL("SELECT detail FROM reel_commits WHERE "+noteRows+" ORDER BY step"),
		[]any{w.destination(), state, pipeline}, []any{&detail}, func() { details = append(details, detail) })
	return details, err
}

func damaged(state string, cause error) error {
	return reel.Permanentf("a row of %s in the state %q is damaged: %w", markersTable, state, cause)
}
