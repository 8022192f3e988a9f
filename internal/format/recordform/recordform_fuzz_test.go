package recordform

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

// checkRoundTrip allows only the white space of a JSON value to change.
func checkRoundTrip(t *testing.T, r reel.Record) {
	line := Append(nil, &r)
	back, err := readAll(string(line))
	if err != nil || len(back) != 1 || !json.Valid(line) || bytes.IndexAny(line, "\r\n") != len(line)-1 {
		t.Fatalf("%.300q was read as %d records, %.300v", line, len(back), err)
	}
	if jsonrow.Valid(r.Value) && reflect.DeepEqual(jsongen.Read(t, back[0].Value), jsongen.Read(t, r.Value)) {
		r.Value = back[0].Value
	}
	if r.Before != nil && reflect.DeepEqual(jsongen.Read(t, back[0].Before), jsongen.Read(t, r.Before)) {
		r.Before = back[0].Before
	}
	if !reflect.DeepEqual(back[0], r) {
		t.Fatalf("%q was read as %+v, want %+v", line, back[0], r)
	}
}

// changed gives a record a table, and the op and old row that n picks, if it can have them.
func changed(r reel.Record, table string, n byte) reel.Record {
	if table != "" {
		r.Schema = reel.Schema{Table: table}.Shared()
	}
	change := r
	if change.Op = reel.Op(n % 6); change.Op >= reel.OpDelete {
		change.Value = nil
	}
	if change.Op == reel.OpTruncate {
		change.Key = nil
	}
	if n&8 != 0 && (change.Op == reel.OpUpdate || change.Op == reel.OpDelete) {
		change.Before = append(appendQuoted([]byte(`{"old":`), table), '}')
	}
	if change.Validate() != nil {
		return r
	}
	return change
}

func FuzzWriteThenRead(f *testing.F) {
	for i, value := range []string{"", "null", `"a"`, " {\"a\":\r\n1} ", "\xff", "text\n", strings.Repeat("[", limit.Depth) + strings.Repeat("]", limit.Depth)} {
		f.Add([]byte("k"), []byte(value), "h\xff", int64(7), int64(1e12), byte(6+i))
	}
	f.Fuzz(func(t *testing.T, key, value []byte, name string, offset, millis int64, op byte) {
		checkRoundTrip(t, changed(reel.Record{Key: key, Value: value, Offset: offset, Time: time.UnixMilli(millis).UTC(),
			Partition: strings.ToValidUTF8(name, "?"), Headers: []reel.Header{{Key: name, Value: key}}}, strings.ToValidUTF8(name, "?"), op))
	})
}

// FuzzReadThenWrite holds that whatever a command may print, the next one can be given.
func FuzzReadThenWrite(f *testing.F) {
	f.Add("\ufeff{\"value\":1}\r\n\n{\"key\":[1, 2],\"value_base64\":\"/w==\",\"offset\":null}")
	f.Add(`{"partition":"t/0","offset":7,"time":"-12026-01-09T14:05:00.1+02:00","value":"a","value_is_json":true,"headers":[{"key":"h","value":null}]}`)
	f.Add(`{"table":"t","op":"delete","before":{"a": [1]}}` + "\n" + `{"op":"truncate","error":""}`)
	f.Fuzz(func(t *testing.T, text string) {
		records, _ := readAll(text)
		for _, r := range records {
			checkRoundTrip(t, r)
		}
	})
}
