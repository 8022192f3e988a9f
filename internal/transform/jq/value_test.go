package jq

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reel/reel"
)

// change returns a record in which what is empty is absent.
func change(op reel.Op, key, before, value string) reel.Record {
	given := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(text)
	}
	return reel.Record{Op: op, Key: given(key), Before: given(before), Value: given(value), Schema: tableOf("id:integer* n:integer secret:text")}
}

// changes spells records as "op key before>value", or else the cause of a reject.
func changes(records []reel.Record, cause error) string {
	var lines []string
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s %s %s>%s", cmp.Or(r.Op.String(), "plain"), r.Key, r.Before, r.Value))
	}
	if cause != nil {
		lines = append(lines, "reject: "+cause.Error())
	}
	return strings.Join(lines, "; ")
}

func checkChanges(t *testing.T, program, got, want string) {
	t.Helper()
	if start, isReject := strings.CutSuffix(want, "…"); got != want && (!isReject || !strings.HasPrefix(got, start)) {
		t.Errorf("%s:\n got %s\nwant %s", program, got, want)
	}
}

func TestChanges(t *testing.T) {
	const one, two = `{"id":7,"n":1,"secret":"a"}`, `{"id":7,"n":2,"secret":"b"}`
	update, remove := change(reel.OpUpdate, "7", one, two), change(reel.OpDelete, "7", one, "")
	for _, c := range []struct {
		program string
		in      reel.Record
		want    string
	}{
		{`.`, update, "update 7 " + one + ">" + two},
		{`del(.secret)`, update, `update 7 {"id":7,"n":1}>{"id":7,"n":2}`},
		{`del(.secret)`, remove, `delete 7 {"id":7,"n":1}>`},
		{`del(.secret)`, change(reel.OpInsert, "7", one, two), `insert 7 >{"id":7,"n":2}`},
		{`error`, change(reel.OpDelete, "7", "", ""), `delete 7 >`},
		{`error`, change(reel.OpTruncate, "", "", ""), `truncate  >`},

		{`select(.n == 1) | {id}`, update, `delete 7 {"id":7}>`},
		{`if .n == 2 then halt end | {id}`, update, `delete 7 {"id":7}>`},
		{`select(.n == 2) | {id}`, update, `insert 7 >{"id":7}`},
		{`empty`, update, ``},
		{`empty`, remove, ``},
		{`empty`, change(reel.OpUpdate, "7", "", two), `delete 7 >`},
		{`empty`, change(reel.OpUpdate, "", "", two), `reject: the transform drops the new row…`},

		{`{id: (.id + 100)}`, remove, `delete 107 {"id":107}>`},
		{`{id: "a\(.id)"}`, change(reel.OpRead, "7", "", one), `read a7 >{"id":"a7"}`},
		{`{id: (.id + 100)}`, change(0, "7", "", one), `plain 7 >{"id":107}`},
		{`{id: (.id + 100)}`, update, `update 107 {"id":107}>{"id":107}`},
		{`{id: .secret}`, update, `delete a {"id":"a"}>; insert b >{"id":"b"}`},
		{`{id: .n, was: .id}`, update, `update 7 {"id":1,"was":7}>{"id":2,"was":7}`},
		{`.id += 100`, change(reel.OpDelete, "7", "", ""), `reject: the transform changes the value of a key column…`},
		{`{id: .n}`, change(reel.OpDelete, "7", "", ""), `reject: the transform changes the value of a key column…`},
		{`select(.n == 1) | .id += 100`, change(reel.OpUpdate, "7", "", two), `reject: the transform changes the value of a key column…`},
		{`{id: .n, was: .id}`, change(reel.OpDelete, "7", "", ""), `delete 7 >`},
		{`{id} | map_values(. + 1)`, update, `update 7 {"id":8}>{"id":8}`},
		{`{n}`, update, `update 7 {"n":1}>{"n":2}`},

		{`{id, i: range(.n)}`, update, `delete 7 {"id":7,"i":0}>; insert 7 >{"id":7,"i":0}; insert 7 >{"id":7,"i":1}`},
		{`{id: (8, 9)}`, remove, `delete 8 {"id":8}>; delete 9 {"id":9}>`},
		{`.n`, update, `update 7 >2`},
		{`.n`, change(reel.OpDelete, "", one, ""), `reject: the transform makes no object of the old row…`},

		{`{id}, if .n == 1 then error else empty end`, update, `update 7 >{"id":7}`},
		{`{id}`, change(reel.OpUpdate, "7", "{", two), `update 7 >{"id":7}`},
		{`if .n == 1 then error("why") end`, change(reel.OpUpdate, "", one, two), `reject: in its old row, the transform failed: error: why`},
		{`if .n == 1 then error("why") else empty end`, update, `reject: in its old row, …`},
		{`error("why")`, remove, `reject: in its old row, …`},
		{`., if .n == 2 then error("why") end`, update, `reject: the transform failed: error: why`},
	} {
		want := c.want
		if !strings.HasPrefix(want, "reject") && want != "" {
			want += "; " + want
		}
		checkChanges(t, c.program, changes(transform(t, c.program, Options{}, c.in, c.in)), want)
	}
}

// Where the row has the delete's key, a sink that upserts by another can tell that it differs.
func TestDeleteWithoutItsOldRowHasTheKeyOfItsRowOrIsRejected(t *testing.T) {
	for _, program := range []string{`.id += 100`, `.id |= "k\(.)"`, `{id: .n}`, `{no: (.id + 1)}`, `{id: (.id + 1), was: .id}`, `{a: {id: .n}} | .a`,
		`map_values(. + 1)`, `with_entries(.value += 1)`, `def f: .id += 1; f`, `.["i" + "d"] += 1`, `. as $r | {id: $r.n}`, `. * {id: 8}`} {
		row, _ := transform(t, program, Options{}, change(reel.OpInsert, "7", "", `{"id":7,"n":1}`))
		gone, err := transform(t, program, Options{}, change(reel.OpDelete, "7", "", ""))
		if err == nil && string(gone[0].Key) != string(row[0].Key) {
			t.Errorf("%s: %s is followed by %s", program, changes(row, nil), changes(gone, nil))
		}
	}
}

func TestKeyOfSeveralColumnsIsSpelledAnew(t *testing.T) {
	in := change(reel.OpDelete, `[1,"a"]`, `{"s":"a","id":1}`, "")
	in.Schema = tableOf("id:integer* s:text*")
	const program = `{n: .id, s: (.s | ascii_upcase)}`
	checkChanges(t, program, changes(transform(t, program, Options{}, in)), `delete [1,"A"] {"s":"A","n":1}>`)
}

func TestRecordWithoutARowNamesNoRemovedColumn(t *testing.T) {
	for program, want := range map[string]string{
		`select(.n > 0)`: "id:integer* n:integer secret:text", `del(.secret)`: "id:integer*",
		`{n, ref: .id}`: "ref:integer*", `.ref = .id | del(.id)`: "ref:integer*",
	} {
		out, _ := transform(t, program, Options{}, change(reel.OpDelete, "7", "", ""))
		if got := spell(out[0].Schema); got != "shop.t "+want+" distinct" {
			t.Errorf("%s: got %s, want %s", program, got, want)
		}
	}
}

// A mirror that takes the transformed changes holds the transformed rows.
func TestChangesKeepAMirrorRight(t *testing.T) {
	for _, program := range []string{`select(.n > 1)`, `.id = .id * 10 + .n`, `select(.n != 2) | .id |= "k\(.)"`, `.id = .id * 10 + range(.n)`} {
		rapid.Check(t, func(r *rapid.T) {
			rows := map[string]string{}
			var log, snapshot []reel.Record
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 14), 1, 20).Draw(r, "writes") {
				key := fmt.Sprint(n / 5)
				old, row := rows[key], fmt.Sprintf(`{"id":%s,"n":%d}`, key, n%5)
				switch rows[key] = row; {
				case old == "":
					log = append(log, change(reel.OpInsert, key, "", row))
				case n%5 == 4:
					delete(rows, key)
					log = append(log, change(reel.OpDelete, key, old, ""))
				default:
					log = append(log, change(reel.OpUpdate, key, old, row))
				}
			}
			for key, row := range rows {
				snapshot = append(snapshot, change(reel.OpRead, key, "", row))
			}
			mirror := func(in []reel.Record) map[string]string {
				held := map[string]string{}
				out, _ := transform(t, program, Options{}, in...)
				for _, c := range out {
					if held[string(c.Key)] != string(c.Before) {
						r.Fatalf("%s: %s meets %q", program, changes([]reel.Record{c}, nil), held[string(c.Key)])
					}
					if held[string(c.Key)] = string(c.Value); c.Value == nil {
						delete(held, string(c.Key))
					}
				}
				return held
			}
			if got, want := mirror(log), mirror(snapshot); !maps.Equal(got, want) {
				r.Fatalf("%s: the mirror holds %v, want %v", program, got, want)
			}
		})
	}
}

func TestVariables(t *testing.T) {
	full := reel.Record{Key: []byte("k"), Value: []byte("1"), Time: time.Unix(5, 0), Partition: "p/1", Offset: 7, Op: reel.OpInsert,
		Headers: []reel.Header{{Key: "h", Value: []byte("v")}}, Schema: &reel.Schema{Table: "t"}}
	bare := reel.Record{Value: []byte("1"), Offset: reel.NoOffset}
	const all = `[., $key, $time, $headers, $table, $op, $partition, $offset]`
	vars := map[string]any{"a": []any{json.Number("1.50"), `") | error("`}}
	for _, c := range []struct {
		program string
		in      reel.Record
		want    string
	}{
		{all, full, `[1,"k","1970-01-01T00:00:05Z",[{"key":"h","value":"v"}],"t","insert","p/1",7]`},
		{all, bare, `[1,null,null,null,null,null,"",null]`},
		{`def f: $offset + .; {$key, n: f}`, full, `{"key":"k","n":8}`},
		{`[$key, (2 as $key | $key)]`, full, `["k",2]`},
		{`[$a, ($a | .[0] = 2), $a]`, bare, `[[1.50,"\") | error(\""],[2,"\") | error(\""],[1.50,"\") | error(\""]]`},
	} {
		if out, err := transform(t, c.program, Options{Vars: vars}, c.in); err != nil || string(out[0].Value) != c.want {
			t.Errorf("%s: got %s, want %s", c.program, changes(out, err), c.want)
		}
	}
	if p, err := Compile(`def f($time): $time; . as {$key} | reduce .[] as $op ($key; f($op))`, Options{}); err != nil || p.namesRecord {
		t.Errorf("a program that binds its own names is given the record's: %v", err)
	}
}
