// Package sqlvars puts the values of variables in the place of each :name in a query.
//
// They go in as literals, since a query stands within many statements that take no
// parameters: a plan, a description, a subquery that Spark runs.
package sqlvars

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/quoting"
)

// BindAll returns a query and a copy of its setup with their variables bound. An error
// blames setup, or the query's setting. Without vars, nothing is taken for a variable.
func (d *Dialect) BindAll(setting, query string, setup []string, vars map[string]any) (_ string, _ []string, err error) {
	if setup = slices.Clone(setup); len(vars) == 0 {
		return query, setup, nil
	}
	if query, err = d.bind(query, vars); err != nil {
		return "", nil, blame.Setting(setting, "%w", err)
	}
	for i := range setup {
		if setup[i], err = d.bind(setup[i], vars); err != nil {
			return "", nil, blame.Setting("setup", "statement %d: %w", i+1, err)
		}
	}
	return query, setup, nil
}

// token matches a cast, a variable, a word or a sign, in code whose literals are quotes alone.
var token = regexp.MustCompile(`::+|:[A-Za-z_][\w$\x{80}-\x{10ffff}]*|[\w$\x{80}-\x{10ffff}]+|'+|\S`)

// A bracket is what an opening ( or [ holds.
type bracket int

const (
	expression bracket = iota
	list               // the values of IN or ARRAY
	subscript          // in which a colon makes a slice
)

func (d *Dialect) bind(text string, vars map[string]any) (string, error) {
	if d.inert != nil && (strings.Contains(text, `\'`) || strings.Contains(text, `\"`)) {
		d = new(*d)
		d.text = d.inert
	}
	code := quoting.Code(d.language, text)
	places := token.FindAllStringIndex(code, -1)
	at := func(i int) string {
		if i < 0 || i >= len(places) {
			return " "
		}
		return code[places[i][0]:places[i][1]]
	}
	var bound strings.Builder
	open, done := []bracket{expression}, 0
	for i, place := range places {
		t, before, within := at(i), at(i-1), open[len(open)-1]
		switch {
		case t == "(" && strings.EqualFold(before, "in"), t == "[" && (strings.EqualFold(before, "array") || within == list && !endsOperand(before)):
			open = append(open, list)
		case t == "(":
			open = append(open, expression)
		case t == "[":
			open = append(open, subscript)
		case t == ")" || t == "]":
			open = open[:max(1, len(open)-1)]
		case len(t) < 2 || t[0] != ':' || t[1] == ':':
		case within == subscript && d.hasSlices && (before == "[" || endsOperand(before)):
		case endsOperand(before) && places[i-1][1] == place[0]: // as in struct<a:int> and JSON_OBJECT('a':b)
		default:
			value, known := vars[t[1:]]
			if !known {
				return "", fmt.Errorf("%.64s is not among the vars, which are %s", t, strings.Join(slices.Sorted(maps.Keys(vars)), ", "))
			}
			literal, err := d.literal(value, within == list && strings.Contains("([,", before) && strings.Contains(")],", at(i+1)))
			if err != nil {
				return "", fmt.Errorf("%s %w", t, err)
			}
			bound.WriteString(text[done:place[0]] + " " + literal + " ")
			done = place[1]
		}
	}
	return bound.String() + text[done:], nil
}

var endsOperand = regexp.MustCompile(`[\w$\x{80}-\x{10ffff}')\]]$`).MatchString

// literal spells a value. Where it is an item of a list, an array is its elements.
// Elsewhere an array or an object is its JSON, as text.
func (d *Dialect) literal(value any, isItem bool) (string, error) {
	if text, isText := value.(string); isText {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return "", errors.New("must be UTF-8 text without a NUL character")
		}
		return d.text(text), nil
	}
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("is no value that JSON has: %w", err)
	}
	text, decoder := strings.TrimSpace(buffer.String()), json.NewDecoder(&buffer)
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return "", err
	}
	switch plain := plain.(type) {
	case string:
		return d.literal(plain, false)
	case []any:
		if isItem {
			return d.items(plain)
		}
		return d.text(text), nil
	case map[string]any:
		return d.text(text), nil
	}
	if text[0] == '-' && !d.valuesOnly {
		return "(" + text + ")", nil // or a cast would come before the sign
	}
	return text, nil
}

func (d *Dialect) items(values []any) (_ string, err error) {
	if len(values) == 0 {
		return "", errors.New("is an empty list, which a query cannot hold: give it a value")
	}
	items := make([]string, len(values))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = d.literal(values[i], false)
	}
	return strings.Join(items, ", "), err
}
