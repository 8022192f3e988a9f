package file

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel"
)

// staged writes parts as a job would, and returns their folder.
func staged(t *testing.T, s *sink, step int64, parts ...string) string {
	dir, err := s.Stage(t.Context(), mark(step))
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(dir, "_temporary"), 0o777))
	must(t, os.WriteFile(filepath.Join(dir, "_SUCCESS"), []byte("{}\n"), 0o666))
	for i, text := range parts {
		must(t, os.WriteFile(filepath.Join(dir, "part-"+string(rune('0'+i))), []byte(text), 0o666))
	}
	return dir
}

func unread(step, replaces, rows int64) *reel.Batch {
	b := batch(step, replaces)
	b.Unread = &reel.Schema{Columns: reel.Columns{{Name: "id"}, {Name: "note"}}}
	b.AddUnread(rows)
	return b
}

const one, two = `{"id":1,"note":"=1"}` + "\n", `{"id":2,"note":null}` + "\n"

func TestPartsBecomeOneFile(t *testing.T) {
	for format, want := range map[string]string{formatJSONL: one + two, formatCSV: "id,note\n1,\"'=1\"\n2,\n"} {
		dir := t.TempDir()
		s := open(t, dir, format)
		must(t, s.Publish(t.Context(), unread(1, 0, 2), staged(t, s, 1, one, "", two)))
		expect(t, dir, want)
		must(t, s.Publish(t.Context(), unread(2, 1, 0), staged(t, s, 2)))
		expect(t, dir)
	}
}

func TestPartsMustHoldTheJobsRows(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, formatJSONL)
	for _, parts := range [][]string{nil, {one}} {
		if err := s.Publish(t.Context(), unread(1, 0, 2), staged(t, s, 1, parts...)); !reel.IsPermanent(err) || !strings.Contains(err.Error(), "must be shared") {
			t.Errorf("with %d of 2 rows: %v", len(parts), err)
		}
	}
	if err := s.Publish(t.Context(), unread(1, 0, 2), staged(t, s, 1, one, two, two)); err == nil || reel.IsPermanent(err) {
		t.Errorf("with a part twice: %v", err)
	}
	_, err := s.Resolve(t.Context(), mark(1))
	must(t, err)
	expect(t, dir)
}

func TestOrphanedPartsAreSweptAndLiveOnesAreNot(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, formatJSONL)
	orphaned, live := staged(t, s, 1, one), staged(t, s, 3, two)
	_, err := s.Resolve(t.Context(), mark(1))
	must(t, err)
	must(t, os.MkdirAll(orphaned, 0o777)) // the job goes on
	must(t, s.Publish(t.Context(), unread(2, 0, 1), staged(t, s, 2, one)))
	must(t, s.Publish(t.Context(), unread(3, 0, 1), live))
	expect(t, dir, one, two)
}
