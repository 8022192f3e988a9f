package compat

import (
	"fmt"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/reel/reel"

func TestPromisedGoNames(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, publicPackages(t)...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages do not compile")
	}
	api := goAPI{reached: map[*types.TypeName]bool{}}
	for _, p := range loaded {
		if p.Name == "main" {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				api.addObject(object)
			}
		}
	}
	CheckPromised(t, "../../../api/go.txt", api.lines)
}

// publicPackages walks the module itself, where a pattern would leave that to a
// child process: go test runs a test again only if what it read has changed.
func publicPackages(t *testing.T) (dirs []string) {
	root, err := filepath.Abs("../../..")
	must(t, err)
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !isInternal(path):
			dirs = append(dirs, filepath.Dir(filepath.Join(root, path)))
		}
		return nil
	}))
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// A goAPI is a list of facts that programs can rely on. What may grow, such as a
// struct's fields, has a line for each part. What may not, such as an
// interface's set of methods, stands on one line.
type goAPI struct {
	lines []string
	// reached are the types without a public name that the API hands out.
	reached map[*types.TypeName]bool
}

func (a *goAPI) add(format string, args ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, args...))
}

func packageName(p *types.Package) string {
	if p.Path() == module {
		return p.Name()
	}
	return strings.TrimPrefix(p.Path(), module+"/")
}

func (a *goAPI) addObject(object types.Object) {
	name := packageName(object.Pkg()) + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		a.add("%s const %s = %s", name, a.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		a.add("%s var %s", name, a.spell(object.Type()))
	case *types.Func:
		a.add("%s %s", name, a.spell(object.Type()))
	case *types.TypeName:
		// Programs may pass one alias for another, so what it stands for is promised too.
		if object.IsAlias() {
			a.add("%s = %s", name, a.spell(types.Unalias(object.Type())))
		} else {
			a.addType(name, object.Type())
		}
	}
}

func (a *goAPI) addType(name string, t types.Type) {
	if named, ok := t.(*types.Named); ok {
		for p := range named.TypeParams().TypeParams() {
			a.add("%s type parameter %d of %d %s", name, p.Index()+1, named.TypeParams().Len(), a.spell(p.Constraint()))
		}
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		a.add("%s struct", name)
		if types.Comparable(t) {
			a.add("%s comparable", name)
		}
		a.addFields(name, under)
	case *types.Interface:
		var methods []string
		for m := range under.Methods() {
			methods = append(methods, m.Name())
		}
		a.add("%s interface { %s }", name, strings.Join(methods, ", "))
	default:
		a.add("%s type %s", name, a.spell(under))
	}
	onValue := types.NewMethodSet(t)
	for m := range onValue.Methods() {
		if m.Obj().Exported() {
			a.add("%s.%s method %s", name, m.Obj().Name(), a.spell(m.Type()))
		}
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m.Obj().Exported() && onValue.Lookup(nil, m.Obj().Name()) == nil {
			a.add("%s.%s pointer method %s", name, m.Obj().Name(), a.spell(m.Type()))
		}
	}
}

func (a *goAPI) addFields(name string, s *types.Struct) {
	for field := range s.Fields() {
		if field.Exported() {
			a.add("%s.%s field %s", name, field.Name(), a.spell(field.Type()))
		}
		if promoted, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.addFields(name, promoted)
		}
	}
}

// spell writes a type without the names of parameters, which may change.
func (a *goAPI) spell(t types.Type) string { return types.TypeString(a.visit(t), packageName) }

// visit lists the hidden types that t leads to, and returns t without parameter names.
func (a *goAPI) visit(t types.Type) types.Type {
	switch t := t.(type) {
	case *types.Signature:
		if t.TypeParams().Len() > 0 { // they cannot be bound to a second signature
			return t
		}
		return types.NewSignatureType(nil, nil, nil, a.unnamed(t.Params()), a.unnamed(t.Results()), t.Variadic())
	case *types.Named:
		for argument := range t.TypeArgs().Types() {
			a.visit(argument)
		}
		o := t.Obj()
		if o.Pkg() != nil && strings.HasPrefix(o.Pkg().Path(), module) && (isInternal(o.Pkg().Path()) || !o.Exported()) && !a.reached[o] {
			a.reached[o] = true
			a.addObject(o)
		}
	case interface{ Elem() types.Type }:
		a.visit(t.Elem())
	}
	return t
}

func (a *goAPI) unnamed(tuple *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for v := range tuple.Variables() {
		variables = append(variables, types.NewParam(0, nil, "", a.visit(v.Type())))
	}
	return types.NewTuple(variables...)
}
