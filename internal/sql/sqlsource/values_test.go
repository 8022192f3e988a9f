package sqlsource_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

const mysqls = "mysql mariadb"

// values has a column type, a literal, and the JSON for it. A lower-case
// "timestamp" reaches MySQL as it stands.
var values = []struct{ kinds, column, literal, json string }{
	{"", "bigint", "-9223372036854775808", "-9223372036854775808"},
	{"", "int", "NULL", "null"},
	{"", "decimal(8,2)", "19.90", "19.90"},
	{"", "decimal(8,2)", "-0.05", "-0.05"},
	{"", "double precision", "0.30000000000000004", "0.30000000000000004"},
	{"", "double precision", "1e100", "1e+100"},
	{"", "text", "'a\"\\\n<é😀'", `"a\"\\\n<é😀"`},
	{"", "text", "''", `""`},
	{"", "date", "'2021-01-01'", `"2021-01-01"`},
	{"", "TIMESTAMP(6)", "'2021-01-01 09:30:00.120'", `"2021-01-01T09:30:00.12"`},
	{"", "TIMESTAMP(6)", "'2023-03-26 02:30:00'", `"2023-03-26T02:30:00"`},
	{"", "json", "'{\"a\": [1,\n 12345678901234567890]}'", `{"a":[1,12345678901234567890]}`},
	{"postgres mariadb sqlite", "json", `'{"a":  [1, null]}'`, `{"a":  [1, null]}`},
	{servers, "decimal(30,4)", "12345678901234567890.12", "12345678901234567890.1200"},
	{"postgres sqlite", "boolean", "true", "true"},
	{"postgres sqlite", "timestamptz", "'2021-01-01 18:30:00.123456+09:00'", `"2021-01-01T09:30:00.123456Z"`},
	{"postgres", "float8", "'NaN'", `"NaN"`},
	{"postgres", "numeric", "'-Infinity'", `"-Infinity"`},
	{"postgres", "float4", "0.1", "0.1"},
	{"postgres", "timestamptz", "'infinity'", `"infinity"`},
	{"postgres", "timestamptz", "'0044-03-15 12:00:00+00 BC'", `"0044-03-15T12:00:00Z BC"`},
	{"postgres", "timestamp", "'12000-01-01'", `"12000-01-01T00:00:00"`},
	{"postgres", "interval", "'1 day 2 hours'", `"1 day 02:00:00"`},
	{"postgres", "bytea", `'\x00ff'`, `"AP8="`},
	{"postgres", "bytea", `decode(repeat('00', 769), 'hex')`, `"` + strings.Repeat("A", 1026) + `=="`},
	{"postgres", "bit(4)", "B'0101'", `"0101"`},
	{"postgres", "json", `'{"a":"\ud800","a":1.0}'`, `{"a":"\ud800","a":1.0}`},
	{"postgres", "int[]", "'[0:1][0:1]={{1,NULL},{3,4}}'", "[[1,null],[3,4]]"},
	{"postgres", "int[]", "'{}'", "[]"},
	{"postgres", "text[]", `ARRAY['NULL', NULL, '', 'a,"{\', 'b']`, `["NULL",null,"","a,\"{\\","b"]`},
	{"postgres", "timestamptz[]", "'{2021-01-01 09:30+00}'", `["2021-01-01T09:30:00Z"]`},
	{"postgres", "jsonb[]", `ARRAY['{"a": true}'::jsonb]`, `[{"a":true}]`},
	{"postgres", "bytea[]", `ARRAY['\x00ff'::bytea]`, `["AP8="]`},
	{"postgres", "box[]", "'{(1,1),(0,0);(2,2),(0,0)}'", `["(1,1),(0,0)","(2,2),(0,0)"]`},
	{"postgres", "price", "1.5", "1.50"},
	{"postgres", "price[]", "'{1.5}'", "[1.50]"},
	{"postgres", "pair[]", `'{"{1,2}"}'`, "[[1,2]]"},
	{"postgres", "mood[]", "'{sad}'", `["sad"]`},
	{mysqls, "bigint unsigned", "18446744073709551615", "18446744073709551615"},
	{mysqls, "int unsigned", "4000000001", "4000000001"},
	{mysqls, "decimal(6,2) zerofill", "0.5", "0.50"},
	{mysqls, "tinyint(1)", "5", "5"},
	{mysqls, "bit(10)", "513", "513"},
	{mysqls, "bit(64)", "18446744073709551615", "18446744073709551615"},
	{mysqls, "float", "1234567.9", "1234567.9"},
	{mysqls, "float(7,2)", "1.23", "1.23"},
	{mysqls, "date", "'0000-00-00'", "null"},
	{mysqls, "date", "'1975-07-00'", `"1975-07-00"`},
	{mysqls, "datetime", "'1975-00-00 10:00:00'", `"1975-00-00T10:00:00"`},
	{mysqls, "date", "'0000-00-00'", "null"},
	{mysqls, "datetime", "'2022-02-30 01:00:00'", `"2022-02-30T01:00:00"`},
	{mysqls, "timestamp(6) NULL", "'2021-01-01 09:30:00.123456'", `"2021-01-01T09:30:00.123456Z"`},
	{mysqls, "time", "'-838:59:59'", `"-838:59:59"`},
	{mysqls, "year", "2021", "2021"},
	{mysqls, "enum('b','a')", "'a'", `"a"`},
	{mysqls, "char(3) CHARACTER SET latin1", "'é'", `"é"`},
	{mysqls + " sqlite", "blob", "X'00ff'", `"AP8="`},
	{mysqls + " sqlite", "blob", "X''", `""`},
	{"sqlite", "integer", "'abc'", `"abc"`},
	{"sqlite", "integer", "1.5", "1.5"},
	{"sqlite", "real", "-9e999", `"-Infinity"`},
	{"sqlite", "", "'[1]'", `"[1]"`},
	{"sqlite", "json", "'{broken'", `"{broken"`},
	{"sqlite", "datetime", "'soon'", `"soon"`},
	{"sqlite", "datetime", "1609493400", "1609493400"},
	{"sqlite", "text", "'a' || char(0) || 'b'", `"a\u0000b"`},
}

func TestValues(t *testing.T) {
	on(t, "", func(d *database) {
		if d.kind == "postgres" {
			d.exec(`CREATE DOMAIN amount AS numeric(8,2); CREATE DOMAIN price AS amount; CREATE DOMAIN pair AS int[]; CREATE TYPE mood AS ENUM ('sad')`)
		}
		columns, literals, want := "id int PRIMARY KEY", "1", []string{`{"id":1`}
		for i, v := range values {
			if v.kinds == "" || strings.Contains(v.kinds, d.kind) {
				columns += fmt.Sprintf(", c%d %s", i, v.column)
				literals += ", " + v.literal
				want = append(want, fmt.Sprintf(`%d":%s`, i, v.json))
			}
		}
		d.exec("CREATE TABLE t (" + columns + "); INSERT INTO t VALUES (" + literals + ")")
		check := func(got []string) {
			d.Helper()
			fields := strings.Split(strings.TrimSuffix(got[0], "}"), `,"c`)
			for i := range want {
				d.equal(fields[i:i+1], want[i])
			}
		}
		check(d.follow(d.source(options{Table: "t"}), 1).drain())
		check(d.follow(d.source(byID("SELECT * FROM t")), 1).drain())
		check(d.follow(d.source(options{Table: "t", Repeat: true}), 1).step())

		// A caller's pool, with settings that change the text of values.
		own := testenv.Open(d, d.url)
		own.SetMaxOpenConns(1)
		set, show := "SELECT 1", "SELECT 'kept'"
		if d.isMySQL() {
			set = "SET NAMES latin1, time_zone = '+09:00', sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH', autocommit = 0, sql_select_limit = 1"
			show = "SELECT IF(@@time_zone = '+09:00' AND @@character_set_results = 'latin1' AND NOT @@autocommit, 'kept', 'changed')"
		} else if d.kind == "postgres" {
			set = "SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'; SET bytea_output = 'escape'; SET extra_float_digits = 0; SET IntervalStyle = 'iso_8601'"
			show = "SELECT replace(current_setting('TimeZone'), 'Asia/Tokyo', 'kept')"
		}
		_, err := own.ExecContext(d.Context(), set)
		d.must(err)
		check(d.follow(d.sourceOn(own, options{Table: "t"}), 1).drain())
		var settings string
		d.must(own.QueryRowContext(d.Context(), show).Scan(&settings))
		d.equal([]string{settings}, "kept")
	})
}

// cursors has a column type and rising values that a careless position would confuse.
var cursors = []struct{ kinds, column, literals string }{
	{"", "bigint", "-1|9007199254740992|9007199254740993"},
	{"", "double precision", "0.3|0.30000000000000004|2|1e100"},
	{"", "varchar(9)", `''|'a''b'|'a''c\'|'é'`},
	{"", "TIMESTAMP(6)", "'2021-01-01 07:00:00.2501'|'2021-01-01 07:00:00.2509'"},
	{servers, "decimal(30,2)", "12345678901234567890.01|12345678901234567890.02"},
	{servers, "float4", "0.1|1234567.8|1234567.9"},
	{"postgres", "timestamptz", "'-infinity'|'0044-03-15 BC'|'2021-01-01'"},
	{"postgres", "bytea", `''|'\x00'|'\xff'`},
	{mysqls, "bigint unsigned", "1|18446744073709551614|18446744073709551615"},
	{mysqls, "date", "'0000-00-00'|'2022-07-00'|'2022-07-04'"},
	{mysqls, "timestamp(6) NULL", "'2021-01-01 07:00:00.2501'|'2021-01-01 07:00:00.2509'"},
	{mysqls, "enum('z','m','a')", "'z'|'m'|'a'"},
	{mysqls, "bit(9)", "1|2|256"},
	{mysqls, "varbinary(2)", "X''|X'00'|X'ff'"},
	{mysqls, "varchar(3) CHARACTER SET latin1", "'a'|'é'|'z'"},
	{"sqlite", "", "1|1.5|9e999|'1'|'2021-01-01'|X''|X'ff'"},
}

func TestCursorTypes(t *testing.T) {
	on(t, "", func(d *database) {
		db := d.pool(d.url)
		for i, c := range cursors {
			if c.kinds != "" && !strings.Contains(c.kinds, d.kind) {
				continue
			}
			table, literals := fmt.Sprint("t", i), strings.Split(c.literals, "|")
			d.exec("CREATE TABLE " + table + " (id int PRIMARY KEY, v " + c.column + ")")
			d.insert(table, len(literals), func(i int) string { return fmt.Sprint(-i, ",", literals[i-1]) })
			want := d.follow(d.sourceOn(db, options{Table: table}), 100).drain()
			slices.Reverse(want)
			d.equal(d.follow(d.sourceOn(db, options{Table: table, Cursor: []string{"v"}}), 1).drain(), want...)
			slices.Reverse(want)
			d.equal(d.follow(d.sourceOn(db, options{Query: "SELECT * FROM " + table, Cursor: []string{"v"}, Descending: true}), 1).drain(), want...)
		}
	})
}

func TestSQLiteValuesThatCannotPass(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		d.exec(`CREATE TABLE t (id integer PRIMARY KEY, n int, body text); INSERT INTO t VALUES (7, 'abc', CAST(X'61ff' AS text))`)
		_, err := d.follow(d.source(options{Table: "t"}), 1).try()
		d.refused(err, "row 7", `"body"`, "UTF-8")
		_, err = d.source(options{Table: "t", Cursor: []string{"n"}}).Bounds(d.Context())
		d.refused(err, `"abc"`, "sorts after every number")
	})
}
