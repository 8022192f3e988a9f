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

// TestPageSessions follows pages of the manual from top to bottom, as a reader would.
func TestPageSessions(t *testing.T) {
	dir := t.TempDir()
	for _, page := range []string{"start/tutorial.md", "guides/time-series.md", "guides/transform.md"} {
		name := strings.TrimSuffix(filepath.Base(page), ".md") + ".txtar"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(pageScript(t, page)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"broker": startBroker, "shows": showsOutput,
	}})
}

// pageScript turns a page's blocks into a script. A console block holds commands and
// their output. Any other block is the file that the line before it names last, or more
// of that file if the line starts with "Add".
func pageScript(t *testing.T, page string) string {
	var script, archive strings.Builder
	saved := map[string]string{}
	blocks := regexp.MustCompile("(?:(.*)`([a-z.]+)`:\n\n)?```(\\w+)\n((?s:.*?))```")
	for i, block := range blocks.FindAllStringSubmatch(readText(t, "../../docs/"+page), -1) {
		lead, file, language, text := block[1], block[2], block[3], block[4]
		switch {
		case language == "console":
			for j, step := range strings.Split(text, "$ ")[1:] {
				command, output, _ := strings.Cut(step, "\n")
				fmt.Fprintf(&script, "exec %s\nshows page/%d.%d\n", strings.ReplaceAll(command, "kafka://localhost:9092", "$KAFKA"), i, j)
				fmt.Fprintf(&archive, "-- page/%d.%d --\n%s", i, j, output)
			}
		case file == "":
			t.Fatalf("%s does not say which file this is:\n%s", page, text)
		default:
			if strings.HasPrefix(lead, "Add") {
				text = saved[file] + text
			}
			saved[file] = text
			fmt.Fprintf(&script, "cp page/%d %s\n", i, file)
			fmt.Fprintf(&archive, "-- page/%d --\n%s", i, text)
		}
	}
	if !strings.Contains(script.String(), "exec ") {
		t.Fatalf("%s has no commands", page)
	}
	return "broker\n" + script.String() + archive.String()
}

// shows FILE compares the last command's standard output with the file. There "…" stands
// for part of a line or, alone on a line, for any lines. What is shown of a command that
// printed no data is its standard error.
func showsOutput(ts *testscript.TestScript, _ bool, args []string) {
	want, got := ts.ReadFile(args[0]), ts.ReadFile("stdout")
	if got == "" && want != "" {
		got = ts.ReadFile("stderr")
	}
	pattern := regexp.MustCompile(`(?m)^…\n`).ReplaceAllString(regexp.QuoteMeta(want), `(.*\n)*`)
	if !regexp.MustCompile(`\A` + strings.ReplaceAll(pattern, "…", ".*") + `\z`).MatchString(got) {
		ts.Fatalf("the page shows:\n%sand reel printed:\n%s", want, got)
	}
}
