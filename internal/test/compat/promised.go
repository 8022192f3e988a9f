// Package compat holds reel to its earlier releases: what they offered is still
// there, and what they stored still opens. Only tests import it.
// docs/contributing/releasing.md and stored-formats.md describe the checks.
package compat

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add new names to the lists in api/, and write the generated files in docs/")

// CheckPromised compares what the code offers, one fact a line, with the list
// at path. With -update it adds new lines to the list, and never removes one.
func CheckPromised(t *testing.T, path string, offered []string) {
	t.Helper()
	if err := checkPromised(filepath.FromSlash(path), offered, *update); err != nil {
		t.Error(err)
	}
}

func checkPromised(path string, offered []string, update bool) error {
	text, err := os.ReadFile(path)
	if err != nil && (!update || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	offered = slices.Compact(slices.Sorted(slices.Values(offered)))
	gone, added := without(promised, offered), without(offered, promised)
	switch name := "api/" + filepath.Base(path); {
	case len(gone) > 0:
		return fmt.Errorf("this breaks the promise that a program written against a release keeps working.\n"+
			"Removed or changed from %s:%s\nNot in it:%s\n"+
			"If users gain by the change, give the upgrade step in CHANGELOG.md and delete the old lines from %[1]s", name, indented(gone), indented(added))
	case len(added) == 0:
		return nil
	case update:
		return os.WriteFile(path, []byte(strings.Join(offered, "\n")+"\n"), 0o666)
	default:
		return fmt.Errorf("%s lacks:%s\nOnce released, these are promised. If users need them, run\n"+
			"\tgo test ./internal/test/compat ./internal/cli ./internal/pipefile -run Promised -update", name, indented(added))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func indented(lines []string) string {
	if len(lines) == 0 {
		return " nothing"
	}
	return "\n\t" + strings.Join(lines, "\n\t")
}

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
		t.Errorf("%s is stale: run\n\tgo test ./internal/cli ./internal/pipefile ./internal/sql/typemap -run Generated -update", strings.TrimLeft(path, "./"))
	}
}
