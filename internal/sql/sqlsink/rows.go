package sqlsink

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// A Shape says what a row does: it stores some columns, or deletes the rows that
// have its values in them, which without columns is every row.
type Shape struct {
	Columns []*Column
	Delete  bool

	head, tail string // of its statement, once [Statements] has needed them
}

// A Cell is one value of a row.
type Cell struct {
	// Kind is that of the JSON it came from, or Null for an SQL NULL.
	Kind jsonrow.Kind
	// Text is what the column's [schema.Converter] made of it.
	Text []byte
}

// Rows is a cursor over a batch's records as rows. It steps over the records
// that it can tell are bad, and remembers them.
type Rows struct {
	Target *Target
	// Index is the present row's place in the batch. Its Shape is nil past the
	// end, and is the same pointer for neighbours of the same shape. Cells has an
	// entry for each of the shape's columns, and lasts until the cursor moves.
	Index int
	Shape *Shape
	Cells []Cell

	records    []reel.Record
	end        int // of the present run
	step       []byte
	round      bool // see [Options.Round]
	fresh      bool
	metUnknown bool
	rejects    reel.Rejects
	rejected   []bool
	reaches    []reach // one for each of the target's counters

	parser   jsonrow.Parser
	recent   []fieldMatch // by the field's place in its record
	byColumn []Cell
	text     []byte
	members  []byte
	present  []byte // 1 for each column that the record fills
	shapes   map[string]*Shape
	keys     keyReader
	local    schema.LocalTimes
	watcher

	deletion, truncation *Shape
}

type fieldMatch struct {
	name   []byte
	column *Column
	// exact is true if the name is the column's, in case too.
	known, exact bool
}

// mostShapes bounds the shapes that are remembered.
const mostShapes = 1024

var (
	errNullStamp    = errors.New("it cannot be null: leave the field out to get the column's default")
	errKeyMissing   = errors.New("upsert needs a value for this key column")
	errSecondField  = errors.New("the record has two fields for this column")
	errNothingKnown = errors.New("the table does not exist, and the record has no field to create it from")
)

// start stands before the first run.
func (r *Rows) start(t *Target, b *reel.Batch, fresh bool) {
	if r.Target != t {
		r.Target, r.recent, r.shapes = t, nil, map[string]*Shape{}
		r.byColumn, r.present = make([]Cell, len(t.columns)), make([]byte, len(t.columns))
		r.deletion, r.truncation = &Shape{Columns: t.Key, Delete: true}, &Shape{Delete: true}
	}
	r.records, r.fresh, r.metUnknown, r.rejects = b.Records, fresh, false, nil
	r.step = strconv.AppendInt(r.step[:0], rowNumber(b.Mark), 10)
	r.rejected = append(r.rejected[:0], make([]bool, len(b.Records))...)
	r.reaches = append(r.reaches[:0], make([]reach, len(t.counters))...)
	r.end = 0
	r.startWatching(b)
}

// until moves on to the next run, which ends before an index.
func (r *Rows) until(end int) *Rows {
	first := r.end
	r.end = end
	r.Seek(first)
	return r
}

// release lets go of the batch.
func (r *Rows) release() { r.records, r.rejects, r.watcher = nil, nil, watcher{} }

// shrink lets go of the room that a large row took, which each of many tables would keep.
func (r *Rows) shrink() {
	const mostKept = 16 << 10
	if cap(r.text) > mostKept {
		r.text, r.Cells, r.parser = nil, nil, jsonrow.Parser{}
		clear(r.byColumn)
	}
}

// outcome says why the rows that were applied must not be committed, if so.
func (r *Rows) outcome() error {
	switch {
	case r.metUnknown && !r.fresh, len(r.records) > 0 && r.awaitsPlan(r.Target):
		return errStale
	case len(r.rejects) > 0:
		slices.SortFunc(r.rejects, func(a, b reel.Reject) int { return a.Index - b.Index })
		return r.rejects
	}
	return nil
}

// Left is the most rows that remain in the run, the present one included.
func (r *Rows) Left() int { return r.end - r.Index }

// Next moves to the next row.
func (r *Rows) Next() { r.Seek(r.Index + 1) }

// Seek moves to the first row at or after an index that is not rejected.
func (r *Rows) Seek(index int) {
	for r.Index = index; r.Index < r.end && (r.fresh || !r.metUnknown && !r.wanted); r.Index++ {
		if r.rejected[r.Index] {
			continue
		}
		switch field, err := r.decode(&r.records[r.Index]); {
		case err == nil && r.Target.exists: // a missing table has no row for a tombstone to delete
			return
		case err != nil && !errors.Is(err, errNoRow):
			r.Reject(r.Index, field, err)
		}
	}
	r.Shape = nil
}

// Reject refuses a record, unless it is refused already. It does not move the cursor.
func (r *Rows) Reject(index int, field string, cause error) {
	if !r.rejected[index] && r.watchReject(cause) {
		r.rejects = append(r.rejects, reel.Reject{Index: index, Field: field, Cause: cause})
	}
	r.rejected[index] = true
}

func (r *Rows) decode(record *reel.Record) (field string, err error) {
	t := r.Target
	r.text, r.Cells = r.text[:0], r.Cells[:0]
	if record.Value == nil || record.Op == reel.OpTruncate {
		return r.decodeTombstone(record)
	}
	if err := r.watchSchema(record.Schema); err != nil {
		return "", err
	}
	fields, err := r.parser.Object(record.Value)
	if err != nil {
		return "", err
	}
	clear(r.present)
	for i := range fields {
		f := &fields[i]
		m := r.match(i, f.Name)
		c := m.column
		r.metUnknown = r.metUnknown || !m.known
		switch {
		case !m.known && !t.ignoresUnknown:
			return string(f.Name), t.noColumn(string(f.Name), givesType(record.Schema, string(f.Name)))
		case c == nil:
			continue
		case r.present[c.place] != 0:
			return string(f.Name), errSecondField
		}
		if r.present[c.place] = 1; c.watched && (!m.exact || r.glances == nil || !r.glances[c.place].Passes(&f.Value)) {
			if err := r.watchField(c, f, record.Schema); err != nil {
				return string(f.Name), err
			}
		}
		if f.Kind == jsonrow.String && c.Type == reel.TypeArray {
			r.splitMembers(record.Schema, f)
		} else if f.Kind == jsonrow.String && c.holdsInstants() {
			if err := r.local.Resolve(record.Schema, &f.Value); err != nil {
				return string(f.Name), schema.Misfit(&f.Value, c.Declared, err)
			}
		}
		if err := r.convert(c, &f.Value, &r.byColumn[c.place]); err != nil {
			return string(f.Name), err
		}
	}
	if !t.exists {
		return "", errNothingKnown
	}
	if err := r.watchPromises(); err != nil {
		return "", err
	}
	for _, c := range t.Key {
		if r.present[c.place] == 0 || r.byColumn[c.place].Kind == jsonrow.Null {
			return c.Name, errKeyMissing
		}
	}
	if t.Upsert && record.Key != nil {
		r.compareKey(record)
	}
	if t.step != nil {
		r.present[t.step.place], r.byColumn[t.step.place] = 1, Cell{jsonrow.Number, r.step}
	}
	r.noteCounters()
	r.Shape = r.presentShape()
	for _, c := range r.Shape.Columns {
		r.Cells = append(r.Cells, r.byColumn[c.place])
	}
	return "", nil
}

// match spares the search for a field that stands where it stood in the last record.
func (r *Rows) match(place int, name []byte) *fieldMatch {
	if place == len(r.recent) {
		r.recent = append(r.recent, fieldMatch{})
	}
	m := &r.recent[place]
	if !bytes.Equal(m.name, name) {
		m.name = append(m.name[:0], name...)
		m.column, m.known = r.Target.match(name)
		m.exact = m.column != nil && m.column.Name == string(name)
	}
	return m
}

func (r *Rows) presentShape() *Shape {
	shape := r.shapes[string(r.present)]
	if shape == nil {
		if len(r.shapes) == mostShapes {
			clear(r.shapes)
		}
		shape = new(Shape)
		for _, c := range r.Target.columns {
			if r.present[c.place] != 0 {
				shape.Columns = append(shape.Columns, c)
			}
		}
		r.shapes[string(r.present)] = shape
	}
	return shape
}

func (r *Rows) convert(c *Column, v *jsonrow.Value, cell *Cell) error {
	*cell = Cell{Kind: v.Kind}
	if v.Kind == jsonrow.Null {
		switch {
		case c.Nullable:
		case c.Type == reel.TypeJSON && strings.Contains(c.Base, "json"): // which can only have held JSON's own null
			*cell = Cell{jsonrow.Object, v.Raw}
		case c.Type == reel.TypeTimestampTZ && c.System == "mysql": // which would store the present time
			return errNullStamp
		}
		return nil
	}
	text, err := c.convert(r.text, v)
	switch {
	case err == nil:
	case schema.Fails(err), c.IsKey: // rounding could make one key of two
		return schema.Misfit(v, cmp.Or(c.Declared, "the column"), err)
	case !r.round:
		return fmt.Errorf("%w: widen the column, or set round to true", schema.Misfit(v, cmp.Or(c.Declared, "the column"), err))
	}
	r.text, cell.Text = text, text[len(r.text):]
	return nil
}

// holdsInstants is also true of a MySQL DATETIME that stands for a timestamptz, in UTC.
func (c *Column) holdsInstants() bool {
	return c.Type == reel.TypeTimestampTZ || c.watched && (c.note.Column.Type == reel.TypeTimestampTZ || c.declaration != nil && c.declaration.Type == reel.TypeTimestampTZ)
}
