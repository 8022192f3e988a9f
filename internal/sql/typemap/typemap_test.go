package typemap

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
)

func column(t *testing.T, typeName string) reel.Column {
	t.Helper()
	var columns reel.Columns
	if err := columns.Set("c", typeName); err != nil {
		t.Fatal(err)
	}
	return columns[0]
}

func native(system, declared string) reel.Column {
	c := Read(system, declared)
	c.System, c.Native = system, declared
	return c
}

func TestFromServerToServer(t *testing.T) {
	for _, c := range []struct{ system, declared, typeName, postgres, mysql, sqlite string }{
		{Postgres, "integer", "integer(32)", "", "INT", "INTEGER"},
		{Postgres, "character varying(160)", "text(160)", "", "VARCHAR(160)", "TEXT"},
		{Postgres, "character varying(20000)", "text(20000)", "", "MEDIUMTEXT", "TEXT"},
		{Postgres, "numeric(10,2)", "decimal(10,2)", "", "DECIMAL(10,2)", "NUMERIC(10,2)"},
		{Postgres, "numeric(78,0)", "decimal(78,0)", "", "LONGTEXT", "DECIMAL TEXT"},
		{Postgres, "numeric(5,-2)", "decimal", "", "DECIMAL(65,30)", "DECIMAL TEXT"},
		{Postgres, "timestamp without time zone", "timestamp", "", "DATETIME(6)", "DATETIME"},
		{Postgres, "timestamp(0) with time zone", "timestamptz(0)", "", "DATETIME", "TIMESTAMPTZ"},
		{Postgres, "time(3) without time zone", "time(3)", "", "TIME(3)", "TEXT"},
		{Postgres, "time(3) with time zone", "text", "", "LONGTEXT", "TEXT"},
		{Postgres, "interval day to second(3)", "text", "", "LONGTEXT", "TEXT"},
		{Postgres, `"char"`, "text", "", "LONGTEXT", "TEXT"},
		{Postgres, "character varying(5)[]", "array(text(5))", "", "JSON", "JSON TEXT"},
		{MySQL, "tinyint(1)", "integer(8)", "smallint", "", "INTEGER"},
		{MySQL, "year", "integer(16)", "smallint", "", "INTEGER"},
		{MySQL, "smallint(5) unsigned zerofill", "integer(24)", "integer", "", "INTEGER"},
		{MySQL, "int unsigned", "integer", "bigint", "", "INTEGER"},
		{MySQL, "bigint unsigned", "decimal(20,0)", "numeric(20,0)", "", "DECIMAL TEXT"},
		{MySQL, "bit(15)", "integer(16)", "smallint", "", "INTEGER"},
		{MySQL, "bit(16)", "integer(24)", "integer", "", "INTEGER"},
		{MySQL, "bit(64)", "decimal(20,0)", "numeric(20,0)", "", "DECIMAL TEXT"},
		{MySQL, "float(7,2) unsigned", "float(32)", "real", "", "REAL"},
		{MySQL, "text", "text(65535)", "text", "", "TEXT"},
		{MySQL, "enum('int unsigned','it''s (3)')", "text", "text", "", "TEXT"},
		{MySQL, "datetime", "timestamp(0)", "timestamp(0)", "", "DATETIME"},
		{MySQL, "timestamp(6)", "timestamptz", "timestamptz", "", "TIMESTAMPTZ"},
		{MySQL, "time", "time(0)", "interval", "", "TEXT"},
		{MySQL, "point", "bytes", "bytea", "", "BLOB"},
		{SQLite, "NVARCHAR(160)", "text", "text", "LONGTEXT", ""},
		{SQLite, "NUMERIC(10, 2)", "decimal(10,2)", "numeric(10,2)", "DECIMAL(10,2)", ""},
		{SQLite, "NUMERIC(2,5)", "decimal(2,5)", "numeric", "DECIMAL(65,30)", ""},
		{SQLite, "TINYINT", "integer", "bigint", "BIGINT", ""},
		{SQLite, "FLOATING POINT", "float", "double precision", "DOUBLE", ""},
		{SQLite, "UUID", "text", "text", "LONGTEXT", ""},
		{SQLite, "", "json", "jsonb", "JSON", "JSON TEXT"},
	} {
		from := native(c.system, c.declared)
		if got := from.TypeName(); got != c.typeName {
			t.Errorf("%s's %s is %s, want %s", c.system, c.declared, got, c.typeName)
		}
		for system, want := range map[string]string{Postgres: c.postgres, MySQL: c.mysql, SQLite: c.sqlite} {
			if got := spell(system, &from); got != cmp.Or(want, c.declared) {
				t.Errorf("%s's %s is %s on %s, want %s", c.system, c.declared, got, system, cmp.Or(want, c.declared))
			}
		}
	}
}

func TestTypesWithoutAServer(t *testing.T) {
	for typeName, want := range map[string]string{
		"time": "time TIME(6)", "time(9)": "text VARCHAR(64)", "timestamptz(7)": "text VARCHAR(64)", "decimal(40,35)": "numeric(40,35) LONGTEXT",
		"array(uuid)": "uuid[] JSON", "array(array(text))": "jsonb JSON", "array(json)": "jsonb JSON", "array": "jsonb JSON", "bytes(16)": "bytea VARBINARY(16)",
	} {
		if c := column(t, typeName); spell(Postgres, &c)+" "+spell(MySQL, &c) != want {
			t.Errorf("%s is %s and %s, want %s", typeName, spell(Postgres, &c), spell(MySQL, &c), want)
		}
	}
}

func TestANativeTypeIsOnlyAType(t *testing.T) {
	for system, natives := range map[string][]string{
		Postgres: {"text default 1", "text); DROP TABLE t; --", "text, b text", "serial", "text\n"},
		MySQL:    {"longtext, b int", `enum('a\') , b int -- ')`, "enum('?')", "set", "serial"},
		SQLite:   {"TEXT DEFAULT 1", "TEXT primary key", "TEXT, b", "TEXT(1) --", "TEXT REFERENCES other"},
	} {
		for _, declared := range natives {
			if c := native(system, declared); spell(system, &c) == declared {
				t.Errorf("%s is given %q", system, declared)
			}
		}
	}
	widened := native(MySQL, "varchar(10)")
	if widened.Width = 20; spell(MySQL, &widened) != "VARCHAR(20)" {
		t.Errorf("a widened column is %s", spell(MySQL, &widened))
	}
}

func TestKeysFitAnIndexAndStayApart(t *testing.T) {
	for _, c := range []struct{ key, want string }{
		{"text", "VARCHAR(768) COLLATE exact"},
		{"text(40) text", "VARCHAR(40) COLLATE exact, VARCHAR(728) COLLATE exact"},
		{"integer text(1000) bytes", "BIGINT, VARCHAR(383) COLLATE exact, VARBINARY(1532)"},
		{"uuid json", "CHAR(36) CHARACTER SET ascii, VARCHAR(759) COLLATE exact"},
	} {
		var key reel.Columns
		for i, typeName := range strings.Fields(c.key) {
			key = append(key, column(t, typeName))
			key[i].Key = i + 1
		}
		if got := strings.Join(SpellRow(key, nil, "exact"), ", "); got != c.want {
			t.Errorf("the key %s is %s, want %s", c.key, got, c.want)
		}
	}
	lists := reel.Columns{native(MySQL, "enum('a','b')"), native(MySQL, "enum('a','A')"), native(MySQL, "set('e','é')")}
	if got, want := strings.Join(SpellRow(lists, nil, "exact"), " "), "enum('a','b') enum('a','A') COLLATE exact set('e','é') COLLATE exact"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheWidestColumnsLeaveTheRow(t *testing.T) {
	short, long := column(t, "text(100)"), column(t, "text(10000)")
	if got, want := SpellRow(reel.Columns{short, long, long}, nil, ""), []string{"VARCHAR(100)", "TEXT", "VARCHAR(10000)"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := SpellRow(reel.Columns{column(t, "text(6000)")}, reel.Columns{long}, ""); !slices.Equal(got, []string{"TEXT"}) {
		t.Errorf("a column that is added to a full row is %q", got)
	}
}
