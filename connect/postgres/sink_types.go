package postgres

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
)

// A valueType is what the sink must know of a type to tell which values it holds.
type valueType struct {
	base     string // its typname
	declared string // with its sizes
	// kind is the catalog's typtype, or array for an array.
	kind string
	// parts are a domain's base type, an array's or a range's element, or a composite's fields.
	parts     []*valueType
	delimiter string // between values of this type in an array
	// zero is how the server writes no money, such as $0.00 or 0,00 €.
	zero string
}

const (
	domainKind     = "d"
	arrayKind      = "array"
	rangeKind      = "r"
	multirangeKind = "m"
	compositeKind  = "c"
)

// typeParts lists each column's type, and after each type its parts. Servers
// before 14 have no rngmultitypid.
const typeParts = `
WITH RECURSIVE node(path, type, typmod) AS (
	SELECT ARRAY[attnum::int], atttypid, atttypmod FROM (` + tableAttributes + `) a
	UNION ALL
	SELECT path || part.place, part.type, part.typmod FROM node JOIN pg_type t ON t.oid = node.type, LATERAL (
		SELECT 0, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
		UNION ALL SELECT 0, oid, node.typmod FROM pg_type WHERE oid = t.typelem AND typarray = t.oid
		UNION ALL SELECT 0, rngsubtype, -1 FROM pg_range r WHERE t.typtype IN ('r', 'm') AND (rngtypid = t.oid OR to_jsonb(r) ->> 'rngmultitypid' = t.oid::text)
		UNION ALL SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
	) part(place, type, typmod))
SELECT cardinality(path), t.typname, format_type(t.oid, typmod), t.typdelim::text, 0::money::text,
	CASE WHEN EXISTS (SELECT FROM pg_type WHERE oid = t.typelem AND typarray = t.oid) THEN 'array' ELSE t.typtype::text END
FROM node JOIN pg_type t ON t.oid = node.type ORDER BY path`

// valueTypes holds types by the name that a column declares.
type valueTypes map[string]*valueType

// learn reads the types of a table's columns, unless the columns say it all.
func (types valueTypes) learn(ctx context.Context, conn *sql.Conn, t *sqldb.Table) error {
	if !slices.ContainsFunc(t.Columns, func(c sqldb.Column) bool {
		return c.Element != "" || c.Native == "" || c.Base == "money" || strings.HasSuffix(c.Base, "range")
	}) {
		return nil
	}
	var (
		read  valueType
		depth int
		above []*valueType
	)
	return sqldb.Each(ctx, conn, typeParts, []any{server.QuoteTable(t.TableName)},
		[]any{&depth, &read.base, &read.declared, &read.delimiter, &read.zero, &read.kind}, func() {
			part := read
			if above = append(above[:depth-1], &part); depth == 1 {
				types[part.declared] = &part
			} else {
				above[depth-2].parts = append(above[depth-2].parts, &part)
			}
		})
}

func (types valueTypes) of(c *sqldb.Column) *valueType {
	if t := types[c.Declared]; t != nil {
		return t
	}
	return &valueType{base: c.Base, declared: c.Native}
}

// beneath looks through domains.
func (t *valueType) beneath() *valueType {
	for t.kind == domainKind {
		t = t.parts[0]
	}
	return t
}
