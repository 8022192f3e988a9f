package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/reel/reel"
)

// A tableWriter is the part of a sink that there is one of for each table. The
// session, the transaction and the marker are the sink's.
type tableWriter struct {
	*sink
	// name is the table's, as a message shows it.
	name   string
	target *Target // as last seen; nil before the first look
	rows   Rows
}

func (s *sink) newWriter(name string) *tableWriter {
	return &tableWriter{sink: s, name: name, rows: Rows{round: s.options.Round}}
}

// prepare looks at the table afresh, and makes it fit the batch.
func (s *sink) prepare(ctx context.Context, conn *sql.Conn, b *reel.Batch) error {
	if err := s.look(ctx, conn); err != nil {
		return err
	}
	if !s.only.target.hasMarkers {
		// Not made again here: the next claim compares what is left with the ledger.
		return fmt.Errorf("table %s is gone", markersTable)
	}
	if err := s.checkDropped(ctx, conn, reel.Mark{ID: b.Mark.ID, Step: s.since}); err != nil {
		return err
	}
	return s.only.prepareTable(ctx, conn, b)
}

// define runs DDL, and shows it beside an error.
func (s *sink) define(ctx context.Context, conn *sql.Conn, ddl []string) error {
	for _, statement := range ddl {
		if err := s.dialect.Define(ctx, conn, statement); err != nil {
			return notDefined(ddl, err)
		}
	}
	return nil
}

func notDefined(ddl []string, cause error) error {
	return fmt.Errorf("%w: mend that, or adapt this and run it yourself: %s", cause, strings.Join(ddl, "; "))
}

// change runs DDL and looks again. If the change is then done, an error only
// means that another process made it first.
func (w *tableWriter) change(ctx context.Context, conn *sql.Conn, ddl []string, done func(*Target) bool) error {
	failure := w.transact(ctx, conn, w.dialect.Begin(reel.Mark{}, false), func() error { return w.define(ctx, conn, ddl) })
	err := w.look(ctx, conn)
	switch {
	case err == nil && done(w.target):
		return nil
	case failure != nil:
		return failure
	case err != nil:
		return err
	}
	return reel.Permanentf("the catalog does not show the result of %s: check the name and the user's grants", ddl[0])
}
