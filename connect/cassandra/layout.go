package cassandra

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
)

// A layout says which cells a row is fetched with, and what becomes of them.
type layout struct {
	*store
	*table
	// fetched has the table's column for each cell: the primary key comes first.
	fetched []int
	types   []gocql.TypeInfo
	schema  *reel.Schema
	// fields, key and time are the cells of a record's parts. time may be -1.
	fields, key []int
	time        int
	// from is the FROM clause. selectRows and selectKeys fetch all cells and the primary key.
	from, selectRows, selectKeys string
}

func (s *store) newLayout(ctx context.Context) (l *layout, err error) {
	l = &layout{store: s, time: -1, from: " FROM " + quote(s.query.keyspace) + "." + quote(s.query.tableName)}
	if l.table, err = s.readTable(ctx); err != nil {
		return nil, err
	}
	for i := range l.columns {
		if i < l.primaryKey || len(s.query.columns) == 0 {
			l.fetched = append(l.fetched, i)
		}
	}
	l.fields, l.key = slices.Clone(l.fetched), slices.Clone(l.fetched[:l.primaryKey])
	if l.fields, err = l.fetch("query", s.query.columns, l.fields); err != nil {
		return nil, err
	}
	if l.key, err = l.fetch("key", s.options.Key, l.key); err != nil {
		return nil, err
	}
	if s.options.Time != "" {
		cells, err := l.fetch("time", []string{s.options.Time}, nil)
		if err != nil {
			return nil, err
		}
		l.time = cells[0]
		if c := l.column(l.time); !slices.Contains([]string{"timestamp", "timeuuid", "date", "text", "ascii", "bigint", "int"}, c.cql) {
			return nil, reel.Permanentf("time: column %s is of type %s, which holds no time", c.name, c.cql)
		}
	}
	l.selectRows, l.selectKeys = l.selectCells(len(l.fetched)), l.selectCells(l.primaryKey)
	return l, nil
}

// fetch returns the cells of the named columns, or usual if there are no names.
func (l *layout) fetch(setting string, names []string, usual []int) (cells []int, _ error) {
	if len(names) == 0 {
		return usual, nil
	}
	for _, name := range names {
		column, err := l.find(setting, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(l.fetched, column) {
			l.fetched = append(l.fetched, column)
		}
		i := slices.Index(l.fetched, column)
		if slices.Contains(cells, i) {
			return nil, reel.Permanentf("%s: names column %s twice", setting, name)
		}
		cells = append(cells, i)
	}
	return cells, nil
}

func (l *layout) column(cell int) column { return l.columns[l.fetched[cell]] }

// selectCells puts each tuple in a list of one. The driver would take a bare one
// apart, and lose the difference between null and a tuple of nulls.
func (l *layout) selectCells(n int) string {
	selectors := make([]string, n)
	for i := range selectors {
		if selectors[i] = quote(l.column(i).name); l.column(i).isTuple() {
			selectors[i] = "[" + selectors[i] + "]"
		}
	}
	return "SELECT " + strings.Join(selectors, ", ")
}

// rows runs a statement that starts as selectCells made it, and takes the tuples
// out of their lists. It gives visit the cells' types.
func (l *layout) rows(ctx context.Context, s statement, visit func([]gocql.TypeInfo, []cell) bool) ([]gocql.TypeInfo, error) {
	var (
		types  []gocql.TypeInfo
		tuples []int
	)
	learn := func(columns []gocql.ColumnInfo) {
		for i := len(types); i < len(columns); i++ {
			types = append(types, columns[i].TypeInfo)
			if list, ok := types[i].(gocql.CollectionType); ok && l.column(i).isTuple() {
				types[i], tuples = list.Elem, append(tuples, i)
			}
		}
	}
	columns, err := l.link.each(ctx, s, func(columns []gocql.ColumnInfo, row []cell) bool {
		learn(columns)
		for _, i := range tuples {
			list := parts{rest: row[i]}
			list.take(4)
			row[i] = list.next()
		}
		return visit(types, row)
	})
	learn(columns)
	return types, err
}

// readTypes tries the grant too. It asks for the tokens between one token
// and itself: there are none, so no row is read, whatever the partitioner.
func (l *layout) readTypes(ctx context.Context) ([]gocql.TypeInfo, error) {
	token := "token(" + l.quoted(0, l.partitionKey) + ")"
	anyToken := cell{0, 0, 0, 0, 0, 0, 0, 1}
	nothing := statement{text: l.selectRows + l.from + " WHERE " + token + " > ? AND " + token + " < ?", values: []any{anyToken, anyToken}}
	return l.rows(ctx, nothing, func([]gocql.TypeInfo, []cell) bool { return false })
}

// confirm follows a read that ended with err. The read counts only if the table
// is still the one that the layout was made for.
func (l *layout) confirm(ctx context.Context, err error) error {
	if err != nil && !reel.IsPermanent(err) {
		return err
	}
	switch now, failure := l.readTable(ctx); {
	case failure != nil:
		return failure
	case now.id != l.id:
		return fmt.Errorf("%w: table %s was dropped and created again, so its %w; reel reset accepts the new one", reel.ErrChanged, l.name, reel.ErrRecordsGone)
	case !slices.Equal(now.columns, l.columns):
		return fmt.Errorf("%w: table %s has other columns now", reel.ErrPartitionsChanged, l.name)
	}
	return err
}

func (l *layout) newSchema() *reel.Schema {
	s := reel.Schema{Namespace: l.query.keyspace, Table: l.query.tableName}
	keyed := !slices.ContainsFunc(l.key, func(i int) bool { return !slices.Contains(l.fields, i) })
	for _, i := range l.fields {
		c := columnOf(l.types[i])
		if c.Name = l.column(i).name; keyed {
			c.Key = slices.Index(l.key, i) + 1
		}
		// A whole partition key cannot be empty. A part can, and is then null unless it is text or a blob.
		c.NotNull = i < l.partitionKey && (l.partitionKey == 1 || isText(l.types[i]) || c.Type == reel.TypeBytes)
		s.Columns = append(s.Columns, c)
	}
	// A partition that has only static values gives a row whose clustering columns are null.
	s.Distinct = keyed && !slices.ContainsFunc(l.columns, func(c column) bool { return c.static })
	for i := range l.primaryKey {
		s.Distinct = s.Distinct && slices.Contains(l.key, i)
	}
	return s.Shared()
}
