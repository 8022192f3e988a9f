// Package typemap maps the types of SQL servers to reel's, and reel's to the nearest
// that each server has. docs/reference/types.md is made from its tables. It imports no driver.
package typemap

import "github.com/reel/reel"

// The kinds of server, as [reel.Column.System] names them. MariaDB is a MySQL.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
)

// A reading says what a server's types are to reel.
type reading struct {
	// names are separated by commas: PostgreSQL's typname, MySQL's DATA_TYPE, or for
	// SQLite a name in which * stands for any text.
	names  string
	column reel.Column
	// sized is true if the numbers in a declaration are the column's sizes.
	sized bool
}

func of(t reel.ColumnType, width int) reel.Column { return reel.Column{Type: t, Width: width} }

var unsigned64 = reel.Column{Type: reel.TypeDecimal, Precision: 20}

// readings has each server's types; the first that fits counts. All others are text.
var readings = map[string][]reading{
	Postgres: {
		{"int2", of(reel.TypeInteger, 16), false},
		{"int4", of(reel.TypeInteger, 32), false},
		{"int8, oid", of(reel.TypeInteger, 0), false},
		{"numeric", of(reel.TypeDecimal, 0), true},
		{"float4", of(reel.TypeFloat, 32), false},
		{"float8", of(reel.TypeFloat, 0), false},
		{"bool", of(reel.TypeBoolean, 0), false},
		{"varchar, bpchar", of(reel.TypeText, 0), true},
		{"bytea", of(reel.TypeBytes, 0), false},
		{"date", of(reel.TypeDate, 0), false},
		{"time", of(reel.TypeTime, 0), true},
		{"timestamp", of(reel.TypeTimestamp, 0), true},
		{"timestamptz", of(reel.TypeTimestampTZ, 0), true},
		{"uuid", of(reel.TypeUUID, 0), false},
		{"json, jsonb", of(reel.TypeJSON, 0), false},
	},
	MySQL: {
		{"tinyint", of(reel.TypeInteger, 8), false}, // BOOLEAN too, which can hold 2
		{"smallint, tinyint unsigned, year", of(reel.TypeInteger, 16), false},
		{"mediumint, smallint unsigned", of(reel.TypeInteger, 24), false},
		{"int, mediumint unsigned", of(reel.TypeInteger, 32), false},
		{"bigint, int unsigned", of(reel.TypeInteger, 0), false},
		{"bigint unsigned", unsigned64, false},
		{"decimal", of(reel.TypeDecimal, 0), true},
		{"float", of(reel.TypeFloat, 32), false},
		{"double", of(reel.TypeFloat, 0), false},
		{"varchar, char", of(reel.TypeText, 0), true},
		{"tinytext", of(reel.TypeText, tinyBytes), false},
		{"text", of(reel.TypeText, textBytes), false},
		{"mediumtext", of(reel.TypeText, mediumBytes), false},
		{"varbinary, binary", of(reel.TypeBytes, 0), true},
		{"tinyblob", of(reel.TypeBytes, tinyBytes), false},
		{"blob", of(reel.TypeBytes, textBytes), false},
		{"mediumblob", of(reel.TypeBytes, mediumBytes), false},
		{"longblob, vector, geometry, point, linestring, polygon, multipoint, multilinestring, multipolygon, geometrycollection, geomcollection",
			of(reel.TypeBytes, 0), false},
		{"date", of(reel.TypeDate, 0), false},
		{"time", of(reel.TypeTime, 0), true},
		{"datetime", of(reel.TypeTimestamp, 0), true},
		{"timestamp", of(reel.TypeTimestampTZ, 0), true},
		{"uuid", of(reel.TypeUUID, 0), false},
		{"json", of(reel.TypeJSON, 0), false},
	},
	// SQLite enforces no size. Only a decimal's are taken, as they say how it is written.
	SQLite: {
		{"any, *json*", of(reel.TypeJSON, 0), false},
		{"*bool*", of(reel.TypeBoolean, 0), false},
		{"*timestamptz*, *with time zone*", of(reel.TypeTimestampTZ, 0), false},
		{"*timestamp*, *datetime*", of(reel.TypeTimestamp, 0), false},
		{"date", of(reel.TypeDate, 0), false},
		{"*decimal*, *numeric*", of(reel.TypeDecimal, 0), true},
		{"*real*, *floa*, *doub*", of(reel.TypeFloat, 0), false}, //nolint:misspell // SQLite's own rule for affinity
		{"*interval*, *point*", of(reel.TypeText, 0), false},
		{"*int*", of(reel.TypeInteger, 0), false},
		{"*blob*, *binary*, *bytea*", of(reel.TypeBytes, 0), false},
	},
}

// The most bytes in MySQL's TINYTEXT, TEXT and MEDIUMTEXT, and in their BLOBs. A character takes up to four.
const (
	tinyBytes, textBytes, mediumBytes = 1<<8 - 1, 1<<16 - 1, 1<<24 - 1
	characterBytes                    = 4
)

// A spelling says what each server calls a type of reel's, up to a size. In a name,
// (n) stands for the width, (p,s) for a decimal's digits and (f) for those of a second.
type spelling struct {
	kind reel.ColumnType
	// upTo is the most bits, digits, characters, bytes or places of a second; 0 is for any.
	upTo                    int
	postgres, mysql, sqlite string
}

// spellings has the types of created columns; the first that fits counts.
// TEXT in a name keeps SQLite from making a float of the value.
var spellings = []spelling{
	{reel.TypeInteger, 8, "smallint", "TINYINT", "INTEGER"},
	{reel.TypeInteger, 16, "smallint", "SMALLINT", "INTEGER"},
	{reel.TypeInteger, 24, "integer", "MEDIUMINT", "INTEGER"},
	{reel.TypeInteger, 32, "integer", "INT", "INTEGER"},
	{reel.TypeInteger, 0, "bigint", "BIGINT", "INTEGER"},
	{reel.TypeDecimal, 15, "numeric(p,s)", "DECIMAL(p,s)", "NUMERIC(p,s)"}, // every float64 keeps 15 digits
	{reel.TypeDecimal, 1000, "numeric(p,s)", "DECIMAL(p,s)", "DECIMAL TEXT"},
	{reel.TypeDecimal, 0, "numeric", "DECIMAL(65,30)", "DECIMAL TEXT"},
	{reel.TypeFloat, 32, "real", "FLOAT", "REAL"},
	{reel.TypeFloat, 0, "double precision", "DOUBLE", "REAL"},
	{reel.TypeBoolean, 0, "boolean", "BOOLEAN", "BOOLEAN"},
	{reel.TypeText, textBytes / characterBytes, "varchar(n)", "VARCHAR(n)", "TEXT"},
	{reel.TypeText, mediumBytes / characterBytes, "text", "MEDIUMTEXT", "TEXT"},
	{reel.TypeText, 0, "text", "LONGTEXT", "TEXT"},
	{reel.TypeBytes, textBytes, "bytea", "VARBINARY(n)", "BLOB"},
	{reel.TypeBytes, 0, "bytea", "LONGBLOB", "BLOB"},
	{reel.TypeDate, 0, "date", "DATE", "DATE"},
	{reel.TypeTime, 6, "time(f)", "TIME(f)", "TEXT"},
	{reel.TypeTime, 0, "text", "VARCHAR(64)", "TEXT"},
	{reel.TypeTimestamp, 6, "timestamp(f)", "DATETIME(f)", "DATETIME"},
	{reel.TypeTimestamp, 0, "text", "VARCHAR(64)", "DATETIME"},
	{reel.TypeTimestampTZ, 6, "timestamptz(f)", "DATETIME(f)", "TIMESTAMPTZ"}, // in UTC, as a TIMESTAMP ends in 2038
	{reel.TypeTimestampTZ, 0, "text", "VARCHAR(64)", "TIMESTAMPTZ"},
	{reel.TypeUUID, 0, "uuid", "CHAR(36) CHARACTER SET ascii", "TEXT"},
	{reel.TypeJSON, 0, "jsonb", "JSON", "JSON TEXT"},
	{reel.TypeArray, 0, "jsonb", "JSON", "JSON TEXT"},
	{reel.TypeRecord, 0, "jsonb", "JSON", "JSON TEXT"},
}
