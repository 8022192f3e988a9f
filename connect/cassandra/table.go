package cassandra

import (
	"cmp"
	"context"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
)

// A table is what the server's schema says of a table or a materialized view.
type table struct {
	name, id string
	// columns has the partition key, the clustering columns, and the rest by name.
	columns                  []column
	partitionKey, primaryKey int // how many columns each has
}

type column struct {
	name, cql          string // cql is the type, as CREATE TABLE spells it
	static, descending bool
}

func (c column) isTuple() bool {
	return strings.HasPrefix(strings.TrimPrefix(c.cql, "frozen<"), "tuple<")
}

func (s *store) readTable(ctx context.Context) (*table, error) {
	q := s.query
	ask := func(text string) ([][]cell, error) {
		return s.link.all(ctx, statement{text: text, values: []any{q.keyspace, q.tableName}})
	}
	ids, err := ask("SELECT id FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?")
	if err == nil && len(ids) == 0 {
		ids, err = ask("SELECT id FROM system_schema.views WHERE keyspace_name = ? AND view_name = ?")
	}
	if err != nil {
		return nil, err
	}
	rows, err := ask("SELECT kind, position, column_name, type, clustering_order FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?")
	if err != nil {
		return nil, err
	} else if len(ids) == 0 || len(rows) == 0 {
		return nil, s.noSuchTable(ctx)
	}
	ranks := map[string]int{"partition_key": -2, "clustering": -1}
	slices.SortStableFunc(rows, func(a, b []cell) int {
		return cmp.Or(ranks[string(a[0])]-ranks[string(b[0])], cmp.Compare(signed(a[1]), signed(b[1])))
	})
	t := &table{name: q.keyspace + "." + q.tableName, id: gocql.UUID(ids[0][0]).String()}
	for _, row := range rows {
		kind := string(row[0])
		t.columns = append(t.columns, column{name: string(row[2]), cql: string(row[3]), static: kind == "static", descending: string(row[4]) == "desc"})
		if kind == "partition_key" {
			t.partitionKey++
		}
		if ranks[kind] < 0 {
			t.primaryKey++
		}
	}
	return t, nil
}

func (s *store) noSuchTable(ctx context.Context) error {
	const mostListed = 50
	q := s.query
	rows, err := s.link.all(ctx, statement{text: "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ? LIMIT ?", values: []any{q.keyspace, mostListed}})
	if err != nil {
		return err
	} else if len(rows) == 0 {
		return reel.Permanentf("keyspace %q does not exist, or has no table %q, nor any other", q.keyspace, q.tableName)
	}
	var names []string
	for _, row := range rows {
		names = append(names, string(row[0]))
	}
	return reel.Permanentf("keyspace %s has no table %q (a name with capitals needs double quotes); its tables include %s",
		q.keyspace, q.tableName, strings.Join(names, ", "))
}

// find returns the place of the column that a setting names, exactly or else ignoring case.
func (t *table) find(setting, name string) (int, error) {
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
	if i < 0 {
		i = slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
	}
	if i < 0 {
		return 0, reel.Permanentf("%s: table %s has no column %q; it has %s", setting, t.name, name, t.names(0, len(t.columns)))
	}
	return i, nil
}

// names lists columns for a person.
func (t *table) names(first, end int) string {
	return t.join(first, end, func(name string) string { return name })
}

// quoted lists columns for a statement.
func (t *table) quoted(first, end int) string { return t.join(first, end, quote) }

func (t *table) join(first, end int, spell func(string) string) string {
	var names []string
	for _, c := range t.columns[first:end] {
		names = append(names, spell(c.name))
	}
	return strings.Join(names, ", ")
}
