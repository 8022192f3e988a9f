package mysql

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/dialect"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/typemap"
)

var server = &sqldb.Dialect{
	System:      "mysql",
	QuoteMark:   "`",
	Placeholder: dialect.MySQL.Placeholder,
	Describe:    describeFromCatalog,
	TablesQuery: `SELECT table_schema, table_name, COALESCE(CAST(table_schema AS BINARY) = CAST(DATABASE() AS BINARY), 0)
		FROM information_schema.tables
		WHERE (table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') OR table_schema = DATABASE())
		AND LOWER(CONVERT(table_name USING utf8mb4)) LIKE LOWER(?)`,
	BusyQuery: `SELECT COUNT(*) FROM information_schema.processlist
		WHERE user = (SELECT user FROM information_schema.processlist WHERE id = CONNECTION_ID())
		AND id <> CONNECTION_ID() AND command IN ('Query', 'Execute')
		AND time >= 3 AND COALESCE(state, '') NOT IN ('Sending to client', 'Writing to net')`,
}

// unportableTypes exist on only one of MySQL and MariaDB.
var unportableTypes = []string{"uuid", "inet4", "inet6", "vector", "geomcollection"}

func describeFromCatalog(ctx context.Context, q sqldb.Querier, t *sqldb.Table) error {
	const ofTable = " WHERE table_schema = ? AND table_name = ?"
	name := []any{t.Schema, t.Name}
	t.Database = t.Schema
	var version string
	err := q.QueryRowContext(ctx, "SELECT table_type = 'VIEW', COALESCE(engine, ''), VERSION() FROM information_schema.tables"+ofTable, name...).
		Scan(&t.View, &t.Engine, &version)
	if err != nil {
		return err
	}
	mariaDB := strings.Contains(version, "MariaDB")
	var checks []string // MariaDB's JSON is text with a check
	if mariaDB {
		var check string
		err := sqldb.Each(ctx, q, "SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = ? AND table_name = ?",
			name, []any{&check}, func() { checks = append(checks, strings.ReplaceAll(check, `"`, "`")) })
		if err != nil {
			return err
		}
	}
	var (
		read         sqldb.Column
		defaultValue sql.NullString
		extra        string
	)
	err = sqldb.Each(ctx, q, `SELECT column_name, column_type, LOWER(data_type), is_nullable = 'YES', column_default, LOWER(extra)
		FROM information_schema.columns`+ofTable+" ORDER BY ordinal_position", name,
		[]any{&read.Name, &read.Declared, &read.Base, &read.Nullable, &defaultValue, &extra}, func() {
			c := read
			if slices.Contains(checks, "json_valid(`"+strings.ReplaceAll(c.Name, "`", "``")+"`)") && c.Base == "longtext" {
				c.Base, c.Declared, c.Verbatim = "json", "json", true
			}
			setCatalogType(&c)
			c.Identity = strings.Contains(extra, "auto_increment")
			c.Generated = strings.Contains(extra, " generated")
			if defaultValue.Valid && (!mariaDB || defaultValue.String != "NULL") {
				c.HasDefault, c.DefaultSQL = true, defaultValue.String
				c.Default = constantDefault(&c, extra, mariaDB)
			}
			// A date of all zeros is read as null.
			c.NotNull = !c.Nullable && c.Type != reel.TypeDate && c.Type != reel.TypeTimestamp && c.Type != reel.TypeTimestampTZ
			c.HasDefault = c.HasDefault || c.Identity || c.Generated
			t.Columns = append(t.Columns, c)
		})
	if err != nil {
		return err
	}
	return t.ReadIndexes(ctx, q, `SELECT COALESCE(column_name, ''), seq_in_index = 1, seq_in_index = 1, non_unique = 0, index_name = 'PRIMARY'
		FROM information_schema.statistics`+ofTable+" ORDER BY CAST(index_name AS BINARY), seq_in_index", name)
}

func setCatalogType(c *sqldb.Column) {
	c.SetType(typemap.MySQL, typemap.Read(typemap.MySQL, c.Declared))
	if !slices.Contains(unportableTypes, c.Base) {
		c.Native = c.Declared
	}
}
