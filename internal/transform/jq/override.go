package jq

import (
	"reflect"
	"strings"

	"github.com/itchyny/gojq"
)

// An override puts a definition of reel's in the place of one of gojq's builtins.
// In its body, BUILTIN is the function that it replaces.
type override struct{ name, parameters, body string }

// overriding returns the definitions to put before a program. gojq offers no other
// way to change a builtin, and its own builtins go on calling the originals.
func overriding(overrides []override) []*gojq.FuncDef {
	var text strings.Builder
	for _, o := range overrides {
		original := "_builtin_" + o.name
		text.WriteString("def " + original + o.parameters + ": " + o.name + o.parameters + ";\n")
		text.WriteString("def " + o.name + o.parameters + ": " + strings.ReplaceAll(o.body, "BUILTIN", original) + ";\n")
	}
	query, err := gojq.Parse(text.String() + ".")
	if err != nil {
		panic(err) // the text is this package's own
	}
	return query.FuncDefs
}

// alike returns overrides that differ only in their names.
func alike(parameters, body string, names ...string) (overrides []override) {
	for _, name := range names {
		overrides = append(overrides, override{name, parameters, body})
	}
	return overrides
}

func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func pipe(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: gojq.OpPipe, Right: &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeQuery, Query: right}}}
}

// each visits the nodes of one type in a part of a syntax tree, inner ones first.
func each[Node any](v reflect.Value, visit func(*Node)) {
	switch v.Kind() {
	case reflect.Pointer:
		each(v.Elem(), visit)
		if node, ok := v.Interface().(*Node); ok && node != nil {
			visit(node)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			each(field, visit)
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			each(item, visit)
		}
	}
}
