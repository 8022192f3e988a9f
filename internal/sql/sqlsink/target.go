package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A Target is a sink's table at one moment. A missing table has only a name.
type Target struct {
	*sqldb.Table
	// Quoted is the table's name for a statement.
	Quoted string
	Upsert bool
	// Key identifies a row in upsert mode.
	Key []*Column

	system             string
	exists, hasMarkers bool
	columns            []*Column
	byName             map[string]*Column
	step               *Column // nil if the table has none
	stepName           string
	ignoresUnknown     bool
	awaited            []string // in a trial, the columns that a write would add
	taken              error    // why no table can have a routed name
	counters           []Counter
	dialect            Dialect
	quote              func(name string) string
	layout             layout
}

// A Column is a column of a [Target].
type Column struct {
	*sqldb.Column
	Quoted string
	IsKey  bool

	place   int
	convert schema.Converter

	note        columnNote
	declaration *declaration // nil unless it is in [Options.Columns]
	// watched is true if a load must look at its values. See [Target.mayBendCodes] and [Target.cramps] for the others.
	watched, shunsCodes, cramped bool
}

func (t *Target) markers() sqldb.TableName {
	return sqldb.TableName{Schema: t.Schema, Name: markersTable}
}

// writable returns the target of a table, which if it exists must suit the options.
func (s *sink) writable(table *sqldb.Table) (*Target, error) {
	t := s.newTarget(table)
	if !t.exists {
		return t, nil
	}
	return t, reel.Permanent(errors.Join(t.findStepColumn(s.options.StepColumn != ""), t.findKey(s.options.Key)))
}

// examine asks the server what the catalog's description of a table leaves out.
func (s *sink) examine(ctx context.Context, conn *sql.Conn, t *Target) (err error) {
	if !t.exists {
		if err := t.checkColumnName(t.stepName); err != nil {
			return reel.Permanentf("step_column: %w: choose another", err)
		}
		return nil
	}
	if deferrals, ok := s.dialect.(Deferrals); ok && t.Upsert {
		if err := deferrals.CheckKey(ctx, conn, t); err != nil {
			return err
		}
	}
	t.counters, err = s.dialect.Counters(ctx, conn, t)
	return err
}

// Stored returns the columns that a field can fill.
func (t *Target) Stored() []*Column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *Column) bool { return c.Generated || c == t.step })
}

func (s *sink) newTarget(table *sqldb.Table) *Target {
	t := &Target{
		Table: table, Quoted: s.server.QuoteTable(table.TableName), Upsert: s.options.Upsert,
		system: s.server.System, exists: len(table.Columns) > 0, byName: map[string]*Column{},
		stepName: cmp.Or(s.options.StepColumn, defaultStepColumn), ignoresUnknown: s.options.NewFields == ignoreFields,
		dialect: s.dialect, quote: s.server.Quote,
	}
	for i := range table.Columns {
		c := &table.Columns[i]
		t.columns = append(t.columns, &Column{Column: c, Quoted: s.server.Quote(c.Name), place: i, convert: s.dialect.Converter(c)})
		t.byName[c.Name] = t.columns[i]
	}
	return t
}

// narrowIntegers run out of step numbers within months, and every record would
// then be rejected. To SQLite they are only names.
var narrowIntegers = []string{"tinyint", "smallint", "mediumint", "int2"}

func (t *Target) findStepColumn(required bool) error {
	c, err := t.Column(t.stepName)
	switch {
	case err != nil && required:
		return fmt.Errorf("step_column: %w", err)
	case err != nil:
		return nil
	case c.Generated || c.Type != reel.TypeInteger && c.Type != reel.TypeDecimal,
		slices.Contains(narrowIntegers, c.Base) && t.system != "sqlite":
		return fmt.Errorf("the step column %q of table %q cannot hold step numbers: make it a plain bigint", c.Name, t.Name)
	}
	t.step = t.byName[c.Name]
	return nil
}

func (t *Target) findKey(names []string) error {
	if !t.Upsert {
		return nil
	}
	if len(names) == 0 {
		names = t.PrimaryKey
	}
	if len(names) == 0 {
		return fmt.Errorf("upsert needs a key and table %q has no primary key: add one, or name the columns of a unique index in key", t.Name)
	}
	for _, name := range names {
		c, err := t.Column(name)
		if err != nil {
			return fmt.Errorf("key: %w", err)
		}
		if c.Generated {
			return fmt.Errorf("key column %q of table %q is generated: use columns that the records hold", c.Name, t.Name)
		}
		t.byName[c.Name].IsKey = true
		t.Key = append(t.Key, t.byName[c.Name])
	}
	outsideKey := func(name string) bool { return !t.byName[name].IsKey }
	for _, index := range append([][]string{t.PrimaryKey}, t.UniqueKeys...) {
		if len(index) == len(t.Key) && !slices.ContainsFunc(index, outsideKey) {
			return nil
		}
	}
	return fmt.Errorf("upsert needs a unique index on exactly (%s) of table %q: create one, or change key", Names(t.Key), t.Name)
}

// match finds a field's column by exact name, or else ignoring case. A field
// that is known but not stored has no column.
func (t *Target) match(field []byte) (c *Column, known bool) {
	c = t.byName[string(field)]
	if c == nil {
		for _, candidate := range t.columns {
			if !strings.EqualFold(candidate.Name, string(field)) {
				continue
			}
			if c != nil {
				return nil, false // it could be either
			}
			c = candidate
		}
	}
	switch {
	case c == nil:
		return nil, strings.EqualFold(t.stepName, string(field)) || slices.ContainsFunc(t.awaited, func(name string) bool { return strings.EqualFold(name, string(field)) })
	case c.Generated || c == t.step:
		return nil, true
	}
	return c, true
}

// PrimaryNames lists the columns of the primary key for a statement.
func (t *Target) PrimaryNames() string {
	var key []*Column
	for _, name := range t.PrimaryKey {
		key = append(key, t.byName[name])
	}
	return Names(key)
}

// Names lists columns for a statement.
func Names(columns []*Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Quoted
	}
	return strings.Join(names, ", ")
}
