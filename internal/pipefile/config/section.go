package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-yaml/ast"
)

// A Section is a group of settings that is yet to be decoded, for a caller that
// must look at one setting to know the type of the others.
type Section struct {
	doc     *document
	name    string // such as "source.tls"; empty for the top level
	line    int
	entries []entry
}

type entry struct {
	key   string
	line  int
	value ast.Node
}

// plainName matches the keys that are safe to repeat. A mistyped line can turn a
// URL, password and all, into a key.
var plainName = regexp.MustCompile(`^[\pL\pZ_.-]+$`)

func (d *document) section(name string, line int, node ast.Node) (Section, error) {
	s := Section{doc: d, name: name, line: line}
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		return s, s.Errorf("", "expected settings here, one `name: value` a line")
	}
	for _, pair := range mapping.Values {
		e := entry{key: pair.Key.GetToken().Value, line: lineOf(pair.Key)}
		if pair.Key.IsMergeKey() {
			return s, d.errorf(e.line, "merge keys (<<) are not supported: write the settings out")
		}
		if !plainName.MatchString(e.key) || utf8.RuneCountInString(e.key) > 30 {
			return s, d.errorf(e.line, "this is not the name of a setting: write `name: value`, with a space after the colon")
		}
		if first, found := s.find(e.key); found {
			return s, d.errorf(e.line, "%s is set twice, here and on line %d: remove one", s.qualify(e.key), first.line)
		}
		var err error
		if e.value, err = d.resolve(pair.Value); err != nil {
			return s, err
		}
		s.entries = append(s.entries, e)
	}
	return s, nil
}

// resolve looks through an anchor or alias. It copies nothing, and decoding goes
// only as deep as the settings' types do, so aliases cannot multiply.
func (d *document) resolve(node ast.Node) (ast.Node, error) {
	line := lineOf(node)
	switch n := node.(type) {
	case *ast.AnchorNode:
		node = n.Value
	case *ast.AliasNode:
		node = d.anchors[n.Value.GetToken().Value]
	}
	switch node.(type) {
	case nil, *ast.AliasNode, *ast.AnchorNode:
		return nil, d.errorf(line, "this alias names no value: put 'quotes' around a value that starts with * or &")
	case *ast.TagNode:
		return nil, d.errorf(line, "YAML tags are not supported: put 'quotes' around a value that starts with !")
	}
	return node, nil
}

func (s Section) find(key string) (entry, bool) {
	for _, e := range s.entries {
		if e.key == key {
			return e, true
		}
	}
	return entry{}, false
}

func (s Section) qualify(key string) string { return strings.Trim(s.name+"."+key, ".") }

// Errorf returns an error about one setting, or about the section if key is empty.
func (s Section) Errorf(key, format string, args ...any) error {
	line := s.line
	if e, found := s.find(key); found {
		line = e.line
	}
	err := fmt.Errorf(format, args...)
	if name := s.qualify(key); name != "" {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return &Error{Path: s.doc.path, Line: line, Err: err}
}

// Group returns the settings under a key, of which there are none if it holds anything else.
func (s Section) Group(key string) Section {
	e, _ := s.find(key)
	group, err := s.doc.section(s.qualify(key), e.line, e.value)
	if err != nil {
		group.entries = nil // to decode it says what is wrong
	}
	return group
}

// IsGroup reports whether a key holds settings, though it be none.
func (s Section) IsGroup(key string) bool {
	e, found := s.find(key)
	return found && e.value.Type() == ast.MappingType
}

// Keys returns the names of the section's settings, in the file's order.
func (s Section) Keys() []string {
	keys := make([]string, len(s.entries))
	for i, e := range s.entries {
		keys[i] = e.key
	}
	return keys
}

// Unknown returns the error for a setting that is not among the known ones.
func (s Section) Unknown(key string, known []string) error {
	if name := Nearest(key, known); name != "" {
		return s.Errorf(key, "unknown setting: did you mean %s?", name)
	}
	return s.Errorf(key, "unknown setting: the settings here are %s", strings.Join(known, ", "))
}

// Nearest returns the known name that word is most likely a slip for, or "".
func Nearest(word string, known []string) string {
	nearest, least := "", max(2, len(word)/3)+1
	for _, name := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), name); d < least {
			nearest, least = name, d
		}
	}
	return nearest
}
