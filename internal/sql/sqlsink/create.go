package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// statements returns a plan's DDL. For the user to run, it has only what schemas have
// asked for, and what must follow the DDL.
func (w *tableWriter) statements(ctx context.Context, conn *sql.Conn, p *plan, forUser bool) ([]string, error) {
	t, types := p.t, p.types()
	a := Alteration{DropKey: p.layout.ownKey && !p.ownKey && !forUser}
	for _, c := range p.columns {
		switch to := c.note.Column.Column; {
		case forUser && t.exists && !c.moved && to.Key == 0:
		case c.was == nil:
			definition, err := t.definition(&to, types[c])
			if err != nil {
				return nil, err
			}
			a.Adds = append(a.Adds, definition)
		case types[c] != "" || c.was.note.Column.NotNull && !to.NotNull:
			a.Changes = append(a.Changes, Change{c.was, c.was.note.Column, to, types[c], c.was.note.Column.NotNull && !to.NotNull})
		}
	}
	if !t.exists {
		return p.createStatements(a.Adds), nil
	}
	if a.Adds == nil && a.Changes == nil && !a.DropKey {
		return nil, nil
	}
	ddl, err := w.dialect.Alter(ctx, conn, t, a)
	if forUser {
		ddl = append(ddl, w.dialect.Respell(t, a.Changes)...)
	}
	return ddl, err
}

// spell returns the type that a column would have by itself.
func (p *plan) spell(c schema.Evolving) string {
	c.NotNull = true // which some types mention
	return p.t.dialect.ColumnTypes(reel.Columns{c.Column}, nil)[0]
}

// types spells the types of the columns that are new, or get another. The parts of a key
// are spelled together, as they share an index.
func (p *plan) types() map[*planned]string {
	var changed, keys []*planned
	var fresh, beside, oldKey, newKey reel.Columns
	for _, c := range p.columns {
		to := c.note.Column
		switch {
		case c.was != nil && to.Key > 0:
			keys, oldKey, newKey = append(keys, c), append(oldKey, c.was.note.Column.Column), append(newKey, to.Column)
		case c.was == nil || c.was.note.Column.Key != to.Key || p.spell(c.was.note.Column) != p.spell(to):
			changed, fresh = append(changed, c), append(fresh, to.Column)
			continue
		}
		beside = append(beside, to.Column)
	}
	types, spell := map[*planned]string{}, p.t.dialect.ColumnTypes
	for i, name := range spell(fresh, beside) {
		types[changed[i]] = name
	}
	old := spell(oldKey, nil)
	for i, name := range spell(newKey, nil) {
		if name != old[i] {
			types[keys[i]] = name
		}
	}
	return types
}

func (t *Target) definition(c *reel.Column, typeName string) (string, error) {
	definition := t.quote(c.Name) + " " + typeName
	if c.NotNull {
		definition += " NOT NULL"
	}
	if c.Default == "" {
		return definition, nil
	}
	var text []byte
	values, err := new(jsonrow.Parser).Array([]byte("[" + c.Default + "]"))
	if err == nil && len(values) != 1 {
		err = errors.New("it is not one value")
	} else if err == nil {
		text, err = schema.Standard(*c)(nil, &values[0].Value)
	}
	if err != nil {
		return "", reel.Permanentf("the default %s of the new column %q does not fit %s, as %w: add the column yourself",
			schema.Excerpt([]byte(c.Default)), c.Name, c.TypeName(), err)
	}
	return definition + " DEFAULT " + t.dialect.Default(c, typeName, text), nil
}

func (p *plan) createStatements(definitions []string) []string {
	t, indexed := p.t, ""
	if !t.Upsert || p.options.StepColumn != "" {
		definitions = append(definitions, t.quote(t.stepName)+" BIGINT")
	}
	if !t.Upsert {
		indexed = t.quote(t.stepName)
	}
	key := make([]string, len(p.key))
	for _, c := range p.columns {
		if place := c.note.Column.Key; place > 0 {
			key[place-1] = t.quote(c.name)
		}
	}
	if len(key) > 0 {
		definitions = append(definitions, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return t.dialect.CreateTable(t.TableName, definitions, indexed)
}

// blameFields returns the failure to carry out a plan. If the table had no room for its new
// columns, it rejects the records that bring the last few; the rest may then fit.
func (w *tableWriter) blameFields(b *reel.Batch, p *plan, failure error) error {
	if w.dialect.Fault(failure) != Refused {
		return failure
	}
	added := p.columns[len(p.t.columns):]
	last := added[len(added)*9/10:]
	if p.altered || slices.ContainsFunc(last, func(c *planned) bool { return c.note.Source != "" }) { // no record is at fault
		return reel.Permanent(failure)
	}
	var rejects reel.Rejects
	cause := fmt.Errorf("the table has no room for so many columns: gather fields into one object, or make it yourself with narrower types: %w", errors.Unwrap(failure))
	isLast := func(f jsonrow.Field) bool {
		return slices.ContainsFunc(last, func(c *planned) bool { return c.name == string(f.Name) })
	}
	for i := range b.Records {
		fields, _ := p.parser.Object(b.Records[i].Value) // a bad record brings no column
		if place := slices.IndexFunc(fields, isLast); place >= 0 {
			rejects = append(rejects, reel.Reject{Index: i, Field: string(fields[place].Name), Cause: cause})
		}
	}
	if rejects == nil {
		return reel.Permanent(failure)
	}
	return rejects
}

func (t *Target) needsColumn(field string) bool {
	_, known := t.match([]byte(field))
	return !known && t.checkColumnName(field) == nil
}

func (t *Target) checkColumnName(field string) error {
	if field == "" || strings.ContainsRune(field, 0) {
		return errors.New("a name cannot be empty or hold NUL")
	}
	return t.dialect.CheckName(field, true)
}

// noColumn is the cause for a field that has no column. It is typed if a schema gives its type.
func (t *Target) noColumn(field string, typed bool) error {
	if err := t.checkColumnName(field); err != nil {
		return fmt.Errorf("no column can have that name, as %w: rename the field in a transform, or set new_fields to ignore", err)
	}
	setting := "`new_fields: add` to have reel add it"
	if typed {
		setting = "`schema_changes: apply` to have reel follow the source's columns"
	}
	return fmt.Errorf("table %q has no such column: set the sink's %s, or `new_fields: ignore` to leave it out, or add it yourself", t.Name, setting)
}
