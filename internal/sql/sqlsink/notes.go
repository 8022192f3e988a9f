package sqlsink

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A note is a row of reel_commits that is no marker, and says something about one
// table. It takes no step's key, and is not pruned.

// noteRows goes by the pipeline's name, so that notes outlast a lost ledger.
const noteRows = "destination = ? AND state = ? AND pipeline = ?"

// destination is what the notes call the table.
func (w *tableWriter) destination() string { return w.target.Name }

// storeNote stores m.Detail as a note about the table, unless the step m has left one in that state.
func (w *tableWriter) storeNote(ctx context.Context, conn *sql.Conn, m reel.Mark, state string) error {
	m.ID = fmt.Sprintf("%s %016x", noteID(m.ID, state), digest([]byte(w.destination())))
	_, err := w.insertRow(ctx, conn, m, state, w.destination(), w.target.numberedBy())
	return err
}

// loadNotes returns the details of a pipeline's notes about the table in one state, oldest first.
func (w *tableWriter) loadNotes(ctx context.Context, conn *sql.Conn, pipeline, state string) (details []string, _ error) {
	var detail string
	err := sqldb.Each(ctx, conn, w.markerSQL("SELECT detail FROM reel_commits WHERE "+noteRows+" ORDER BY step"),
		[]any{w.destination(), state, pipeline}, []any{&detail}, func() { details = append(details, detail) })
	return details, err
}
