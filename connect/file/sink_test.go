package file

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/reeltest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir, format string) *sink {
	s, err := NewSink(dir, SinkOptions{Format: format})
	must(t, err)
	return s.(*sink)
}

func mark(step int64) reel.Mark {
	return reel.Mark{Pipeline: "p", ID: "0123456789abcdef0123456789abcdef", Step: step, Epoch: 1}
}

func batch(step, replaces int64, values ...string) *reel.Batch {
	b := &reel.Batch{Mark: mark(step)}
	b.Mark.Replaces = replaces
	for _, value := range values {
		b.Add(reel.Record{Value: []byte(value)})
	}
	return b
}

// contents returns the folder's files, in order.
func contents(t testing.TB, dir string) (texts []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "[^.]*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

// expect also checks that nothing is left staged.
func expect(t *testing.T, dir string, want ...string) {
	t.Helper()
	staged, _ := os.ReadDir(filepath.Join(dir, ".reel", "staging"))
	if got := contents(t, dir); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) || len(staged) > 0 {
		t.Errorf("the folder holds %q and the stages %v, want %q", got, staged, want)
	}
}

func idsIn(t *testing.T, text, format string) (ids []int64) {
	if format == formatCSV {
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		must(t, err)
		for _, row := range rows[1:] {
			id, err := strconv.ParseInt(row[0], 10, 64)
			must(t, err)
			ids = append(ids, id)
		}
		return ids
	}
	for line := range strings.Lines(text) {
		var row struct{ ID int64 }
		must(t, json.Unmarshal([]byte(line), &row))
		ids = append(ids, row.ID)
	}
	return ids
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for format, unstorable := range map[string]*reel.Record{formatJSONL: nil, formatCSV: {Value: []byte("[1]")}} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			reeltest.Sink(t, func(t *testing.T) reeltest.SinkFixture {
				dir := filepath.Join(t.TempDir(), "new", "out")
				return reeltest.SinkFixture{Unstorable: unstorable, Open: func() reel.Sink { return open(t, dir, format) },
					IDs: func() (ids []int64) {
						for _, text := range contents(t, dir) {
							ids = append(ids, idsIn(t, text, format)...)
						}
						return ids
					}}
			})
		})
	}
}

func TestConformanceWithManyTables(t *testing.T) {
	t.Parallel()
	reeltest.Sink(t, func(t *testing.T) reeltest.SinkFixture {
		dir := t.TempDir()
		return reeltest.SinkFixture{Open: func() reel.Sink { return open(t, filepath.Join(dir, "{table}"), formatJSONL) },
			TableIDs: func(table string) (ids []int64) {
				for _, text := range contents(t, filepath.Join(dir, table)) {
					ids = append(ids, idsIn(t, text, formatJSONL)...)
				}
				return ids
			}}
	})
}

// interrupted returns a sink that calls then on reaching a point.
func interrupted(t *testing.T, dir string, at point, then func() error) *sink {
	s := open(t, dir, "")
	s.reached = func(p point) error {
		if p != at {
			return nil
		}
		return then()
	}
	return s
}

// eachPoint gives a folder that holds step 1, and whether a step has committed at the point.
func eachPoint(t *testing.T, test func(t *testing.T, dir string, at point, committed bool)) {
	for _, at := range []point{pointWritten, pointStaged, pointMarked, pointPublished} {
		t.Run(string(at), func(t *testing.T) {
			dir := t.TempDir()
			must(t, open(t, dir, "").Write(t.Context(), batch(1, 0, "1")))
			test(t, dir, at, at == pointMarked || at == pointPublished)
		})
	}
}

func resolve(t *testing.T, s *sink, step int64, committed bool) {
	t.Helper()
	if got, err := s.Resolve(t.Context(), mark(step)); err != nil || (got.Step == step) != committed {
		t.Fatalf("Resolve returned %+v, %v; want committed = %v", got, err, committed)
	}
}

func TestCrash(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		b     *reel.Batch
		after []string
	}{"step": {batch(2, 0, "2"), []string{"1\n", "2\n"}}, "redo": {batch(2, 1, "2"), []string{"2\n"}}, "empty redo": {batch(2, 1), nil}} {
		t.Run(name, func(t *testing.T) {
			eachPoint(t, func(t *testing.T, dir string, at point, committed bool) {
				func() {
					defer func() { _ = recover() }()
					err := interrupted(t, dir, at, func() error { panic("crash") }).Write(t.Context(), c.b)
					t.Errorf("Write returned %v", err)
				}()
				next, want := open(t, dir, ""), []string{"1\n"}
				_, err := next.Begin(t.Context(), mark(0))
				must(t, err)
				if committed {
					want = c.after
					expect(t, dir, want...)
				}
				resolve(t, next, 2, committed)
				expect(t, dir, want...)
			})
		})
	}
}

func TestPausedWriterChangesNothing(t *testing.T) {
	t.Parallel()
	for name, late := range map[string]*reel.Batch{"step": batch(2, 0, "2"), "redo": batch(2, 1, "2"), "empty redo": batch(2, 1)} {
		for _, undo := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " undo ", undo), func(t *testing.T) {
				eachPoint(t, func(t *testing.T, dir string, at point, committed bool) {
					var want []string
					err := interrupted(t, dir, at, func() error {
						other := open(t, dir, "")
						resolve(t, other, 2, committed)
						if undo {
							must(t, other.Undo(t.Context(), mark(3), []int64{1, 2}))
						} else {
							must(t, other.Write(t.Context(), batch(3, 1, "3")))
							must(t, other.Write(t.Context(), batch(4, 2, "4")))
							want = []string{"3\n", "4\n"}
						}
						return nil
					}).Write(t.Context(), late)
					if (err == nil) != committed || reel.IsPermanent(err) {
						t.Errorf("Write returned %v", err)
					}
					expect(t, dir, want...)
				})
			})
		}
	}
}

func TestFullDiskIsRetried(t *testing.T) {
	eachPoint(t, func(t *testing.T, dir string, at point, committed bool) {
		err := interrupted(t, dir, at, func() error { return syscall.ENOSPC }).Write(t.Context(), batch(2, 0, "2"))
		if !errors.Is(err, syscall.ENOSPC) || reel.IsPermanent(err) {
			t.Errorf("got %v", err)
		}
		next := open(t, dir, "")
		if resolve(t, next, 2, committed); !committed {
			must(t, next.Write(t.Context(), batch(3, 0, "2")))
		}
		expect(t, dir, "1\n", "2\n")
	})
}

func TestSecondPipelineIsRefused(t *testing.T) {
	dir, other := t.TempDir(), batch(1, 0, "2")
	must(t, open(t, dir, "").Write(t.Context(), batch(1, 0, "1")))
	other.Mark.Pipeline, other.Mark.ID = "q", "ff"
	if err := open(t, dir, "").Write(t.Context(), other); !reel.IsPermanent(err) || !strings.Contains(err.Error(), `pipeline "p"`) {
		t.Errorf("got %v", err)
	}
	expect(t, dir, "1\n")
}

func TestDeletedFolderIsNoticed(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "")
	must(t, s.Write(t.Context(), batch(1, 0, "1")))
	must(t, os.RemoveAll(dir))
	if err := s.Write(t.Context(), batch(2, 0, "2")); !errors.Is(err, reel.ErrChanged) {
		t.Errorf("writing to a folder that has lost the step before gave %v", err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made again")
	}
}

// A deletion that comes just after the first look leaves the stage, which is made later.
func TestFolderDeletedDuringAStep(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, dir, "").Write(t.Context(), batch(1, 0, "1")))
	var s *sink
	s = interrupted(t, dir, pointWritten, func() error {
		return errors.Join(os.Remove(s.markerPath(mark(1))), os.Remove(s.outputPath(top, mark(1).ID, 1, formatJSONL)))
	})
	_, err := s.Begin(t.Context(), mark(0))
	must(t, err)
	if err := s.Write(t.Context(), batch(2, 0, "2")); !errors.Is(err, reel.ErrChanged) {
		t.Errorf("got %v", err)
	}
	expect(t, dir)
}

func TestFormatChange(t *testing.T) {
	dir := t.TempDir()
	before, after := open(t, dir, ""), open(t, dir, formatCSV)
	was, _ := before.Describe(t.Context(), reel.SourceInfo{})
	if is, _ := after.Describe(t.Context(), reel.SourceInfo{}); is.Identity == was.Identity {
		t.Errorf("both are %s", is.Identity)
	}
	must(t, before.Write(t.Context(), batch(1, 0, "1")))
	b := batch(2, 1, `{"b":1}`, `{"c":[2],"a":-3}`)
	b.Records[0].Schema = &reel.Schema{Columns: reel.Columns{{Name: "a"}, {Name: "b"}}}
	must(t, after.Write(t.Context(), b))
	expect(t, dir, "a,b,c\n,1,\n-3,,[2]\n")
}

func TestStepsSortAcrossShelves(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "")
	for _, step := range []int64{10_999, 9_999, 2} {
		must(t, s.Write(t.Context(), batch(step, 0, fmt.Sprint(step))))
	}
	must(t, s.Write(t.Context(), batch(3, 0)))
	resolve(t, s, 11_000, false)
	if got, err := s.Begin(t.Context(), mark(0)); err != nil || got != mark(10_999) {
		t.Errorf("Begin returned %+v, %v", got, err)
	}
	expect(t, dir, "2\n", "9999\n", "10999\n")
}

func benchmarkRow(id int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"customer":"Zoë Adams","total":-19.90,"at":"2026-01-09T14:05:00Z","tags":["a","b"]}`, id)
}

func BenchmarkWrite50000(b *testing.B) {
	for _, format := range formats {
		b.Run(format, func(b *testing.B) {
			s, step := open(b, b.TempDir(), format), batch(0, 0)
			for i := range 50_000 {
				step.Add(reel.Record{Value: benchmarkRow(i)})
			}
			b.SetBytes(int64(step.Size()))
			b.ReportAllocs()
			for b.Loop() {
				step.Mark.Step++
				must(b, s.Write(b.Context(), step))
			}
		})
	}
}

// Begin lists the shelves and the last of them, so only that one is filled.
func BenchmarkBeginAtStepMillion(b *testing.B) {
	s := open(b, b.TempDir(), "")
	for i := range int64(stepsPerShelf) {
		must(b, os.MkdirAll(filepath.Dir(s.markerPath(mark(i*stepsPerShelf))), 0o777))
	}
	for step := int64(999_000); step < 999_999; step++ {
		must(b, os.WriteFile(s.markerPath(mark(step)), nil, 0o666))
	}
	must(b, s.Write(b.Context(), batch(999_999, 0)))
	for b.Loop() {
		_, err := s.Begin(b.Context(), mark(0))
		must(b, err)
	}
}

func TestFolderNamedLikeAFile(t *testing.T) {
	for name, want := range map[string]int{"out.CSV": 1, "out.jsonl": 1, "out.v2": 0} {
		s, err := NewSink(filepath.Join(t.TempDir(), name), SinkOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if info, err := s.(reel.Describer).Describe(t.Context(), reel.SourceInfo{}); err != nil || len(info.Warnings) != want {
			t.Errorf("%s: got %q, %v", name, info.Warnings, err)
		}
	}
}
