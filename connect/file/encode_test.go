package file

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
)

func named(table string, columns ...string) *reel.Schema {
	s := &reel.Schema{Table: table}
	for _, name := range columns {
		s.Columns = append(s.Columns, reel.Column{Name: name})
	}
	return s
}

func TestEachFileHasItsOwnHeader(t *testing.T) {
	dir, b := t.TempDir(), batch(1, 0, `{"y":1}`, `{"z":2}`, `{"more":3}`)
	for i, s := range []*reel.Schema{named("a", "x", "y"), named("b"), named("a", "added", "x")} {
		b.Records[i].Schema = s
	}
	must(t, open(t, filepath.Join(dir, "{table}"), formatCSV).Write(t.Context(), b))
	expectLake(t, dir, "a=x,y,added,more", "a=,1,,", "a=,,,3", "b=z", "b=2")
}

func TestChangesBecomeAHistory(t *testing.T) {
	s := &reel.Schema{Columns: reel.Columns{{Name: "id", Type: reel.TypeInteger, Key: 1}, {Name: "note"}}}
	for format, want := range map[string]string{
		formatCSV: "id,note,_reel_op,_reel_time\n1,a,insert,1970-01-01T00:00:01Z\n1,,delete,\n,,truncate,\n",
		formatJSONL: `{"id":1,"note":"a","_reel_op":"insert","_reel_time":"1970-01-01T00:00:01Z"}` + "\n" +
			`{"id":1,"_reel_op":"delete","_reel_time":null}` + "\n" + `{"_reel_op":"truncate","_reel_time":null}` + "\n",
	} {
		dir, b := t.TempDir(), batch(1, 0)
		b.Add(reel.Record{Schema: s, Op: reel.OpInsert, Value: []byte(`{"id":1,"note":"a"}`), Time: time.Unix(1, 0)})
		b.Add(reel.Record{Schema: s, Op: reel.OpDelete, Key: []byte("1")})
		b.Add(reel.Record{Schema: s, Op: reel.OpTruncate})
		must(t, open(t, dir, format).Write(t.Context(), b))
		expect(t, dir, want)
	}
}

func openDeclared(t *testing.T, dir, format string, namesAndTypes ...string) *sink {
	o := SinkOptions{Format: format}
	for i := 0; i < len(namesAndTypes); i += 2 {
		must(t, o.Columns.Set(namesAndTypes[i], namesAndTypes[i+1]))
	}
	s, err := NewSink(dir, o)
	must(t, err)
	return s.(*sink)
}

func TestDeclaredColumns(t *testing.T) {
	const good = `{"id":1,"zip":"01067","fee":1.5}`
	for format, want := range map[string]string{formatJSONL: good + "\n", formatCSV: "fee,at,zip,id\n1.5,,01067,1\n"} {
		dir := t.TempDir()
		s := openDeclared(t, dir, format, "fee", "decimal(12,2)", "at", "date", "zip", "text")
		expectRejects(t, s.Write(t.Context(), batch(1, 0, good, `{"fee":1.234}`, `{"at":"soon"}`)), `field "fee": 1.234 does not fit decimal(12,2)`, 1, 2)
		b := batch(1, 0, good)
		b.Records[0].Schema = named("", "id", "zip")
		must(t, s.Write(t.Context(), b))
		expect(t, dir, want)
	}
}

func TestDeclaredColumnsHoldForParts(t *testing.T) {
	dir := t.TempDir()
	s := openDeclared(t, dir, formatCSV, "note", "text(1)")
	if err := s.Publish(t.Context(), unread(1, 0, 1), staged(t, s, 1, one)); !reel.IsPermanent(err) || !strings.Contains(err.Error(), `"=1" does not fit text(1)`) {
		t.Errorf("got %v", err)
	}
	must(t, s.Publish(t.Context(), unread(1, 0, 1), staged(t, s, 1, two)))
	expect(t, dir, "note,id\n,2\n")
}
