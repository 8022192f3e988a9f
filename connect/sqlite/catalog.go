package sqlite

import (
	"context"
	"database/sql"
	"regexp"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/dialect"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/typemap"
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
			c.NotNull, c.Default = !c.Nullable, constantDefault(&c)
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
			c.Identity, c.HasDefault, c.Nullable, c.NotNull, c.Default = true, true, false, true, ""
			t.IndexLeads = append(t.IndexLeads, c.Name)
		}
	}
	return err
}

func setCatalogType(c *sqldb.Column) {
	base, _, _ := strings.Cut(strings.ToLower(c.Declared), "(")
	c.Native, c.Base = c.Declared, strings.TrimSpace(base)
	c.SetType(typemap.SQLite, typemap.Read(typemap.SQLite, c.Declared))
}

var constant = regexp.MustCompile(`^(?:'((?:[^']|'')*)'|(?i:x'([\da-f]*)')|(-?\d+(\.\d+)?|(?i:true|false)))$`)

// constantDefault returns the JSON of a column's default, or "" unless that is a
// constant of the column's own type.
func constantDefault(c *sqldb.Column) string {
	parts := constant.FindStringSubmatch(c.DefaultSQL)
	if parts == nil {
		return ""
	}
	as, quoted, bare := c.Column, c.DefaultSQL[0] == '\'', strings.NewReplacer("true", "1", "false", "0").Replace(strings.ToLower(parts[3]))
	text := strings.ReplaceAll(parts[1], "''", "'") + parts[2] + bare
	switch isBlob := !quoted && bare == ""; {
	case isBlob != (c.Type == reel.TypeBytes):
		return ""
	case takesAnyType(c) && quoted:
		as.Type = reel.TypeText
	case c.Type == reel.TypeText && (parts[4] != "" || affinityOf(c) != makesText && isNumeral([]byte(text))): // SQLite respells it
		return ""
	}
	return schema.Constant(&as, text)
}
