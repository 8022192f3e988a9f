package compat

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/reel/reel/internal/test/testenv"
)

var record = flag.Bool("record", false, "write today's formats to a new folder of testdata")

func setFolder(number int) string { return filepath.Join("testdata", fmt.Sprint("v", number)) }

// newestSet is the number of the last folder of fixtures. They count from 1.
func newestSet(t *testing.T) int {
	sets, err := filepath.Glob(filepath.Join("testdata", "v*"))
	must(t, err)
	return len(sets)
}

func readFixture(t *testing.T, set int, name string) *txtar.Archive {
	fixture, err := txtar.ParseFile(filepath.Join(setFolder(set), name+".txtar"))
	must(t, err)
	return fixture
}

func eachFixture(t *testing.T, name string, test func(*testing.T, *txtar.Archive)) {
	for set := 1; set <= max(1, newestSet(t)); set++ {
		t.Run(fmt.Sprintf("v%d/%s", set, name), func(t *testing.T) {
			t.Parallel()
			test(t, readFixture(t, set, name))
		})
	}
}

// TestRecord writes a whole new set or nothing, and never touches an old one.
func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("it runs with -record")
	}
	t.Setenv("REEL_TEST_REQUIRE", "1")
	fixtures := map[string]*txtar.Archive{"series": newWorld(t, sqliteDatabase).recordSeries()}
	for _, d := range testenv.Databases {
		fixtures[d.Name] = newWorld(t, d).recordPipelines()
	}
	dir := setFolder(newestSet(t) + 1)
	must(t, os.MkdirAll(filepath.Dir(dir), 0o777))
	must(t, os.Mkdir(dir, 0o777))
	for name, fixture := range fixtures {
		fixture.Comment = []byte("What a release of reel stored. Never edit or record it again: see docs/contributing/stored-formats.md.\n")
		must(t, os.WriteFile(filepath.Join(dir, name+".txtar"), txtar.Format(fixture), 0o666))
	}
}

func TestTodaysFormatsHaveFixtures(t *testing.T) {
	t.Parallel()
	for name, record := range map[string]func(*world) *txtar.Archive{"sqlite": (*world).recordPipelines, "series": (*world).recordSeries} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stored, written := formatOf(readFixture(t, newestSet(t), name)), formatOf(record(newWorld(t, sqliteDatabase)))
			if !slices.Equal(stored, written) {
				t.Errorf("today's code stores a format that has no fixture.\nIt writes:%s\nIt no longer writes:%s\n"+
					"If that is meant, follow docs/contributing/stored-formats.md and run\n\tgo test ./internal/test/compat -run TestRecord -record",
					indented(without(written, stored)), indented(without(stored, written)))
			}
		})
	}
}

// formatParts finds the parts of a fixture that do not depend on its data.
var formatParts = regexp.MustCompile(strings.Join([]string{
	`CREATE (TABLE|INDEX) "?reel_[^;]*`,
	`INSERT INTO reel_migrations VALUES \(\d+, \d+`,
	`"(version|reel_series)":\d+`,
	`"[a-z][\w-]*":`, // the names of JSON fields and of headers
}, "|"))

func formatOf(fixture *txtar.Archive) (parts []string) {
	for _, file := range fixture.Files {
		place := file.Name
		if place == seenPart {
			continue
		} else if strings.HasPrefix(place, folderPart) {
			place = folderPart
		}
		// JSON within JSON has escaped quotes.
		for _, part := range formatParts.FindAllString(strings.ReplaceAll(string(file.Data), `\`, ""), -1) {
			parts = append(parts, place+" "+strings.Join(strings.Fields(part), " "))
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}
