package sqlsource

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

// FuzzRow has encoding/json read the value, the key and the position of a row.
func FuzzRow(f *testing.F) {
	f.Add("note", int64(-7), []byte("a\"\\\n\x00é"), []byte{0xff}, []byte(" {\"a\":\r\n[1.50, \"\\ud800\"]} "))
	f.Add("\"", int64(0), []byte{0xff}, []byte{}, []byte("{"))
	f.Fuzz(func(t *testing.T, name string, id int64, text, blob, document []byte) {
		name = "_" + strings.ToValidUTF8(name, "")
		text, blob, document = append([]byte{}, text...), append([]byte{}, blob...), append([]byte{}, document...) // nil is NULL
		encoders := map[string]schema.Encoder{
			"id": schema.AppendNumber, name: schema.AppendText, "blob": schema.AppendBytes,
			"json": schema.AppendJSON, "verbatim": schema.AppendVerbatimJSON, "null": schema.AppendText,
		}
		table := &sqldb.Table{PrimaryKey: []string{name, "id"}}
		for _, name := range []string{"id", name, "blob", "json", "verbatim", "null"} {
			table.Columns = append(table.Columns, sqldb.Column{Column: reel.Column{Name: name}})
		}
		l, err := newLayout(&Dialect{Dialect: new(sqldb.Dialect), Field: func(c *sqldb.Column, ref string, _ Options) Field {
			return Field{Encode: encoders[c.Name], Position: encoders[c.Name], Order: ref}
		}}, table, nil, Options{})
		if err != nil {
			t.Fatal(err)
		}
		digits := strconv.AppendInt(nil, id, 10)
		record, err := newRecorder(l).make([][]byte{digits, text, blob, document, document, nil})
		if (err == nil) != (utf8.Valid(text) && utf8.Valid(document) && json.Valid(document)) {
			t.Fatalf("making the record: %v", err)
		} else if err != nil {
			return
		}
		key, embedded := []any{string(text), json.Number(digits)}, jsongen.Read(t, document)
		want := map[string]any{name: key[0], "id": key[1], "blob": base64.StdEncoding.EncodeToString(blob), "json": embedded, "verbatim": embedded, "null": nil}
		if !reflect.DeepEqual(jsongen.Read(t, record.Value), want) || bytes.ContainsAny(record.Value, "\r\n") || !reflect.DeepEqual(jsongen.Read(t, record.Key), key) {
			t.Fatalf("got the key %s and the value %s, want %q", record.Key, record.Value, want)
		}
		position, _ := l.position([][]byte{text, digits})
		e, err := l.split(position)
		values := e.Values
		if err != nil || len(values) != 2 {
			t.Fatalf("the position %s has the values %q, %v", position, values, err)
		}
		if !bytes.Equal(keyset.Unquoted(values[0]), text) || !bytes.Equal(values[1], digits) {
			t.Fatalf("the position %s has the values %q, %v", position, values, err)
		}
	})
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2021-01-31", "2021-01-31 09:30", "2021-01-31T09:30:00.120-03:30", "2021-01-31 09:30:00+01", "2021-02-30", "2021-01-31T09:30Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, zoned, ok := units.ParseStamp([]byte(text))
		for _, layout := range []string{"2006-01-02", "2006-01-02T15:04", "2006-01-02T15:04:05.999999999", time.RFC3339Nano, "2006-01-02T15:04:05.999999999Z07"} {
			spelled := strings.Replace(text, " ", "T", 1)
			want, err := time.Parse(layout, spelled)
			if err != nil {
				continue
			}
			if ok && (!got.Equal(want) || zoned != strings.Contains(layout, "Z")) || !ok && want.Format(layout) == spelled {
				t.Fatalf("%q was read as %v, %v, %v; want %v", text, got, zoned, ok, want)
			}
			return
		}
		if ok {
			t.Fatalf("%q was read as %v", text, got)
		}
	})
}
