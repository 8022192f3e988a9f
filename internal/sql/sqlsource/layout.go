package sqlsource

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A layout is the options applied to a table as it stood at one moment. It
// never changes; a table that does gets a new one.
type layout struct {
	dialect *Dialect
	table   *sqldb.Table
	// relation is what stands after FROM. Columns are named through its alias.
	relation string
	// subject is what a query reads, and setup runs before each statement.
	subject string
	setup   []string
	// fields, labels and columns have an entry for each of the table's columns.
	fields  []Field
	labels  [][]byte // `{"id":`, `,"name":`
	columns []reel.Column
	schema  *reel.Schema
	// cursor, key and time are indexes of columns; time is -1 if there is none.
	cursor, key []int
	time        int
	// distinct is true if no two rows have the same cursor values.
	distinct bool
	// descending is true if positions fall.
	descending bool
	// fixed is how many leading cursor values are the same throughout a span: see tie.
	fixed int
	// zone is that of times without one, or nil for UTC.
	zone *time.Location
	// sortReach is for statements, and is the one thing that grows: see ordered.
	sortReach *atomic.Int64
}

func newLayout(d *Dialect, t *sqldb.Table, q *query, o Options) (*layout, error) {
	l := &layout{dialect: d, table: t, relation: d.QuoteTable(t.TableName) + " t", time: -1, sortReach: new(atomic.Int64)}
	l.setup, l.descending, l.zone = o.Setup, o.Descending, o.Timezone
	if q != nil {
		l.relation, l.subject = q.relation, q.subject
	}
	opening := byte('{')
	for i := range t.Columns {
		c := &t.Columns[i]
		label, err := schema.AppendString([]byte{opening}, c.Name)
		if err != nil {
			return nil, reel.Permanentf("%s, name of column %q: %w", t.Label(), c.Name, err)
		}
		l.fields = append(l.fields, d.Field(c, "t."+d.Quote(c.Name), o))
		l.labels = append(l.labels, append(label, ':'))
		l.columns = append(l.columns, c.Column)
		if t.View { // a server may call a column NOT NULL that a join or a rollup leaves empty
			l.columns[i].NotNull, l.columns[i].Default = false, ""
		}
		opening = ','
	}
	var err error
	if l.cursor, err = l.find("cursor", slices.Concat(o.Cursor, t.PrimaryKey)); err != nil {
		return nil, err
	}
	if o.Repeat {
		l.cursor = nil
	} else if len(l.cursor) == 0 {
		return nil, reel.Permanentf("table %q has no primary key: set cursor to a column that rises, such as an id or a time", t)
	}
	for _, i := range l.cursor {
		if l.fields[i].Order == "" {
			return nil, reel.Permanentf("cursor: column %q is of type %s, which has no order: choose another", t.Columns[i].Name, t.Columns[i].Declared)
		}
	}
	l.distinct = len(t.PrimaryKey) > 0 || slices.ContainsFunc(t.UniqueKeys, func(key []string) bool {
		return !slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(l.cursorNames(), name) })
	})
	l.distinct = l.distinct && !t.HasHeirs
	key := o.Key
	if len(key) == 0 {
		key = t.PrimaryKey
	}
	if l.key, err = l.find("key", key); err != nil {
		return nil, err
	}
	for place, i := range l.key {
		l.columns[i].Key = place + 1
	}
	l.schema = l.newSchema()
	return l, l.setTime(o.Time)
}

func (l *layout) newSchema() *reel.Schema {
	s := reel.Schema{Columns: l.columns}
	if !l.table.Query {
		s.Namespace, s.Table = l.table.Schema, l.table.Name
	}
	// A row comes again only if its cursor moves, and it is then another row if the cursor is part of the key.
	outsideKey := func(i int) bool { return !slices.Contains(l.key, i) }
	s.Distinct = l.distinct && len(l.cursor) > 0 && !slices.ContainsFunc(l.cursor, outsideKey)
	return s.Shared()
}

func (l *layout) setTime(name string) error {
	if name == "" {
		return nil
	}
	found, err := l.find("time", []string{name})
	if err != nil {
		return err
	}
	l.time = found[0]
	if c := l.table.Columns[l.time]; !schema.IsTime(c.Type) && !schema.IsText(c.Type) && c.Declared != "" {
		return reel.Permanentf("time: column %q is of type %s: choose a date or a timestamp", c.Name, c.Declared)
	}
	return nil
}

// find returns the indexes of the columns that a setting names, each once.
func (l *layout) find(setting string, names []string) ([]int, error) {
	var found []int
	for _, name := range names {
		column, err := l.table.Column(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w%s", setting, err, spellingHint(name))
		}
		i := slices.IndexFunc(l.table.Columns, func(c sqldb.Column) bool { return c.Name == column.Name })
		if !slices.Contains(found, i) {
			found = append(found, i)
		}
	}
	return found, nil
}

// spellingHint is for a name that was typed as in an ORDER BY.
func spellingHint(name string) string {
	switch words := strings.Fields(strings.ToLower(name)); {
	case strings.Contains(name, ","):
		return "; write several columns as a list, [a, b]"
	case len(words) > 1 && slices.Contains([]string{"asc", "desc"}, words[len(words)-1]):
		return "; the direction is a setting of its own, as in order: desc"
	}
	return ""
}

func (l *layout) cursorNames() []string {
	names := make([]string, len(l.cursor))
	for place, i := range l.cursor {
		names[place] = l.columns[i].Name
	}
	return names
}

// lead returns the cursor's first column.
func (l *layout) lead() *sqldb.Column { return &l.table.Columns[l.cursor[0]] }

// indexed reports whether the cursor is known to lead an index.
func (l *layout) indexed() bool { return slices.Contains(l.table.IndexLeads, l.lead().Name) }

// identity is stored in ledgers, so its wording is fixed.
func (l *layout) identity() string {
	kind, path := "table", []string{l.table.Path()}
	if l.table.Query {
		kind, path = "query of", slices.DeleteFunc([]string{l.table.Database, l.subject}, func(part string) bool { return part == "" })
	}
	order := "by " + strings.Join(l.cursorNames(), ", ")
	if len(l.cursor) == 0 {
		order = "repeated"
	} else if l.descending {
		order += " descending"
	}
	return fmt.Sprintf("%s %s %s %s", l.dialect.System, kind, strings.Join(path, "."), order)
}

// info says all that follows from the layout alone.
func (l *layout) info() reel.SourceInfo {
	info := reel.SourceInfo{
		Identity: l.identity(), Start: map[string]reel.Position{l.table.Name: ""}, Rereads: true, Schemas: []*reel.Schema{l.schema},
		RangesOnly: len(l.setup) == 0, // no other program's connection has been through it
	}
	lead := l.lead()
	isKey := len(l.table.PrimaryKey) > 0 && l.table.PrimaryKey[0] == lead.Name
	if mayRise := schema.IsTime(lead.Type) || schema.IsNumber(lead.Type) || lead.Declared == ""; !mayRise && (isKey || lead.Base == "uuid") {
		info.Unfollowable = reel.Permanentf("column %q (%s) does not rise with each new row, so following it would miss rows: "+
			"set cursor to an id or a time that does, or copy the table once with --until-empty", lead.Name, lead.Declared)
	}
	return info
}
