package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel/internal/format/jsonrow"
)

// A decoder turns JSON into the values that gojq works on. Numbers stay text
// until the program computes with them, which keeps their digits. As in jq, the
// last of two fields with one name wins.
type decoder struct {
	input   bytes.Buffer
	tokens  jsontext.Decoder
	data    []byte
	text    string         // the one copy of the input, of which strings and numbers are slices
	escapes bool           // whether it has any
	row     map[string]any // the outermost object, reused by the next decode
	names   []string       // its fields, in the input's order
	values  []any          // and their values
	// stop ends a decode halfway, since a value can take fifty times the memory of its text.
	stop context.Context
	err  error
}

var allowRepeatedNames = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// decode returns the value of data. Once ctx has ended, it may lack parts.
func (d *decoder) decode(ctx context.Context, data []byte) (v any, _ error) {
	d.input, d.data = *bytes.NewBuffer(data), data
	d.tokens.Reset(&d.input, allowRepeatedNames...)
	d.text, d.names, d.values, d.stop, d.err = string(data), d.names[:0], d.values[:0], ctx, nil
	d.escapes = bytes.IndexByte(data, '\\') >= 0
	if clear(d.row); d.row == nil {
		d.row = map[string]any{}
	}
	if token := d.next(); token == "{" {
		v = d.object(d.row, true)
	} else {
		v = d.value(token)
	}
	if ctx.Err() == nil && (d.err != nil || strings.TrimLeft(d.text[d.tokens.InputOffset():], " \t\r\n") != "") {
		return nil, fmt.Errorf("the value is not JSON, which the transform needs: %s", jsonrow.Flaw(data))
	}
	return v, nil
}

// forget leaves the decoder with a row that has no fields.
func (d *decoder) forget() { d.names, d.values = d.names[:0], d.values[:0]; clear(d.row) }

// isInput reports whether v is the very object that was last decoded. gojq
// copies what it changes, so such an object is as it was read.
func (d *decoder) isInput(v any) bool {
	return same(v, d.row)
}

// next returns the text of the next token. After an error it returns null.
func (d *decoder) next() string {
	start := int(d.tokens.InputOffset())
	if _, err := d.tokens.ReadToken(); err != nil {
		d.err = err
		return "null"
	}
	for d.text[start] <= ' ' || d.text[start] == ',' || d.text[start] == ':' {
		start++
	}
	return d.text[start:d.tokens.InputOffset()]
}

// value returns the value that starts with a token.
func (d *decoder) value(token string) any {
	switch token[0] {
	case '{':
		return d.object(map[string]any{}, false)
	case '[':
		return d.array()
	case '"':
		return d.unquote(token)
	case 'n':
		return nil
	case 't', 'f':
		return token[0] == 't'
	}
	return json.Number(token)
}

func (d *decoder) unquote(token string) string {
	if !d.escapes || strings.IndexByte(token, '\\') < 0 {
		return token[1 : len(token)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, token) // it is valid
	return string(text)
}

func (d *decoder) going() bool {
	const soonOver = 4 << 10
	return d.err == nil && (len(d.text) < soonOver || d.stop.Err() == nil)
}

func (d *decoder) object(object map[string]any, outermost bool) map[string]any {
	repeated := false
	for token := d.next(); token != "}" && d.going(); token = d.next() {
		name, value := d.unquote(token), d.value(d.next())
		if object[name] = value; outermost && len(object) > len(d.names) {
			d.names, d.values = append(d.names, name), append(d.values, value)
		} else {
			repeated = outermost
		}
	}
	for i := 0; repeated && i < len(d.names); i++ {
		d.values[i] = object[d.names[i]]
	}
	return object
}

func (d *decoder) array() []any {
	array := []any{}
	for token := d.next(); token != "]" && d.going(); token = d.next() {
		array = append(array, d.value(token))
	}
	return array
}
