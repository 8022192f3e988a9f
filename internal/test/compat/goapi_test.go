package compat

import (
	"fmt"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A Go name is promised once the docs or an example have shown it. All others may change.
func TestPromisedGoNames(t *testing.T) {
	t.Parallel()
	const list = "../../../api/go.txt"
	m := readManual(t)
	public, used := m.typeCheck(t)
	api := newGoAPI(public)

	promised, err := os.ReadFile(list)
	must(t, err)
	for line := range strings.Lines(string(promised)) {
		name, _, _ := strings.Cut(line, " ")
		api.pin(name)
	}
	for _, object := range used {
		api.pin(api.names[object]...)
	}
	for path, page := range m.pages {
		for _, span := range goSpan.FindAllStringSubmatch(page, -1) {
			names := api.meantBy(span[1])
			if len(names) == 0 && slices.ContainsFunc(public, func(p *types.Package) bool { return strings.HasPrefix(span[1], p.Name()+".") }) {
				t.Errorf("%s shows %s, which does not exist", path, span[1])
			}
			api.pin(names...)
		}
	}
	CheckPromised(t, list, api.facts)
}

// goSpan matches a Go name at the start of a code span: `reel.Permanent(err)`, `Topic.Read` or `Seeker`.
var goSpan = regexp.MustCompile("`[*&]?((?:[a-z]+\\.)?[A-Z][a-z]\\w*(?:\\.[A-Z]\\w*)*)[`({]")

// A goAPI is every exported name of the public packages, and the facts about the pinned ones.
// Names are written as programs write them: sqlite.SinkOptions.Table.
type goAPI struct {
	objects map[string]types.Object
	names   map[types.Object][]string // a promoted field has several
	members map[string][]string       // of each type
	pinned  map[string]bool
	facts   []string
}

func newGoAPI(public []*types.Package) *goAPI {
	a := &goAPI{objects: map[string]types.Object{}, names: map[types.Object][]string{}, members: map[string][]string{}, pinned: map[string]bool{}}
	add := func(owner string, object types.Object) {
		if name := owner + "." + object.Name(); object.Exported() {
			a.objects[name] = object
			a.names[object] = append(a.names[object], name)
			a.members[owner] = append(a.members[owner], name)
		}
	}
	for _, p := range public {
		for _, name := range p.Scope().Names() {
			object := p.Scope().Lookup(name)
			add(p.Name(), object)
			if _, isType := object.(*types.TypeName); isType && object.Exported() {
				for _, member := range slices.Concat(fields(object.Type()), methods(object.Type())) {
					add(p.Name()+"."+name, member)
				}
			}
		}
	}
	return a
}

// fields includes the promoted ones.
func fields(t types.Type) (all []types.Object) {
	if s, ok := t.Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if all = append(all, field); field.Embedded() {
				all = append(all, fields(field.Type())...)
			}
		}
	}
	return all
}

func methods(t types.Type) (all []types.Object) {
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	for m := range types.NewMethodSet(t).Methods() {
		all = append(all, m.Obj())
	}
	return all
}

// meantBy returns the names that a page means by text. A lone word means the root
// package's name, or else the only name that ends in it.
func (a *goAPI) meantBy(text string) (names []string) {
	if a.objects["reel."+text] != nil {
		return []string{"reel." + text}
	}
	for name := range a.objects {
		if strings.HasSuffix("."+name, "."+text) {
			names = append(names, name)
		}
	}
	if len(names) > 1 && !strings.Contains(text, ".") {
		return nil
	}
	return names
}

// pin records the facts of each name, and pins what a program needs to use it: the types
// that it mentions, an interface's methods, and the fields of a connector's options.
func (a *goAPI) pin(names ...string) {
	for _, name := range names {
		object := a.objects[name]
		if object == nil || a.pinned[name] {
			continue
		}
		a.pinned[name] = true
		a.pin(name[:strings.LastIndex(name, ".")])
		a.facts = append(a.facts, name+" "+a.describe(name, object))
	}
}

func (a *goAPI) describe(name string, object types.Object) string {
	switch object := object.(type) {
	case *types.Const:
		return fmt.Sprintf("const %s = %s", a.spell(object.Type()), object.Val().ExactString())
	case *types.TypeName:
		return a.describeType(name, object.Type())
	case *types.Func:
		if receiver := object.Signature().Recv(); receiver != nil {
			if _, ok := receiver.Type().(*types.Pointer); ok {
				return "pointer method " + a.spell(object.Type())
			}
			return "method " + a.spell(object.Type())
		}
		return a.spell(object.Type())
	}
	if object.(*types.Var).IsField() {
		return "field " + a.spell(object.Type())
	}
	return "var " + a.spell(object.Type())
}

func (a *goAPI) describeType(name string, t types.Type) string {
	switch under := t.Underlying().(type) {
	case *types.Struct:
		if strings.HasSuffix(name, "Options") || strings.HasSuffix(name, ".Connection") {
			for _, field := range fields(t) {
				if !field.(*types.Var).Embedded() {
					a.pin(name + "." + field.Name())
				}
			}
		}
		return "struct"
	case *types.Interface:
		// All methods stand on one line, since a new one breaks those who implement it.
		a.pin(a.members[name]...)
		return "interface { " + strings.ReplaceAll(strings.Join(a.members[name], ", "), name+".", "") + " }"
	default:
		return "type " + a.spell(under)
	}
}

var qualifiedName = regexp.MustCompile(`[\w./-]+\.\w+`)

// spell writes a type, and pins the types that it mentions.
func (a *goAPI) spell(t types.Type) string {
	text := types.TypeString(withoutParameterNames(t), func(p *types.Package) string {
		if strings.HasPrefix(p.Path(), module) && !isInternal(p.Path()) {
			return p.Name()
		}
		return p.Path()
	})
	a.pin(qualifiedName.FindAllString(strings.ReplaceAll(text, "...", ""), -1)...)
	return text
}

func withoutParameterNames(t types.Type) types.Type {
	s, ok := t.(*types.Signature)
	if !ok || s.TypeParams().Len() > 0 { // type parameters cannot be bound to a second signature
		return t
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for v := range tuple.Variables() {
			variables = append(variables, types.NewParam(0, nil, "", withoutParameterNames(v.Type())))
		}
		return types.NewTuple(variables...)
	}
	return types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
}
