package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
)

// ErrNoTable matches the error of a [Dialect.Lookup] that finds nothing.
var ErrNoTable = errors.New("no such table")

// A TableName is spelled as the catalog spells it, without quotes.
type TableName struct {
	Schema, Name string
	// Visible is true if Name alone means this table.
	Visible bool
}

// String returns the name as a user would write it.
func (t TableName) String() string {
	if t.Visible || t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// A Table is a table or a view.
type Table struct {
	TableName
	// Database holds the table. It is empty for SQLite, whose files may move.
	Database string
	View     bool
	// Query is true for the result of a query, which is also a View.
	Query bool
	// Engine is MySQL's storage engine, such as "InnoDB".
	Engine  string
	Columns []Column
	// PrimaryKey names its columns in order. UniqueKeys has the other unique
	// indexes that cover plain columns of all rows.
	PrimaryKey []string
	UniqueKeys [][]string
	// HasHeirs is true if reading it gives the rows of other tables too, over which its keys are not unique.
	HasHeirs bool
	// IndexLeads names the columns that stand first in an index.
	IndexLeads []string
}

// A Column is a column of a [Table]. The embedded Key is not set.
type Column struct {
	reel.Column
	// Declared is the type as this server spells it: "numeric(12,2)", "int unsigned".
	Declared string
	// Base is the type's lower-case name without sizes, seen through domains:
	// PostgreSQL's typname ("int4", "_text"), MySQL's DATA_TYPE ("varchar").
	Base string
	// Element is the Base of a PostgreSQL array's elements. The embedded one has their type.
	Element  string
	Nullable bool
	// Unchecked is true if rows may hold a NULL that an insert could not.
	Unchecked bool
	// Verbatim is true for JSON that the server keeps as it was written.
	Verbatim bool
	// HasDefault is true if the server fills the column in when an insert leaves
	// it out, and DefaultSQL is the expression, if there is one.
	HasDefault bool
	DefaultSQL string
	// Generated columns are computed and cannot be written. Identity columns
	// count up by themselves; IdentityAlways needs OVERRIDING SYSTEM VALUE.
	Generated, Identity, IdentityAlways bool
}

// SetType gives the column the type and the sizes of another.
func (c *Column) SetType(system string, t reel.Column) {
	t.Name, t.System, t.Native = c.Name, system, c.Native
	c.Column = t
}

// Label names the table in a message.
func (t *Table) Label() string {
	if t.Query {
		return "the query"
	}
	return fmt.Sprintf("table %q", t.String())
}

// Path names the table among all on its server. It is part of identities, which ledgers store.
func (t *Table) Path() string {
	if t.Database == "" {
		return t.Name
	}
	return strings.Join(append(slices.Compact([]string{t.Database, t.Schema}), t.Name), ".")
}

// ReadIndexes adds the keys and IndexLeads. The query gives a row for each column, index
// after index: its name, or "" for an expression; whether it is the first, and whether a
// cursor can seek by it; whether the index is unique over all rows, and whether it is primary.
func (t *Table) ReadIndexes(ctx context.Context, q Querier, query string, args []any) error {
	var column string
	var first, leads, unique, primary bool
	err := Each(ctx, q, query, args, []any{&column, &first, &leads, &unique, &primary}, func() {
		if leads {
			t.IndexLeads = append(t.IndexLeads, column)
		}
		switch last := len(t.UniqueKeys) - 1; {
		case primary:
			t.PrimaryKey = append(t.PrimaryKey, column)
		case unique && first:
			t.UniqueKeys = append(t.UniqueKeys, []string{column})
		case unique:
			t.UniqueKeys[last] = append(t.UniqueKeys[last], column)
		}
	})
	t.UniqueKeys = slices.DeleteFunc(t.UniqueKeys, func(key []string) bool { return slices.Contains(key, "") })
	return err
}

// Column finds a column by its exact name, or else ignoring case and quotes.
// The error is permanent and lists the columns.
func (t *Table) Column(name string) (*Column, error) {
	found := match(t.Columns, func(c Column, equal func(a, b string) bool) bool {
		return equal(c.Name, name) || equal(c.Name, unquote(name))
	})
	if len(found) == 1 {
		return &t.Columns[found[0]], nil
	}
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return nil, reel.Permanentf("%s has no column %q: use one of %s", t.Label(), name, nearest(name, names))
}

// Tables lists the tables and views that the user can see and whose names are LIKE the pattern, by name.
func (d *Dialect) Tables(ctx context.Context, q Querier, pattern string) ([]TableName, error) {
	var all []TableName
	var t TableName
	err := Each(ctx, q, d.TablesQuery, []any{pattern}, []any{&t.Schema, &t.Name, &t.Visible}, func() { all = append(all, t) })
	slices.SortFunc(all, func(a, b TableName) int { return cmp.Compare(a.String(), b.String()) })
	return all, d.Classify(err)
}

// Lookup describes the table that a user calls name: "orders" or
// "shop.orders", each part quoted or not, by exact spelling or else ignoring
// case. If there is none, the error is permanent and matches [ErrNoTable].
func (d *Dialect) Lookup(ctx context.Context, q Querier, name string) (*Table, error) {
	parts := SplitName(name)
	// The pattern only narrows the search: it is the end of the name, in any reading.
	tail := parts.Name[strings.LastIndexAny(parts.Name, "\\\"`")+1:]
	candidates, err := d.Tables(ctx, q, "%"+tail+"%")
	if err != nil {
		return nil, err
	}
	found := match(candidates, func(t TableName, equal func(a, b string) bool) bool {
		if t.Visible && equal(t.Name, name) {
			return true
		}
		return equal(t.Name, parts.Name) && (parts.Schema == "" && t.Visible || equal(t.Schema, parts.Schema))
	})
	switch len(found) {
	case 0:
		return nil, d.missing(ctx, q, name)
	case 1:
		t := &Table{TableName: candidates[found[0]]}
		if err := d.Describe(ctx, q, t); err != nil {
			return nil, d.Classify(fmt.Errorf("describe table %q: %w", name, err))
		}
		return t, nil
	}
	return nil, reel.Permanentf("table %q could be %s or %s: write it as one of these",
		name, d.QuoteTable(candidates[found[0]]), d.QuoteTable(candidates[found[1]]))
}

func (d *Dialect) missing(ctx context.Context, q Querier, name string) error {
	all, err := d.Tables(ctx, q, "%")
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return reel.Permanentf("%w %q: this user sees no tables here; check the database in the URL and the user's grants", ErrNoTable, name)
	}
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = t.String()
	}
	return reel.Permanentf("%w %q: this user sees %s", ErrNoTable, name, nearest(name, names))
}

// match returns the indexes of the items that fit exactly, or else ignoring case.
func match[T any](items []T, fits func(item T, equal func(a, b string) bool) bool) []int {
	var found []int
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for i, item := range items {
			if fits(item, equal) {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}
