package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// A value is a column's type, a literal of it, and its JSON in the topic.
type value struct{ sqlType, literal, json string }

var sharedValues = []value{
	{"BIGINT", "-9223372036854775807", "-9223372036854775807"},
	{"BIGINT", "9007199254740993", "9007199254740993"},
	{"DECIMAL(8,2)", "-0.05", "-0.05"},
	{"DOUBLE PRECISION", "0.30000000000000004", "0.30000000000000004"},
	{"DATE", "'2021-01-01'", `"2021-01-01"`},
	{"TEXT", "''", `""`},
	{"TEXT", "'007'", `"007"`},
	{"TEXT", "'null'", `"null"`},
	{"TEXT", "'it''s \"é\"\t😀\n'", `"it's \"é\"\t😀\n"`},
}

var dialectValues = map[string][]value{
	"postgres": {
		{"numeric(8,2)", "19.90", "19.90"},
		{"numeric", "12345678901234567890.1200", "12345678901234567890.1200"},
		{"float8", "'NaN'", `"NaN"`},
		{"float8", "'Infinity'", `"Infinity"`},
		{"float4", "'-Infinity'", `"-Infinity"`},
		{"timestamptz", "'2021-01-01 18:30:00.123456+09'", `"2021-01-01T09:30:00.123456Z"`},
		{"timestamp", "'2021-01-01 09:30:00.123456'", `"2021-01-01T09:30:00.123456"`},
		{"jsonb", `'{"a":[1.50,null]}'`, `{"a":[1.50,null]}`},
		{"json", `'"a string"'`, `"a string"`},
		{"int[]", "'{{1,2},{3,NULL}}'", "[[1,2],[3,null]]"},
		{"text[]", `ARRAY['a,b', 'NULL', '"', '']`, `["a,b","NULL","\"",""]`},
		{"bytea", `'\x00ff5c'`, `"AP9c"`},
		{"boolean", "false", "false"},
		{"text", `'\N'`, `"\\N"`},
		{"uuid", "'e0b7c5d2-6c1f-4f0e-9a53-2f1d3c4b5a69'", `"e0b7c5d2-6c1f-4f0e-9a53-2f1d3c4b5a69"`},
		{"interval", "'1 day 02:00'", `"1 day 02:00:00"`},
	},
	"mysql": {
		{"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"},
		{"DECIMAL(30,4)", "12345678901234567890.1200", "12345678901234567890.1200"},
		{"TINYINT(1)", "5", "5"},
		{"TIMESTAMP(6) NULL", "FROM_UNIXTIME(1609493400.123456)", `"2021-01-01T09:30:00.123456Z"`},
		{"DATETIME(6)", "'2021-01-01 09:30:00.123456'", `"2021-01-01T09:30:00.123456"`},
		{"TIME", "'-838:59:59'", `"-838:59:59"`},
		{"JSON", `'{"a": [1, null]}'`, `{"a":[1,null]}`},
		{"BLOB", "x'00ff5c'", `"AP9c"`},
		{"TEXT", `'\\N'`, `"\\N"`},
		{"ENUM('n','s')", "'s'", `"s"`},
	},
	"sqlite": {
		{"REAL", "9e999", `"Infinity"`},
		{"DATETIME", "'2021-01-01 09:30:00.123456'", `"2021-01-01T09:30:00.123456"`},
		{"JSON", `'{"a":[1,null]}'`, `{"a":[1,null]}`},
		{"BLOB", "x'00ff5c'", `"AP9c"`},
		{"BOOLEAN", "true", "true"},
	},
}

func TestValues(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		k := newTopic(t, 1)
		values := append(dialectValues[db.dialect], sharedValues...)
		var columns, literals []string
		for i, v := range values {
			columns, literals = append(columns, fmt.Sprintf("c%d %s", i, v.sqlType)), append(literals, v.literal)
		}
		db.exec("CREATE TABLE original (id INTEGER PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
		db.exec("INSERT INTO original VALUES (1, " + strings.Join(literals, ", ") + "); INSERT INTO original (id) VALUES (2)")
		createLike(db, "original", "existing")

		newPipeline(t, settings{"source": db.table("original"), "sink": k.settings()}).drain()
		records := k.values()
		if len(records) != 2 {
			t.Fatalf("the topic holds %q, want 2 records", records)
		}
		var full, empty map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(records[0]), &full))
		must(t, json.Unmarshal([]byte(records[1]), &empty))
		for i, v := range values {
			name := fmt.Sprint("c", i)
			compact, err := json.Marshal(full[name])
			must(t, err)
			if string(compact) != v.json || string(empty[name]) != "null" {
				t.Errorf("%s %s is %s and NULL is %s, want %s and null", v.sqlType, v.literal, compact, empty[name], v.json)
			}
		}

		newPipeline(t, settings{"source": k.settings(), "sink": db.table("existing")}).drain()
		db.expectCopy("original", "existing", nil)
		newPipeline(t, settings{"source": db.table("original"), "sink": db.table("created")}).drain()
		db.expectCopy("original", "created", nil)
	})
}
