package sqlsink

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

var unescapeStream = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00")

// FuzzStream reads the text for COPY and LOAD DATA as their manuals say.
func FuzzStream(f *testing.F) {
	jsongen.Seeds(f)
	f.Add([]byte(`"\\.\r\n\\."`))
	f.Fuzz(func(t *testing.T, value []byte) {
		if !jsonrow.Valid(value) {
			return
		}
		target := &Target{Table: new(sqldb.Table), exists: true, byName: map[string]*Column{}}
		for i, c := range []reel.Column{{Name: "text", Type: reel.TypeText}, {Name: "json", Type: reel.TypeJSON}} {
			target.columns = append(target.columns, &Column{Column: &sqldb.Column{Column: c, Nullable: true}, place: i, convert: schema.Standard(c)})
			target.byName[c.Name] = target.columns[i]
		}
		record := reel.Record{Value: slices.Concat([]byte(`{"json":`), value, []byte(`,"text":`), value, []byte("}"))}
		var rows Rows
		rows.start(target, &reel.Batch{Records: []reel.Record{record, record}}, true)
		if rows.until(2).Shape == nil {
			if json.Valid(record.Value) { // or else it is too deep
				t.Fatal(rows.rejects)
			}
			return
		}
		var text []byte
		var sender Sender
		read := func(stream *Stream) (err error) { text, err = io.ReadAll(iotest.HalfReader(stream)); return err }
		if err := cmp.Or(sender.SendRun(t.Context(), &rows, true, read), sender.Wait()); err != nil {
			t.Fatal(err)
		}

		var want [2]any
		if v, raw := jsongen.Read(t, value), strings.TrimSpace(string(value)); v != nil {
			want = [2]any{raw, raw}
			if _, isString := v.(string); isString {
				want[0] = v
			}
		}
		var got []any
		for line := range strings.Lines(string(text)) {
			for cell := range strings.SplitSeq(line, "\t") {
				if got = append(got, unescapeStream.Replace(cell)); cell == `\N` {
					got[len(got)-1] = nil
				}
			}
		}
		if !slices.Equal(got, []any{want[0], want[1], "0\n", want[0], want[1], "1\n"}) || strings.ContainsAny(string(text), "\r\x00") {
			t.Fatalf("%q is read as %q, want %q", text, got, want)
		}
	})
}
