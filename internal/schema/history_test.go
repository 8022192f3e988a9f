package schema

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
)

func keyedBy(types ...reel.ColumnType) *reel.Schema {
	s := &reel.Schema{Table: "t"}
	for i, t := range types {
		s.Columns = append(s.Columns, reel.Column{Name: string(rune('a' + i)), Type: t, Key: len(types) - i})
	}
	return s
}

func TestHistoryRows(t *testing.T) {
	at := time.Date(2024, 7, 1, 12, 0, 0, 123456789, time.FixedZone("", 2*3600))
	deleted := func(key string, s *reel.Schema) reel.Record {
		return reel.Record{Op: reel.OpDelete, Key: []byte(key), Schema: s}
	}
	const gone = `"_reel_op":"delete","_reel_time":null}`
	for _, c := range []struct {
		record      reel.Record
		row, reject string
	}{
		{record: reel.Record{Value: []byte("not a change")}, row: "not a change"},
		{record: reel.Record{Op: reel.OpInsert, Value: []byte(`{ "a\"": 1.50, "b": [1] }`), Time: at},
			row: `{"a\"":1.50,"b":[1],"_reel_op":"insert","_reel_time":"2024-07-01T10:00:00.123456Z"}`},
		{record: reel.Record{Op: reel.OpUpdate, Value: []byte(`{"a":2}`), Before: []byte(`{"a":1}`)}, row: `{"a":2,"_reel_op":"update","_reel_time":null}`},
		{record: reel.Record{Op: reel.OpTruncate}, row: `{"_reel_op":"truncate","_reel_time":null}`},
		{record: reel.Record{Op: reel.OpDelete, Key: []byte("1"), Before: []byte(`{"a":1,"b":2}`)}, row: `{"a":1,"b":2,` + gone},
		{record: deleted("7", keyedBy(reel.TypeInteger)), row: `{"a":7,` + gone},
		{record: deleted("7", keyedBy(reel.TypeText)), row: `{"a":"7",` + gone},
		{record: deleted(`{"x"`, keyedBy(reel.TypeText)), row: `{"a":"{\"x\"",` + gone},
		{record: deleted("NaN", keyedBy(reel.TypeFloat)), row: `{"a":"NaN",` + gone},
		{record: deleted(`["x",7]`, keyedBy(reel.TypeInteger, reel.TypeText)), row: `{"b":"x","a":7,` + gone},

		{record: deleted("7", nil), reject: "which row"},
		{record: deleted("[7]", keyedBy()), reject: "which row"},
		{record: deleted(`{"a":7}`, keyedBy(reel.TypeInteger)), reject: "which row"},
		{record: deleted("[7]", keyedBy(reel.TypeInteger, reel.TypeText)), reject: "which row"},
		{record: deleted("\xff", keyedBy(reel.TypeText)), reject: "UTF-8"},
		{record: reel.Record{Op: reel.OpUpdate, Before: []byte(`{"a":1}`)}, reject: "the update has no value"},
		{record: reel.Record{Op: reel.OpInsert, Value: []byte(`[1]`)}, reject: "not a JSON object"},
		{record: reel.Record{Op: reel.OpInsert, Value: []byte(`{"_reel_op":"delete"}`)}, reject: "rename it"},
	} {
		b := &reel.Batch{Mark: reel.Mark{Step: 3}, Records: []reel.Record{{Op: reel.OpTruncate}, c.record}}
		rows, err := new(History).Rows(b)
		if rejects, _ := errors.AsType[reel.Rejects](err); c.reject != "" {
			if len(rejects) != 1 || rejects[0].Index != 1 || !strings.Contains(err.Error(), c.reject) {
				t.Errorf("%+v gives %v, want a reject that says %q", c.record, err, c.reject)
			}
		} else if err != nil {
			t.Errorf("%+v: %v", c.record, err)
		} else if got := rows.Records[1]; string(got.Value) != c.row || got.Op != 0 || got.Before != nil || rows.Mark != b.Mark || b.Records[1].Op != c.record.Op {
			t.Errorf("got %s in %+v, want %s", got.Value, got, c.row)
		}
	}
}

func TestHistoryLeavesPlainBatchesAlone(t *testing.T) {
	b := &reel.Batch{Records: []reel.Record{{Value: []byte("{}")}, {Key: []byte("a tombstone")}}}
	if rows, err := new(History).Rows(b); rows != b || err != nil {
		t.Errorf("got %+v, %v", rows, err)
	}
}

func TestHistoryHasNoUniqueKeyAndNoRequiredColumn(t *testing.T) {
	s := &reel.Schema{Table: "t", Distinct: true, Columns: reel.Columns{{Name: "id", Type: reel.TypeInteger, Key: 1, NotNull: true}}}
	h := HistoryOf(s)
	if h.Table != "t" || h.Distinct || len(h.Columns) != 3 || h.Columns[0].NotNull || h.Columns.Find(TimeColumn).Type != reel.TypeTimestampTZ {
		t.Errorf("got %+v", h)
	}
	if !s.Columns[0].NotNull || HistoryOf(h) != h {
		t.Errorf("the table's schema is now %+v, and the history's history %+v", s, HistoryOf(h))
	}
}
