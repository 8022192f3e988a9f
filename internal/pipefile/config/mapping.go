package config

import (
	"errors"
	"fmt"

	"github.com/goccy/go-yaml/ast"
)

// A Mapping is a setting whose names are the user's own, such as those of columns.
// It is given its entries in the file's order.
type Mapping interface {
	Set(name, value string) error
}

func (s Section) decodeMapping(e entry, into Mapping) error {
	mapping, ok := e.value.(*ast.MappingNode)
	if !ok {
		return errors.New("expected one `name: value` a line, or {a: x, b: y}")
	}
	setting := s.qualify(e.key)
	for _, pair := range mapping.Values {
		if pair.Value.Type() == ast.NullType {
			return s.doc.errorf(lineOf(pair.Key), "%s: a name has no value: write `name: value`, and put \"quotes\" around a value that holds a comma", setting)
		}
	}
	for _, pair := range mapping.Values {
		value, err := s.doc.resolve(pair.Value)
		if err != nil {
			return err
		}
		name := pair.Key.GetToken().Value
		text, err := s.doc.scalar(value, nil)
		if err == nil {
			err = into.Set(name, text)
		}
		if err != nil {
			return &Error{Path: s.doc.path, Line: lineOf(pair.Key), Err: fmt.Errorf("%s.%.64s: %w", setting, name, err)}
		}
		s.doc.mappings[setting] = append(s.doc.mappings[setting], name, text)
	}
	return nil
}
