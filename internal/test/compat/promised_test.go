package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestListsOnlyGrow(t *testing.T) {
	const before = "a\nc\n"
	for _, c := range []struct {
		name, offered string
		update        bool
		fault, after  string
	}{
		{"same", "c a", false, "", before},
		{"addition", "a b c", false, "-update", before},
		{"recorded addition", "c b a", true, "", "a\nb\nc\n"},
		{"removal", "a", false, "breaks the promise", before},
		{"change with -update", "a d", true, "breaks the promise", before},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "list.txt")
			must(t, os.WriteFile(path, []byte(before), 0o666))
			err := checkPromised(path, strings.Fields(c.offered), c.update)
			if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got error %v, want %q", err, c.fault)
			}
			after, err := os.ReadFile(path)
			if must(t, err); string(after) != c.after {
				t.Errorf("the list is now %q, want %q", after, c.after)
			}
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
