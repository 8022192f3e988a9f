package sqlsink

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// stateLayout is a row of reel_commits whose detail is a [layoutNote]. It belongs to the
// table and to no pipeline. Its step counts the table's notes, and only the last one holds.
// So whoever inserts the next has decided on the latest, and a step can tell by one
// look-up that what it knows is out of date.
const stateLayout = "layout"

// A layoutNote says what reel has made of a table, and so may change. It is a stored format.
type layoutNote struct {
	// Birthmark tells the table from a later one of its name. See [Alterer].
	Birthmark string `json:"birthmark,omitempty"`
	// Created says that reel has created the table, and OwnKey that nobody asked for its primary key.
	Created bool                  `json:"created,omitempty"`
	OwnKey  bool                  `json:"own_key,omitempty"`
	Columns map[string]columnNote `json:"columns"`
	// Pending says that DDL was about to run, which creates the table if Creates is set.
	// No row is written until a later note has said what came of it.
	Pending bool `json:"pending,omitempty"`
	Creates bool `json:"creates,omitempty"`
}

// A columnNote is what is known of a column beyond the catalog.
type columnNote struct {
	// Declared is the type in the catalog. If that says otherwise, the user has taken the column over.
	Declared string `json:"declared,omitempty"`
	// Made says that reel chose the type. Of any other Column only NotNull is stored.
	Made bool `json:"made,omitempty"`
	// Column is NotNull only if that came from a schema's promise, or from being in the key.
	Column schema.Evolving `json:"column,omitzero"`
	// Source is the first type that a schema gave it, and Dropped says that a later one lacked it.
	Source  reel.ColumnType `json:"source,omitempty"`
	Dropped bool            `json:"dropped,omitempty"`
	// Folded says that it has taken a field whose name differs in case.
	Folded bool `json:"folded,omitempty"`
	// Asked is the type that pending DDL gives it, and Was its note before that, unless it is new.
	Asked string      `json:"asked,omitempty"`
	Was   *columnNote `json:"was,omitempty"`
}

// A layout is a [Target]'s side of its note. The columns have the rest.
type layout struct {
	// read is false until the note has been looked for, and no row is written before.
	read            bool
	version         int64
	created, ownKey bool
	// outdated says that the note tells of something that the user has since changed.
	pending, outdated bool
	// retyped lists the columns whose type the pending DDL has changed.
	retyped []Change

	options  *Options
	room     *schema.Room
	declared []*declaration
	// evolves is true if a record can make the table change.
	evolves  bool
	promised []*Column // see [Column.promised]
	bindings schema.Cache[*binding]
}

// layoutID sorts after every pipeline's ID, so that a lock on the notes is in no marker's way.
func (w *tableWriter) layoutID() string {
	return fmt.Sprintf("~%s %.16x", stateLayout, sha256.Sum256([]byte(w.destination())))
}

// readLayout adds its note to a fresh target, which it may replace.
func (w *tableWriter) readLayout(ctx context.Context, conn *sql.Conn) error {
	var note layoutNote
	var version int64
	var detail []byte
	if w.target.hasMarkers {
		found, err := sqldb.First(ctx, conn, w.markerSQL("SELECT step, detail FROM reel_commits WHERE pipeline_id = ? ORDER BY step DESC LIMIT 1"),
			[]any{w.layoutID()}, &version, &detail)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(detail, &note); found && err != nil {
			return damaged(stateLayout, err)
		}
	}
	if err := w.adopt(ctx, conn, note, version); err != nil || !w.target.layout.outdated {
		return err
	}
	// Another worker may have changed the table between the two readings.
	if err := w.look(ctx, conn); err != nil {
		return err
	}
	return w.adopt(ctx, conn, note, version)
}

// adopt gives the target what a note says, unless that is about an earlier table.
func (w *tableWriter) adopt(ctx context.Context, conn *sql.Conn, note layoutNote, version int64) error {
	same := w.target.exists
	tells := note.Created || len(note.Columns) > 0
	if same && tells {
		birthmark, matches, err := w.dialect.Birthmark(ctx, conn, w.target, w.markerSQL(markersTable), note.Birthmark)
		if err != nil {
			return err
		}
		same = matches && !note.Creates || note.Creates && birthmark != ""
	}
	void := !same && tells
	if void {
		note = layoutNote{Pending: note.Pending}
	}
	w.attach(w.target, note, version, false)
	w.target.layout.outdated = w.target.layout.outdated || void
	return nil
}

// attach keeps of a note what the catalog bears out. If ran is set, its DDL is known to have run.
func (w *tableWriter) attach(t *Target, note layoutNote, version int64, ran bool) {
	room := w.dialect.Room()
	room.System, room.Round = t.system, w.options.Round
	t.layout = layout{read: true, version: version, pending: note.Pending, created: note.Created, options: &w.options, room: &room, declared: declare(w.options.Columns)}
	var key reel.Columns
	valid := 0
	for _, c := range t.columns {
		n, noted := note.Columns[c.Name]
		switch {
		case n.Asked == "":
		case !ran && n.Was != nil && n.Was.Declared == c.Declared:
			n = *n.Was
		case ran || c.isOfType(n.Asked):
			if n.Declared = c.Declared; n.Was != nil {
				t.layout.retyped = append(t.layout.retyped, Change{Column: c, From: n.Was.Column, To: n.Column.Column, Type: n.Asked})
			}
		}
		if n.Asked, n.Was = "", nil; noted && n.Declared == c.Declared {
			valid++
		} else {
			n = columnNote{Declared: c.Declared}
		}
		notNull := n.Column.NotNull && !c.Nullable
		if !n.Made {
			n.Column = t.asFound(c)
		} else if n.Column.Key > 0 {
			key = append(key, n.Column.Column)
		}
		n.Column.NotNull = notNull
		c.note = n
	}
	t.layout.outdated = valid < len(note.Columns)
	t.layout.ownKey = note.OwnKey && len(key) > 0 &&
		slices.EqualFunc(key.Key(), t.PrimaryKey, func(c reel.Column, name string) bool { return c.Name == name })
	t.chooseWatched()
}

// isOfType compares roughly, as a catalog has spellings of its own.
func (c *Column) isOfType(asked string) bool {
	asked = strings.ToLower(asked)
	return strings.HasPrefix(asked, c.Base) || asked == "boolean" && c.Base == "tinyint"
}

// asFound describes a column that reel did not make.
func (t *Target) asFound(c *Column) schema.Evolving {
	found := schema.Evolving{Column: c.Column.Column}
	found.Unseen()
	found.Default, found.Key = "", slices.Index(t.PrimaryKey, c.Name)+1
	if t.system == "sqlite" && (found.Type == reel.TypeTimestamp || found.Type == reel.TypeTimestampTZ) {
		found.SetSecondPlaces(9) // it keeps the text
	}
	return found
}

// stored returns the note as it is written, and whether it says anything.
func (n columnNote) stored() (columnNote, bool) {
	if !n.Made {
		n.Column = schema.Evolving{Column: reel.Column{NotNull: n.Column.NotNull}}
	}
	return n, n.Made || n.Source != ""
}

// storeLayout inserts the note that follows a version, or fails with [errStale] if there is one.
func (w *tableWriter) storeLayout(ctx context.Context, conn *sql.Conn, note layoutNote, after int64) error {
	detail, _ := json.Marshal(note) // it always encodes
	inserted, err := w.insertRow(ctx, conn, reel.Mark{ID: w.layoutID(), Step: after + 1, Detail: string(detail)}, stateLayout, "")
	if err == nil && !inserted {
		return errStale
	}
	return err
}

// settleLayout stores what came of pending DDL, as the target shows it.
func (w *tableWriter) settleLayout(ctx context.Context, conn *sql.Conn) (err error) {
	t := w.target
	if err := w.define(ctx, conn, w.dialect.Respell(t, t.layout.retyped)); err != nil {
		return err
	}
	note := layoutNote{Created: t.layout.created, OwnKey: t.layout.ownKey, Columns: map[string]columnNote{}}
	for _, c := range t.columns {
		if n, tells := c.note.stored(); tells {
			note.Columns[c.Name] = n
		}
	}
	if t.exists {
		if note.Birthmark, _, err = w.dialect.Birthmark(ctx, conn, t, w.markerSQL(markersTable), ""); err != nil {
			return err
		}
	}
	if err := w.storeLayout(ctx, conn, note, t.layout.version); err != nil {
		return err
	}
	w.attach(t, note, t.layout.version+1, false)
	return nil
}

// checkLayouts fails with [errStale] if another worker has changed one of a step's tables,
// for which the rows may then have been converted wrongly. It follows the loads, whose
// locks keep any later change waiting until the step has ended.
func (s *sink) checkLayouts(ctx context.Context, conn *sql.Conn, st *step) error {
	const notesPerQuery = 200
	bySchema := map[string][]*part{}
	for _, p := range st.filter(func(p *part) bool { return p.target.layout.version > 0 }) {
		bySchema[p.target.Schema] = append(bySchema[p.target.Schema], p)
	}
	for _, parts := range bySchema {
		for some := range slices.Chunk(parts, notesPerQuery) {
			if err := s.checkSomeLayouts(ctx, conn, some); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sink) checkSomeLayouts(ctx context.Context, conn *sql.Conn, parts []*part) (stale error) {
	var args []any
	for _, p := range parts {
		args = append(args, p.layoutID(), p.target.layout.version+1)
	}
	query := parts[0].markerSQL("SELECT pipeline_id FROM reel_commits WHERE " + strings.Repeat(" OR pipeline_id = ? AND step = ?", len(parts))[len(" OR "):])
	if stages, ok := s.dialect.(Stages); ok {
		query = stages.Latest(query)
	}
	var id string
	err := sqldb.Each(ctx, conn, query, args, []any{&id}, func() {
		stale = errStale
		for i, p := range parts {
			p.target.layout.read = p.target.layout.read && args[2*i] != id
		}
	})
	return cmp.Or(err, stale)
}
