package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv/errclass"
)

func TestErrorClasses(t *testing.T) {
	defer func(usual bool) { denialsPass = usual }(denialsPass)
	for _, c := range []struct {
		cause   error
		windows bool
		want    string
	}{
		{fs.ErrPermission, false, errclass.Permanent},
		{fs.ErrPermission, true, errclass.Unknown}, // which ERROR_ACCESS_DENIED matches
		{syscall.ENOSPC, false, errclass.Outage},
		{syscall.EIO, false, errclass.Unknown},
	} {
		denialsPass = c.windows
		dir := t.TempDir()
		err := interrupted(t, dir, pointMarked, func() error { return &os.LinkError{Op: "rename", Err: c.cause} }).Write(t.Context(), batch(1, 0, "1"))
		if got := errclass.Of(err); got != c.want || !errors.Is(err, c.cause) {
			t.Errorf("%v is %s, want %s", err, got, c.want)
		}
		resolve(t, open(t, dir, ""), 1, true)
		expect(t, dir, "1\n")
	}
}

func TestTryLeavesNothingAndKnowsTheOwner(t *testing.T) {
	parent := t.TempDir()
	s, other := open(t, filepath.Join(parent, "new", "out"), ""), batch(1, 0, "1")
	must(t, s.Try(t.Context(), other))
	if made, _ := os.ReadDir(parent); len(made) > 0 {
		t.Errorf("Try has left %v", made)
	}
	must(t, s.Write(t.Context(), batch(1, 0, "1")))
	if other.Mark.Pipeline = "q"; !reel.IsPermanent(s.Try(t.Context(), other)) {
		t.Error("Try accepts another pipeline's folder")
	}
}
