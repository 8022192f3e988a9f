package reel

import (
	"bytes"
	"slices"

	"github.com/reel/reel/internal/format/jsonrow"
)

// A lineage learns from the rows of one schema, and from what a transform makes of them
// for one table, which fields it passes on unchanged. A field has a column's type only
// while every row so far bears that out, so a value that happens to stay the same gives
// it none. Null fits any type, and so counts for nothing outside the key.
//
// Rows seen cannot promise anything of later ones, and a sink would make a constraint of
// such a promise. So the schema is never Distinct, and no column is NotNull.
type lineage struct {
	lineageKey
	// columns are the source's, less what no longer holds.
	columns Columns
	fields  []*madeField
	byName  map[string]*madeField
	// whole is set once a row has passed unchanged, and rekeyed once a key has not.
	whole, rekeyed bool
	// derived is nil when it has to be worked out again.
	derived *Schema
}

type lineageKey struct {
	source *Schema
	tableName
}

// A madeField is a field of the transform's rows.
type madeField struct {
	name string
	// from has the columns whose value it has held in every row. Until it has had a
	// value, that is the column of its name, if there is one.
	from     []int
	hadValue bool
}

// mostNewFields bounds the fields that a schema lists beyond its source's, for a
// transform that names fields after data.
const mostNewFields = 256

func newLineage(key lineageKey) *lineage {
	l := &lineage{lineageKey: key, byName: map[string]*madeField{}}
	if key.source != nil {
		l.columns = slices.Clone(key.source.Columns)
	}
	for i := range l.columns {
		l.columns[i].NotNull = false
	}
	return l
}

func (l *lineage) compareKeys(read, made []byte) {
	if !l.rekeyed && !bytes.Equal(read, made) {
		l.rekeyed, l.derived = true, nil
		for i := range l.columns {
			l.columns[i].Key = 0
		}
	}
}

// compareRows learns from one row, which may be absent. It returns false if that is no
// row, or was not made of one.
func (l *lineage) compareRows(rows *rowPair, read, made []byte) bool {
	switch {
	case made == nil:
	case bytes.Equal(read, made):
		for i := 0; !l.whole && i < len(l.columns); i++ {
			if f := l.field([]byte(l.columns[i].Name), i); f != nil {
				f.hadValue = true
				l.narrow(f, func(column int) bool { return column == i })
			}
		}
		l.whole = true
	case rows.parse(read, made):
		for i := range rows.made {
			if f := l.field(rows.made[i].Name, i); f != nil {
				l.compareField(rows, f, &rows.made[i].Value)
			}
		}
	default:
		return false
	}
	return true
}

func (l *lineage) compareField(rows *rowPair, f *madeField, value *jsonrow.Value) {
	holds := func(column int) bool {
		read := fieldNamed(rows.read, l.columns[column].Name, column)
		return read != nil && rows.values.Equal(read, value)
	}
	if value.Kind == jsonrow.Null {
		l.narrow(f, func(column int) bool { return l.columns[column].Key == 0 || holds(column) })
		return
	}
	l.narrow(f, holds)
	if !f.hadValue && len(f.from) == 0 {
		for column := range l.columns {
			if holds(column) && fieldNamed(rows.made, l.columns[column].Name, column) == nil {
				f.from, l.derived = append(f.from, column), nil // it may have been renamed
			}
		}
	}
	f.hadValue = true
}

func (l *lineage) narrow(f *madeField, holds func(column int) bool) {
	for i := len(f.from) - 1; i >= 0; i-- {
		if !holds(f.from[i]) {
			f.from, l.derived = slices.Delete(f.from, i, i+1), nil
		}
	}
}

// field finds or adds the field that is most likely at the given place. It returns nil
// if there are too many.
func (l *lineage) field(name []byte, likely int) *madeField {
	if likely < len(l.fields) && l.fields[likely].name == string(name) {
		return l.fields[likely]
	}
	f := l.byName[string(name)]
	if f == nil && len(l.fields) < len(l.columns)+mostNewFields {
		f = &madeField{name: string(name)}
		if i := slices.IndexFunc(l.columns, func(c Column) bool { return c.Name == f.name }); i >= 0 {
			f.from = []int{i}
		}
		l.fields, l.byName[f.name], l.derived = append(l.fields, f), f, nil
	}
	return f
}

// schema returns what is known so far. Before any row that is the key, for the deletes.
func (l *lineage) schema() *Schema {
	if l.derived != nil || l.lineageKey == (lineageKey{}) {
		return l.derived
	}
	fields := make([]Field, len(l.fields))
	for i, f := range l.fields {
		if fields[i].Name = f.name; len(f.from) == 1 {
			fields[i].From = &l.columns[f.from[0]]
		}
	}
	for i := 0; len(l.fields) == 0 && i < len(l.columns); i++ {
		if c := &l.columns[i]; c.Key > 0 {
			fields = append(fields, Field{Name: c.Name, From: c})
		}
	}
	source := Schema{Namespace: l.namespace, Columns: l.columns}
	if l.source != nil {
		source.Zone, source.Lost = l.source.Zone, l.source.Lost
	}
	l.derived = source.Derive(l.table, fields)
	return l.derived
}
