package postgres

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var quotedEscapes = [256]byte{'"': '"', '\\': '\\'}

// appendQuoted writes a part of an array, a range or a composite.
func appendQuoted(dst, text []byte) []byte {
	return append(sqlsink.AppendEscaped(append(dst, '"'), text, '\\', &quotedEscapes), '"')
}

// An arrayConverter turns a JSON array into PostgreSQL's text for an array.
type arrayConverter struct {
	element   schema.Converter
	literal   *literalConverter
	flat      bool // an inner array is an element, not a dimension
	delimiter string
	parsers   [6]jsonrow.Parser // one for each dimension that the server allows
	text      []byte
	level     level
}

// A level is how deep the elements of an array lie, or 0 before the first. Servers
// before 17 make another array, even an empty one, of elements at several depths.
type level int

var errRagged = errors.New("its elements are not all nested equally deep")

func (l *level) admits(depth int) bool {
	*l = cmp.Or(*l, level(depth))
	return *l == level(depth)
}

func newArrayConverter(t *valueType) *arrayConverter {
	element := t.parts[0].beneath()
	return &arrayConverter{
		element: element.converter(), literal: newLiteralConverter(t), delimiter: element.delimiter,
		flat: element.base == "json" || element.base == "jsonb" || element.kind == arrayKind,
	}
}

func (a *arrayConverter) convert(dst []byte, v *jsonrow.Value) ([]byte, error) {
	if v.Kind == jsonrow.String {
		return a.literal.convert(dst, v)
	}
	a.level = 0
	return a.appendDimension(dst, v.Raw, 0)
}

func (a *arrayConverter) appendDimension(dst, array []byte, depth int) (_ []byte, rounding error) {
	if depth == len(a.parsers) {
		return nil, errors.New("it has more than 6 dimensions")
	}
	elements, err := a.parsers[depth].Array(array)
	switch {
	case err != nil:
		return nil, err
	case depth > 0 && len(elements) == 0:
		return nil, errors.New("an array cannot hold empty arrays")
	}
	dst = append(dst, '{')
	for i := range elements {
		if i > 0 {
			dst = append(dst, a.delimiter...)
		}
		switch v := &elements[i].Value; {
		case v.Kind == jsonrow.Array && !a.flat:
			dst, err = a.appendDimension(dst, v.Raw, depth+1)
		case !a.level.admits(depth + 1):
			return nil, errRagged
		case v.Kind == jsonrow.Null:
			dst = append(dst, "NULL"...)
		default:
			a.text, err = a.element(a.text[:0], v)
			dst = appendQuoted(dst, a.text)
		}
		if schema.Fails(err) {
			return nil, err
		}
		rounding = cmp.Or(rounding, err)
	}
	return append(dst, '}'), rounding
}

// A literalConverter takes the server's own text for an array, a range or a
// composite, such as {1,2}, [1,2) or (1,a), and converts each value in it. Whether
// the whole is well formed is for the server to say.
type literalConverter struct {
	kind       string
	marks      string // what stands between the values
	parts      []schema.Converter
	part, text []byte
}

func newLiteralConverter(t *valueType) *literalConverter {
	l := &literalConverter{kind: t.kind, marks: map[string]string{rangeKind: "[](),", multirangeKind: "{}[](),", compositeKind: "(),"}[t.kind]}
	if t.kind == arrayKind {
		l.marks = "{}" + t.parts[0].beneath().delimiter
	}
	for _, part := range t.parts {
		switch part.beneath().base {
		case "bool", "bytea", "json", "jsonb": // whose text there is not their JSON form
			l.parts = append(l.parts, schema.Text(0))
		default:
			l.parts = append(l.parts, part.converter())
		}
	}
	return l
}

func (l *literalConverter) convert(dst []byte, v *jsonrow.Value) (_ []byte, rounding error) {
	rest, field, open := v.Text, 0, false
	depth, elements := 0, level(0)
	for len(rest) > 0 {
		if mark := rest[0]; !open || strings.IndexByte(l.marks, mark) >= 0 {
			open = l.opens(mark, open)
			switch {
			case mark == ',' && l.kind == compositeKind:
				field++
			case mark == '{':
				depth++
			case mark == '}':
				depth--
			}
			dst, rest = append(dst, mark), rest[1:]
			continue
		}
		raw := l.cutPart(rest)
		rest = rest[len(raw):]
		bare := bytes.TrimSpace(raw)
		if l.kind == arrayKind && len(bare) > 0 && !elements.admits(depth) {
			return nil, errRagged
		}
		if field >= len(l.parts) || l.kind == arrayKind && (len(bare) == 0 || bytes.EqualFold(bare, []byte("NULL"))) {
			dst = append(dst, raw...)
			continue
		}
		var err error
		if l.text, err = l.parts[field](l.text[:0], &jsonrow.Value{Kind: jsonrow.String, Raw: l.part, Text: l.part}); schema.Fails(err) {
			return nil, err
		}
		dst, rounding = appendQuoted(dst, l.text), cmp.Or(rounding, err)
	}
	return dst, rounding
}

// opens reports whether values may follow a byte. They do not in "empty", in an
// array's bounds, or between the ranges of a multirange.
func (l *literalConverter) opens(mark byte, open bool) bool {
	if l.kind == arrayKind {
		return open || mark == '{'
	}
	return mark == '[' || mark == '(' || open && mark == ','
}

// cutPart returns the value that text starts with, and leaves it in l.part without
// its quotes and escapes. It drops the white space around it where the server does.
func (l *literalConverter) cutPart(text []byte) (raw []byte) {
	const whiteSpace = " \t\n\r\v\f"
	l.part = l.part[:0]
	i, quoted, kept := 0, false, 0
	for ; i < len(text) && (quoted || strings.IndexByte(l.marks, text[i]) < 0); i++ {
		escaped := i+1 < len(text) && (text[i] == '\\' || quoted && text[i] == '"' && text[i+1] == '"' && l.kind != arrayKind)
		switch {
		case escaped:
			i++
		case text[i] == '"':
			quoted = !quoted
			continue
		case !quoted && l.kind != compositeKind && strings.IndexByte(whiteSpace, text[i]) >= 0:
			if len(l.part) > 0 {
				l.part = append(l.part, text[i])
			}
			continue
		}
		l.part = append(l.part, text[i])
		kept = len(l.part)
	}
	l.part = l.part[:kept]
	return text[:i]
}
