// Package jsonrow validates JSON and slices the fields out of an object, with no
// map and no allocation, for sinks that turn records into rows.
package jsonrow

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel/internal/limit"
)

// Kind is the type of a JSON value.
type Kind byte

// The kinds. The zero Kind stands for no value at all.
const (
	Null   Kind = 'n'
	False  Kind = 'f'
	True   Kind = 't'
	Number Kind = '0'
	String Kind = '"'
	Object Kind = '{'
	Array  Kind = '['
)

// A Value is one valid JSON value.
type Value struct {
	Kind Kind
	// Raw is the value as it was written. Text is the same, except that a string
	// has lost its quotes and escapes.
	Raw, Text []byte
}

// A Field is a member of an object or, with no Name, an element of an array.
type Field struct {
	Name []byte
	Value
}

// A Parser holds the memory that parsing reuses. The zero Parser is ready.
// What it returns lasts until its next call, and may point into the input.
type Parser struct {
	input     bytes.Buffer
	decoder   jsontext.Decoder
	fields    []Field
	unescaped []byte
}

// A repeated name is valid JSON; whether it is ambiguous is the caller's to say.
var options = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// Valid reports whether all of data is one JSON value in valid UTF-8.
func Valid(data []byte) bool { return len(data) > 0 && jsontext.Value(data).IsValid(options...) }

// Flaw says what is wrong with data that is not [Valid]. It is no error to wrap,
// so that an input which ends early cannot be taken for a connection that did.
func Flaw(data []byte) string {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), options...)
	_, err := decoder.ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if strings.Contains(syntax.Err.Error(), "max depth") { // jsontext does not export this error
			return fmt.Sprintf("it is nested deeper than the limit of %d levels at offset %d", limit.Depth, syntax.ByteOffset)
		}
		return fmt.Sprintf("%s at offset %d", syntax.Err, syntax.ByteOffset)
	}
	if err != nil {
		return "it is empty"
	}
	return fmt.Sprintf("more text follows after offset %d", decoder.InputOffset())
}

// Object returns the fields of data in their order, repeated names included.
// It fails unless all of data is one JSON object in valid UTF-8, of at most [limit.Fields].
func (p *Parser) Object(data []byte) ([]Field, error) { return p.split(data, Object, limit.Fields) }

// Array is like [Parser.Object] for the elements of an array.
func (p *Parser) Array(data []byte) ([]Field, error) { return p.split(data, Array, limit.Elements) }

func (p *Parser) split(data []byte, container Kind, most int) ([]Field, error) {
	switch {
	case p.collect(data, container, most):
		return p.fields, nil
	case len(p.fields) > most:
		return nil, fmt.Errorf("too wide: it has more than the limit of %d members", most)
	case !Valid(data):
		return nil, fmt.Errorf("not valid JSON: %s", Flaw(data))
	case container == Array:
		return nil, errors.New("not a JSON array")
	}
	return nil, errors.New("not a JSON object")
}

// collect gathers the members, and reports whether all of data is such a container.
func (p *Parser) collect(data []byte, container Kind, most int) bool {
	// The decoder reads a bytes.Buffer in place and leaves its bytes alone.
	p.input = *bytes.NewBuffer(data)
	p.decoder.Reset(&p.input, options...)
	p.fields, p.unescaped = p.fields[:0], p.unescaped[:0]
	if opening, err := p.decoder.ReadToken(); err != nil || Kind(opening.Kind()) != container {
		return false
	}
	for next := p.decoder.PeekKind(); next != '}' && next != ']'; next = p.decoder.PeekKind() {
		if p.fields = append(p.fields, Field{}); len(p.fields) > most {
			return false
		}
		field := &p.fields[len(p.fields)-1]
		if container == Object {
			if p.read(data, &field.Value) != nil {
				return false
			}
			field.Name = field.Text
		}
		if p.read(data, &field.Value) != nil {
			return false
		}
	}
	_, err := p.decoder.ReadToken()
	return err == nil && len(bytes.TrimLeft(data[p.decoder.InputOffset():], " \t\r\n")) == 0
}

func (p *Parser) read(data []byte, v *Value) error {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return err
	}
	end := int(p.decoder.InputOffset())
	v.Kind = Kind(raw.Kind())
	v.Raw = data[end-len(raw) : end : end]
	v.Text = v.Raw
	if v.Kind != String {
		return nil
	}
	if bytes.IndexByte(v.Raw, '\\') < 0 {
		v.Text = v.Raw[1 : len(v.Raw)-1]
		return nil
	}
	start := len(p.unescaped)
	p.unescaped, err = jsontext.AppendUnquote(p.unescaped, v.Raw)
	v.Text = p.unescaped[start:]
	return err
}
