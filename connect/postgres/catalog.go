package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/dialect"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/typemap"
)

var server = &sqldb.Dialect{
	System:      "postgres",
	QuoteMark:   `"`,
	Placeholder: dialect.Postgres.Placeholder,
	Describe:    describeFromCatalog,
	TablesQuery: `SELECT n.nspname, c.relname, pg_table_is_visible(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
		AND n.nspname NOT IN ('pg_catalog', 'information_schema')
		AND lower(c.relname::text COLLATE "default") LIKE lower($1::text)`,
	// The state is hidden from a session that has taken another role, and without track_activities.
	BusyQuery: `SELECT count(*) FROM pg_stat_activity
		WHERE usename = session_user AND datname = current_database() AND pid <> pg_backend_pid()
		AND (state = 'active' AND query_start < now() - interval '3 seconds' AND wait_event IS DISTINCT FROM 'ClientWrite'
			OR coalesce(state, 'disabled') = 'disabled')`,
}

// catalogTable ends with the columns that can hold a NULL: an heir may drop a NOT NULL,
// one that is NOT VALID spares old rows, and a foreign table's is not checked.
const catalogTable = `
WITH RECURSIVE line AS (
	SELECT oid, relkind FROM pg_class WHERE oid = $1::text::regclass
	UNION SELECT c.oid, c.relkind FROM line JOIN pg_inherits ON inhparent = line.oid JOIN pg_class c ON c.oid = inhrelid WHERE line.relkind <> 'p')
SELECT current_database(), relkind IN ('v', 'm'), (SELECT count(*) > 1 FROM line), (
	SELECT coalesce(json_agg(attname), '[]')::text FROM line, LATERAL (
		SELECT attname FROM pg_attribute WHERE attrelid = line.oid AND attnum > 0 AND (NOT attnotnull OR line.relkind = 'f'
			OR attnum = ANY (ARRAY(SELECT conkey[1] FROM pg_constraint WHERE conrelid = line.oid AND contype = 'n' AND NOT convalidated))) OFFSET 0) a)
FROM pg_class WHERE oid = $1::text::regclass`

const tableAttributes = `SELECT * FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`

// catalogColumns follows each column's domains down to a base type. Types with
// an oid under 16384 are built in.
const catalogColumns = `
WITH RECURSIVE attribute AS (%s), typed(attnum, type, typmod) AS (
	SELECT attnum, atttypid, atttypmod FROM attribute
	UNION ALL
	SELECT attnum, typbasetype, typtypmod FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
SELECT a.attname, format_type(a.atttypid, a.atttypmod), t.typname,
	coalesce((WITH RECURSIVE element AS (
		SELECT typname, typbasetype FROM pg_type WHERE oid = t.typelem AND typarray = t.oid
		UNION ALL SELECT b.typname, b.typbasetype FROM element e JOIN pg_type b ON b.oid = e.typbasetype)
		SELECT typname::text FROM element WHERE typbasetype = 0), ''),
	CASE WHEN t.oid < 16384 THEN format_type(t.oid, typed.typmod) ELSE '' END,
	NOT a.attnotnull, coalesce(pg_get_expr(d.adbin, d.adrelid), own.typdefault, ''), a.attgenerated <> '', a.attidentity::text,
	current_setting('standard_conforming_strings')::bool
FROM typed JOIN pg_type t ON t.oid = typed.type AND t.typtype <> 'd'
JOIN attribute a ON a.attnum = typed.attnum
JOIN pg_type own ON own.oid = a.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
ORDER BY a.attnum`

const catalogIndexes = `
SELECT coalesce(a.attname, ''), k.n = 1,
	(k.n = 1 AND k.attnum <> 0 AND pg_index_column_has_property(i.indexrelid, 1, 'orderable')
		AND (i.indpred IS NULL OR pg_get_expr(i.indpred, i.indrelid) = '(' || quote_ident(a.attname) || ' IS NOT NULL)')) IS TRUE,
	i.indisunique AND i.indpred IS NULL, i.indisprimary
FROM pg_index i CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, n)
LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
WHERE i.indrelid = $1::text::regclass AND i.indisvalid AND k.n <= i.indnkeyatts ORDER BY i.indkey[0], i.indexrelid, k.n`

func describeFromCatalog(ctx context.Context, q sqldb.Querier, t *sqldb.Table) error {
	name := []any{(&sqldb.Dialect{QuoteMark: `"`}).QuoteTable(t.TableName)}
	var unchecked []byte
	err := q.QueryRowContext(ctx, catalogTable, name...).Scan(&t.Database, &t.View, &t.HasHeirs, &unchecked)
	if err != nil {
		return err
	}
	if err := describeColumns(ctx, q, tableAttributes, name, t); err != nil {
		return err
	}
	var holdNulls []string
	if err := json.Unmarshal(unchecked, &holdNulls); err != nil {
		return err
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		c.Unchecked = !c.Nullable && slices.Contains(holdNulls, c.Name)
		c.NotNull = !c.Nullable && !c.Unchecked
	}
	return t.ReadIndexes(ctx, q, catalogIndexes, name)
}

// describeColumns adds a column for each row that the attributes statement selects.
func describeColumns(ctx context.Context, q sqldb.Querier, attributes string, args []any, t *sqldb.Table) error {
	var (
		read       sqldb.Column
		conforming bool
		identity   string
	)
	return sqldb.Each(ctx, q, fmt.Sprintf(catalogColumns, attributes), args, []any{&read.Name, &read.Declared, &read.Base, &read.Element,
		&read.Native, &read.Nullable, &read.DefaultSQL, &read.Generated, &identity, &conforming}, func() {
		c := read
		c.SetType(typemap.Postgres, catalogType(&c))
		c.Default = constantDefault(&c, conforming)
		c.Identity = identity != "" || strings.HasPrefix(c.DefaultSQL, "nextval(")
		c.IdentityAlways = identity == "a"
		c.HasDefault = c.DefaultSQL != "" || c.Identity
		t.Columns = append(t.Columns, c)
	})
}

// catalogType has only names to go by for a type that is not built in.
func catalogType(c *sqldb.Column) reel.Column {
	switch {
	case c.Native != "":
		return typemap.Read(typemap.Postgres, c.Native)
	case c.Element == "":
		return reel.Column{Type: typemap.PostgresType(c.Base)}
	case strings.HasPrefix(c.Element, "_"): // a domain over an array
		return typemap.ArrayOf(reel.Column{Type: reel.TypeArray})
	}
	return typemap.ArrayOf(reel.Column{Type: typemap.PostgresType(c.Element)})
}
