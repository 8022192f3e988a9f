package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/reel/reel"

// Go on a page is quoted from an example, so it compiles and its names are pinned.
func TestPagesQuoteTheExamples(t *testing.T) {
	m := readManual(t)
	unindented := func(code string) string { return regexp.MustCompile(`(?m)^\t+`).ReplaceAllString(code, "") }
	examples := unindented(strings.Join(slices.Collect(maps.Values(m.examples)), ""))
	blocks := 0
	for name, page := range m.pages {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
			if blocks++; !strings.Contains(examples, unindented(block[1])) {
				t.Errorf("no example holds this code from %s:\n%s", name, block[1])
			}
		}
	}
	if blocks == 0 {
		t.Error("no page shows any Go")
	}
}

// A manual is what users are shown, by path from the module's root.
type manual struct {
	pages    map[string]string // those for contributors are left out, except the one on connectors
	examples map[string]string // files with Example functions, and the example connector
	public   []string          // the import paths of the public packages
}

// readManual walks the module itself, where a pattern would leave that to a
// child process: go test runs a test again only if what it read has changed.
func readManual(t *testing.T) manual {
	m := manual{pages: map[string]string{}, examples: map[string]string{}}
	root := os.DirFS("../../..")
	must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		read := func() string {
			text, err := fs.ReadFile(root, name)
			must(t, err)
			return strings.ReplaceAll(string(text), "\r\n", "\n")
		}
		switch dir := path.Dir(name); {
		case path.Ext(name) == ".md":
			if !isInternal(name) && name != "CHANGELOG.md" && (dir != "docs/contributing" || entry.Name() == "connector.md") {
				m.pages[name] = read()
			}
		case path.Ext(name) != ".go":
		case strings.HasPrefix(name, "internal/test/example/"):
			m.examples[name] = read()
		case isInternal(name) || path.Base(dir) == "settings": // only the command imports a connector's settings
		case !strings.HasSuffix(name, "_test.go"):
			m.public = append(m.public, path.Join(module, dir))
		case strings.Contains(read(), "\nfunc Example"):
			m.examples[name] = read()
		}
		return nil
	}))
	return m
}

func isInternal(name string) bool { return slices.Contains(strings.Split(name, "/"), "internal") }

// typeCheck returns the public packages, and all that the examples refer to.
// Examples are checked without their package's other tests, as a reader has only them.
func (m manual) typeCheck(t *testing.T) (public []*types.Package, used []types.Object) {
	positions := token.NewFileSet()
	groups, paths := map[string][]*ast.File{}, slices.Clone(m.public)
	for name, text := range m.examples {
		file, err := parser.ParseFile(positions, name, text, 0)
		must(t, err)
		group := path.Join(path.Dir(name), file.Name.Name)
		groups[group] = append(groups[group], file)
		for _, imported := range file.Imports {
			paths = append(paths, strings.Trim(imported.Path.Value, `"`))
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, slices.Compact(slices.Sorted(slices.Values(paths)))...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages do not compile")
	}
	imports := importer{}
	for _, p := range loaded {
		if imports[p.PkgPath] = p.Types; p.Name != "main" && slices.Contains(m.public, p.PkgPath) {
			public = append(public, p.Types)
		}
	}
	info := types.Info{Uses: map[*ast.Ident]types.Object{}}
	for group, files := range groups {
		_, err := (&types.Config{Importer: imports}).Check(group, positions, files, &info)
		must(t, err)
	}
	return public, slices.Collect(maps.Values(info.Uses))
}

type importer map[string]*types.Package

func (i importer) Import(path string) (*types.Package, error) { return i[path], nil }
