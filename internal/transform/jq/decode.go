package jq

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel/internal/format/jsonrow"
)

// A decoder turns JSON into the values that gojq works on. Numbers stay text
// until the program computes with them, which keeps their digits. As in jq, the
// last of two fields with one name wins.
type decoder struct {
	text  string         // the one copy of the input, of which strings and numbers are slices
	at    int            // how much of it has been read
	row   map[string]any // the outermost object, reused by the next decode
	names []string       // its fields, in the input's order
	// stop ends a decode halfway, since a value can take fifty times the memory of its text.
	stop context.Context
}

// decode validates data first, so the methods below need check nothing.
// Once ctx has ended, the value may lack parts.
func (d *decoder) decode(ctx context.Context, data []byte) (any, error) {
	if !jsonrow.Valid(data) {
		return nil, fmt.Errorf("the value is not JSON, which the transform needs: %s", jsonrow.Flaw(data))
	}
	d.text, d.at, d.names, d.stop = string(data), 0, d.names[:0], ctx
	if d.peek() != '{' {
		return d.value(), nil
	}
	if clear(d.row); d.row == nil {
		d.row = map[string]any{}
	}
	return d.object(d.row, true), nil
}

// isInput reports whether v is the very object that was last decoded. gojq
// copies what it changes, so such an object is as it was read.
func (d *decoder) isInput(v any) bool {
	_, isObject := v.(map[string]any)
	return isObject && reflect.ValueOf(v).UnsafePointer() == reflect.ValueOf(d.row).UnsafePointer()
}

// peek moves to the next value or closing bracket, and returns its first byte.
func (d *decoder) peek() byte {
	for ; ; d.at++ {
		if c := d.text[d.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
}

var endsLiteral = [256]bool{',': true, ']': true, '}': true, ' ': true, '\t': true, '\r': true, '\n': true}

func (d *decoder) value() any {
	switch d.peek() {
	case '{':
		return d.object(map[string]any{}, false)
	case '[':
		return d.array()
	case '"':
		return d.string()
	}
	start, end := d.at, d.at
	for end < len(d.text) && !endsLiteral[d.text[end]] {
		end++
	}
	switch d.at = end; d.text[start] {
	case 'n':
		return nil
	case 't', 'f':
		return d.text[start] == 't'
	}
	return json.Number(d.text[start:end])
}

func (d *decoder) string() string {
	rest := d.text[d.at:]
	end := 1 + strings.IndexByte(rest[1:], '"')
	if strings.IndexByte(rest[:end], '\\') < 0 {
		d.at += end + 1
		return rest[1:end]
	}
	for end = 1; rest[end] != '"'; end++ {
		if rest[end] == '\\' {
			end++
		}
	}
	d.at += end + 1
	unquoted, _ := jsontext.AppendUnquote(nil, rest[:end+1]) // it is valid
	return string(unquoted)
}

func (d *decoder) object(object map[string]any, outermost bool) map[string]any {
	for d.at++; d.stop.Err() == nil && d.peek() != '}'; {
		name := d.string()
		if object[name] = d.value(); outermost && len(object) > len(d.names) {
			d.names = append(d.names, name)
		}
	}
	d.at++
	return object
}

func (d *decoder) array() []any {
	array := []any{}
	for d.at++; d.stop.Err() == nil && d.peek() != ']'; {
		array = append(array, d.value())
	}
	d.at++
	return array
}
