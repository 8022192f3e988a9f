package sqlsink

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/schema"
)

// lacksHistory reports whether the table must get a column for the step's changes.
func (w *tableWriter) lacksHistory() bool { return w.part.checkHistory(nil) != nil }

// checkHistory fails if the table lacks the columns that a history needs, other than some
// that it is to get. Without them, a delete would look like one more row.
func (p *part) checkHistory(awaited []string) error {
	t := p.target
	if !p.history || !t.exists {
		return nil
	}
	var ddl []string
	for _, c := range schema.HistoryOf(nil).Columns {
		if t.needsColumn(c.Name) && !slices.Contains(awaited, c.Name) {
			ddl = append(ddl, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", t.Quoted, t.quote(c.Name), t.dialect.ColumnTypes(reel.Columns{c}, nil)[0]))
		}
	}
	if ddl == nil {
		return nil
	}
	return reel.Permanentf("the records are changes, of which mode insert keeps a history, and table %q has no columns for that: "+
		"set mode to upsert, or run %s", t.Name, strings.Join(ddl, "; "))
}

// examineChanges finds out, before the transaction, what an upsert must know of the part's deletes.
func (p *part) examineChanges(ctx context.Context, conn *sql.Conn) error {
	if !p.target.Upsert || !p.target.exists {
		return nil
	}
	if err := p.recall(ctx, conn); err != nil {
		return err
	}
	if !p.examined {
		var truncates, updates bool
		last := new(reel.Schema)
		for i := range p.batch.Records {
			r := &p.batch.Records[i]
			truncates, updates = truncates || r.Op == reel.OpTruncate, updates || r.Op == reel.OpUpdate && r.Before != nil
			if r.Schema != last {
				last = r.Schema
				p.noteSource(last)
			}
		}
		if truncates {
			if err := p.checkTruncate(ctx, conn); err != nil {
				return err
			}
		}
		if updates {
			p.deleteMoved()
		}
		p.examined = true
	}
	return p.findHeldKeys(ctx, conn, p.batch)
}

// recall loads the notes about the table's keys and sources, once for each claim: a
// key comes to another worker only with its partition, and so after a claim.
func (p *part) recall(ctx context.Context, conn *sql.Conn) (err error) {
	if p.recalled || !p.target.hasMarkers {
		return nil
	}
	if p.mayMerge() {
		if p.sources, err = p.loadNotes(ctx, conn, p.batch.Mark.Pipeline, stateSource); err != nil {
			return err
		}
		slices.Sort(p.sources)
		p.sources = slices.Compact(p.sources)
		p.storedSources = len(p.sources)
	}
	err = p.loadStrays(ctx, conn, p.batch.Mark)
	p.recalled = err == nil
	return err
}

// mayMerge reports whether the records of several tables can be routed to one.
func (s *sink) mayMerge() bool { return !strings.Contains(s.options.Table, route.Table) }

// noteSource adds a table to those whose records are written here. Two are as good as many.
func (w *tableWriter) noteSource(s *reel.Schema) {
	if s == nil || s.Table == "" || len(w.sources) >= 2 || !w.mayMerge() {
		return
	}
	name := w.sourceNames.Get(s, func(s *reel.Schema) string {
		name, _ := json.Marshal([]string{s.Namespace, s.Table}) // strings always encode
		return string(name)
	})
	if !slices.Contains(w.sources, name) {
		w.sources = append(w.sources, name)
	}
}

func (p *part) storeSources(ctx context.Context, conn *sql.Conn) error {
	for ; p.storedSources < len(p.sources); p.storedSources++ {
		name := p.sources[p.storedSources]
		if err := p.storeNoteAbout(ctx, conn, withDetail(p.batch.Mark, name), stateSource, name); err != nil {
			return err
		}
	}
	return nil
}

// checkTruncate fails unless all rows of the table are those of the table that was truncated.
func (p *part) checkTruncate(ctx context.Context, conn *sql.Conn) error {
	refuse := func(reason, remedy string) error {
		return reel.Permanentf("a record says that its table was truncated, and table %q %s, so reel will not empty it: %s; "+
			"or drop truncates with `transform: {record: 'select(.op != \"truncate\")'}`, and delete the rows yourself", p.target.Name, reason, remedy)
	}
	if !p.target.layout.created {
		return refuse("was not created by reel", "write to a table that reel creates")
	}
	users, err := p.users(ctx, conn)
	if err != nil {
		return err
	}
	for _, other := range users {
		if other.pipeline != p.batch.Mark.Pipeline {
			return refuse("is also written by the pipeline "+other.pipeline, "give each pipeline its own table")
		}
	}
	sources, err := p.loadNotes(ctx, conn, p.batch.Mark.Pipeline, stateSource) // other workers' too
	if sources = append(sources, p.sources...); err == nil && slices.ContainsFunc(sources, func(name string) bool { return name != sources[0] }) {
		return refuse("holds the rows of several tables", "put "+route.Table+" in the sink's table")
	}
	return err
}

// deleteMoved puts a delete before each update that changes the table's key. A source
// does that itself only for its own key.
func (p *part) deleteMoved() {
	moves := func(r reel.Record) bool { return p.rows.keys.moves(p.target, &r) }
	if !slices.ContainsFunc(p.batch.Records, moves) {
		return
	}
	moved := &reel.Batch{Step: p.batch.Step, Mark: p.batch.Mark}
	var places []int
	for i, r := range p.batch.Records {
		if moves(r) {
			moved.Records, places = append(moved.Records, reel.Record{Op: reel.OpDelete, Before: r.Before, Schema: r.Schema}), append(places, p.placeOf(i))
		}
		moved.Records, places = append(moved.Records, r), append(places, p.placeOf(i))
	}
	p.batch, p.places = moved, places
}

// moves reports whether a record is an update whose old row has another key in the table.
func (k *keyReader) moves(t *Target, r *reel.Record) bool {
	if r.Op != reel.OpUpdate || r.Before == nil || k.layoutOf(t, r.Schema).same {
		return false
	}
	was, is := keyOfRow(t, &k.parsers[0], r.Before), keyOfRow(t, &k.parsers[1], r.Value)
	return was != nil && is != nil && !slices.EqualFunc(was, is, func(a, b jsonrow.Field) bool { return bytes.Equal(a.Raw, b.Raw) })
}

// keyOfRow returns a row's value for each key column, or nil if it lacks one.
func keyOfRow(t *Target, parser *jsonrow.Parser, row []byte) []jsonrow.Field {
	fields, _ := parser.Object(row) // what is no object has none
	if !keyFirst(t, fields) || slices.ContainsFunc(fields[:len(t.Key)], func(f jsonrow.Field) bool { return f.Kind == jsonrow.Null }) {
		return nil
	}
	return fields[:len(t.Key)]
}

// A keyLayout says where the keys of a schema's records hold the table's key columns.
type keyLayout struct {
	// places has, for each key column, its place among the size parts of a record's key.
	// It is nil if the schema does not tell.
	places []int
	size   int
	// same is true if the two keys have the same columns.
	same bool
}

func (k *keyReader) layoutOf(t *Target, s *reel.Schema) keyLayout {
	if s == nil {
		return keyLayout{}
	}
	if k.target != t {
		k.target, k.layouts = t, schema.Cache[keyLayout]{}
	}
	return k.layouts.Get(s, func(s *reel.Schema) keyLayout {
		key := s.Columns.Key()
		layout := keyLayout{size: len(key), same: len(key) == len(t.Key)}
		for _, c := range t.Key {
			place := slices.IndexFunc(key, func(part reel.Column) bool { named, _ := t.match([]byte(part.Name)); return named == c })
			if place < 0 {
				return keyLayout{}
			}
			layout.places = append(layout.places, place)
		}
		return layout
	})
}

// read is [keyReader.split] for a record whose schema may say what its key holds.
func (k *keyReader) read(t *Target, r *reel.Record) (parts []jsonrow.Field, decoded bool) {
	switch layout := k.layoutOf(t, r.Schema); {
	case layout.size == 1 && r.Op != 0 && t.keyIsFreeText() && isText(r.Key):
		return k.whole(t, r.Key), false // a source writes a sole key bare, whatever it looks like
	case layout.size > 1:
		if all, err := k.parsers[0].Array(r.Key); err == nil && len(all) == layout.size {
			k.picked = k.picked[:0]
			for _, place := range layout.places {
				k.picked = append(k.picked, all[place])
			}
			return k.picked, false
		}
	}
	return k.split(t, r.Key)
}
