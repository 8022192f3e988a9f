package jq

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/reel/reel/internal/limit"
)

// Some instructions, such as "x" * 1e9 and .[3e8] = 1, make a huge value of a small
// one, and no watch can stop them halfway. A guard looks at their operands first.
var guards = []gojq.CompilerOption{
	gojq.WithFunction("_guard_factors", 2, 2, guardFactors),
	gojq.WithFunction("_guard_path", 0, 0, guardPath),
	gojq.WithFunction("_guard_text", 0, 1, guardText),
	gojq.WithFunction("_guard_matrix", 0, 0, guardMatrix),
}

var guardedBuiltins = slices.Concat(
	[]override{
		{"_multiply", "(l; r)", "_guard_factors(l; r) | .[0] * .[1]"}, // which gojq calls for *=
		{"setpath", "(p; v)", "BUILTIN(p | _guard_path; v)"},
		{"pick", "(f)", "BUILTIN(getpath(path(f) | _guard_path))"},
		{"fromstream", "(f)", "BUILTIN(f | (.[0] | _guard_path | empty), .)"},
		{"join", "(s)", "s as $s | _guard_text($s) | BUILTIN($s)"},
		{"transpose", "", "_guard_matrix | BUILTIN"},
	},
	// An array can hold one long value many times at the cost of one. These spell each out.
	alike("", "_guard_text | BUILTIN", "add", "flatten", "tojson", "tostring", "_tocsv", "_totsv", "_tosh", "_tohtml", "_touri", "_tobase64"),
	alike("(f)", "_guard_text | BUILTIN(f)", "flatten", "format"),
)

// withGuardedOperators sends products and assignments through their guards.
func withGuardedOperators(query *gojq.Query) *gojq.Query {
	each(reflect.ValueOf(query), func(q *gojq.Query) {
		switch {
		case q.Op == gojq.OpMul:
			*q = gojq.Query{FuncDefs: q.FuncDefs, Term: call("_multiply", q.Left, q.Right).Term}
		case isAssignment(q.Op) && mayIndexArrays(q.Left):
			q.Left = call("getpath", &gojq.Query{Left: call("path", q.Left), Op: gojq.OpPipe, Right: call("_guard_path")})
		}
	})
	return query
}

// mayIndexArrays reports whether a path expression has more in it than names and .[].
func mayIndexArrays(path *gojq.Query) (may bool) {
	each(reflect.ValueOf(path), func(index *gojq.Index) { may = may || index.Start != nil })
	each(reflect.ValueOf(path), func(*gojq.Func) { may = true })
	return may
}

var (
	errLongRepeat = fmt.Errorf("* would repeat a string past the limit of %s", limit.Size(limit.Record))
	errLongText   = fmt.Errorf("the value would be spelled out past the limit of %s", limit.Size(limit.Record))
	errLongArray  = fmt.Errorf("an array would grow past the limit of %s of memory", limit.Size(limit.JQMemory))
)

// mostElements is how many of an array's elements, of two words each, take half of
// a record's memory. The array is copied whenever it grows.
const mostElements = limit.JQMemory / 16 / 2

// guardFactors returns its two arguments as an array, unless their product is too long a string.
func guardFactors(_ any, factors []any) any {
	for i, factor := range factors {
		text, _ := factor.(string)
		if times, ok := gojq.ToInt(factors[1-i]); text != "" && ok && times > limit.Record/len(text) {
			return errLongRepeat
		}
	}
	return []any{factors[0], factors[1]}
}

// guardPath returns a path, unless to set it could make too long arrays.
func guardPath(path any, _ []any) any {
	steps, _ := path.([]any)
	room := mostElements
	for _, step := range steps {
		index, _ := gojq.ToInt(step)
		if room -= max(index, 0); room < 0 {
			return errLongArray
		}
	}
	return path
}

// guardText returns v, unless its text is too long, with any separator between its elements.
func guardText(v any, separator []any) any {
	room := limit.Record
	if array, ok := v.([]any); ok && len(separator) > 0 {
		text, _ := separator[0].(string)
		room -= len(text) * max(len(array)-1, 0)
	}
	if roomAfter(v, room) < 0 {
		return errLongText
	}
	return v
}

// roomAfter takes from room no more than the length of v's text, and gives up below zero.
func roomAfter(v any, room int) int {
	switch v := v.(type) {
	case string:
		return room - max(len(v), 1)
	case json.Number:
		return room - len(v)
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfter(v[i], room)
		}
	case map[string]any:
		for name, value := range v {
			if room = roomAfter(value, room-len(name)); room < 0 {
				break
			}
		}
	}
	return room - 1
}

// guardMatrix returns an array of rows, unless it is too large once all are padded to the longest.
func guardMatrix(v any, _ []any) any {
	rows, _ := v.([]any)
	for _, row := range rows {
		if row, _ := row.([]any); len(row) > mostElements/len(rows) {
			return errLongArray
		}
	}
	return v
}
