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

// mostColumns is a limit that all three servers allow.
const mostColumns = 1000

// describeColumns adds to info what the table needs for the records of a schema, which
// may be nil, and fails if it cannot take them.
func (w *tableWriter) describeColumns(t *Target, source *reel.Schema, info *reel.SinkInfo) error {
	var given []reel.Column
	if source != nil {
		given = source.Columns
	}
	info.Warnings = append(info.Warnings, t.narrowings(given)...)
	for _, from := range given {
		c, known := t.match([]byte(from.Name))
		if !known && !t.ignoresUnknown && !t.needsColumn(from.Name) {
			return reel.Permanentf("the source has a column %q: %w", from.Name, t.noColumn(from.Name))
		}
		if i := slices.IndexFunc(t.counters, func(counter Counter) bool { return counter.Column == c && counter.Denied != nil }); i >= 0 {
			return reel.Permanent(t.counters[i].Denied)
		}
	}
	columns := t.declaredColumns(given)
	switch {
	case !t.exists && (len(columns) > 0 || w.options.Upsert && len(w.options.Key) == 0):
		ddl, err := w.createStatements(t, columns)
		info.Setup = append(info.Setup, ddl...)
		return err
	case !t.exists:
		info.Setup = append(info.Setup, fmt.Sprintf("-- table %s is created from the fields of the first step", t.Quoted))
	case w.options.NewFields == addFields:
		for _, c := range columns {
			info.Setup = append(info.Setup, w.addStatement(t, c))
		}
	case w.options.NewFields != ignoreFields && len(columns) > 0:
		return reel.Permanentf("the source has a column %q: %w", columns[0].Name, t.lacking)
	}
	return nil
}

// prepareTable creates the table or adds the columns that the batch needs, as far as
// the options allow. The target is fresh, and the batch has only this table's records.
func (w *tableWriter) prepareTable(ctx context.Context, conn *sql.Conn, b *reel.Batch) error {
	if t := w.target; !t.exists {
		columns := t.missingColumns(b)
		if len(columns) == 0 {
			return nil
		}
		ddl, err := w.createStatements(t, columns)
		if err != nil {
			return err
		}
		if err := w.change(ctx, conn, ddl, func(t *Target) bool { return t.exists }); err != nil {
			return w.blameFields(b, columns, err)
		}
	}
	if w.options.NewFields != addFields {
		return nil
	}
	missing := w.target.missingColumns(b)
	for i, c := range missing {
		added := func(t *Target) bool { _, known := t.match([]byte(c.Name)); return known }
		if err := w.change(ctx, conn, []string{w.addStatement(w.target, c)}, added); err != nil {
			return w.blameFields(b, missing[i:i+1], err)
		}
	}
	return nil
}

// blameFields returns the failure to make some columns. If the table had no room
// for them, it rejects the records that bring the last few; the rest may then fit.
func (w *tableWriter) blameFields(b *reel.Batch, columns []NewColumn, failure error) error {
	if w.dialect.Fault(failure) != Refused {
		return failure
	}
	if len(declared(b)) > 0 { // every record has them
		return reel.Permanent(failure)
	}
	var rejects reel.Rejects
	var parser jsonrow.Parser
	cause := fmt.Errorf("the table has no room for so many columns: gather fields into one object, or make it yourself with narrower types: %w", errors.Unwrap(failure))
	last := columns[len(columns)*9/10:]
	for i := range b.Records {
		fields, _ := parser.Object(b.Records[i].Value) // a bad record brings no column
		if place := slices.IndexFunc(fields, func(f jsonrow.Field) bool { return slices.ContainsFunc(last, named(string(f.Name))) }); place >= 0 {
			rejects = append(rejects, reel.Reject{Index: i, Field: string(fields[place].Name), Cause: cause})
		}
	}
	return rejects
}

func declared(b *reel.Batch) []reel.Column {
	if b.Unread != nil {
		return b.Unread.Columns
	}
	if len(b.Records) == 0 || b.Records[0].Schema == nil || slices.ContainsFunc(b.Records, func(r reel.Record) bool { return r.Schema != b.Records[0].Schema }) {
		return nil
	}
	return b.Records[0].Schema.Columns
}

func named(name string) func(NewColumn) bool {
	return func(c NewColumn) bool { return strings.EqualFold(c.Name, name) }
}

func (w *tableWriter) addStatement(t *Target, c NewColumn) string {
	c.Key = 0
	var beside reel.Columns
	for _, other := range t.columns {
		beside = append(beside, other.Column.Column)
	}
	return fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", t.Quoted, w.server.Quote(c.Name), w.dialect.ColumnTypes(reel.Columns{c.sized(t.system)}, beside)[0])
}

// createStatements makes the source's key the primary key only for upserts: a
// rewind or an updated row brings an insert-only table the same key again.
func (w *tableWriter) createStatements(t *Target, columns []NewColumn) ([]string, error) {
	names := w.options.Key
	if len(names) == 0 && t.Upsert {
		for _, c := range slices.SortedFunc(slices.Values(columns), func(a, b NewColumn) int { return a.Key - b.Key }) {
			if c.Key > 0 {
				names = append(names, c.Name)
			}
		}
		if len(names) == 0 {
			return nil, reel.Permanentf("table %q does not exist, and upsert needs a key to create it: set key", t.Name)
		}
	}
	for i := range columns {
		columns[i].Key = 0
	}
	var key, definitions []string
	for _, name := range names {
		i := slices.IndexFunc(columns, named(name))
		if i < 0 {
			if err := t.checkColumnName(name); err != nil {
				return nil, reel.Permanentf("cannot create table %q with the key %q: %w: rename the field in a transform", t.Name, name, err)
			}
			return nil, reel.Permanentf("cannot create table %q: the records have no field %q: correct key", t.Name, name)
		}
		key = append(key, w.server.Quote(columns[i].Name))
		columns[i].Key = len(key)
	}
	var sized reel.Columns
	for _, c := range columns {
		sized = append(sized, c.sized(t.system))
	}
	for i, name := range w.dialect.ColumnTypes(sized, nil) {
		c := columns[i]
		definition := w.server.Quote(c.Name) + " " + name
		if c.Key > 0 {
			definition += " NOT NULL"
		}
		definitions = append(definitions, definition)
	}
	indexed := ""
	if !t.Upsert || w.options.StepColumn != "" {
		definitions = append(definitions, w.server.Quote(t.stepName)+" BIGINT")
	}
	if !t.Upsert {
		indexed = w.server.Quote(t.stepName)
	}
	if len(key) > 0 {
		definitions = append(definitions, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return w.dialect.CreateTable(t.TableName, definitions, indexed), nil
}

// missingColumns returns columns for the batch's fields that the table lacks.
func (t *Target) missingColumns(b *reel.Batch) []NewColumn {
	if columns := declared(b); len(columns) > 0 {
		return t.declaredColumns(columns)
	}
	var (
		parser  jsonrow.Parser
		columns []NewColumn
		places  = map[string]int{} // in columns; -1 for a field that gets none
	)
	for i := range b.Records {
		fields, _ := parser.Object(b.Records[i].Value) // a bad record is rejected later
		for _, field := range fields {
			place, seen := places[string(field.Name)]
			if !seen {
				name := string(field.Name)
				place = slices.IndexFunc(columns, named(name))
				if place < 0 && t.needsColumn(name) && len(t.columns)+len(columns) < mostColumns-1 {
					place = len(columns)
					columns = append(columns, NewColumn{Column: reel.Column{Name: name}, Inferred: true})
				}
				places[name] = place
			}
			if place >= 0 {
				columns[place].widen(&field.Value)
			}
		}
	}
	for i := range columns {
		if columns[i].Type == "" {
			columns[i].Type = reel.TypeText
		}
	}
	return columns
}

func (t *Target) declaredColumns(source []reel.Column) []NewColumn {
	var columns []NewColumn
	for _, c := range source {
		if t.needsColumn(c.Name) {
			columns = append(columns, NewColumn{Column: c})
		}
	}
	return columns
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

// noColumn is the cause for a field that has no column.
func (t *Target) noColumn(field string) error {
	if err := t.checkColumnName(field); err != nil {
		return fmt.Errorf("no column can have that name, as %w: rename the field in a transform, or set new_fields to ignore", err)
	}
	return t.lacking
}

// sized returns the column with a type that holds the numbers that it was inferred from.
func (c NewColumn) sized(system string) reel.Column {
	const integerDigits, mysqlPlaces = 18, 30
	switch {
	case !c.Inferred || c.Type != reel.TypeDecimal:
	case c.Key > 0 && !c.fractional && c.Places <= integerDigits: // a key of whole numbers stays one
		c.Type = reel.TypeInteger
	case system == "mysql" && c.Places > mysqlPlaces && c.BeyondFloat:
		c.Type = reel.TypeText
	case system == "mysql" && c.Places > mysqlPlaces:
		c.Type = reel.TypeFloat
	case system == "sqlite" && !c.BeyondFloat:
		c.System, c.Native = system, "NUMERIC"
	}
	return c.Column
}

// widen makes the column's type one that also holds v.
func (c *NewColumn) widen(v *jsonrow.Value) {
	var fits reel.ColumnType
	switch v.Kind {
	case jsonrow.Null:
		return
	case jsonrow.True, jsonrow.False:
		fits = reel.TypeBoolean
	case jsonrow.String:
		fits = reel.TypeText
	case jsonrow.Object, jsonrow.Array:
		fits = reel.TypeJSON
	case jsonrow.Number:
		fits = reel.TypeDecimal
		if whole, fraction, ok := schema.Digits(v.Text); ok {
			c.BeyondFloat = c.BeyondFloat || !schema.FitsInt64(v.Text) && !schema.FitsFloat(v.Text)
			c.Places = max(c.Places, whole, fraction)
			c.fractional = c.fractional || fraction > 0
		}
	}
	switch {
	case c.Type == "", c.Type == fits, fits == reel.TypeJSON:
		c.Type = fits
	case c.Type != reel.TypeJSON:
		c.Type = reel.TypeText
	}
}
