package sqlsink_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A family is the types whose values compare in one way.
type family struct {
	name string
	// values are offered to every type, and so are some that draw makes.
	values string
	draw   func(*rand.Rand) string
	same   func(given edge, got string, c columnType) bool
	// onlyJSON is true if PostgreSQL's text for a value is not its JSON form.
	onlyJSON bool
	// read is how each server reads the column @, if not as its text.
	read  map[string]string
	types []columnType
}

type columnType struct {
	// on has a letter for each server: PostgreSQL, MySQL, MariaDB (a) and SQLite.
	on, declared string
	// holds must be stored. The values in tries may be rejected.
	holds, tries string
	read, label  string
	width        int  // of a CHAR
	numbers      bool // it keeps a number by its value, not its text
}

// An edge is JSON, and the text that it means.
type edge struct {
	json, means string
	held        bool
}

// edges reads JSON values with spaces between. After a value, ="text" gives its
// meaning where that is not its own text.
func edges(list string) (all []edge) {
	for list = strings.TrimSpace(list); list != ""; list = strings.TrimSpace(list) {
		rest, isMeaning := strings.CutPrefix(list, "=")
		var value json.RawMessage
		if err := json.NewDecoder(strings.NewReader(rest)).Decode(&value); err != nil {
			panic(fmt.Sprintf("%.40s: %v", list, err))
		}
		if list = rest[len(value):]; !isMeaning {
			all = append(all, edge{json: string(value)})
		}
		all[len(all)-1].means = textOf(string(value))
	}
	return all
}

func (c columnType) ownEdges() []edge {
	own := edges(c.holds)
	for i := range own {
		own[i].held = true
	}
	return append(own, edges(c.tries)...)
}

func (f family) typesOf(server string) []columnType {
	letter := map[string]string{"postgres": "p", "mysql": "m", "mariadb": "a", "sqlite": "s"}[server]
	types := slices.DeleteFunc(slices.Clone(f.types), func(c columnType) bool { return !strings.Contains(c.on, letter) })
	kind := strings.Replace(letter, "a", "m", 1)
	asText := map[string]string{"p": "@::text", "m": "CAST(@ AS CHAR)", "s": "+@"} // the + hides the type from the driver
	for i := range types {
		c := &types[i]
		for _, read := range []string{c.read, f.read[kind], asText[kind]} {
			if c.read == "" {
				c.read = read
			}
		}
		c.label = c.declared
	}
	return types
}

func long(text string, count int, end string) string {
	return `"` + strings.Repeat(text, count) + end + `" `
}

func digits(r *rand.Rand, most int) string {
	text := make([]byte, 1+r.IntN(most))
	for i := range text {
		text[i] = "00123456789"[r.IntN(11)]
	}
	return string(text)
}

func drawNumber(r *rand.Rand) string {
	number := []string{"", "-"}[r.IntN(2)] + strconv.Itoa(1+r.IntN(9)) + digits(r, 1+r.IntN(20))[1:]
	return number + []string{"", "", "." + digits(r, 8), "e" + strconv.Itoa(r.IntN(24)-12)}[r.IntN(4)]
}

func drawFloat(r *rand.Rand) string {
	single, double := math.Float32frombits(r.Uint32N(0x7f800000)), math.Float64frombits(r.Uint64N(0x7ff0<<48))
	return fmt.Sprint(single, " ", -double, " ", drawNumber(r))
}

func drawText(r *rand.Rand) string {
	pieces := []string{"a", "A", " ", "0", "1", ".", "e", "-", "é", "😀", `\`, `"`, "'", "\t", "\n", "\r", ",", "N", "{", ")", "%"}
	var text string
	for range r.IntN(7) {
		text += pieces[r.IntN(len(pieces))]
	}
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func drawBytes(r *rand.Rand) string {
	data := make([]byte, r.IntN(6))
	for i := range data {
		data[i] = "\x00\\\t\n '\xff\x80N"[r.IntN(9)]
	}
	return `"` + base64.StdEncoding.EncodeToString(data) + `"`
}

func drawFraction(r *rand.Rand) string {
	return []string{"", "." + digits(r, 3), "." + digits(r, 10)}[r.IntN(3)]
}

func drawInstant(r *rand.Rand) string {
	at := time.Unix(r.Int64N(6e9)-1e9, 0).In(time.FixedZone("", 900*(r.IntN(104)-48)))
	return at.Format(`"2006-01-02T15:04:05`) + drawFraction(r) + at.Format(`Z07:00" "2006-01-02"`)
}

func drawClock(r *rand.Rand) string {
	return fmt.Sprintf(`"%02d:%02d:%02d%s"`, r.IntN(26), r.IntN(61), r.IntN(61), drawFraction(r))
}

const postgresOwnTypes = `CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('a', 'B', '1'); CREATE DOMAIN cents AS numeric(4,2);
	CREATE TYPE cents_range AS RANGE (subtype = cents); CREATE TYPE address AS (city varchar(3), at timestamp(0), fees cents[], photo bytea)`

const notNumbers = `"" " " "abc" "1x" " 1" "1 " "0x10" "1,5"="1.5" "1,500"="1500" "1_000" "+1" ".5" "1e" "NaN" "Infinity" "-Infinity" "inf" true false [1] {"a":1} `

var families = []family{
	{name: "exact", same: byMeaning(asNumber), draw: drawNumber,
		values: notNumbers + `0 -0 -0.0 "0" 1 -1 "007" 1.0 1.5 0.5 -0.004 0.005 1.20e2 1e-2 21 69 70 99.995 100 127 128 -129 255 256 1234 1900 2156 32768 65536 8388608 16777216
			2147483648 -2147483649 4294967296 9007199254740993 9007199254740993.0 1.2345678901234567e18 9223372036854775808 -9223372036854775809 18446744073709551615.0
			18446744073709551616 1e30 1e65 1e400 1e-400 1e1001 0.1234567890123456789 1.` + strings.Repeat("0", 90) + " 1." + strings.Repeat("0", 90) + "1 " + long("0", 90, "1"),
		types: []columnType{
			{on: "ma", declared: "tinyint", holds: "-128 127 true"}, {on: "ma", declared: "tinyint unsigned", holds: "255"}, {on: "ma", declared: "boolean", holds: "false 7"},
			{on: "pma", declared: "smallint", holds: "-32768 32767"}, {on: "ma", declared: "mediumint", holds: "-8388608"}, {on: "pmas", declared: "integer", holds: `2147483647 "12" 1.2e1`},
			{on: "ma", declared: "int(4) unsigned zerofill", holds: "4294967295 7"}, {on: "pmas", declared: "bigint", holds: "-9223372036854775808 9223372036854775807"},
			{on: "ma", declared: "bigint unsigned", holds: "18446744073709551615 0"}, {on: "ma", declared: "year", holds: `0 1901 2155 "2021"`}, {on: "a", declared: "year(2)", holds: "0 21 70"},
			{on: "p", declared: "oid", holds: "0 4294967295"}, {on: "p", declared: "xid", holds: "4294967295"}, {on: "p", declared: "cid", holds: "7"}, {on: "p", declared: "xid8", holds: "18446744073709551615"},
			{on: "pmas", declared: "decimal(4,2)", holds: `99.99 "-0.05" 1.500`}, {on: "pmas", declared: "numeric", holds: "1234567890"}, {on: "ma", declared: "decimal(4,4) unsigned", holds: "0.9999 0"},
			{on: "pma", declared: "decimal(65,30)", holds: "12345678901234567890123456789012345.123456789012345678901234567891"},
			{on: "p", declared: "numeric(5,-2)", holds: `1200 9999900 0 "NaN"`}, {on: "p", declared: "numeric(2,4)", holds: "0.0099 0", tries: "0.01 0.00123"},
			{on: "p", declared: "money", read: "@::numeric", holds: `19.9 -92233720368547758.08 "$1,234.50"="1234.5" "-$0.05"="-0.05"`, tries: `"$" "$1.234"="1.234" "1.2.3" "1,23"="1.23"`},
			{on: "ps", declared: "boolean", holds: `true 0 "t"="1"`},
			{on: "s", declared: "DECIMAL TEXT", holds: "0.1234567890123456789 1e400"}, {on: "s", declared: "NUMERIC FLOAT", holds: "1.5 7"},
			{on: "s", declared: "NUMBER", holds: `"19.90" 7`}, {on: "s", declared: "MONEY", holds: `19.90`},
		}},
	{name: "floats", same: sameFloat, draw: drawFloat, read: map[string]string{"p": "@::float8::text", "m": "@ + 0e0"},
		values: notNumbers + `0 -0.0 0.1 -1.5 1.005 0.123456789 0.30000000000000004 52.5200066 999.995 16777216 16777217 9007199254740993 7.038531e-26 1e-38 1e-45 2e-45 1e-46 3.4028235e38 3.5e38
			2.2250738585072014e-308 5e-324 1e-324 1e-400 1.7976931348623157e308 1.8e308 0.33333333333333333333 1e23`,
		types: []columnType{
			{on: "p", declared: "real", holds: `0.1 3.4028235e38 1e-45 "NaN" 0.10000000149011612`}, {on: "ma", declared: "float", holds: "0.1 3.4028235e38 1234567.9"},
			{on: "pmas", declared: "double precision", holds: `0.1 "1e308" 0.10000000000000001 1.000000000000000056e-01 5e-324`},
			{on: "ma", declared: "float(5,2)", holds: "999.99 0.99"}, {on: "ma", declared: "double(20,3)", read: "CAST(@ AS CHAR)", holds: "1.005"}, {on: "ma", declared: "double unsigned", holds: "1.5"},
			{on: "s", declared: "REAL", holds: `"NaN" "-Infinity"`}, {on: "s", declared: "FLOATING POINT", holds: "0.1 2"},
		}},
	{name: "texts", same: sameText, draw: drawText,
		values: awkward + `"" " " "a" "A" "a " " a" "a    " "a     " "abcde" "abcdef" "abcde\t" "ééééé" "á" "😀" "a\u0000b" "\\N" "NULL" "007" "7" "-0" "+7" " 7" "1.50" "1.5" "1e3" ".5" "5." "0.00001"
			"123456789012345678901" "0x10" "b" "1" "2" "a,B" "a," 7 1.50 1e400 0.1234567890123456789 {"a": 1} [1] ` + long("é", 32, "") + long("x", 64, "") + long("x", 255, " ") + long("x", 255, "\\n") + long("é", 128, ""),
		types: []columnType{
			{on: "pmas", declared: "text", holds: `"" "007" "a " 1.50 true`}, {on: "pmas", declared: "varchar(5)", holds: `"ééééé" "a    "`},
			{on: "pma", declared: "char(5)", width: 5, holds: `"a" "a    " ""`}, {on: "p", declared: "bpchar", read: "CASE WHEN @ IS NOT NULL THEN concat(@) END", holds: `"a "`},
			{on: "p", declared: "name", holds: long("x", 63, "")}, {on: "p", declared: `"char"`, holds: `"a" "\\303"`}, {on: "p", declared: "citext", holds: `"aB"`},
			{on: "p", declared: "refcursor", holds: `"a"`}, {on: "p", declared: "mood", holds: `"B" 1`},
			{on: "ma", declared: "tinytext", holds: long("x", 254, " ")}, {on: "ma", declared: "mediumtext", holds: `"a\u0000b"`}, {on: "ma", declared: "longtext", holds: `"😀"`},
			{on: "ma", declared: "tinytext CHARSET latin1", holds: long("é", 255, "")}, {on: "ma", declared: "varchar(5) CHARSET ascii", holds: `"a"`},
			{on: "ma", declared: "varchar(5) CHARSET utf8mb3", holds: `"é"`}, {on: "ma", declared: "tinytext CHARSET utf16", holds: `"😀"`, tries: long("x", 127, " ")},
			{on: "ma", declared: `enum('a','B','2','it''s','\\','x,y')`, holds: `"a" "2" 2 "it's" "\\" "x,y"`},
			{on: "ma", declared: "enum('😀') COLLATE utf8mb4_bin", holds: `"😀"`, tries: `"😁" "?"`},
			{on: "ma", declared: "set('a','B','2')", holds: `"" "a,B" "2,a"="a,2"`},
			{on: "s", declared: "STRING", numbers: true, holds: `"abc" "7" "1.5" 1.50 "1-2"`}, {on: "s", declared: "UUID", numbers: true, holds: `"12345678-1234-1234-1234-123456789012"`},
			{on: "s", declared: "POINT", numbers: true, holds: `"(1,2)"`}, {on: "s", declared: "ANY", numbers: true, holds: `"a" 7 1.5`}, {on: "s", declared: "", numbers: true, holds: `"007" 7 1e400`},
		}},
	{name: "bytes", same: sameBytes, draw: drawBytes, onlyJSON: true, read: map[string]string{"p": "encode(@, 'hex')", "m": "hex(@)", "s": "iif(typeof(@) = 'blob', hex(@), @)"},
		values: `"" "AA==" "IA==" "AP9c" "AP9cIA==" "AP9cAA==" "XE4=" "%" "AP9" "\\x00" 1234 true ` + long("AAAA", 86, ""),
		types: []columnType{
			{on: "p", declared: "bytea", holds: `"" "AP9c"`}, {on: "mas", declared: "blob", holds: `"" "AP9c"`}, {on: "ma", declared: "tinyblob", holds: long("AAAA", 85, "")},
			{on: "ma", declared: "mediumblob", holds: `"AA=="`}, {on: "ma", declared: "longblob", holds: `"AA=="`}, {on: "mas", declared: "binary(3)", holds: `"AP8A"`},
			{on: "mas", declared: "varbinary(3)", holds: `"AA=="`}, {on: "m", declared: "vector(2)", holds: `"AACAPwAAAEA="`},
		}},
	{name: "shapes", same: sameBytes, read: map[string]string{"m": "hex(@)"},
		values: `"" "AP9c" "POINT(1 2)" ` + spatialPoint + spatialLine + `"AAAAAAEBAAAAAAAAAAAA8D8="`,
		types: []columnType{
			{on: "ma", declared: "geometry", holds: spatialPoint + spatialLine}, {on: "ma", declared: "point", holds: spatialPoint}, {on: "ma", declared: "linestring", holds: spatialLine},
			{on: "ma", declared: "polygon", holds: spatial(3, 1, 4, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0)}, {on: "ma", declared: "multipoint", holds: spatial(4, 1, byte(1), 1, 1.0, 2.0)},
			{on: "ma", declared: "multilinestring", holds: spatial(5, 1, byte(1), 2, 2, 0.0, 0.0, 1.0, 2.0)},
			{on: "ma", declared: "multipolygon", holds: spatial(6, 1, byte(1), 3, 1, 4, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0)},
			{on: "ma", declared: "geometrycollection", holds: spatial(7, 1, byte(1), 1, 1.0, 2.0)},
		}},
	{name: "bits", same: byMeaning(asNumber), onlyJSON: true, read: map[string]string{"m": "CAST(@ AS UNSIGNED)", "p": "(repeat('0', 64 - length(@)) || @::text)::bit(64)::bigint"},
		values: `0 1 5 10 16 -1 1.5 true "0101"="5" "10000"="16" "abc" 18446744073709551616`,
		types: []columnType{
			{on: "pma", declared: "bit(1)", holds: "true 0"}, {on: "pma", declared: "bit(4)", holds: `15 "1010"="10"`}, {on: "p", declared: "varbit(4)", holds: `"10"="2"`},
			{on: "ma", declared: "bit(64)", holds: "18446744073709551615"},
		}},
	{name: "instants", same: byMeaning(asInstant), draw: drawInstant,
		values: `"2021-01-31" "2021-01-31 09:30" "2021-01-31T09:30:00+05:45" "2021-01-31T23:59:59.5Z" "2021-01-31T09:30:00,25" "2021-01-31T09:30:00.123456Z" "2021-01-31T09:30:00.1234567Z"
			"2021-01-31T00:00:00.0000000001Z" "2021-01-31T09:30:00.120000000000" "2016-12-31T23:59:60Z" "2021-01-31T24:00:00" "2021-02-30" "1975-07-00" "1975-00-00T10:00:00" "0000-00-00" "0000-01-01"
			"0000-02-29" "0000-01-01T00:30:00+01" "0001-01-01" "0069-01-01" "1582-10-10" "1969-12-31T23:59:59Z" "1970-01-01" "1970-01-01T00:00:00.5Z" "2038-01-19T03:14:08Z" "9999-12-31T23:59:59.9999999"
			"9999-12-31T23:00:00-05" "12000-01-01" "12000-01-01T10:00:00" "12000-01-01T10:00:00+02" "12000-01-01T10:00:00.1234567" "0044-03-15 BC" "0044-03-15T12:00:00-01 BC" "0044-03-15 noon BC"
			"infinity" "-infinity" "now" "epoch" "01/02/2021" "" 20210131 1612085400.5 0.1234567890123456789 true`,
		types: []columnType{
			{on: "pmas", declared: "date", holds: `"2021-01-31" "1000-01-01T00:00:00"`}, {on: "p", declared: "timestamp", holds: `"2021-01-31T09:30:00.123456+02" "infinity" "0044-03-15T12:00:00.5 BC"`},
			{on: "p", declared: "timestamp(0)", holds: `"2021-01-31T09:30:00.000Z"`}, {on: "p", declared: "timestamptz(3)", read: "(@ AT TIME ZONE 'UTC')::text", holds: `"12000-01-01T10:00:00.123+02"`},
			{on: "mas", declared: "datetime", holds: `"2021-01-31T09:30:00.000Z" "9999-12-31 23:59:59"`}, {on: "ma", declared: "datetime(6)", holds: `"2021-01-31T09:30:00.123456+02"`},
			{on: "ma", declared: "timestamp NULL", read: mysqlUTC, holds: `"1970-01-01T00:00:01Z"`}, {on: "ma", declared: "timestamp(3) NULL", read: mysqlUTC, holds: `"2038-01-19T03:14:07.999Z"`},
			{on: "s", declared: "TIMESTAMPTZ", holds: `"2021-01-31T09:30:00.123456789Z" 1612085400`},
		}},
	{name: "clocks", same: byMeaning(asInstant), draw: drawClock,
		values: `"09:30" "9:30 PM"="21:30" "12:00 AM"="00:00" "09:30:00.5" "09:30:00.1234567" "23:59:59.9999999" "10:00.5" "24:00:00" "24:00:01" "10:00:60" "10:60" "-00:00:01" "838:59:59" "839:00:00"
			"838:59:59.5" "10:00:00+02" "10:00:00Z" "1 10:00:00" "2021-01-31 09:30:00" "now" "" 1130`,
		types: []columnType{
			{on: "pmas", declared: "time", holds: `"09:30:00" "00:00"`}, {on: "pma", declared: "time(2)", holds: `"09:30:00.120"`}, {on: "ma", declared: "time(6)", holds: `"-838:59:58.999999"`},
			{on: "p", declared: "timetz(1)", holds: `"10:00:00.5+02" "10:00-0330" "10:00 UTC"="10:00"`},
		}},
	{name: "intervals", same: byMeaning(asNumbers), // months, days and seconds
		read: map[string]string{"p": "(12 * extract(year FROM @) + extract(month FROM @)) || ' ' || extract(day FROM @) || ' ' || extract(epoch FROM @ - date_trunc('day', @))"},
		values: `"2 years"="24 0 0" "1 year 2 mons"="14 0 0" "1-2"="14 0 0" "1.5 years"="18 0 0" "1.05 years"="12.6 0 0" "1.5 months"="1 15 0" "3 days"="0 3 0" "1.5 weeks"="0 10 43200" "36 hours"="0 0 129600"
			"-1 days +02:00:00"="0 -1 7200" "3 04:05:06"="0 3 14706" "-04:05:00"="0 0 -14700" "00:00:01.5"="0 0 1.5" "-00:00:00.25"="0 0 -0.25" "00:00:00.1234567"="0 0 0.1234567" "1500 ms"="0 0 1.5" "0.5 us"="0 0 0.0000005"
			"P1Y2M3DT4H5M6.5S"="14 3 14706.5" "PT90M"="0 0 5400" "P1e-9D"="0 0 0.0000864" "@ 1 day 2.5 secs ago"="0 -1 -2.5" "178956971 years"="2147483652 0 0" "soon" "" "P" true`,
		types: []columnType{
			{on: "p", declared: "interval", holds: `"-1 years -2 mons +3 days -04:05:06.000001"="-14 3 -14706.000001" 1.5="0 0 1.5" "2562047788:00:54.775807"="0 0 9223372036854.775807"`},
			{on: "p", declared: "interval(0)", holds: `"00:00:01.0"="0 0 1"`}, {on: "p", declared: "interval year", holds: `"24 mons"="24 0 0" 5="60 0 0" "00:00:00"="0 0 0"`},
			{on: "p", declared: "interval year to month", holds: `"-1-2"="-14 0 0"`}, {on: "p", declared: "interval day", holds: `"1 mon 3 days"="1 3 0"`},
			{on: "p", declared: "interval day to hour", holds: `"1 day 02:00:00"="0 1 7200"`}, {on: "p", declared: "interval minute", holds: `"1:30"="0 0 5400"`},
			{on: "p", declared: "interval minute to second(1)", holds: `"1:30"="0 0 90" "1:30.5"="0 0 90.5"`},
		}},
	{name: "documents", same: sameDocument, draw: func(r *rand.Rand) string { return drawNumber(r) + ` {"a":[` + drawNumber(r) + "," + drawText(r) + "]}" }, onlyJSON: true,
		values: `{} [] "" "007" "\u0000" {"\u0000":1} true 1.50 -0.0 1e400 1e-400 18446744073709551615 18446744073709551616 9007199254740993.0 [0.1234567890123456789] [5e-324,1.7976931348623157e308]
			{"a":1,"a":2} [{"a":{"b":1,"\u0062":1}}] {"a":1,"A":2} {"b":null,"a":"é😀\\"} ` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + " " + strings.Repeat("[", 120) + strings.Repeat("]", 120),
		types: []columnType{
			{on: "pmas", declared: "json", holds: `{"a":[1,"b",null]} "a" 19.90`}, {on: "p", declared: "jsonb", holds: `[0.1234567890123456789] {"a":{"a":1}}`}, {on: "s", declared: "JSON TEXT", holds: "1e400"},
		}},
	{name: "others", same: byMeaning(verbatim), types: []columnType{
		{on: "pa", declared: "uuid", holds: `"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"="a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`, tries: `"a0eebc99" "" 1 "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11x"`},
		{on: "a", declared: "inet4", holds: `"10.0.0.1"`, tries: `"10.0.0.256" "::1" "" "abcd"`}, {on: "a", declared: "inet6", holds: `"::1"`, tries: `"::1/64" "x" "0123456789abcdef"`},
		{on: "p", declared: "inet", holds: `"10.0.0.1/8"`, tries: `"10.0.0.256"`}, {on: "p", declared: "cidr", holds: `"10.0.0.0/8"`, tries: `"10.0.0.1/8"`},
		{on: "p", declared: "macaddr", holds: `"08:00:2b:01:02:03"`, tries: `"08:00:2b:01:02:103"`}, {on: "p", declared: "macaddr8", holds: `"08:00:2b:01:02:03:04:05"`, tries: `"08"`},
		{on: "p", declared: "point", holds: `"(0.1,-2)"`, tries: `"(0.12345678901234567891,1)" "(1e-400,1)"`}, {on: "p", declared: "line", holds: `"{1,2,3}"`},
		{on: "p", declared: "lseg", holds: `"[(0,0),(1,1)]"`}, {on: "p", declared: "box", holds: `"(1,1),(0,0)"`}, {on: "p", declared: "path", holds: `"[(0,0),(1,1)]"`},
		{on: "p", declared: "polygon", holds: `"((0,0),(1,1),(1,0))"`}, {on: "p", declared: "circle", holds: `"<(0,0),1>"`, tries: `"<(0,0),9007199254740993>"`},
		{on: "p", declared: "int4range", holds: `"[1,3)" "empty" "(,)" "[1, 2]"="[1,3)"`, tries: `"[1.5,3)" "[3,1)" "[1,2" "[\"1,2)"`}, {on: "p", declared: "int8range", holds: `"[9007199254740993,)"`},
		{on: "p", declared: "numrange", holds: `"(1.50,2]"`}, {on: "p", declared: "cents_range", holds: `"[1.25,2.00)"`, tries: `"[1.255,2.00)"`},
		{on: "p", declared: "daterange", holds: `"[2021-01-31,infinity)"`, tries: `"[today,)" "[2021-01-31 09:30,)"`},
		{on: "p", declared: "tsrange", holds: `"[\"2021-01-31 09:30:00\",)"`, tries: `"[2021-01-31T09:30:00+02,)"="[\"2021-01-31 07:30:00\",)" "[2021-01-31 09:30:00.1234567,)"`},
		{on: "p", declared: "tstzrange", read: "(lower(@) AT TIME ZONE 'UTC')::text", holds: `"[\"2021-01-31 09:30:00+02\",)"="2021-01-31 07:30:00"`, tries: `"[now,)"`},
		{on: "p", declared: "int4multirange", holds: `"{[1,3), empty, [5,7)}"="{[1,3),[5,7)}" "{}"`}, {on: "p", declared: "int8multirange", holds: `"{[1,3)}"`}, {on: "p", declared: "nummultirange", holds: `"{(1.5,2]}"`},
		{on: "p", declared: "datemultirange", holds: `"{[2021-01-31,)}"`, tries: `"{[today,)}"`}, {on: "p", declared: "tsmultirange", holds: `"{}"`, tries: `"{[2021-01-31 09:30:00.1234567,)}"`},
		{on: "p", declared: "tstzmultirange", holds: `"{(,)}"`},
		{on: "p", declared: "address", holds: `"(\"a\"\"b\",\"2021-01-31 09:30:00\",\"{1.25,NULL}\",\"\\\\x00\")" "(,,,)" "(\"\",,,)" "( a,,,)"="(\" a\",,,)"`,
			tries: `"(abc ,,,)" "(,2021-01-31 09:30:00.5,,)" "(,,{1.255},)" "(,,,,)" {"city":"a"}`},
		{on: "p", declared: "tsvector", holds: `"'a':1 'b':2A"`, tries: `"'a':20000"`}, {on: "p", declared: "tsquery", holds: `"'a' & !'b'"`, tries: `"a &"`},
		{on: "p", declared: "xml", holds: `"<a b='1'> é </a>"`, tries: `"<a>"`}, {on: "p", declared: "jsonpath", holds: `"$.\"a\"[0]"`, tries: `"$$"`},
		{on: "p", declared: "pg_lsn", holds: `"16/B374D848"`, tries: `"1/123456789"`}, {on: "p", declared: "tid", holds: `"(0,1)"`, tries: `"(-1,1)" "(0,1)x" "(4294967296,1)"`},
		{on: "p", declared: "pg_snapshot", holds: `"10:20:14"`}, {on: "p", declared: "txid_snapshot", holds: `"10:20:14"`}, {on: "p", declared: "aclitem", holds: `"pg_monitor=r/pg_monitor"`},
		{on: "p", declared: "oidvector", holds: `"1 2"`, tries: `"-1"`}, {on: "p", declared: "int2vector", holds: `"1 -2"`, tries: `"70000" "1x"`},
		{on: "p", declared: "regclass", holds: `"pg_class"`, tries: `"4294967296"`}, {on: "p", declared: "regtype", holds: `"integer"`}, {on: "p", declared: "regproc", holds: `"now"`},
		{on: "p", declared: "regprocedure", holds: `"now()"`}, {on: "p", declared: "regoper", holds: `"||/"`}, {on: "p", declared: "regoperator", holds: `"+(integer,integer)"`},
		{on: "p", declared: "regconfig", holds: `"simple"`}, {on: "p", declared: "regdictionary", holds: `"simple"`}, {on: "p", declared: "regcollation", holds: `"\"C\""`},
		{on: "p", declared: "regnamespace", holds: `"public"`}, {on: "p", declared: "regrole", holds: `"pg_monitor"`},
	}},
	{name: "arrays", same: byMeaning(verbatim), onlyJSON: true, types: []columnType{
		{on: "p", declared: "cents[]", holds: `"{1.25, NULL}"="{1.25,NULL}" "[0:0]={1.25}" "{{1.25},{2.50}}" "{}"`, tries: `"{1.255}" "{1.25" 1.25 {"a":1}`},
		{on: "p", declared: "varchar(4)[]", holds: `"{ a b ,\"NULL\",\\ ,\"\"}"="{\"a b\",\"NULL\",\" \",\"\"}" [["a"],[null]]="{{a},{NULL}}"`,
			tries: `"{\"abcd \"}" "{{{a}},{b}}" "{{a},{{b}}}" [[]]="{{}}" [["a"],[]]="{{a},{}}" [["a"],[["b"]]]="{{a},{{b}}}" [[["a"]],["b"]]="{{{a}},{b}}" ["a",["b"]]="{a,{b}}"`},
	}},
}

const mysqlUTC = "CAST(CONVERT_TZ(@, 'SYSTEM', '+00:00') AS CHAR)"

var spatialPoint, spatialLine = spatial(1, 1.0, 2.0), spatial(2, 2, 0.0, 0.0, 1.0, 2.0)

// spatial writes MySQL's bytes for a geometry: no reference system, and then little-endian WKB.
func spatial(parts ...any) string {
	data := []byte{0, 0, 0, 0, 1}
	for _, part := range parts {
		if n, ok := part.(int); ok {
			part = int32(n)
		}
		data, _ = binary.Append(data, binary.LittleEndian, part) // each has a fixed size
	}
	return `"` + base64.StdEncoding.EncodeToString(data) + `" `
}
