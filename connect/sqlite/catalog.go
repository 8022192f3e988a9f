package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/dialect"
	"github.com/reel/reel/internal/sql/sqldb"
)

var server = &sqldb.Dialect{
	System: "sqlite",
	// SQLite takes a missing column in double quotes for a string.
	QuoteMark:   "`",
	Placeholder: dialect.SQLite.Placeholder,
	Describe:    describeFromCatalog,
	TablesQuery: `SELECT 'main', name, 1 FROM sqlite_schema
		WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_' AND name LIKE ?`,
}

func describeFromCatalog(ctx context.Context, q sqldb.Querier, t *sqldb.Table) error {
	name := []any{t.Name}
	var strict bool
	if err := q.QueryRowContext(ctx, "SELECT type = 'view', strict FROM pragma_table_list(?) WHERE schema = 'main'", name...).Scan(&t.View, &strict); err != nil {
		return err
	}
	var (
		read         sqldb.Column
		defaultValue sql.NullString
		place        int
		key          = map[int]string{}
	)
	err := sqldb.Each(ctx, q, `SELECT name, type, NOT "notnull", dflt_value, pk, hidden > 1 FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`,
		name, []any{&read.Name, &read.Declared, &read.Nullable, &defaultValue, &place, &read.Generated}, func() {
			c := read
			if setCatalogType(&c); strict && c.Base == "any" {
				c.Base, c.Native = "", "" // only there does ANY leave values alone, as no type does
			}
			c.HasDefault, c.DefaultSQL = defaultValue.Valid || c.Generated, defaultValue.String
			key[place] = c.Name
			t.Columns = append(t.Columns, c)
		})
	if err != nil {
		return err
	}
	err = t.ReadIndexes(ctx, q, `SELECT coalesce(i.name, ''), i.seqno = 0, i.seqno = 0 AND NOT l.partial, l."unique" AND NOT l.partial, l.origin = 'pk'
		FROM pragma_index_list(?) l, pragma_index_info(l.name) i ORDER BY l.name, i.seqno`, name)
	keyIsRowID := t.PrimaryKey == nil && key[1] != "" && key[2] == "" // the rowid needs no index
	t.PrimaryKey = nil                                                // an index may list a column twice
	for place := 1; key[place] != ""; place++ {
		t.PrimaryKey = append(t.PrimaryKey, key[place])
	}
	for i := range t.Columns {
		if c := &t.Columns[i]; keyIsRowID && c.Name == t.PrimaryKey[0] {
			c.Identity, c.HasDefault, c.Nullable = true, true, false
			t.IndexLeads = append(t.IndexLeads, c.Name)
		}
	}
	return err
}

// setCatalogType reads a declared type by its usual names, and else by SQLite's
// rules of affinity. A column without a type holds any value.
func setCatalogType(c *sqldb.Column) {
	base, size, _ := strings.Cut(strings.ToLower(c.Declared), "(")
	c.System, c.Native, c.Base = "sqlite", c.Declared, strings.TrimSpace(base)
	has := func(words ...string) bool { return baseHas(c, words...) }
	switch {
	case c.Base == "", c.Base == "any", has("json"):
		c.Type = reel.TypeJSON
	case has("bool"):
		c.Type = reel.TypeBoolean
	case has("timestamptz", "with time zone"):
		c.Type = reel.TypeTimestampTZ
	case has("timestamp", "datetime"):
		c.Type = reel.TypeTimestamp
	case c.Base == "date":
		c.Type = reel.TypeDate
	case has("decimal", "numeric"):
		c.Type = reel.TypeDecimal
		_, _ = fmt.Sscanf(strings.ReplaceAll(size, " ", ""), "%d,%d", &c.Precision, &c.Scale) // either may be absent
	case has("int") && !has("interval", "point"):
		c.Type = reel.TypeInteger
	case has("blob", "binary", "bytea"):
		c.Type = reel.TypeBytes
	case has("real", "floa", "doub"): //nolint:misspell // SQLite's own rule for affinity
		c.Type = reel.TypeFloat
	default:
		c.Type = reel.TypeText
	}
}
