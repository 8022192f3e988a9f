package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// TestSeriesPage runs the page's console blocks in order, on the files that it shows.
func TestSeriesPage(t *testing.T) {
	page := readText(t, "../../docs/guides/time-series.md")
	var script, files strings.Builder
	for _, file := range regexp.MustCompile("(?s)`([a-z.]+)`:\n\n```csv\n(.*?)```").FindAllStringSubmatch(page, -1) {
		fmt.Fprintf(&files, "-- %s --\n%s", file[1], file[2])
	}
	for i, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for j, step := range strings.Split(block[1], "$ ")[1:] {
			command, output, _ := strings.Cut(step, "\n")
			fmt.Fprintf(&script, "exec %s\ncmp stdout want%d.%d\n", strings.ReplaceAll(command, "kafka://localhost:9092", "$KAFKA"), i, j)
			fmt.Fprintf(&files, "-- want%d.%d --\n%s", i, j, output)
		}
	}
	if script.Len() == 0 {
		t.Fatal("the page has no commands")
	}
	path := filepath.Join(t.TempDir(), "page.txtar")
	if err := os.WriteFile(path, []byte("broker\n"+script.String()+files.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Files: []string{path}, Cmds: map[string]func(*testscript.TestScript, bool, []string){"broker": startBroker}})

	examples := strings.ReplaceAll(readText(t, "../../series/example_read_test.go"), "\n\t", "\n")
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
		if !strings.Contains(examples, block[1]) {
			t.Errorf("no example of package series holds this code:\n%s", block[1])
		}
	}
}
