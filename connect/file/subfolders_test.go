package file

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/limit"
)

// routed makes a step of records that are written TABLE=VALUE, in the schema s.
func routed(step, replaces int64, records ...string) *reel.Batch {
	b := batch(step, replaces)
	for _, record := range records {
		table, value, _ := strings.Cut(record, "=")
		b.Add(reel.Record{Value: []byte(value), Schema: reel.Schema{Namespace: "s", Table: table}.Shared()})
	}
	return b
}

func openLake(t testing.TB, dir string) *sink { return open(t, filepath.Join(dir, "{table}"), "") }

// expectLake compares all lines below dir, as SUBFOLDER=LINE in the order of their paths.
func expectLake(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".reel" {
			return fs.SkipDir
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		for line := range strings.Lines(string(text)) {
			got = append(got, filepath.ToSlash(filepath.Dir(name))+"="+strings.TrimSpace(line))
		}
		return err
	}))
	if staged, _ := os.ReadDir(filepath.Join(dir, ".reel", "staging")); !slices.Equal(got, want) || len(staged) > 0 {
		t.Fatalf("the folder holds %q and the stages %v, want %q", got, staged, want)
	}
}

func expectRejects(t *testing.T, err error, words string, places ...int) {
	t.Helper()
	rejects, _ := errors.AsType[reel.Rejects](err)
	var got []int
	for _, r := range rejects {
		got = append(got, r.Index)
	}
	if !slices.Equal(got, places) || !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("got %v for the records %v, want %q for %v", err, got, words, places)
	}
}

func TestPatterns(t *testing.T) {
	t.Parallel()
	for pattern, want := range map[string][]string{
		"":                  {".=1", ".=2", ".=3"},
		"/{table}":          {"a=1", "a=3", "b=2"},
		"/{schema}":         {"s=1", "s=2", "s=3"},
		"/{schema}/{table}": {"s/a=1", "s/a=3", "s/b=2"},
		"/raw_{table}/new":  {"raw_a/new=1", "raw_a/new=3", "raw_b/new=2"},
	} {
		dir := filepath.Join(t.TempDir(), "lake")
		s := open(t, dir+pattern, "")
		if info, err := s.Describe(t.Context(), reel.SourceInfo{}); err != nil || info.Identity != `folder "lake`+pattern+`" of jsonl files` {
			t.Errorf("got %+v, %v", info, err)
		}
		must(t, s.Write(t.Context(), routed(1, 0, "a=1", "b=2", "a=3")))
		expectLake(t, dir, want...)
		must(t, open(t, dir+pattern, "").Undo(t.Context(), mark(2), []int64{1}))
		expectLake(t, dir)
	}
	for _, path := range []string{"lake/.{table}", "lake/{table}/.reel", "lake/{table}?"} {
		if _, err := NewSink(path, SinkOptions{}); err == nil || !strings.Contains(err.Error(), "a folder's name") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestBadNamesAreRejects(t *testing.T) {
	parent := t.TempDir()
	s := openLake(t, filepath.Join(parent, "lake"))
	for words, names := range map[string][]string{
		"names no table": {""},
		"slash":          {"../up", "/etc", "a/b", `..\up`},
		"a dot":          {".", "..", ".reel", ".REEL", "a.", "a ", " a"},
		"printable":      {"a\x00", "a\n", "\xff", "\u200c.reel", "a\u202e"},
		"any of":         {"c:", "a:stream", "a*", `"a"`},
		"Windows":        {"con", "NUL.txt", "com1", "Lpt²", "conin$", "aux .x", "REEL~1"},
		"255 bytes":      {strings.Repeat("a", 256), strings.Repeat("é", 100)},
	} {
		for _, name := range names {
			b := routed(1, 0, "good=1", "bad=2")
			b.Records[1].Schema = &reel.Schema{Table: name}
			expectRejects(t, s.Try(t.Context(), b), words, 1)
			expectRejects(t, s.Write(t.Context(), b), words, 1)
		}
	}
	if made, _ := os.ReadDir(parent); len(made) > 0 {
		t.Errorf("rejected steps have left %v", made)
	}
	must(t, s.Write(t.Context(), routed(1, 0, "Order Items=1", "a.b=2", "console=3", "{table}=4", "注文=5")))
	expectLake(t, s.dir, "Order Items=1", "a.b=2", "console=3", "{table}=4", "注文=5")
}

func TestFirstSpellingKeepsAName(t *testing.T) {
	t.Parallel()
	for first, other := range map[string]string{"Orders": "orders", "caf\u00e9": "cafe\u0301", "straße": "STRASSE"} {
		dir := t.TempDir()
		expectRejects(t, openLake(t, dir).Write(t.Context(), routed(1, 0, first+"=1", other+"=2", first+"=3", other+"=4")), "ignores case", 1, 3)
		must(t, openLake(t, dir).Write(t.Context(), routed(1, 0, first+"=1")))
		s := openLake(t, dir)
		expectRejects(t, s.Write(t.Context(), routed(2, 0, other+"=2", first+"=3")), s.own(registerName, keyOf(first)), 0)

		must(t, errors.Join(os.RemoveAll(filepath.Join(dir, first)), os.Remove(s.own(registerName, keyOf(first)))))
		must(t, s.Write(t.Context(), routed(2, 0, other+"=2")))
		expectLake(t, dir, other+"=2")
	}
}

// In a step of its own, the rejected record would have taken no name either.
func TestRejectTakesNoName(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "{table}"), formatCSV)
	expectRejects(t, s.Write(t.Context(), routed(1, 0, "A=[]", "a={}")), "JSON object", 0)
}

func TestTwoWorkersCannotRegisterOneName(t *testing.T) {
	dir := t.TempDir()
	slow := openLake(t, dir)
	fresh, err := slow.prepare(routed(1, 0, "A=1"))
	must(t, err)
	must(t, openLake(t, dir).Write(t.Context(), routed(2, 0, "a=2")))
	if err := slow.register(mark(1), fresh); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the slower worker got %v", err)
	}
	expectRejects(t, slow.Write(t.Context(), routed(1, 0, "A=1")), "ignores case", 0)
}

// The keys are stored, and another fold would free names that are taken.
func TestKeysNeverChange(t *testing.T) {
	if got := keyOf("S/\u00c9"); got != "561fe89bbce4a33835d8382e05107552" {
		t.Errorf("got %s", got)
	}
}

func TestTablesAreLimited(t *testing.T) {
	t.Parallel()
	s := openLake(t, t.TempDir())
	must(t, s.Write(t.Context(), routed(1, 0, "old=1")))
	var records []string
	for i := range limit.Tables {
		records = append(records, fmt.Sprintf("t%d=1", i))
	}
	expectRejects(t, openLake(t, s.dir).Write(t.Context(), routed(2, 0, append(records, "old=2")...)), route.ErrTooMany.Error(), limit.Tables-1)
}

func TestOnlyRealFoldersOfItsOwnGetFiles(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Skip(err)
	}
	must(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o666))
	other := batch(1, 0, "0")
	other.Mark.Pipeline = "q"
	must(t, open(t, filepath.Join(dir, "owned"), "").Write(t.Context(), other))
	for _, pattern := range []string{"{table}", "{table}/below"} {
		s := open(t, filepath.Join(dir, pattern), "")
		expectRejects(t, s.Write(t.Context(), routed(1, 0, "a=1", "link=2", "file=3")), "a link or a file", 1, 2)
		expectRejects(t, s.Write(t.Context(), routed(1, 0, "owned=1")), `pipeline "q"`, 0)
	}

	// A link that comes after the commit holds the step up, and loses nothing.
	s, way := openLake(t, dir), filepath.Join(dir, "a")
	s.reached = func(p point) error {
		if p != pointMarked {
			return nil
		}
		return errors.Join(os.Remove(way), os.Symlink(outside, way))
	}
	for _, err := range []error{s.Write(t.Context(), routed(1, 0, "a=1")), openLake(t, dir).Undo(t.Context(), mark(2), nil)} {
		if !reel.IsPermanent(err) || !errors.Is(err, errNoFolder) {
			t.Errorf("got %v", err)
		}
	}
	expectLake(t, outside)
	must(t, os.Remove(way))
	resolve(t, openLake(t, dir), 1, true)
	expectLake(t, dir, "a=1", "owned=0")
}

func TestUndoLeavesACopiedFolderAlone(t *testing.T) {
	dir := t.TempDir()
	s := openLake(t, dir)
	must(t, s.Write(t.Context(), routed(1, 0, "a=1", "b=2")))
	must(t, os.Rename(filepath.Join(dir, "a"), filepath.Join(dir, "kept")))
	must(t, s.Undo(t.Context(), mark(2), []int64{1}))
	expectLake(t, dir, "kept=1")
}

// Each write is stopped at a random point. There it dies, or wakes once others have settled
// its step and gone on to undo and redo, and a reader may have taken an empty folder away.
func TestEachFileShowsOnceThroughFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, dir, last := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), int64(0)
			model := map[int64][]string{}
			check := func() {
				var want []string
				for _, step := range slices.Sorted(maps.Keys(model)) {
					want = append(want, model[step]...)
				}
				slices.SortStableFunc(want, func(a, b string) int { return int(a[0]) - int(b[0]) })
				expectLake(t, dir, want...)
			}
			var act func(depth int, on int64)
			act = func(depth int, on int64) {
				last++
				step, output, replaces := last, last, int64(0)
				if _, held := model[on]; held && random.IntN(4) == 0 {
					must(t, openLake(t, dir).Undo(t.Context(), mark(step), []int64{on}))
					delete(model, on)
					check()
					return
				} else if held && random.IntN(3) > 0 {
					output, replaces = on, on
				}
				var records []string
				for i := range random.IntN(6) {
					records = append(records, fmt.Sprintf("%c=%d", 'a'+random.IntN(4), 10*int(step)+i))
				}
				s, left, committed, settled := openLake(t, dir), random.IntN(7), false, false
				settle := func() {
					_ = os.Remove(filepath.Join(dir, string(rune('a'+random.IntN(4)))))
					if resolve(t, openLake(t, dir), step, committed); committed {
						model[output] = records
					}
					check()
					settled = true
				}
				s.reached = func(p point) error {
					committed = committed || p == pointMarked && !settled
					if left--; left != -1 {
						return nil
					} else if depth == 0 || random.IntN(2) == 0 {
						panic(os.Kill)
					}
					settle()
					act(depth-1, output)
					return nil
				}
				func() {
					defer func() {
						if cause := recover(); cause != nil && cause != os.Kill {
							panic(cause)
						}
					}()
					if err := s.Write(t.Context(), routed(step, replaces, records...)); (err == nil) != committed || reel.IsPermanent(err) {
						t.Fatalf("step %d returned %v, and committed = %v", step, err, committed)
					}
				}()
				if !settled {
					settle()
				}
				check()
			}
			for range 20 {
				act(2, last-random.Int64N(3))
			}
		})
	}
}

func BenchmarkTables(b *testing.B) {
	for _, format := range formats {
		for _, tables := range []int{1, 100} {
			b.Run(fmt.Sprintf("%s/%d", format, tables), func(b *testing.B) {
				s, step := open(b, filepath.Join(b.TempDir(), "{table}"), format), batch(1, 0)
				for i := range 50_000 {
					step.Add(reel.Record{Value: benchmarkRow(i), Schema: reel.Schema{Table: fmt.Sprint("t", i%tables)}.Shared()})
				}
				must(b, s.Write(b.Context(), step))
				b.SetBytes(int64(step.Size()))
				b.ReportAllocs()
				for b.Loop() {
					step.Mark.Step++
					must(b, s.Write(b.Context(), step))
				}
			})
		}
	}
}
