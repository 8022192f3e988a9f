package engine

import (
	"path/filepath"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
)

// Without these, `keep` would not prune an engine's markers.
var _, _ reel.MarkerKeeper = (*folder)(nil), (*table)(nil)

func TestFolderListsThePlainSinksMarkers(t *testing.T) {
	plain, err := file.NewSink(filepath.Join(t.TempDir(), "out"), file.SinkOptions{})
	if err != nil {
		t.Fatal(err)
	}
	b := &reel.Batch{Mark: reel.Mark{Pipeline: "p", ID: "ab", Step: 1, Epoch: 1}}
	if err := plain.Write(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	if got, err := new(Engine).Folder(plain).(reel.MarkerKeeper).Markers(t.Context(), b.Mark); err != nil || len(got) != 1 || got[0] != b.Mark {
		t.Errorf("got %v, %v", got, err)
	}
}
