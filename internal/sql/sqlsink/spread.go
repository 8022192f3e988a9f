package sqlsink

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A spread says how many rows a step has put into each routed table, by schema as in a
// [listing] and by name. It is the detail of a row in the state [stateSpread], a stored format.
type spread map[string]map[string]int64

// spreadID is the pipeline_id of the spreads of a step and of its redos. The newest tells where its rows are.
func spreadID(id string, step int64) string {
	return fmt.Sprintf("%s %d", noteID(id, stateSpread), step)
}

// spreadRows selects a pipeline's spreads by the index, given [sink.spreadArgs].
const spreadRows = noteRows + " AND pipeline_id LIKE ?"

func (s *sink) spreadArgs(m reel.Mark, more ...any) []any {
	return append([]any{s.home.destination(), stateSpread, m.Pipeline, m.ID + " %"}, more...)
}

// storeSpread adds to a step's transaction where its rows are, if an undo could ask.
func (s *sink) storeSpread(ctx context.Context, conn *sql.Conn, st *step) error {
	if !s.routes() || s.options.Upsert || len(st.parts) == 0 {
		return nil
	}
	rows := spread{}
	for _, p := range st.filter(func(p *part) bool { return len(p.batch.Records) > 0 }) {
		if rows[p.listing.Schema] == nil {
			rows[p.listing.Schema] = map[string]int64{}
		}
		rows[p.listing.Schema][p.listing.Table] = int64(len(p.batch.Records))
	}
	detail, _ := json.Marshal(rows) // it always encodes
	m := withDetail(st.Mark, string(detail))
	m.ID = spreadID(m.ID, rowNumber(m))
	_, err := s.home.insertRow(ctx, conn, m, stateSpread, st.numberedBy())
	return err
}

// eachOfSpread visits the tables of a stored spread. The listings are loaded.
func (s *sink) eachOfSpread(detail string, visit func(w *tableWriter, rows int64)) error {
	var stored spread
	if err := json.Unmarshal([]byte(detail), &stored); err != nil {
		return damaged(stateSpread, err)
	}
	for schema, tables := range stored {
		for table, rows := range tables {
			l := listing{Schema: schema, Table: table, Filled: true}
			w := s.tables[s.fold(l.name())]
			if w == nil { // another process has listed it since
				w = s.admit(l)
				w.listed = true
			}
			visit(w, rows)
		}
	}
	return nil
}

// addReplaced marks the parts whose tables have rows of the step that a redo replaces,
// and adds those to which the redo itself sends nothing.
func (s *sink) addReplaced(ctx context.Context, conn *sql.Conn, st *step) error {
	switch {
	case st.Mark.Replaces == 0:
		return nil
	case !s.routes():
		st.parts[0].replaces, st.parts[0].replaced = true, st.Step.Replaced
		return nil
	case s.options.Upsert:
		return s.home.target.checkUndoable()
	case !s.home.target.hasMarkers:
		return nil
	}
	var detail string
	found, err := sqldb.First(ctx, conn, s.home.markerSQL("SELECT detail FROM reel_commits WHERE pipeline_id = ? ORDER BY step DESC LIMIT 1"),
		[]any{spreadID(st.Mark.ID, st.Mark.Replaces)}, &detail)
	if err != nil || !found {
		return err
	}
	return s.eachOfSpread(detail, func(w *tableWriter, rows int64) {
		p := st.partOf(w)
		p.replaces, p.replaced = true, &rows
	})
}

// tablesSince returns, freshly looked at, the tables that the steps of first.ID have
// written to from first.Step on. It follows a look at the markers.
func (s *sink) tablesSince(ctx context.Context, conn *sql.Conn, first reel.Mark) ([]*tableWriter, error) {
	const spreadsPerRead = 500
	if !s.routes() {
		return []*tableWriter{s.home}, nil
	}
	if err := s.loadListings(ctx, conn, first.Pipeline); err != nil || first.Step == 0 {
		return nil, err
	}
	query := s.home.markerSQL(fmt.Sprintf("SELECT step, detail FROM reel_commits WHERE %s AND step > ? ORDER BY step LIMIT %d", spreadRows, spreadsPerRead))
	found, filled := map[*tableWriter]bool{}, s.filledTables()
	// The first few steps have mostly named every table that there is.
	for after, more := first.Step-1, true; more && slices.ContainsFunc(filled, func(w *tableWriter) bool { return !found[w] }); {
		var details []string
		var detail string
		if err := sqldb.Each(ctx, conn, query, s.spreadArgs(first, after), []any{&after, &detail}, func() { details = append(details, detail) }); err != nil {
			return nil, err
		}
		for _, detail := range details {
			if err := s.eachOfSpread(detail, func(w *tableWriter, _ int64) { found[w] = true }); err != nil {
				return nil, err
			}
		}
		more = len(details) == spreadsPerRead
	}
	writers := slices.SortedFunc(maps.Keys(found), byName)
	return writers, s.lookAt(ctx, conn, writers...)
}

// pruneSpreads removes the spreads that were stored before the step m.
func (s *sink) pruneSpreads(ctx context.Context, conn *sql.Conn, m reel.Mark) error {
	if !s.routes() {
		return nil
	}
	_, err := conn.ExecContext(ctx, s.home.markerSQL("DELETE FROM reel_commits WHERE "+spreadRows+" AND step < ?"), s.spreadArgs(m, m.Step)...)
	return err
}
