package jq

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"

	"github.com/reel/reel/internal/limit"
)

var (
	errTooMuchOutput = fmt.Errorf("the transform makes more than the limit of %s of this one record, counting %d bytes extra for each output",
		limit.Size(limit.Record), limit.PerOutput)
	errTooDeep = fmt.Errorf("the transform makes a value that is nested deeper than the limit of %d levels", limit.Depth)
)

// An encoder appends gojq's values to one buffer, as JSON.
type encoder struct {
	buf    []byte
	end    int     // the length that buf may reach
	fields []field // a stack of the sorted fields of the objects being written
}

type field struct {
	name  string
	value any
}

// encode appends about room bytes at most. gojq's objects have no order, so an
// outermost one gets the fields named in order first, and then the others sorted:
// a row keeps its columns' order.
func (e *encoder) encode(v any, order []string, room int) error {
	e.end, e.fields = len(e.buf)+room, e.fields[:0]
	if object, ok := v.(map[string]any); ok {
		return e.object(object, order, 1)
	}
	return e.value(v, 0)
}

// written returns the fields of the object that was last encoded, in their order.
func (e *encoder) written(object map[string]any) []field { return e.fields[:len(object)] }

// since returns what has been appended to a buffer of that length. It stays as it is
// until the buffer is emptied.
func (e *encoder) since(length int) []byte { return e.buf[length:len(e.buf):len(e.buf)] }

// keep copies data to the buffer; nil stays nil and empty stays empty.
func (e *encoder) keep(data []byte) []byte {
	if len(data) == 0 {
		return data[:0:0]
	}
	e.buf = append(e.buf, data...)
	return e.since(len(e.buf) - len(data))
}

func (e *encoder) value(v any, depth int) error {
	if len(e.buf) > e.end {
		return errTooMuchOutput
	}
	switch v := v.(type) {
	case nil:
		e.buf = append(e.buf, "null"...)
	case bool:
		e.buf = strconv.AppendBool(e.buf, v)
	case int:
		e.buf = strconv.AppendInt(e.buf, int64(v), 10)
	case json.Number:
		e.buf = append(e.buf, v...)
	case string:
		return e.string(v)
	case []any:
		return e.array(v, depth+1)
	case map[string]any:
		return e.object(v, nil, depth+1)
	default:
		number, err := gojq.Marshal(v)
		e.buf = append(e.buf, number...)
		return err
	}
	return nil
}

func (e *encoder) string(s string) error {
	if len(e.buf)+len(s) > e.end {
		return errTooMuchOutput
	}
	// The only error is invalid UTF-8, which becomes U+FFFD, as in jq.
	e.buf, _ = jsontext.AppendQuote(e.buf, s)
	return nil
}

func (e *encoder) array(array []any, depth int) error {
	if depth > limit.Depth {
		return errTooDeep
	}
	e.buf = append(e.buf, '[')
	for i, item := range array {
		if i > 0 {
			e.buf = append(e.buf, ',')
		}
		if err := e.value(item, depth); err != nil {
			return err
		}
	}
	e.buf = append(e.buf, ']')
	return nil
}

func (e *encoder) object(object map[string]any, order []string, depth int) error {
	if depth > limit.Depth {
		return errTooDeep
	}
	first := len(e.fields)
	for _, name := range order {
		if value, ok := object[name]; ok {
			e.fields = append(e.fields, field{name, value})
		}
	}
	if ordered := len(e.fields); ordered-first < len(object) {
		for name, value := range object {
			if slices.Contains(order, name) {
				continue
			}
			if e.fields = append(e.fields, field{name, value}); len(e.fields)-first == len(object) {
				break
			}
		}
		slices.SortFunc(e.fields[ordered:], func(a, b field) int { return strings.Compare(a.name, b.name) })
	}
	e.buf = append(e.buf, '{')
	for i, f := range e.fields[first:] {
		if i > 0 {
			e.buf = append(e.buf, ',')
		}
		if err := e.string(f.name); err != nil {
			return err
		}
		e.buf = append(e.buf, ':')
		if err := e.value(f.value, depth); err != nil {
			return err
		}
	}
	e.buf, e.fields = append(e.buf, '}'), e.fields[:first]
	return nil
}
