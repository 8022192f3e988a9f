package sqlsource_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var awkwardText = rapid.StringOfN(rapid.OneOf(rapid.RuneFrom([]rune("\"\\'/<&,{} \t\r\n\x01\x7f\u2028\ufffd😀")), rapid.Rune()), 0, 12, -1)

// TestRowsAgreeWithTheServersJSON draws rows from fixed seeds, and has the server write each as JSON too.
func TestRowsAgreeWithTheServersJSON(t *testing.T) {
	on(t, "", func(d *database) {
		const count = 500
		text := rapid.Map(awkwardText, func(s string) string {
			return "'" + strings.NewReplacer("'", "''", "\x00", "").Replace(s) + "'"
		})
		whole := rapid.Map(rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) })
		float := rapid.Map(rapid.Float64(), func(f float64) string { return strconv.FormatFloat(f, 'e', -1, 64) })
		instant := rapid.Map(rapid.Int64Range(-3e16, 2e17), func(n int64) string { return time.UnixMicro(n).UTC().Format("'2006-01-02 15:04:05.999999'") })
		type column struct {
			declared string
			literal  *rapid.Generator[string]
		}
		columns := []column{{"text", text}, {"bigint", whole}}
		if d.kind != "sqlite" { // which has no such types, and writes 15 digits of a float
			columns = append(columns, column{"double precision", float}, column{"TIMESTAMP(6)", instant}, column{"decimal(40,12)", rapid.StringMatching(`-?\d{1,28}\.\d{1,12}`)})
		}
		if d.kind == "postgres" {
			columns = append(columns, column{"text[]", rapid.Map(rapid.SliceOfN(rapid.OneOf(text, rapid.SampledFrom([]string{"NULL", "'NULL'"})), 0, 4),
				func(items []string) string { return "ARRAY[" + strings.Join(items, ",") + "]::text[]" })})
		}
		declared, pairs := "id int PRIMARY KEY", "'id', id"
		for i, c := range columns {
			declared, pairs = declared+fmt.Sprintf(", c%d %s", i, c.declared), pairs+fmt.Sprintf(", 'c%d', c%[1]d", i)
		}
		d.exec("CREATE TABLE t (" + declared + ")")
		d.insert("t", count, func(id int) string {
			row := strconv.Itoa(id)
			for _, c := range columns {
				row += ", " + c.literal.Example(id)
			}
			return row
		})
		object := "json_object"
		if d.kind == "postgres" {
			object = "json_build_object"
		}
		got := d.follow(d.source(options{Table: "t"}), count).drain()
		if len(got) != count {
			d.Fatalf("read %d rows, want %d", len(got), count)
		}
		for i, row := range got {
			var want string
			d.must(d.admin.QueryRowContext(d.Context(), fmt.Sprintf("SELECT %s(%s) FROM t WHERE id = %d", object, pairs, i+1)).Scan(&want))
			if !reflect.DeepEqual(meaning(d, row), meaning(d, want)) {
				d.Fatalf("\n got %s\nwant %s", row, want)
			}
		}
	})
}

// meaning reads a row without regard to how its numbers and times are spelled.
func meaning(d *database, row string) map[string]any {
	var fields map[string]any
	decoder := json.NewDecoder(strings.NewReader(row))
	decoder.UseNumber()
	d.must(decoder.Decode(&fields))
	for name, value := range fields {
		switch value := value.(type) {
		case json.Number:
			exact, _ := new(big.Rat).SetString(string(value))
			fields[name] = exact.String()
		case string:
			if at, err := time.Parse(time.DateTime, strings.Replace(value, "T", " ", 1)); err == nil {
				fields[name] = at
			}
		}
	}
	return fields
}
