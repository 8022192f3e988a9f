package compat

import (
	"os"
	"strings"
	"testing"
)

// CheckGenerated compares a committed file with what the code makes of it today.
// With -update it writes the file.
func CheckGenerated(t *testing.T, path, fresh string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(fresh), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	committed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if strings.ReplaceAll(string(committed), "\r\n", "\n") != fresh {
		t.Errorf("%s is stale: run\n\tgo test ./internal/cli ./internal/pipefile -run Generated -update", strings.TrimLeft(path, "./"))
	}
}
