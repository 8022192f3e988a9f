package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A listing says that a pipeline routes records to a table. It is stored before the
// table is made, so that the limit on tables holds across restarts, and again with the
// first rows. The detail of a note in the state [stateTables] is an array of them, a stored format.
type listing struct {
	// Schema is empty for that of the markers.
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table"`
	// From is the schema that the records came from, if that matters and is known.
	From string `json:"from,omitempty"`
	// Filled says that a step has written to the table, and Column where it last put its number.
	Filled bool   `json:"filled,omitempty"`
	Column string `json:"column,omitempty"`
}

func (l listing) name() sqldb.TableName { return sqldb.TableName{Schema: l.Schema, Name: l.Table} }

// admit adds a table to those of the sink.
func (s *sink) admit(l listing) *tableWriter {
	w := s.newWriter(l.name().String())
	w.listing, s.tables[s.fold(l.name())] = l, w
	return w
}

// place returns the full name of a routed table.
func (w *tableWriter) place() sqldb.TableName {
	return sqldb.TableName{Schema: cmp.Or(w.listing.Schema, w.home.target.Schema), Name: w.listing.Table}
}

func byName(a, b *tableWriter) int {
	return cmp.Or(strings.Compare(a.listing.Schema, b.listing.Schema), strings.Compare(a.listing.Table, b.listing.Table))
}

// filledTables returns the routed tables that steps have written to.
func (s *sink) filledTables() []*tableWriter {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(s.tables), byName), func(w *tableWriter) bool { return !w.listing.Filled })
}

// loadListings makes the sink's routed tables those that are stored for a pipeline. It follows a look.
func (s *sink) loadListings(ctx context.Context, conn *sql.Conn, pipeline string) (err error) {
	var details []string
	if s.routes() && s.home.target.hasMarkers {
		if details, err = s.home.loadNotes(ctx, conn, pipeline, stateTables); err != nil {
			return err
		}
	}
	var listings []listing
	for _, detail := range details {
		var some []listing
		if err := json.Unmarshal([]byte(detail), &some); err != nil {
			return damaged(stateTables, err)
		}
		listings = append(listings, some...)
	}
	before := s.tables
	s.tables, s.routings, s.unlisted = map[sqldb.TableName]*tableWriter{}, schema.Cache[routing]{}, false
	for _, l := range listings {
		key := s.fold(l.name())
		w := s.tables[key]
		switch old := before[key]; {
		case w != nil:
			if w.listing.From = cmp.Or(w.listing.From, l.From); l.Filled {
				w.listing.Filled, w.listing.Column = true, l.Column
			}
		case old != nil && old.listing.name() == l.name():
			w, old.listing, s.tables[key] = old, l, old
		default:
			w = s.admit(l)
		}
		w.listed = true
	}
	return nil
}

func (s *sink) storeListings(ctx context.Context, conn *sql.Conn, m reel.Mark, listings []listing) error {
	if len(listings) == 0 {
		return nil
	}
	detail, _ := json.Marshal(listings) // it always encodes
	m.Detail = string(detail)
	return s.home.storeNoteAbout(ctx, conn, m, stateTables, m.Detail)
}

// listNew stores the listings of those of a step's tables that have none yet.
func (s *sink) listNew(ctx context.Context, conn *sql.Conn, st *step) error {
	var listings []listing
	for _, p := range st.parts {
		if p.isRouted() && !p.listed {
			listings = append(listings, p.listing)
		}
	}
	if err := s.storeListings(ctx, conn, st.Mark, listings); err != nil {
		return err
	}
	for _, p := range st.parts {
		p.listed = true
	}
	s.unlisted = false
	return nil
}

// filledListing returns the table's listing as it is once the part has committed.
func (p *part) filledListing() listing {
	l := p.listing
	if p.isRouted() && p.target.exists && len(p.batch.Records) > 0 {
		l.Filled, l.Column = true, p.target.numberedBy()
	}
	return l
}

// listFilled adds to a step's transaction what is new about its tables. The note beside
// each table is for other pipelines, to which this one's markers do not name it.
func (s *sink) listFilled(ctx context.Context, conn *sql.Conn, st *step) error {
	var listings []listing
	var news []*tableWriter
	for _, p := range st.parts {
		if l := p.filledListing(); l != p.listing {
			listings, news = append(listings, l), append(news, p.tableWriter)
		}
	}
	if err := noteEach(ctx, conn, news, withDetail(st.Mark, ""), stateWrites); err != nil {
		return err
	}
	return s.storeListings(ctx, conn, st.Mark, listings)
}
