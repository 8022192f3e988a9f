package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/reel/reel"

// drivers gives each package that a program may import the one driver that comes with it.
// A connector that brings no library of its own need not be here.
var drivers = map[string]string{
	"connect/cassandra": "github.com/apache/cassandra-gocql-driver/v2",
	"connect/elastic":   "",
	"connect/exec":      "",
	"connect/file":      "",
	"connect/kafka":     "github.com/twmb/franz-go",
	"connect/mongo":     "go.mongodb.org/mongo-driver/v2",
	"connect/mysql":     "github.com/go-sql-driver/mysql",
	"connect/postgres":  "github.com/jackc/pgx/v5",
	"connect/spark":     "github.com/apache/arrow-go/v18",
	"connect/sqlite":    "modernc.org/sqlite",
	"series":            "github.com/twmb/franz-go",
}

// This package imports every connector. So here all drivers are at hand with no
// network, and a change to any connector makes go test run this again.
func TestAnotherModuleGetsOnlyItsDriver(t *testing.T) {
	t.Parallel()
	dir := anotherModule(t)
	goTool := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
		return string(output)
	}
	programs := maps.Clone(drivers)
	connectors, _ := filepath.Glob("../../connect/*")
	for _, path := range connectors {
		name := "connect/" + filepath.Base(path)
		programs[name] = drivers[name]
	}
	for name := range programs {
		save(t, filepath.Join(dir, name, "main.go"), fmt.Sprintf("package main\n\nimport (\n_ %q\n_ %q\n)\n\nfunc main() {}\n", module, module+"/"+name))
	}
	listing := goTool("list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	if found := strings.Count(listing, "\n"); found != len(programs) {
		t.Fatalf("go list found %d programs:\n%s", found, listing)
	}
	known := strings.Fields(goTool("list", "-deps", "./connect/elastic", "./connect/exec", "./connect/file", "std"))
	for line := range strings.Lines(listing) {
		program, imports, _ := strings.Cut(strings.TrimPrefix(line, "example.com/program/"), " ")
		_, listed := drivers[program]
		for _, path := range strings.Fields(imports) {
			if strings.HasPrefix(path, module+"/internal/pipefile") {
				t.Errorf("a program that imports %s has %s, which is for its package settings", program, path)
			} else if !listed && !strings.HasPrefix(path, module) && !slices.Contains(known, path) {
				t.Errorf("%s brings %s: add it to the table of drivers", program, path)
			}
		}
		for _, driver := range drivers {
			has := slices.ContainsFunc(strings.Fields(imports), func(path string) bool { return strings.HasPrefix(path+"/", driver+"/") })
			if want := driver == drivers[program]; driver != "" && has != want {
				t.Errorf("a program that imports %s has %s: %t, want %t", program, driver, has, want)
			}
		}
	}
	goTool("build", "-buildvcs=false", "-o", os.DevNull, "./connect/postgres")
}

// anotherModule makes a module that requires this checkout. It pins what reel pins,
// which spares go the lookup of versions.
func anotherModule(t *testing.T) (dir string) {
	dir = t.TempDir()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	ours := strings.NewReplacer("module "+module, fmt.Sprintf("module example.com/program\nrequire %s v0.0.0\nreplace %[1]s => %q", module, root))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		save(t, filepath.Join(dir, name), ours.Replace(string(text)))
	}
	return dir
}

func save(t *testing.T, path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}
