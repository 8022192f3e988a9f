package sqlsink

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// A load watches for the records that a [plan] must see first. While there are none, no
// record is parsed twice and nothing is asked of the catalog.

// A watcher is the part of [Rows] that does so. It lasts for one batch.
type watcher struct {
	// wanted says that the batch needs a plan, and repeats that a key has come again.
	wanted, repeats bool
	// outgrown names the columns that have had a value too long for reel's own key.
	outgrown []string
	ruling   *ruling         // nil until it has had one
	bound    *binding        // of the present record's schema, if the table evolves
	glances  []schema.Glance // the binding's, unless there is a ruling
}

// A ruling is what a plan says of the records.
type ruling struct {
	batch   *reel.Batch
	rejects reel.Rejects
	// until is how many records the table can take. Only a trial, which changes no table, has fewer than all.
	until int
	trial bool
}

// A binding is what a schema means to a table.
type binding struct {
	fits bool // the schema asks for no change
	// These go by the column's place. given is nil where the schema gives no type.
	given   []*reel.Column
	glances []schema.Glance
}

var (
	errUnplanned = errors.New("the table may have to change for it")
	errOutgrown  = errors.New("it is too long for the index that reel has added")
	// ErrKeyTaken matches the cause of a reject whose primary key the table already has.
	ErrKeyTaken = errors.New("the primary key is taken")
)

// KeyTaken makes a cause match [ErrKeyTaken], and leaves its text as it is.
func KeyTaken(cause error) error { return keyTaken{cause} }

type keyTaken struct{ error }

func (keyTaken) Is(target error) bool { return target == ErrKeyTaken }

// A declaration is an entry of [Options.Columns].
type declaration struct {
	reel.Column
	exact schema.Converter
	text  []byte
}

func declare(columns reel.Columns) (declared []*declaration) {
	for _, c := range columns {
		declared = append(declared, &declaration{Column: c, exact: schema.Exact(&c)})
	}
	return declared
}

func (d *declaration) check(v *jsonrow.Value, mayRound bool) (err error) {
	if d.text, err = d.exact(d.text[:0], v); err == nil || mayRound && !schema.Fails(err) {
		return nil
	}
	return schema.Misfit(v, d.TypeName()+", which is its type in columns", err)
}

// chooseWatched works out what a load must look at, once the columns have their notes.
func (t *Target) chooseWatched() {
	l := &t.layout
	l.evolves = l.options.NewFields == addFields || l.options.SchemaChanges != ""
	for _, d := range l.declared {
		if c, _ := t.match([]byte(d.Name)); c != nil && (c.declaration == nil || c.Name == d.Name) {
			c.declaration = d
		}
	}
	for _, c := range t.columns {
		if c.promised() {
			l.promised = append(l.promised, c)
		}
		l.evolves = l.evolves || c.note.Made
		c.cramped = t.cramps(c)
		c.shunsCodes = !c.note.Made && t.mayBendCodes(c)
		c.watched = c.note.Made || c.declaration != nil || c.shunsCodes
	}
}

// promised reports whether the column is NOT NULL by reel's doing.
func (c *Column) promised() bool { return c.note.Made && c.note.Column.NotNull }

// cramps reports whether a column is shorter than its type only for the sake of a key that
// nobody asked for, or of the index in that key's place. MySQL indexes 3,072 bytes.
func (t *Target) cramps(c *Column) bool {
	made := &c.note.Column
	unasked := t.layout.ownKey || !slices.Contains(t.PrimaryKey, c.Name)
	return c.note.Made && made.Key > 0 && unasked && !t.Upsert && strings.HasPrefix(c.Base, "var") && c.Width > 0 && (made.Width == 0 || made.Width > c.Width)
}

// overflows reports whether a value is longer than the column's width.
func (c *Column) overflows(v *jsonrow.Value) bool {
	switch {
	case len(v.Text) <= c.Width:
		return false
	case c.Type == reel.TypeBytes:
		return base64.RawStdEncoding.DecodedLen(len(bytes.TrimRight(v.Text, "="))) > c.Width
	}
	return utf8.RuneCount(v.Text) > c.Width
}

// guessedTypes are those that numbers were given in tables that have no note, being older.
// A key of whole numbers was a 64-bit integer.
var guessedTypes = []string{"numeric", "decimal(65,30)", "decimal text", "double"}

// mayBendCodes reports whether a column would make 1067 of "01067" though nobody may have meant it to.
func (t *Target) mayBendCodes(c *Column) bool {
	switch {
	case !schema.Kindred(c.Type, reel.TypeDecimal):
		return false
	case c.declaration != nil:
		return c.declaration.Type == reel.TypeText
	case slices.Contains(t.PrimaryKey, c.Name) && c.Type == reel.TypeInteger && c.Width == 0:
		return c.DefaultSQL == ""
	}
	return c.DefaultSQL == "" && slices.Contains(guessedTypes, strings.ToLower(c.Declared))
}

// isCode reports whether a field reads as a number, but is not known to be one.
func (c *Column) isCode(f *jsonrow.Field, s *reel.Schema) bool {
	if f.Kind != jsonrow.String || !schema.LooksLikeCode(f.Text) {
		return false
	}
	if c.Type == reel.TypeFloat && bytes.ContainsAny(f.Text, "eE") { // as floats are written
		return false
	}
	if s == nil {
		return true
	}
	given := s.Columns.Find(string(f.Name))
	return given == nil || !schema.Kindred(given.Type, reel.TypeDecimal)
}

func (t *Target) bind(s *reel.Schema) *binding {
	p := t.newPlan()
	given := p.takeSchema(s)
	b := &binding{fits: p.halt == nil && !p.changes()}
	for _, c := range p.columns[:len(t.columns)] {
		var glance schema.Glance
		if c.was.note.Made && c.declaration == nil && !c.was.cramped {
			glance = p.room.Glance(&c.was.note.Column, given[c])
		}
		b.given, b.glances = append(b.given, given[c]), append(b.glances, glance)
	}
	return b
}

// startWatching ends [Rows.start].
func (r *Rows) startWatching(b *reel.Batch) {
	if r.ruling == nil || r.ruling.batch != b {
		r.ruling = nil
		return
	}
	for _, reject := range r.ruling.rejects {
		r.Reject(reject.Index, reject.Field, reject.Cause)
	}
	for i := r.ruling.until; i < len(r.rejected); i++ {
		r.rejected[i] = true
	}
}

// watchSchema starts on a record.
func (r *Rows) watchSchema(s *reel.Schema) error {
	if r.glances = nil; r.ruling != nil || !r.Target.layout.evolves {
		return nil
	}
	if r.bound = r.Target.layout.bindings.Get(s, r.Target.bind); !r.bound.fits {
		return errUnplanned
	}
	r.glances = r.bound.glances
	return nil
}

// watchField is for a field of a watched column that has not passed at a glance. A plan has made the same checks.
func (r *Rows) watchField(c *Column, f *jsonrow.Field, s *reel.Schema) error {
	switch outgrown := c.cramped && c.overflows(&f.Value); {
	case outgrown && r.ruling == nil: // a plan may reject the record, and the key then stays
		return errUnplanned
	case outgrown:
		if !slices.Contains(r.outgrown, c.Name) {
			r.outgrown = append(r.outgrown, c.Name)
		}
		return errOutgrown
	case r.ruling != nil:
		return nil
	}
	n := &c.note
	switch {
	case n.Made && !n.Folded && string(f.Name) != c.Name, f.Kind == jsonrow.Null && c.promised():
		return errUnplanned
	case f.Kind == jsonrow.Null:
		return nil
	case c.shunsCodes && c.isCode(f, s):
		return errUnplanned
	}
	if c.declaration != nil {
		return c.declaration.check(&f.Value, r.round && !c.IsKey)
	}
	if n.Made && !r.Target.layout.room.Holds(&n.Column, &f.Value, r.bound.given[c.place]) {
		return errUnplanned
	}
	return nil
}

// watchPromises ends a record.
func (r *Rows) watchPromises() error {
	for _, c := range r.Target.layout.promised {
		if r.present[c.place] == 0 && r.ruling == nil {
			return errUnplanned
		}
	}
	return nil
}

// watchReject notes a record's refusal, and reports whether it is to count as one. What
// a plan does must not depend on which of a record's faults came to light first.
func (r *Rows) watchReject(cause error) (counts bool) {
	t := r.Target
	if t.layout.ownKey && !t.Upsert && errors.Is(cause, ErrKeyTaken) {
		r.repeats, r.wanted = true, true
		return false
	}
	if errors.Is(cause, errOutgrown) {
		r.wanted = true
		return false
	}
	r.wanted = r.wanted || r.ruling == nil && (t.layout.evolves || errors.Is(cause, errUnplanned))
	return true
}

// awaitsPlan reports whether the rows must not be stored into the table as it is known.
func (r *Rows) awaitsPlan(t *Target) bool {
	if r.ruling == nil {
		return r.wanted || !t.layout.read
	}
	return !r.ruling.trial && (!t.layout.read || r.repeats && t.layout.ownKey || r.outgrown != nil)
}

// namesNoRow reports whether a part of a tombstone's key is one that no row can have, as
// "007" in a column of numbers. Its converter would make the key of another row of it.
func (r *Rows) namesNoRow(c *Column, part jsonrow.Value) bool {
	n := &c.note
	if n.Made && n.Source == "" && c.declaration == nil && schema.Kindred(n.Column.Type, reel.TypeDecimal) && !spellsNumber(part.Text) {
		return true // every value of an inferred column of numbers has been a JSON number
	}
	if !n.Made || n.Column.Respelled || n.Column.Type == reel.TypeText {
		return false
	}
	room := r.Target.layout.room
	if room.Holds(&n.Column, &part, nil) {
		return false
	}
	// A bare key has no kind.
	switch text := string(part.Text); {
	case text == "true":
		part.Kind = jsonrow.True
	case text == "false":
		part.Kind = jsonrow.False
	case schema.Kindred(n.Column.Type, reel.TypeDecimal) && jsonrow.Valid(part.Text):
		part.Kind = jsonrow.Number
	}
	lenient := n.Column
	lenient.Unseen()
	return !room.Holds(&lenient, &part, nil)
}

// spellsNumber reports whether text that reads as a number is spelled as JSON spells one.
func spellsNumber(text []byte) bool {
	return len(bytes.TrimSpace(text)) == len(text) && jsonrow.Valid(text)
}

var errCodeKey = errors.New("as a number it could name another row: give the column a type in columns")
