package sqlsink

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// mostColumns is a limit that all three servers allow.
const mostColumns = 1000

// A plan works out what a table must become to take some records. It judges them in order,
// each as if it were a step of its own. Every change widens, so planning the same records
// again for the changed table gives the same rejects and no further change.
//
// One thing does depend on the step: a new table gets the fields of all its records,
// whatever [Options.NewFields] says.
type plan struct {
	t *Target
	*layout
	columns []*planned // the table's own come first, in their order
	byName  map[string]*planned
	// born is true if the table exists, or a record has been taken that creates it.
	born bool
	// key names the primary key of a table to be created, and ownKey is [layoutNote.OwnKey].
	key    []string
	ownKey bool
	// again says that a table is to be created with a key that a second plan will drop.
	again bool
	// halt is why the run must stop.
	halt    *halt
	rejects reel.Rejects
	// altered is true once the table as it stands would refuse a record, and until is the first such.
	altered bool
	until   int

	cause    string // of the changes that are being made
	revision int    // counts changes
	schemas  map[*reel.Schema]takenSchema
	undo     []planned // what the present record has changed, as it was before
	record   int       // counts records
	parser   jsonrow.Parser
}

// A planned is a column as the plan would have it.
type planned struct {
	name string
	was  *Column // nil if it is new
	note columnNote
	*declaration
	// moved says that it needs DDL because of a schema.
	moved bool
	// whyType is the cause of its being new or of another type, and whyNull that of its losing NOT NULL.
	whyType, whyNull string
	// named and filled are the last records with a field for it, and with one that is not null.
	named, filled int
}

type takenSchema struct {
	revision int
	given    map[*planned]*reel.Column
}

// A halt says why a plan is not carried out. If shown is set, its statements are the way on.
type halt struct {
	reason string
	shown  bool
	// rename is the other way on, if a dropped and an added column may be one.
	rename string
}

func (t *Target) newPlan() *plan {
	p := &plan{t: t, layout: &t.layout, byName: map[string]*planned{}, born: t.exists, ownKey: t.layout.ownKey, schemas: map[*reel.Schema]takenSchema{}}
	for _, c := range t.columns {
		p.columns = append(p.columns, &planned{name: c.Name, was: c, note: c.note, declaration: c.declaration})
		p.byName[c.Name] = p.columns[c.place]
	}
	for _, c := range p.columns {
		if c.declaration != nil && c.note.Made {
			p.takeDeclaration(c)
		}
	}
	return p
}

// changes reports whether the table or its note is to change.
func (p *plan) changes() bool {
	return p.ownKey != p.layout.ownKey || slices.ContainsFunc(p.columns, func(c *planned) bool { return c.was == nil || !reflect.DeepEqual(c.note, c.was.note) })
}

// set changes a column's note, for the sake of a schema or else of a value.
func (p *plan) set(c *planned, n columnNote, forSchema bool) {
	if reflect.DeepEqual(c.note, n) {
		return
	}
	p.undo = append(p.undo, *c)
	p.revision++
	retyped, nulled := p.spell(c.note.Column) != p.spell(n.Column), c.note.Column.NotNull && !n.Column.NotNull
	if retyped || c.note.Column.Key != n.Column.Key {
		c.whyType = p.cause
	}
	if nulled {
		c.whyNull = p.cause
	}
	if retyped || nulled {
		p.altered = p.altered || c.was != nil
		c.moved = c.moved || forSchema && p.born
	}
	c.note = n
}

func (p *plan) stop(shown bool, format string, args ...any) {
	if p.halt == nil {
		p.halt = &halt{reason: fmt.Sprintf(format, args...), shown: shown}
	}
}

// takeDeclaration makes a column that reel made before it was declared hold the declared type.
func (p *plan) takeDeclaration(c *planned) {
	n, declared := c.note, &c.Column
	p.cause = "columns declares " + declared.TypeName()
	wider, ok := p.room.Join(n.Column, declared)
	if !ok || wider.Type == reel.TypeText && n.Column.Type != reel.TypeText && declared.Type != reel.TypeText {
		wider = n.Column.As(*declared)
		p.stop(true, "column %q is %s, and making it %s, as columns says, could change its values", c.name, n.Column.TypeName(), declared.TypeName())
	}
	n.Column = wider
	n.Column.Unseen()
	p.set(c, n, !ok || p.halt != nil)
	p.cause = ""
}

var errTwin = errors.New("the record has another field whose name differs only in case, and the table cannot have both: rename one in a transform")

// A newcomer says how a field without a column is treated.
type newcomer struct {
	// has reports whether its record or its schema has a field of exactly this name.
	has    func(name string) bool
	mayAdd bool
	// typed is true if a schema gives it a type.
	typed bool
}

// resolve is [Target.match] for the table to be, and adds a column if it may. A field
// that is not stored has none.
func (p *plan) resolve(name string, field newcomer) (c *planned, added bool, err error) {
	if c = p.byName[name]; c == nil {
		c = p.folded(name)
	}
	twin := c != nil && c.name != name && (c.named == p.record || field.has(c.name))
	switch {
	case c != nil && c.was != nil && (c.was.Generated || c.was == p.t.step), c == nil && strings.EqualFold(name, p.t.stepName):
		return nil, false, nil
	case twin && (!field.mayAdd || c.note.Folded || !p.t.dialect.KeepsCase()):
		return nil, false, errTwin
	case twin:
		p.altered = true
	case c != nil && c.named == p.record:
		return nil, false, errSecondField
	case c != nil:
		if c.named = p.record; c.name != name && c.note.Made {
			n := c.note
			n.Folded = true
			p.set(c, n, false)
		}
		return c, false, nil
	}
	switch {
	case field.mayAdd && len(p.columns) < mostColumns-1 && p.t.checkColumnName(name) == nil:
		return p.add(name, field), true, nil
	case p.t.ignoresUnknown && !twin:
		return nil, false, nil
	case field.mayAdd && p.t.checkColumnName(name) == nil:
		return nil, false, fmt.Errorf("no column can be made for it: a table has at most %d", mostColumns)
	}
	return nil, false, p.t.noColumn(name, field.typed)
}

// folded returns the only column that has a name but for case.
func (p *plan) folded(name string) (found *planned) {
	for _, c := range p.columns {
		if strings.EqualFold(c.name, name) {
			if found != nil {
				return nil
			}
			found = c
		}
	}
	return found
}

// declares reports whether a name in the options means the field.
func (field newcomer) declares(option, name string) bool {
	return option == name || strings.EqualFold(option, name) && !field.has(option)
}

func (p *plan) add(name string, field newcomer) *planned {
	c := &planned{name: name, named: p.record, whyType: p.cause, note: columnNote{Made: true}}
	column := &c.note.Column
	column.Name = name
	if !p.born {
		column.Key = 1 + slices.IndexFunc(p.key, func(part string) bool { return field.declares(part, name) })
		column.NotNull = column.Key > 0
	}
	if i := slices.IndexFunc(p.declared, func(d *declaration) bool { return field.declares(d.Name, name) }); i >= 0 {
		c.declaration = p.declared[i]
		*column, _ = p.room.Join(*column, &c.Column)
		column.Unseen()
	}
	p.columns, p.byName[name] = append(p.columns, c), c
	p.revision++
	return c
}

// mayAdd reports whether a field that has no column gets one.
func (p *plan) mayAdd(typed bool) bool {
	return !p.t.exists || p.options.NewFields == addFields || typed && p.options.SchemaChanges != ""
}

// takeSchema makes the changes that a schema, which may be nil, asks for by itself. It
// returns the types that it gives the columns.
func (p *plan) takeSchema(s *reel.Schema) map[*planned]*reel.Column {
	if taken, seen := p.schemas[s]; seen && taken.revision == p.revision && p.born {
		return taken.given
	}
	var listed reel.Columns
	if s != nil {
		listed = s.Columns
	}
	if !p.born {
		p.chooseKey(s)
	}
	p.record++
	p.cause = "the source's schema has changed"
	given, promises := map[*planned]*reel.Column{}, map[*planned]bool{}
	var added []*planned
	for _, from := range listed {
		typed := from.Type != ""
		own := p.created && (from.Name == schema.OpColumn || from.Name == schema.TimeColumn) // a history's
		c, isNew, _ := p.resolve(from.Name, newcomer{                                        // the records are rejected, if they have the field
			has:    func(name string) bool { return listed.Find(name) != nil },
			mayAdd: own || p.mayAdd(typed) && (typed || !p.born),
		})
		if c == nil {
			continue
		}
		if from.System != p.t.system {
			from.Native = ""
		}
		if promises[c] = from.NotNull; typed {
			given[c] = &from
			p.takeType(c, &from, isNew)
		}
		switch {
		case !isNew:
		case p.born && own:
			c.whyType = "a record is a change, of which the table keeps a history"
		case p.born:
			c.moved, added = true, append(added, c)
		default:
			c.note.Column.NotNull = c.note.Column.NotNull || from.NotNull
		}
	}
	p.takeLosses(given, promises, added)
	p.schemas[s] = takenSchema{p.revision, given}
	return given
}

// chooseKey gives an insert table the source's key only while keys are expected to come once.
func (p *plan) chooseKey(s *reel.Schema) {
	p.key, p.ownKey = p.options.Key, false
	if len(p.key) == 0 && s != nil && (p.t.Upsert || s.Distinct) {
		for _, c := range s.Columns.Key() {
			p.key = append(p.key, c.Name)
		}
		p.ownKey = !p.t.Upsert && len(p.key) > 0
	}
	if p.ownKey && slices.ContainsFunc(p.key, func(name string) bool { return !p.t.needsColumn(name) }) {
		p.key, p.ownKey = nil, false
	}
}

func (p *plan) takeType(c *planned, given *reel.Column, isNew bool) {
	n := c.note
	if !n.Made && p.options.SchemaChanges == "" {
		return
	}
	wider, ok := n.Column, true
	switch {
	case c.declaration != nil:
	case n.Made:
		wider, ok = p.room.Join(n.Column, given)
	case schema.Kindred(n.Column.Type, given.Type):
		wider, ok = p.room.Enlarge(n.Column, given)
	default:
		ok = n.Column.Type == reel.TypeJSON || n.Column.Type == reel.TypeText
	}
	// Unless the source's own type has changed, each value is judged by itself.
	if !ok && n.Source != "" && (n.Source != given.Type || n.Made && n.Column.Type == given.Type) {
		if wider = n.Column.As(reel.Column{Type: reel.TypeText}); schema.Kindred(n.Column.Type, given.Type) && given.Type != reel.TypeArray {
			wider = n.Column.As(*given)
		}
		p.stop(true, "column %q is %s here and now %s at the source, and a change of its type could change its values", c.name, n.Column.TypeName(), given.TypeName())
	}
	if n.Column = wider; n.Source == "" && (ok || !n.Made) {
		n.Source = given.Type
		n.Column.NotNull = n.Column.NotNull || !n.Made && given.NotNull && !c.was.Nullable
	}
	if isNew && p.born && given.Default != "" && given.Default != "null" {
		n.Column.Default = given.Default
		n.Column.NotNull = given.NotNull && p.options.SchemaChanges == applyChanges && (p.created || !p.t.exists)
		n.Column.Unseen()
	}
	// A column that has held only null gets its first type, which is no change of the source's.
	p.set(c, n, c.note.Column.Type != "")
}

// takeLosses follows what a schema lacks: a column, or the promise that one is not null.
func (p *plan) takeLosses(given map[*planned]*reel.Column, promises map[*planned]bool, added []*planned) {
	for _, c := range p.columns {
		n := c.note
		promised, listed := promises[c]
		dropped := len(given) > 0 && !listed && n.Source != ""
		if dropped && !n.Dropped && len(added) > 0 && p.options.SchemaChanges != "" && p.halt == nil {
			p.stop(true, "the source has lost the column %q and gained %q", c.name, added[0].name)
			p.halt.rename = fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s", p.t.Quoted, p.t.quote(c.name), p.t.quote(added[0].name))
		}
		n.Dropped = n.Dropped || dropped
		moved := dropped || given[c] != nil
		// A key's NOT NULL goes only when a record needs that.
		if !promised && n.Column.Key == 0 && (n.Made || moved && p.options.SchemaChanges != "") {
			n.Column.NotNull = false
		}
		p.set(c, n, moved)
	}
}
