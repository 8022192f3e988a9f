package sqlsink

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/schema"
)

// planFor judges a batch, given what its loads have found so far.
func (t *Target) planFor(b *reel.Batch, found *watcher) *plan {
	p := t.newPlan()
	p.ownKey = p.ownKey && !found.repeats
	for _, name := range found.outgrown {
		if c := p.byName[name]; c != nil && c.was.cramped {
			n := c.note
			n.Column.Key, p.ownKey = 0, false
			p.set(c, n, false)
		}
	}
	if b.Unread != nil {
		p.takeUnread(b.Unread)
	}
	for i := 0; i < len(b.Records) && p.halt == nil; i++ {
		if record := &b.Records[i]; record.Value != nil && record.Op != reel.OpTruncate {
			if field, err := p.takeRecord(record); err != nil {
				p.rejects = append(p.rejects, reel.Reject{Index: i, Field: field, Cause: err})
			}
		}
		if !p.altered {
			p.until = i + 1
		}
	}
	p.finish()
	return p
}

// takeUnread is for rows of which only the schema is known.
func (p *plan) takeUnread(s *reel.Schema) {
	for c := range p.takeSchema(s) {
		if n := c.note; n.Made {
			n.Column.Unseen()
			p.set(c, n, false)
		}
	}
	p.expectKey()
}

// expectKey creates the table from a schema alone.
func (p *plan) expectKey() {
	if _, err := p.lackingKey(); err != nil {
		p.stop(false, "%v", err)
	}
	p.born = p.born || len(p.columns) > 0
}

// finish gives a new table the declared columns that no record has had, unless they may be another table's.
func (p *plan) finish() {
	for _, d := range p.declared {
		if p.born && !p.t.exists && !route.Varies(p.options.Table) {
			p.record++
			if p.folded(d.Name) == nil {
				_, _, _ = p.resolve(d.Name, newcomer{has: func(string) bool { return false }, mayAdd: true}) // a field of that name is a reject
			}
		}
	}
	if p.options.SchemaChanges == failChanges && slices.ContainsFunc(p.columns, func(c *planned) bool { return c.moved }) {
		p.stop(true, "the source's schema has changed, and schema_changes is fail")
	}
}

// takeRecord makes the changes that a record needs, or none if it is a reject. Those of its
// schema stay in any case, unless the record was to create the table.
func (p *plan) takeRecord(record *reel.Record) (field string, err error) {
	given := p.takeSchema(record.Schema)
	columns, ownKey, again, altered := len(p.columns), p.ownKey && p.born, p.again, p.altered
	if p.undo = p.undo[:0]; !p.born {
		columns = 0
	}
	if field, err = p.takeFields(record, given); err == nil {
		p.born = true
		return "", nil
	}
	for _, old := range slices.Backward(p.undo) {
		*p.byName[old.name] = old
	}
	for _, c := range p.columns[columns:] {
		delete(p.byName, c.name)
	}
	p.columns, p.ownKey, p.again, p.altered = p.columns[:columns], ownKey, again, altered
	return field, err
}

func (p *plan) takeFields(record *reel.Record, given map[*planned]*reel.Column) (field string, err error) {
	fields, err := p.parser.Object(record.Value)
	if err != nil {
		return "", err
	}
	p.record++
	arrival := newcomer{mayAdd: p.mayAdd(false), has: func(name string) bool {
		return slices.ContainsFunc(fields, func(f jsonrow.Field) bool { return string(f.Name) == name })
	}}
	for i := range fields {
		f := &fields[i]
		c := p.byName[string(f.Name)]
		if c != nil && c.note.Made && c.named != p.record { // which spares most fields a string
			c.named = p.record
		} else if c, err = p.resolveField(f, record.Schema, arrival); err != nil {
			return string(f.Name), err
		}
		if c == nil {
			continue
		}
		if s := record.Schema; s != nil && s.Lost != "" && c.note.Made && c.note.Column.Type == "" && (c.was == nil || f.Kind != jsonrow.Null) {
			p.stop(false, "the type of the new column %q is not known: %s; or give it in columns", c.name, s.Lost)
		}
		if f.Kind == jsonrow.Null {
			continue
		}
		c.filled = p.record
		if err := p.takeValue(c, f, record.Schema, given[c]); err != nil {
			return string(f.Name), err
		}
	}
	if field, err := p.lackingKey(); err != nil {
		return field, err
	}
	if len(p.columns) == 0 {
		return "", errNothingKnown
	}
	return p.takeNulls()
}

// resolveField is [plan.resolve] for a field of a record.
func (p *plan) resolveField(f *jsonrow.Field, s *reel.Schema, arrival newcomer) (*planned, error) {
	name := string(f.Name)
	arrival.typed = p.byName[name] == nil && givesType(s, name)
	c, added, err := p.resolve(name, arrival)
	if added {
		c.whyType = fieldCause(f)
	}
	return c, err
}

func givesType(s *reel.Schema, field string) bool {
	return s != nil && slices.ContainsFunc(s.Columns, func(c reel.Column) bool { return c.Name == field && c.Type != "" })
}

// A misfit is the cause of a reject that only a column of text would take.
type misfit struct {
	column string
	cause  error
}

func (m *misfit) Error() string { return m.cause.Error() }

var (
	errRespelled = errors.New("no wider type would keep both it and the column's earlier values as they are")
	errCode      = errors.New("as a number it would not read the same")
)

func (p *plan) takeValue(c *planned, f *jsonrow.Field, s *reel.Schema, given *reel.Column) error {
	n, v := &c.note, &f.Value
	switch {
	case c.was != nil && c.was.shunsCodes && c.was.isCode(f, s):
		return &misfit{c.name, schema.Misfit(v, c.was.Declared, errCode)}
	case c.declaration != nil:
		return c.check(v, p.options.Round && !p.isUpsertKey(c))
	case !n.Made || p.room.Holds(&n.Column, v, given):
		return nil
	}
	next := *n
	var ok bool
	if next.Column, ok = p.room.Admit(n.Column, v, given); !ok {
		return &misfit{c.name, schema.Misfit(v, n.Column.TypeName(), errRespelled)}
	}
	p.cause = fieldCause(f)
	p.set(c, next, false)
	return nil
}

func (p *plan) isUpsertKey(c *planned) bool {
	return p.t.Upsert && (c.was != nil && c.was.IsKey || c.was == nil && c.note.Column.Key > 0)
}

// lackingKey says why the columns so far cannot have the key of a new table.
func (p *plan) lackingKey() (field string, err error) {
	t := p.t
	if p.born {
		return "", nil
	}
	if t.Upsert && len(p.key) == 0 {
		p.stop(false, "table %q does not exist, and upsert needs a key to create it: set sink.key", t.Name)
	}
	for i, name := range p.key {
		if slices.ContainsFunc(p.columns, func(c *planned) bool { return c.note.Column.Key == i+1 }) {
			continue
		}
		if err := t.checkColumnName(name); err != nil {
			p.stop(false, "cannot create table %q with the key %q: %v: rename the field in a transform", t.Name, name, err)
		}
		return name, fmt.Errorf("cannot create table %q: the records have no field %q: correct sink.key", t.Name, name)
	}
	return "", nil
}

var errPrimaryKeyMissing = errors.New("the primary key needs a value for this column")

// takeNulls makes room for the fields that the present record lacks, or has as null.
func (p *plan) takeNulls() (field string, err error) {
	for _, c := range p.columns {
		n := &c.note
		switch {
		case c.filled == p.record:
			continue
		case p.isUpsertKey(c):
			return c.name, errKeyMissing
		case !n.Made || !n.Column.NotNull:
			continue
		case n.Column.Key == 0, c.was != nil && !slices.Contains(p.t.PrimaryKey, c.name):
		case p.t.Upsert || !p.ownKey && !p.layout.ownKey:
			return c.name, errPrimaryKeyMissing
		case c.was == nil:
			p.again = true
			continue
		default:
			p.ownKey = false
		}
		next := *n
		next.Column.NotNull, p.cause = false, "a record has no value for it"
		p.set(c, next, false)
	}
	return "", nil
}
