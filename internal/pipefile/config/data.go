package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/reel/reel/internal/limit"
)

// Data is a setting whose names are the user's own, and whose values are any that JSON
// has: nil, a bool, a json.Number, a string, a []any or a map[string]any.
type Data interface {
	SetValue(name string, value any) error
}

func (s Section) decodeData(e entry, into Data) error {
	mapping, ok := e.value.(*ast.MappingNode)
	if !ok {
		return errors.New("expected one `name: value` a line, or {a: x, b: y}")
	}
	setting, all := s.qualify(e.key), map[string]any{}
	for _, pair := range mapping.Values {
		name, err := s.doc.addMember(all, pair, 0)
		if err == nil {
			err = into.SetValue(name, all[name])
		}
		if errors.As(err, new(*Error)) {
			return err
		} else if err != nil {
			return s.doc.errorf(lineOf(pair.Key), "%s: %w", setting, err)
		}
	}
	text, err := json.Marshal(all)
	s.doc.mappings[setting] = []string{string(text)}
	return err
}

func (d *document) addMember(object map[string]any, pair *ast.MappingValueNode, depth int) (name string, err error) {
	switch pair.Key.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.NullNode:
		name = pair.Key.GetToken().Value
	default:
		return "", errors.New("a name must be plain text: merge keys (<<), aliases and tags are not supported there")
	}
	if _, known := object[name]; known {
		return "", errors.New("a name is set twice: remove one")
	}
	d.text += len(name)
	object[name], err = d.value(pair.Value, depth)
	return name, err
}

// deepestValue ends a value that holds its own alias.
const deepestValue = 100

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

// value keeps a number's digits. A variable expands to text, whatever it holds.
func (d *document) value(node ast.Node, depth int) (_ any, err error) {
	if node, err = d.resolve(node); err != nil {
		return nil, err
	}
	// Each value counts, or aliases could multiply empty ones without end.
	if d.text += len("[],"); d.text > limit.PipelineValues {
		return nil, errTooMuchText
	} else if depth > deepestValue {
		return nil, fmt.Errorf("the value is nested more than %d deep", deepestValue)
	}
	switch n := node.(type) {
	case *ast.NullNode:
		return nil, nil
	case *ast.BoolNode:
		return n.Value, nil
	case *ast.SequenceNode:
		list := make([]any, len(n.Values))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = d.value(n.Values[i], depth+1)
		}
		return list, err
	case *ast.MappingNode:
		object := map[string]any{}
		for i := 0; i < len(n.Values) && err == nil; i++ {
			_, err = d.addMember(object, n.Values[i], depth+1)
		}
		return object, err
	}
	text, err := d.scalar(node, nil)
	written := node.GetToken()
	switch isText := node.Type() == ast.StringType || node.Type() == ast.LiteralType; {
	case err != nil:
		return nil, err
	case (!isText || written.Type == token.StringType) && jsonNumber.MatchString(written.Value):
		return json.Number(text), nil
	case !isText || written.Type == token.StringType && strings.Trim(written.Value, "0123456789") == "":
		return nil, errors.New("write this number as JSON does, with no leading zero, + or _, or put 'quotes' around it if it is text")
	case !utf8.ValidString(text):
		return nil, errors.New("an environment variable in the value is not UTF-8 text")
	}
	return text, nil
}
