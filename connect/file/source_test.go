package file

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/reel/reel"
	"github.com/reel/reel/reeltest"
)

func newFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func grow(t *testing.T, path, text string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, errors.Join(err, file.Close()))
}

func plain(text string) string { return text }

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // a buffer takes all
	w.Close()
	return out.String()
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text)
	return encoded
}

// A walk reads a source as a pipeline would, and spells what it gets.
type walk struct {
	*testing.T
	source reel.Source
	at     reel.Position
}

func newWalk(t *testing.T, path string, o SourceOptions, at reel.Position) *walk {
	source, err := NewSource(path, o)
	must(t, err)
	t.Cleanup(func() { source.(io.Closer).Close() })
	return &walk{t, source, at}
}

// read returns the values up to until, and the error if there is one.
func (w *walk) read(until reel.Position, records int) (values []string, err error) {
	for {
		var b reel.Batch
		b.Reset(reel.Limits{Records: records})
		got, err := w.source.Read(w.Context(), []reel.Range{{Partition: partition, From: w.at, Until: until}}, &b)
		if len(got) == 0 {
			return values, err
		}
		for _, r := range b.Records {
			values = append(values, string(r.Value))
		}
		w.at = got[0].Until
	}
}

func (w *walk) end() reel.Position {
	w.Helper()
	bounds, err := w.source.Bounds(w.Context())
	must(w, err)
	return bounds[0].Until
}

func (w *walk) gives(until reel.Position, want ...string) {
	w.Helper()
	if got, err := w.read(until, 2); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func (w *walk) findsChange(until reel.Position) {
	w.Helper()
	if got, err := w.read(until, 2); len(got) > 0 || !errors.Is(err, reel.ErrChanged) || !strings.Contains(err.Error(), "reel reset") {
		w.Fatalf("got %q, %v; want a change", got, err)
	}
}

func TestSourceConformance(t *testing.T) {
	t.Parallel()
	const csvRow, jsonRow = "%d;\"two\r\nlines\";2020-01-01 10:%02d\r\n", `{"id":%d,"at":"2020-01-01T10:%02d:00Z"}` + "\n\n"
	for name, c := range map[string]struct {
		head, row string
		save      func(string) string
		options   SourceOptions
	}{
		"a.csv":      {"Title\r\n\r\nid;note;at\r\n", csvRow, plain, SourceOptions{}},
		"utf16.csv":  {"\ufeffid;note;at\r\n", csvRow, utf16, SourceOptions{Key: []string{"id"}, Time: "at"}},
		"a.csv.gz":   {"id;note;at\r\n", csvRow, zipped, SourceOptions{}},
		"jsonl":      {"", jsonRow, plain, SourceOptions{Time: "at"}},
		"a.jsonl.gz": {"", jsonRow, zipped, SourceOptions{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
				path := newFile(t, name, c.save(c.head))
				return reeltest.SourceFixture{
					Open: func() reel.Source { return newWalk(t, path, c.options, "").source },
					Append: func(ids ...int64) {
						for _, id := range ids {
							grow(t, path, c.save(fmt.Sprintf(c.row, id, id%60)))
						}
					},
				}
			})
		})
	}
}

// Ledgers hold these spellings.
func TestStoredPositions(t *testing.T) {
	for _, c := range []struct {
		name, text string
		// first is how the first release spelled at.
		first, at reel.Position
		rest      string
	}{
		{"a.csv", "Title\nid,v\n1,é\n2,b\n", `{"line":3,"column":4,"crc":"11ed94d9","header":2}`,
			`{"line":3,"column":4,"crc":"11ed94d9","header":2,"types":"nt/03256b7c"}`, `{"id":2,"v":"b"}`},
		{"a.jsonl", "{\"id\":1}\n{\"id\":2}\n", `{"line":1,"column":8,"crc":"d2efae8b"}`, `{"line":1,"column":8,"crc":"d2efae8b"}`, `{"id":2}`},
	} {
		for _, text := range []string{c.text, zipped(c.text), utf16("\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n"))} {
			path := newFile(t, c.name, text)
			newWalk(t, path, SourceOptions{}, c.first).gives("", c.rest)
			newWalk(t, path, SourceOptions{}, c.at).gives("", c.rest)
			var b reel.Batch
			b.Reset(reel.Limits{Records: 1})
			got, err := newWalk(t, path, SourceOptions{}, "").source.Read(t.Context(), []reel.Range{{Partition: partition}}, &b)
			if err != nil || got[0].Until != c.at {
				t.Errorf("the first row ends at %v, %v; want %s", got, err, c.at)
			}
		}
	}
}

// However the writer's bytes are cut and wherever the reader restarts, each row comes once and whole.
func TestGrowthInAnyPieces(t *testing.T) {
	t.Parallel()
	const text = "Title\r\nid,v\r\n1,\"a\r\n\r\n\"\"é\"\r\n\r\n22,b\n,\n333,c\n"
	want := fmt.Sprint([]string{`{"id":1,"v":"a\n\n\"é"}`, `{"id":22,"v":"b"}`, `{"id":333,"v":"c"}`})
	forms := []string{text, utf16("\ufeff" + text), zipped(text[:20]) + zipped(text[20:])}
	rapid.Check(t, func(r *rapid.T) {
		rest, path := rapid.SampledFrom(forms).Draw(r, "form"), newFile(t, "a.csv", "")
		w := newWalk(t, path, SourceOptions{}, "")
		var got []string
		for rest != "" {
			n := rapid.IntRange(1, min(len(rest), 9)).Draw(r, "bytes")
			grow(t, path, rest[:n])
			if rest = rest[n:]; rapid.Bool().Draw(r, "restart") {
				w.source.(io.Closer).Close()
			}
			values, err := w.read("", 2)
			if got = append(got, values...); err != nil {
				r.Fatal(err)
			}
		}
		if w.source.(io.Closer).Close(); fmt.Sprint(got) != want {
			r.Fatalf("got %q", got)
		}
	})
}

func TestLastLineWithoutItsEnd(t *testing.T) {
	path := newFile(t, "a.csv", "id,v\n1,a\n2,b")
	w := newWalk(t, path, SourceOptions{}, "")
	w.gives("", `{"id":1,"v":"a"}`)
	w.gives(w.end(), `{"id":2,"v":"b"}`)
	w.gives("")
	grow(t, path, "\n3,c")
	w.gives("")
	end := w.end()
	grow(t, path, "c")
	w.gives(end, `{"id":3,"v":"cc"}`)
	grow(t, path, "c\n4,d\n")
	w.gives("", "3,ccc", `{"id":4,"v":"d"}`) // the line that has grown is a reject

	grow(t, path, "5,e\n6,\"open\n")
	if got, err := w.read(w.end(), 9); len(got) != 1 || !reel.IsPermanent(err) || !strings.Contains(err.Error(), "line 7: a quote opens") {
		t.Fatalf("got %q, %v", got, err)
	}
	grow(t, path, "shut\"")
	w.gives(w.end(), `{"id":6,"v":"open\nshut"}`)
}

func TestStepWhoseLastLineHasGrownIsNotReadAgain(t *testing.T) {
	path := newFile(t, "a.jsonl", `{"id"`)
	w := newWalk(t, path, SourceOptions{}, "")
	w.gives(w.end(), `{"id"`)
	grow(t, path, ":1}\n")
	newWalk(t, path, SourceOptions{}, "").findsChange(w.at)
}

func numbered(first, last int) string {
	var text strings.Builder
	for id := first; id <= last; id++ {
		fmt.Fprintf(&text, "{\"id\":%d}\n", id)
	}
	return text.String()
}

// rewrites are the ways in which a file gets other content.
var rewrites = map[string]func(t *testing.T, path, text string){
	"in place": func(t *testing.T, path, text string) {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour))) // the clock may not have ticked
	},
	"renamed": func(t *testing.T, path, text string) { must(t, os.Rename(newFile(t, "new", text), path)) },
}

func TestChangeIsNoticed(t *testing.T) {
	old := numbered(1000, 3000)
	for how, rewrite := range rewrites {
		for name, text := range map[string]string{
			"emptied": "", "truncated": old[:len(old)/2], "less its last byte of text": old[:len(old)-2], "shorter": numbered(1, 2),
			"longer": numbered(2000, 5000), "other at the start": "{\"id\":9999}" + old[11:] + numbered(1, 2),
			"other in the middle": strings.Replace(old, "2000", "9999", 1),
		} {
			t.Run(how+"/"+name, func(t *testing.T) {
				path := newFile(t, "a.jsonl", old)
				running := newWalk(t, path, SourceOptions{}, "")
				_, err := running.read("", 500)
				must(t, err)
				rewrite(t, path, text)
				running.findsChange("")
				later := newWalk(t, path, SourceOptions{}, running.at)
				later.findsChange("")
				later.findsChange(later.end())
				_, err = newWalk(t, path, SourceOptions{}, "").source.(reel.Measurer).Measure(t.Context(), []reel.Range{{From: running.at}})
				if !errors.Is(err, reel.ErrChanged) {
					t.Errorf("Measure gave %v", err)
				}
				if _, err := newWalk(t, path, SourceOptions{}, "").read(running.at, 1e4); !errors.Is(err, reel.ErrChanged) {
					t.Errorf("reading the step again gave %v", err)
				}
			})
		}
	}
}

func TestSameTextGoesOn(t *testing.T) {
	for how, rewrite := range rewrites {
		t.Run(how, func(t *testing.T) {
			path := newFile(t, "a.jsonl", numbered(1, 1)+"{half")
			w := newWalk(t, path, SourceOptions{}, "")
			w.gives("", `{"id":1}`)
			rewrite(t, path, numbered(1, 2))
			w.gives("", `{"id":2}`)
			must(t, os.Remove(path))
			if _, err := w.read("", 1); err == nil || reel.IsPermanent(err) {
				t.Fatalf("while the file is away: %v", err)
			}
			rewrite(t, path, zipped(numbered(1, 3)))
			w.gives("", `{"id":3}`)
		})
	}
}

func TestReadingOnMakesNoNewPass(t *testing.T) {
	path := newFile(t, "a.jsonl", numbered(1, 3))
	w := newWalk(t, path, SourceOptions{}, "")
	s := w.source.(*source)
	var first *cursor
	var firstScout *scout
	for id := 4; id < 20; id++ {
		grow(t, path, numbered(id, id))
		_, err := w.read("", 1)
		must(t, err)
		_, err = s.Measure(t.Context(), []reel.Range{{From: w.at}})
		must(t, err)
		if first == nil {
			first, firstScout = s.following, s.scout
		} else if s.following != first || s.scout != firstScout {
			t.Fatalf("row %d was read by a new pass", id)
		}
	}
}

func TestFoundHeaderIsKept(t *testing.T) {
	path := newFile(t, "a.csv", "name\nAnn\n")
	w := newWalk(t, path, SourceOptions{}, "")
	w.gives("", `{"name":"Ann"}`)
	grow(t, path, "Smith,Jo\nDoe,Jan\n") // which look like a table under two titles
	w = newWalk(t, path, SourceOptions{}, w.at)
	_, err := w.source.Describe(t.Context())
	must(t, err)
	w.gives(w.end(), "Smith,Jo", "Doe,Jan")
}

func TestDoubtfulHeaderStopsTheRun(t *testing.T) {
	for _, c := range []struct {
		key        []string
		text, want string
	}{
		{[]string{"id"}, "order_id,field,value\n1,status,paid\n2,id,7\n3,x,8\n", "`header_line: 3` or `header_line: 1`"},
		{nil, "tags\nred\nblue\ngreen\nred;green\nblue;black\n", "`header_line: 5` or `header_line: 1`"},
		{nil, "2024-01-05,Bakery,-3.20\n2024-01-06,Salary,900\n", "`columns` and set `header_line: 0`"},
		{nil, "id|name\n1|Doe, J\n2|Roe, K\n", "`delimiter: '|'`"},
		{nil, "note\nhello; world\n", "line 2: the header is unclear"},
	} {
		o := SourceOptions{Key: c.key}
		piped, err := NewReaderSource(strings.NewReader(c.text), o)
		must(t, err)
		for _, w := range []*walk{newWalk(t, newFile(t, "a.csv", c.text), o, ""), {t, piped, ""}} {
			if got, err := w.read(w.end(), 9); len(got) > 0 || !reel.IsPermanent(err) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%q from a %T: got %q, %v", c.text, w.source, got, err)
			}
		}
	}
	w := newWalk(t, newFile(t, "a.csv", "note\nhello; world\n"), SourceOptions{HeaderLine: 1}, "")
	w.gives(w.end(), `{"note":"hello; world"}`)
}
