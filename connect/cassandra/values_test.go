package cassandra

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv/cqltest"
)

func TestValues(t *testing.T) {
	t.Parallel()
	cases := []struct {
		cql, literal, json string
		kind               reel.ColumnType
	}{
		{"tinyint", "-128", "-128", reel.TypeInteger},
		{"smallint", "32767", "32767", reel.TypeInteger},
		{"int", "blobAsInt(0x)", "null", reel.TypeInteger},
		{"bigint", "-9223372036854775808", "-9223372036854775808", reel.TypeInteger},
		{"varint", "-123456789012345678901234567890", "-123456789012345678901234567890", reel.TypeDecimal},
		{"decimal", "12345678901234567890.1234567890", "12345678901234567890.1234567890", reel.TypeDecimal},
		{"decimal", "-0.0050", "-0.0050", reel.TypeDecimal},
		{"decimal", "12e3", "12000", reel.TypeDecimal},
		{"decimal", "1.5e-2000", "15e-2001", reel.TypeDecimal},
		{"float", "0.1", "0.1", reel.TypeFloat},
		{"float", "NaN", `"NaN"`, reel.TypeFloat},
		{"double", "-Infinity", `"-Infinity"`, reel.TypeFloat},
		{"double", "1234567.125", "1234567.125", reel.TypeFloat},
		{"boolean", "false", "false", reel.TypeBoolean},
		{"text", `'é"\'`, `"é\"\\"`, reel.TypeText},
		{"ascii", "''", `""`, reel.TypeText},
		{"blob", "0x00ff", `"AP8="`, reel.TypeBytes},
		{"blob", "0x", `""`, reel.TypeBytes},
		{"timestamp", "'1969-12-31 23:59:59.990+0000'", `"1969-12-31T23:59:59.99Z"`, reel.TypeTimestampTZ},
		{"date", "'1900-02-28'", `"1900-02-28"`, reel.TypeDate},
		{"time", "'23:59:59.123456789'", `"23:59:59.123456789"`, reel.TypeTime},
		{"duration", "-1y2mo3d4h5m6s7ms8us9ns", `"-1y2mo3d4h5m6s7ms8us9ns"`, reel.TypeText},
		{"duration", "0s", `"0s"`, reel.TypeText},
		{"uuid", "123e4567-e89b-42d3-a456-426614174000", `"123e4567-e89b-42d3-a456-426614174000"`, reel.TypeUUID},
		{"inet", "'192.0.2.1'", `"192.0.2.1"`, reel.TypeText},
		{"inet", "'2001:db8::1'", `"2001:db8::1"`, reel.TypeText},
		{"list<decimal>", "[2.50, 1]", "[2.50,1]", reel.TypeArray},
		{"set<text>", "{'b', 'a'}", `["a","b"]`, reel.TypeArray},
		{"frozen<list<int>>", "[]", "[]", reel.TypeArray},
		{"map<int, frozen<list<date>>>", "{1: ['2021-01-01'], 2: []}", `{"1":["2021-01-01"],"2":[]}`, reel.TypeJSON},
		{"map<frozen<tuple<int, text>>, boolean>", "{(1, 'a'): true}", `{"[1,\"a\"]":true}`, reel.TypeJSON},
		{"tuple<int, text, tuple<int, int>>", "(1, '', (2, null))", `[1,"",[2,null]]`, reel.TypeArray},
		{"tuple<int, int>", "(null, null)", "[null,null]", reel.TypeArray},
		{"{}_type", `{"Street": 'a', tags: {1}}`, `{"Street":"a","tags":[1],"took":null}`, reel.TypeRecord},
		{"list<frozen<{}_type>>", "[{took: 90m}]", `[{"Street":null,"tags":null,"took":"1h30m"}]`, reel.TypeArray},
		{"vector<float, 3>", "[0.1, 2, -3]", "[0.1,2,-3]", reel.TypeArray},
		{"vector<text, 2>", "['a', 'bc']", `["a","bc"]`, reel.TypeArray},
		{"vector<smallint, 2>", "[1, 2]", "[1,2]", reel.TypeArray},
		{"vector<vector<int, 2>, 2>", "[[1, 2], [3, 4]]", "[[1,2],[3,4]]", reel.TypeArray},
	}
	table := cqltest.Unmade(t)
	table.Exec(t, `CREATE TYPE {}_type ("Street" text, tags frozen<set<int>>, took duration)`)
	var columns, names, literals string
	for i, c := range cases {
		columns, names, literals = columns+fmt.Sprintf(", c%02d %s", i, c.cql), names+fmt.Sprintf(", c%02d", i), literals+", "+c.literal
	}
	table.Exec(t, "CREATE TABLE {} (p int, id int"+columns+", PRIMARY KEY (p, id))")
	t.Cleanup(func() {
		table.Exec(t, "DROP TABLE {}")
		table.Exec(t, "DROP TYPE {}_type")
	})
	table.Exec(t, "INSERT INTO {} (p, id"+names+") VALUES (1, 1"+literals+")")
	table.Exec(t, "INSERT INTO {} (p, id) VALUES (1, 2)")

	r := describe(t, newSource(t, Connection{URL: table.URL}, SourceOptions{Table: table.Name})).untilEnd()
	var rows [2]map[string]json.RawMessage
	for i, record := range r.poll(0) {
		must(t, json.Unmarshal(record.Value, &rows[i]))
	}
	expect(t, "the key's columns", r.info.Schemas[0].Columns[:2], reel.Column{Name: "p", Type: reel.TypeInteger, Width: 32, NotNull: true, Key: 1}, reel.Column{Name: "id", Type: reel.TypeInteger, Width: 32, Key: 2})
	s := r.info.Schemas[0]
	if s.Namespace == "" || s.Table != table.Name || !s.Distinct {
		t.Errorf("the schema of %s names %s.%s, and is distinct: %v", table.Name, s.Namespace, s.Table, s.Distinct)
	}
	for cql, want := range map[string]string{
		"tinyint": "integer(8)", "float": "float(32)", "timestamp": "timestamptz(3)", "time": "time(9)", "vector<vector<int, 2>, 2>": "array(array(integer(32)))",
	} {
		for i, c := range cases {
			if got := s.Columns[2+i].TypeName(); c.cql == cql && got != want {
				t.Errorf("%s is %s, want %s", cql, got, want)
			}
		}
	}
	for i, c := range cases {
		column := r.info.Schemas[0].Columns[2+i]
		if got, unset := string(rows[0][column.Name]), string(rows[1][column.Name]); got != c.json || unset != "null" || column.Type != c.kind {
			t.Errorf("%s %s is the %s %s, and unset %s; want the %s %s", c.cql, c.literal, column.Type, got, unset, c.kind, c.json)
		}
	}
	quoted := open(t, table, "SELECT c06, c26 FROM {}", CursorOptions{DecimalsAsStrings: true}).untilEnd().poll(1)
	expect(t, "decimals as strings", values(quoted), `{"c06":"-0.0050","c26":["2.50","1"]}`)
}

func typeOf(cql string) gocql.TypeInfo { return gocql.NewNativeType(4, gocql.TypeCustom, cql) }

// FuzzValues wants valid JSON or an error for any bytes, numbers that agree with
// the driver's reading, and positions that give the same bytes back.
func FuzzValues(f *testing.F) {
	var types []gocql.TypeInfo
	for cql := range strings.SplitSeq("varint;decimal;text;blob;boolean;tinyint;bigint;float;double;timestamp;date;time;timeuuid;inet;duration;"+
		"list<text>;map<decimal, list<int>>;tuple<int, text>;vector<text, 2>;vector<float, 2>", ";") {
		types = append(types, typeOf(cql))
	}
	for _, seed := range []string{"", "\x80", "\x00\x00\x00\x02\xf8\x3a", "\x7f\xff\xff\xff\x01", "\x00\x00\x00\x01\x00\x00\x00\x01a", "\x02\x04\xff\xff\xff\xff\xff\xff\xff\xff\xff", "0123456789abcdef", "\xff\xf8\x00\x00\x00\x00\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for i, kind := range types {
			text, err := newEncoder(kind, false)(nil, append(cell{}, data...))
			if err != nil {
				continue
			} else if !json.Valid(text) {
				t.Fatalf("type %d gives %s", i, text)
			}
			position := string(spellValue(kind, append(cell{}, data...)))
			_ = json.Unmarshal([]byte(position), &position) // anything but a string stays as it is
			if again, err := parseValue(kind, position, nil); err != nil || string(again) != string(data) {
				t.Fatalf("the position %s of type %d gives %x, %v", position, i, again, err)
			}
		}
		if len(data) > 4 && signed(data[:4]) > -1000 && signed(data[:4]) < 1000 {
			var unscaled big.Int
			must(t, gocql.Unmarshal(types[0], data[4:], &unscaled))
			want, _ := new(big.Rat).SetString(fmt.Sprintf("%se%d", &unscaled, -signed(data[:4])))
			text, _ := appendDecimal(nil, data)
			if got, ok := new(big.Rat).SetString(string(text)); !ok || got.Cmp(want) != 0 {
				t.Fatalf("the decimal %s is written as %s", want, text)
			}
		}
	})
}
