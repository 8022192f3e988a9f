package jq

import (
	"reflect"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/reel/reel"
)

// A reading is what a program's text tells of all its outputs. It serves where one
// record cannot tell: which null an output holds, or whether another has several outputs.
type reading struct {
	query *gojq.Query
	// own has the functions and variables that the program defines, and names the fields it spells.
	own   map[string]bool
	names []string
	// repeats is true if one input may give several outputs.
	repeats bool
}

func read(query *gojq.Query) reading {
	tree := reflect.ValueOf(query)
	r := reading{query: query, own: map[string]bool{}, repeats: mayRepeat(tree)}
	each(tree, func(f *gojq.FuncDef) {
		for _, name := range append([]string{f.Name}, f.Args...) {
			r.own[name] = true
		}
	})
	each(tree, func(p *gojq.Pattern) { r.own[p.Name] = true })
	each(tree, func(p *gojq.PatternObject) { r.own[p.Key] = true })
	each(tree, func(index *gojq.Index) { r.names = append(r.names, indexName(index)) })
	each(tree, func(pair *gojq.ObjectKeyVal) { r.names = append(r.names, keyName(pair)) })
	return r
}

// Builtins that give several outputs, and those that give one whatever their arguments do.
var (
	generators = []string{"range", "recurse", "paths", "leaf_paths", "splits", "scan", "repeat", "while", "tostream", "combinations"}
	collectors = []string{"del", "pick", "map", "map_values", "with_entries", "walk", "any", "all", "IN", "INDEX", "first", "last", "nth",
		"isempty", "add", "sort_by", "group_by", "unique_by", "min_by", "max_by"}
)

func mayRepeat(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return false
		}
		switch node := v.Interface().(type) {
		case *gojq.Array:
			return false
		case *gojq.Reduce:
			return mayRepeat(reflect.ValueOf(node.Start))
		case *gojq.Suffix:
			return node.Iter || mayRepeat(v.Elem())
		case *gojq.Term:
			return node.Type == gojq.TermTypeRecurse || mayRepeat(v.Elem())
		case *gojq.Func:
			return slices.Contains(generators, node.Name) || !slices.Contains(collectors, node.Name) && mayRepeat(v.Elem())
		case *gojq.Query:
			if isAssignment(node.Op) {
				return node.Op != gojq.OpModify && mayRepeat(reflect.ValueOf(node.Right))
			}
			return node.Op == gojq.OpComma || mayRepeat(v.Elem())
		}
		return mayRepeat(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			if mayRepeat(field) {
				return true
			}
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			if mayRepeat(item) {
				return true
			}
		}
	}
	return false
}

// rowPaths are the fields of the input and of the output that hold a row. They are empty
// if those are the rows themselves.
type rowPaths struct {
	reading       *reading
	input, output string
}

func rowPath(row string, names ...string) []string {
	if row == "" {
		return names
	}
	return append([]string{row}, names...)
}

// origin tells which field of the input row an output's field holds. If that is unknown,
// it returns the field's own name.
func (p rowPaths) origin(name string) (string, originKind) {
	o := p.reading.trace(p.reading.query, rowPath(p.output, name))
	if o.kind != passed {
		return name, o.kind
	}
	if n := len(o.path); n > 0 && o.path[n-1] != anyName && slices.Equal(o.path[:n-1], rowPath(p.input)) {
		return o.path[n-1], passed
	}
	return name, computed
}

// unchanged reports whether each output row is the input row.
func (p rowPaths) unchanged() bool {
	o := p.reading.trace(p.reading.query, rowPath(p.output))
	return o.kind == passed && slices.Equal(o.path, rowPath(p.input))
}

// changesKey reports whether rows have all columns of a key, and one with another value.
func (p rowPaths) changesKey(key reel.Columns) (changes bool) {
	for _, c := range key {
		from, kind := p.origin(p.newName(c.Name))
		if kind == absent {
			return false
		}
		changes = changes || kind == computed || from != c.Name
	}
	return changes
}

// newName returns the name under which an input's field is passed on, or else its own.
func (p rowPaths) newName(old string) string {
	for _, name := range append([]string{old}, p.reading.names...) {
		if from, kind := p.origin(name); kind == passed && from == old {
			return name
		}
	}
	return old
}
