package jq

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// An origin is where a part of a query's output comes from.
type origin struct {
	kind originKind
	path []string // in the input, if it is passed
}

// An originKind wins over those before it, where either may hold.
type originKind int

const (
	absent   originKind = iota // no output has the part
	passed                     // it is always the same part of the input
	unknown                    // the text does not tell
	computed                   // at least sometimes it is a new value, or another part
)

// anyName stands in a path for an index that is not a name written out.
const anyName = "\x00"

func either(a, b origin) origin {
	switch {
	case a.kind == passed && b.kind == passed && !slices.Equal(a.path, b.path):
		return origin{kind: computed}
	case a.kind < b.kind:
		return b
	}
	return a
}

// made is the origin of a part of a value that is new, though its parts need not be.
func made(path []string) origin {
	if len(path) == 0 {
		return origin{kind: computed}
	}
	return origin{kind: unknown}
}

// trace follows the part of q's output at a path back to q's input. A nil q is the identity.
func (r *reading) trace(q *gojq.Query, path []string) origin {
	switch {
	case q == nil:
		return origin{passed, path}
	case q.Term != nil:
		return r.traceTerm(q.Term, path)
	case q.Op == gojq.OpPipe:
		o := r.trace(q.Right, path)
		if o.kind != passed || len(q.Patterns) > 0 {
			return o
		}
		return r.trace(q.Left, o.path)
	case q.Op == gojq.OpComma || q.Op == gojq.OpAlt:
		return either(r.trace(q.Left, path), r.trace(q.Right, path))
	case q.Op == gojq.OpAdd && len(path) > 0 && q.Right.Term != nil && q.Right.Term.Object != nil && q.Right.Term.SuffixList == nil:
		if o := r.trace(q.Right, path); o.kind != absent {
			return o
		}
		return r.trace(q.Left, path)
	case isAssignment(q.Op):
		return r.traceUpdate(q.Left, path, func(target, rest []string) origin {
			switch q.Op {
			case gojq.OpAssign:
				return r.trace(q.Right, rest)
			case gojq.OpUpdateAdd:
				return r.trace(&gojq.Query{Left: q.Left, Op: gojq.OpAdd, Right: q.Right}, rest)
			case gojq.OpModify:
				o := r.trace(q.Right, rest)
				return origin{o.kind, slices.Concat(target, o.path)}
			}
			return made(rest)
		})
	}
	return made(path)
}

func isAssignment(op gojq.Operator) bool {
	return slices.Contains([]gojq.Operator{gojq.OpAssign, gojq.OpModify,
		gojq.OpUpdateAdd, gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod, gojq.OpUpdateAlt}, op)
}

// traceUpdate traces through a change to the parts that targets names. within does so
// for a path that lies within one.
func (r *reading) traceUpdate(targets *gojq.Query, path []string, within func(target, rest []string) origin) origin {
	for targets.Term != nil && targets.Term.Query != nil && targets.Term.SuffixList == nil {
		targets = targets.Term.Query
	}
	if targets.Op == gojq.OpComma {
		if o := r.traceUpdate(targets.Right, path, within); o.kind != passed || !slices.Equal(o.path, path) {
			return o
		}
		return r.traceUpdate(targets.Left, path, within)
	}
	target := r.trace(targets, nil)
	if target.kind != passed {
		return made(path)
	}
	for i, name := range target.path {
		switch {
		case i == len(path):
			return origin{kind: computed}
		case name == anyName || path[i] == anyName:
			return origin{kind: unknown}
		case name != path[i]:
			return origin{passed, path}
		}
	}
	return within(target.path, path[len(target.path):])
}

func (r *reading) traceTerm(t *gojq.Term, path []string) origin {
	for _, suffix := range slices.Backward(t.SuffixList) {
		if suffix.Index != nil || suffix.Iter {
			path = slices.Concat([]string{indexName(suffix.Index)}, path)
		}
	}
	switch t.Type {
	case gojq.TermTypeIdentity:
		return origin{passed, path}
	case gojq.TermTypeIndex:
		return origin{passed, slices.Concat([]string{indexName(t.Index)}, path)}
	case gojq.TermTypeQuery:
		return r.trace(t.Query, path)
	case gojq.TermTypeIf:
		o := either(r.trace(t.If.Then, path), r.trace(t.If.Else, path))
		for _, branch := range t.If.Elif {
			o = either(o, r.trace(branch.Then, path))
		}
		return o
	case gojq.TermTypeTry:
		if t.Try.Catch == nil {
			return r.trace(t.Try.Body, path)
		}
		return either(r.trace(t.Try.Body, path), made(path))
	case gojq.TermTypeNull:
		if len(path) > 0 {
			return origin{kind: absent}
		}
	case gojq.TermTypeObject:
		if len(path) > 0 && path[0] != anyName {
			return r.traceObject(t.Object, path)
		}
	case gojq.TermTypeFunc:
		return r.traceCall(t.Func, path)
	}
	return made(path)
}

func (r *reading) traceObject(object *gojq.Object, path []string) origin {
	for _, pair := range slices.Backward(object.KeyVals) {
		switch name := keyName(pair); {
		case name == anyName:
			return origin{kind: unknown}
		case name != path[0]:
		case pair.Val != nil:
			return r.trace(pair.Val, path[1:])
		case strings.HasPrefix(pair.Key, "$"):
			return r.traceCall(&gojq.Func{Name: pair.Key}, path[1:])
		default:
			return origin{passed, path}
		}
	}
	return origin{kind: absent}
}

func (r *reading) traceCall(f *gojq.Func, path []string) origin {
	isVariable := strings.HasPrefix(f.Name, "$")
	switch {
	case r.own[f.Name] && isVariable:
		return origin{kind: unknown}
	case r.own[f.Name]:
	case isVariable || f.Name == "fromjson":
		return origin{kind: computed}
	case f.Name == "select":
		return origin{passed, path}
	case f.Name == "empty" || f.Name == "error" || f.Name == "halt":
		return origin{kind: absent}
	case f.Name == "del":
		return r.traceUpdate(f.Args[0], path, func(_, _ []string) origin { return origin{kind: absent} })
	}
	return made(path)
}

// indexName returns the name in .a, ."a" or .["a"].
func indexName(index *gojq.Index) string {
	switch {
	case index == nil || index.IsSlice:
		return anyName
	case index.Name != "":
		return index.Name
	case index.Start != nil && index.Start.Term != nil && index.Start.Term.Format == "" && index.Start.Term.SuffixList == nil:
		return plainString(index.Start.Term.Str)
	}
	return plainString(index.Str)
}

func keyName(pair *gojq.ObjectKeyVal) string {
	name, isVariable := strings.CutPrefix(pair.Key, "$")
	switch {
	case name == "":
		return plainString(pair.KeyString)
	case isVariable && pair.Val != nil:
		return anyName
	}
	return name
}

func plainString(s *gojq.String) string {
	if s == nil || len(s.Queries) > 0 || s.Format != "" {
		return anyName
	}
	return s.Str
}
