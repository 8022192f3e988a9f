package sqlsink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/sql/sqlsink"
)

// A valueCase stores JSON in a column of a type, and reads it with an expression over v.
type valueCase struct{ columnType, json, read, want string }

const awkward = `"a\tb\nc\r\\N \\. 'q' \"d\" ?$1 $$ é😀"`

var commonValues = []valueCase{
	{"text", awkward, "v", "a\tb\nc\r\\N \\. 'q' \"d\" ?$1 $$ é😀"},
	{"text", `"\\N"`, "v", `\N`}, {"text", `"NULL"`, "length(v)", "4"}, {"text", `""`, "v", ""}, {"text", `{"a": 1.50}`, "v", `{"a": 1.50}`},
	{"bigint", "-9223372036854775808", "v", "-9223372036854775808"}, {"bigint", "1.20e2", "v", "120"}, {"bigint", `"12"`, "v", "12"},
	{"double precision", "0.30000000000000004", "v", "0.30000000000000004"},
	{"decimal(8,2)", `"-0.05"`, "v", "-0.05"}, {"decimal(8,2)", "1234e-2", "v", "12.34"},
	{"boolean", "true", "CASE WHEN v THEN 'y' END", "y"}, {"boolean", "0", "CASE WHEN NOT v THEN 'n' END", "n"},
	{"date", `"2021-01-31T00:00:00"`, "CAST(v AS CHAR(10))", "2021-01-31"},
}

var serverValues = map[string][]valueCase{
	"postgres": {
		{"numeric", "12345678901234567890.1200", "v", "12345678901234567890.1200"}, {"numeric(4,2)", `"NaN"`, "v", "NaN"},
		{"float8", `"-Infinity"`, "v::text", "-Infinity"}, {"bytea", `"AP9c"`, "encode(v, 'hex')", "00ff5c"},
		{"timestamptz", `"2021-01-01T09:30:00.123456Z"`, "(v AT TIME ZONE 'UTC')::text", "2021-01-01 09:30:00.123456"},
		{"timestamp", `"2021-01-01 09:30+02"`, "v::text", "2021-01-01 07:30:00"}, {"timestamp", `"infinity"`, "v::text", "infinity"},
		{"date", `"0044-03-15 BC"`, "v::text", "0044-03-15 BC"},
		{"time", `"9:30 PM"`, "v::text", "21:30:00"}, {"timetz", `"10:00:00.5+02"`, "v::text", "10:00:00.5+02"},
		{"jsonb", `"a\"b"`, "v::text", `"a\"b"`}, {"json", `{"b":1.50, "a":"\n"}`, "v::text", `{"b":1.50, "a":"\n"}`}, {"jsonb NOT NULL", "null", "v::text", "null"},
		{"int[]", "[[1,null],[3,4]]", "v::text", "{{1,NULL},{3,4}}"}, {"text[]", `["a,b","NULL","\\\"",""]`, "v::text", `{"a,b","NULL","\\\"",""}`},
		{"bytea[]", `["AP8="]`, "encode(v[1], 'hex')", "00ff"}, {"jsonb[]", `[[1],"s"]`, "v::text", `{[1],"\"s\""}`}, {"bool[]", "[]", "v::text", "{}"},
		{"bit(4)", `"0101"`, "v::text", "0101"}, {"bit(4)", "5", "v::text", "0101"}, {"interval", `"1 day 02:00:00"`, "v::text", "1 day 02:00:00"},
	},
	"mysql": {
		{"decimal(30,4)", "12345678901234567890.1200", "v", "12345678901234567890.1200"}, {"bigint unsigned", "18446744073709551615", "v", "18446744073709551615"},
		{"blob", `"AP9c"`, "hex(v)", "00FF5C"}, {"blob", `""`, "length(v)", "0"}, {"text", `"a\u0000b"`, "v", "a\x00b"},
		{"timestamp(6) NULL", `"2021-01-01T09:30:00.123456Z"`, "unix_timestamp(v)", "1609493400.123456"},
		{"datetime", `"2021-01-01T09:30:00+02:00"`, "v", "2021-01-01 07:30:00"}, {"time", `"-838:59:59"`, "v", "-838:59:59"},
		{"json", `"a\"b"`, "v", `"a\"b"`}, {"json", `{"a": "é"}`, "v", `{"a": "é"}`}, {"enum('a','1')", `"1"`, "v", "1"},
		{"bit(10)", "513", "v + 0", "513"}, {"bit(4)", `"0101"`, "v + 0", "5"}, {"tinyint(1)", "5", "v", "5"}, {"year", "2021", "v", "2021"},
	},
	"sqlite": {
		{"DECIMAL TEXT", "12345678901234567890.1200", "v", "12345678901234567890.1200"}, {"REAL", `"NaN"`, "v", "NaN"}, {"REAL", `"Infinity"`, "v > 1e308", "1"},
		{"BLOB", `"AP9c"`, "hex(v)", "00FF5C"}, {"BLOB", `""`, "typeof(v)", "blob"}, {"TEXT", `"a\u0000b"`, "hex(v)", "610062"},
		{"DATETIME", `"2021-01-01T00:00:00"`, "v || ''", "2021-01-01 00:00:00"}, {"DATETIME", `"2021-01-01T09:30:00.5Z"`, "v || ''", "2021-01-01 09:30:00.5"},
		{"JSON", `"a"`, "v", `"a"`}, {"", `"a"`, "v", "a"}, {"", "7", "typeof(v)", "integer"}, {"INTEGER", "true", "v", "1"},
	},
}

// TestValues sends each value by every path, over a pool whose owner has set
// all that could change a value, and who must find those settings again.
func TestValues(t *testing.T) {
	everywhere(t, func(s *site) {
		cases := slices.Concat(commonValues, serverValues[s.kind])
		var columns, fields []string
		for i, c := range cases {
			columns, fields = append(columns, fmt.Sprintf("c%d %s", i, c.columnType)), append(fields, fmt.Sprintf(`"c%d":%s`, i, c.json))
		}
		s.exec("CREATE TABLE t (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
		s.pool.SetMaxOpenConns(1)
		_, err := s.pool.Exec(s.pick(
			"SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German, DMY'; SET standard_conforming_strings = off; SET array_nulls = off",
			"SET NAMES latin1, time_zone = '+09:00', sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES', autocommit = 0", "SELECT 1"))
		s.must(err)
		settings := func() (all string) {
			s.must(s.pool.QueryRow(s.pick(
				"SELECT string_agg(name || setting, ' ' ORDER BY name) FROM pg_settings WHERE name NOT LIKE 'plpgsql%'",
				"SELECT concat_ws(' ', @@sql_mode, @@time_zone, @@autocommit, @@character_set_client, @@collation_connection, @@max_error_count, @@sql_notes)",
				"SELECT ''")).Scan(&all))
			return all
		}
		before := settings()
		row := `{"id":#,` + strings.Join(fields, ",") + "}"
		for i, upsert := range []bool{false, true} {
			w := s.begin(sqlsink.Options{Upsert: upsert})
			w.write(numbered(row, 1000*i+1, 2)...)
			w.write(numbered(row, 1000*i+3, bulk)...)
			if r := w.rejects(append(numbered(row, 5000, 2), strings.Replace(row, "#", "1e18", 1), `{"id":"x"}`)...); r[0].Index < 2 {
				s.Errorf("the search for bad rows rejects a good one: %v", r)
			}
		}
		for i, c := range cases {
			query := fmt.Sprintf("SELECT %s, count(*) FROM (SELECT c%d AS v FROM t) x GROUP BY 1", c.read, i)
			if got, want := s.query(query), fmt.Sprintf("%s,%d", c.want, 2*(bulk+2)); got != want {
				s.Errorf("%s into %s: got %q, want %q", c.json, c.columnType, got, want)
			}
		}
		if after := settings(); after != before {
			s.Errorf("the session's settings went from %s to %s", before, after)
		}
	})
}

func TestValuesThatWouldChange(t *testing.T) {
	everywhere(t, func(s *site) {
		cases := map[string][][2]string{
			"postgres": {{"int[]", "[1.5]"}, {"uuid", `"x"`}, {"bytea", `"%"`}, {"varchar(2)[]", `["a  "]`}, {"numeric(3,1)[]", "[1.25]"}, {"bit(2)", "4"}, {"int", "true"},
				{"time", `"now"`}, {"time", "1130"}, {"time", `"10:00:00+02:00"`}, {"timetz", `"now"`}},
			"mysql":  {{"double", `"NaN"`}, {"enum('a','b')", "1"}, {"enum('a','b')", `"c"`}, {"tinytext", `"` + strings.Repeat("x", 300) + `"`}, {"bit(2)", "4"}, {"int unsigned", "-1"}, {"varchar(9) CHARSET latin1", `"😀"`}, {"timestamp NULL", `"1900-01-01"`}, {"time", "1130"}},
			"sqlite": {{"NUMERIC", "12345678901234567890.12"}, {"REAL", `"abc"`}, {"REAL", "1e999"}, {"BOOLEAN", "2"}, {"DATETIME", `"soon"`}},
		}[s.kind]
		for i, c := range cases {
			s.exec(fmt.Sprintf("CREATE TABLE t%d (v %s)", i, c[0]))
			w := s.begin(sqlsink.Options{Table: fmt.Sprint("t", i)})
			for _, good := range []int{1, bulk} {
				if r := w.rejects(append(numbered(`{"v":null}`, 0, good), `{"v":`+c[1]+"}")...); len(r) != 1 || r[0].Index != good {
					s.Errorf("%s into %s: got %v", c[1], c[0], []any{r})
				}
			}
		}
	})
}
