// Package imports holds the direction of the module's imports.
package imports

import (
	"fmt"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

const module = "github.com/reel/reel"

// layers says, from the top down, who may import each folder from outside it.
// Test files may import anything.
var layers = []struct{ folder, importers string }{
	{"internal/test", ""},
	{"internal/cli", "cmd"},
	{"internal/http", "internal/cli"},
	{"connect/*/settings", "internal/pipefile"},
	{"internal/sql/sqlsettings", "connect/*/settings internal/pipefile"},
	{"internal/pipefile", "connect/*/settings internal/sql/sqlsettings internal/cli internal/test"},
	{"series", "internal/cli internal/http internal/test bench"},
	{"connect/*", "internal/pipefile internal/cli internal/test bench"},
	// Below these, anyone may import the root and the rest of internal.
}

// drivers gives each public package the one driver that a program gets with it.
// A connector that brings no new library need not be listed.
var drivers = map[string]string{
	".":                 "", // and so internal/ledger, which it imports
	"reeltest":          "",
	"series":            "github.com/twmb/franz-go",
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
}

func TestImportsGoOneWay(t *testing.T) {
	for _, fault := range faults(t, "../../..") {
		t.Error(fault)
	}
}

func TestEachRuleCanFail(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/wrong.txtar")
	must(t, err)
	files, err := txtar.FS(archive)
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, files))
	if got, want := strings.Join(faults(t, dir), "\n"), strings.TrimSpace(string(archive.Comment)); got != want {
		t.Errorf("found:\n%s\nwant:\n%s", got, want)
	}
}

// faults lists what breaks a rule in the module at root.
func faults(t *testing.T, root string) (found []string) {
	fault := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	var public, common []string // common are the libraries that come with no driver
	all := load(t, root, packages.NeedImports|packages.NeedDeps, "./...")
	for _, p := range all {
		name := folderOf(p.PkgPath)
		for imported := range p.Imports {
			if within(imported, module) && !mayImport(name, folderOf(imported)) {
				fault("%s imports %s", name, folderOf(imported))
			}
		}
		if driver, listed := drivers[name]; listed && driver == "" {
			common = append(common, libraries(p)...)
		}
	}
	for _, p := range all {
		if !isPublic(p) {
			continue
		}
		public = append(public, p.PkgPath)
		name, linked := folderOf(p.PkgPath), libraries(p)
		own, listed := drivers[name]
		if i := slices.IndexFunc(linked, func(library string) bool { return !slices.Contains(common, library) }); i >= 0 && !listed {
			fault("%s brings %s: add it to the table of drivers", name, linked[i])
		}
		for _, driver := range slices.Compact(slices.Sorted(maps.Values(drivers))) {
			switch has := slices.ContainsFunc(linked, func(library string) bool { return within(library, driver) }); {
			case has && driver != own:
				fault("%s links %s", name, driver)
			case !has && driver == own && own != "":
				fault("%s does not link %s", name, driver)
			}
		}
	}
	// go doc shows no fields behind an alias of an internal type.
	for _, p := range load(t, root, packages.NeedTypes, public...) {
		for _, name := range p.Types.Scope().Names() {
			if alias, ok := p.Types.Scope().Lookup(name).Type().(*types.Alias); ok && alias.Obj().Name() == name && alias.Obj().Exported() {
				if target := types.Unalias(alias).String(); strings.Contains(target, "/internal/") {
					fault("%s.%s is an alias of %s", p.Name, name, folderOf(target))
				}
			}
		}
	}
	slices.Sort(found)
	return found
}

func mayImport(importer, imported string) bool {
	for _, layer := range layers {
		if home := enclosing(imported, layer.folder); home != "" {
			return slices.ContainsFunc(append(strings.Fields(layer.importers), home), func(folder string) bool { return within(importer, folder) })
		}
	}
	return true
}

// enclosing returns name, or the folder above it, that matches the pattern.
func enclosing(name, pattern string) string {
	for ; name != "."; name = path.Dir(name) {
		if matches, _ := path.Match(pattern, name); matches {
			return name
		}
	}
	return ""
}

func within(name, pattern string) bool { return enclosing(name, pattern) != "" }

// libraries lists the packages of other modules that come with p.
func libraries(p *packages.Package) (all []string) {
	for linked := range packages.Postorder([]*packages.Package{p}) {
		if host, _, _ := strings.Cut(linked.PkgPath, "/"); strings.Contains(host, ".") && !within(linked.PkgPath, module) {
			all = append(all, linked.PkgPath)
		}
	}
	return all
}

func isPublic(p *packages.Package) bool {
	return p.Name != "main" && !strings.Contains(p.PkgPath, "/internal/") && !within(folderOf(p.PkgPath), "connect/*/settings")
}

func folderOf(name string) string {
	if name == module {
		return "."
	}
	return strings.TrimPrefix(name, module+"/")
}

func load(t *testing.T, root string, mode packages.LoadMode, patterns ...string) []*packages.Package {
	// go test runs a test again only if what it read itself has changed.
	must(t, filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	}))
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | mode}, patterns...)
	must(t, err)
	if len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages do not load")
	}
	return loaded
}

// The other module requires what reel requires, which spares go the lookup of versions.
func TestAnotherModuleCanImportReel(t *testing.T) {
	root, err := filepath.Abs("../../..")
	must(t, err)
	dir := t.TempDir()
	ours := strings.NewReplacer("module "+module, fmt.Sprintf("module example.com/program\nrequire %s v0.0.0\nreplace %[1]s => %q", module, root))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(ours.Replace(string(text))), 0o600))
	}
	program := fmt.Sprintf("package main\n\nimport _ %q\n\nfunc main() {}\n", module+"/connect/postgres")
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", os.DevNull)
	build.Dir, build.Env = dir, append(os.Environ(), "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
