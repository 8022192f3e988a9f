package jq

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/reel/reel"
)

var wholeRecords = Options{Record: true}

func TestRecordsPassWhole(t *testing.T) {
	in := []reel.Record{
		change(reel.OpUpdate, "7", `{"n": 1.0, "id": 7}`, ` {"n": 2.0, "id": 7}`),
		change(reel.OpDelete, "7", "", ""), change(reel.OpTruncate, "", "", ""), change(0, "7", "", ""),
		{Key: []byte{}, Value: []byte{}}, {Key: []byte("\xff"), Value: []byte("\xfe")}, {Value: []byte("null")}, {Value: []byte(`"a"`)}, {Value: []byte("{text")},
		{Value: []byte("[1]"), Time: time.Unix(5, 6).UTC(), Partition: "p", Offset: 7, Headers: []reel.Header{{Key: "h", Value: []byte("\xff")}, {Key: "n"}}},
	}
	for _, program := range []string{`.`, `.error = null`, `.time |= (. + "" | select(. != "")) | .headers |= map(.)?`} {
		out, err := transform(t, program, wholeRecords, in...)
		if err != nil || len(out) != len(in) {
			t.Fatalf("%s: %s", program, changes(out, err))
		}
		for i := range in {
			got, want := out[i], in[i]
			if got.Schema, want.Schema = nil, nil; !reflect.DeepEqual(got, want) || out[i].Table() != in[i].Table() {
				t.Errorf("%s:\n got %+v\nwant %+v", program, out[i], in[i])
			}
		}
	}
}

func TestRecordPrograms(t *testing.T) {
	const row, whole = `{"n":null,"id":7,"secret":"7"}`, "id:integer* n:integer secret:text"
	plain, update, remove := change(0, "7", "", row), change(reel.OpUpdate, "7", row, row), change(reel.OpDelete, "7", row, "")
	for _, c := range []struct {
		program      string
		in           reel.Record
		want, schema string
	}{
		{`.table = "u"`, plain, "plain 7 >" + row, "shop.u " + whole},
		{`.table = null`, plain, "plain 7 >" + row, "shop. " + whole},
		{`{key: .value.id, value}`, plain, "plain 7 >" + row, "shop.t " + whole + " distinct"},
		{`.key = .value.secret`, plain, "plain 7 >" + row, "shop.t id:integer n:integer secret:text"},
		{`.key = [$key, 1]`, plain, `plain ["7",1] >` + row, "shop.t id:integer n:integer secret:text"},
		{`.value |= {m: .n, id, x: 1}`, plain, `plain 7 >{"id":7,"m":null,"x":1}`, "shop.t id:integer* m:integer x distinct"},
		{`.value = .value.secret`, plain, `plain 7 >7`, "shop.t"},
		{`., .`, plain, "plain 7 >" + row + "; plain 7 >" + row, "shop.t " + whole},
		{`(.value, .before) |= del(.secret)`, update, `update 7 {"n":null,"id":7}>{"n":null,"id":7}`, "shop.t n:integer id:integer* distinct"},
		{`.value |= del(.secret)`, update, `update 7 >{"n":null,"id":7}`, "shop.t n:integer id:integer* distinct"},
		{`if .value then del(.value.secret) end`, remove, `delete 7 >`, "shop.t id:integer* distinct"},
		{`del(.value.secret)`, change(reel.OpDelete, "", row, ""), `reject: the delete has only its old row…`, ""},
		{`.value.n = 1 | .before = .before`, update, `update 7 ` + row + `>{"n":1,"id":7,"secret":"7"}`, "shop.t n id:integer* secret:text distinct"},
		{`.table = "u"`, remove, "delete 7 " + row + ">", "shop.u " + whole},
		{`{key, value}`, update, "update 7 >" + row, "shop.t " + whole + " distinct"},
		{`.op = "delete" | .value = null`, plain, "delete 7 >", "shop.t id:integer* distinct"},
		{`.before |= {id}`, remove, `delete 7 {"id":7}>`, "shop.t id:integer* distinct"},
		{`{key, op: "update", value: (.before + {secret: true})}`, remove, `update 7 >{"n":null,"id":7,"secret":true}`, "shop.t n:integer id:integer* secret distinct"},
		{`{key, value, table: "u"}`, change(reel.OpTruncate, "", "", ""), "truncate  >", "shop.u " + whole},
		{`select(.op != "delete")`, remove, "", ""},
		{`.table = .value.kind`, reel.Record{Value: []byte(`{"kind":"a"}`)}, `plain  >{"kind":"a"}`, ".a"},

		{`., (.error = "too old")`, plain, "reject: too old", ""},
		{`.value.id`, plain, "reject: the transform's output is no record, but of type number…", ""},
		{`.value`, plain, `reject: the transform's output is no record: a record has no field "id"…`, ""},
		{`.table = 1`, plain, `reject: the transform's output is no record: "table" must be a string…`, ""},
		{`.op = "drop"`, plain, `reject: the transform's output is no record: "drop" is no operation…`, ""},
		{`.op = "delete"`, plain, `reject: the transform's output is no record: a delete has no value…`, ""},
		{`.value.x = "x" * 6e7 | .before = .value`, update, `reject: the transform makes more than the limit…`, ""},
	} {
		c.in.Partition, c.in.Offset = "p", 3
		out, err := transform(t, c.program, wholeRecords, c.in)
		checkChanges(t, c.program, changes(out, err), c.want)
		for _, r := range out {
			if got := spell(r.Schema); got != c.schema || r.Partition != "p" || r.Offset != 3 {
				t.Errorf("%s: got %s at %s/%d, want %s", c.program, got, r.Partition, r.Offset, c.schema)
			}
		}
	}
}

func TestRoutingSharesASchemaForEachTable(t *testing.T) {
	in := make([]reel.Record, 2000)
	for i, r := 0, change(0, "", "", ""); i < len(in); i++ {
		in[i], in[i].Value = r, fmt.Appendf(nil, `{"id":%d,"secret":"s"}`, i)
	}
	out, _ := transform(t, `.table = "t\(.value.id % 100)" | .key = .value.id | .headers = [{key: "id", value: .value.id}] | del(.value.secret)`, wholeRecords, in...)
	for i := range in {
		r, id := out[i], fmt.Sprint(i)
		if spell(r.Schema) != fmt.Sprintf("shop.t%d id:integer", i%100) || r.Schema != out[i%100].Schema || string(r.Key) != id || string(r.Headers[0].Value) != id {
			t.Fatalf("record %d is %+v with %s", i, r, spell(r.Schema))
		}
	}
}
