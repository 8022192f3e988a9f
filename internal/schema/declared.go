package schema

import (
	"errors"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// Declared applies the setting columns to records. It serves one goroutine at a time.
type Declared struct {
	columns  reel.Columns
	converts []Converter
	overlaid Cache[*reel.Schema]
	parser   jsonrow.Parser
	text     []byte
}

// Declare returns what applies the columns, of which there may be none.
func Declare(columns reel.Columns) *Declared {
	d := &Declared{columns: slices.Clone(columns)}
	for i := range d.columns {
		d.converts = append(d.converts, Exact(&d.columns[i]))
	}
	return d
}

// Over returns the schema s, which may be nil, with the declared types in the place of
// its own. A declared column that s lacks comes last.
func (d *Declared) Over(s *reel.Schema) *reel.Schema {
	if len(d.columns) == 0 {
		return s
	}
	return d.overlaid.Get(s, d.overlay)
}

func (d *Declared) overlay(s *reel.Schema) *reel.Schema {
	var over reel.Schema
	if s != nil {
		over = *s
		over.Columns = slices.Clone(s.Columns)
	}
	for _, c := range d.columns {
		if own := over.Columns.Find(c.Name); own != nil {
			c.Key, c.NotNull = own.Key, c.NotNull || own.NotNull
			if fits(&c, own.Default) {
				c.Default = own.Default
			}
			*own = c
		} else {
			over.Columns = append(over.Columns, c)
		}
	}
	return over.Shared()
}

// fits reports whether some JSON is one value of a column's type.
func fits(c *reel.Column, json string) bool {
	values, err := new(jsonrow.Parser).Array([]byte("[" + json + "]"))
	if err != nil || len(values) != 1 {
		return false
	}
	_, err = Exact(c)(nil, &values[0].Value)
	return err == nil
}

// Check says which field of a value does not fit its declared type, if any. A tombstone has none.
func (d *Declared) Check(value []byte) (field string, err error) {
	if len(d.columns) == 0 || value == nil {
		return "", nil
	}
	fields, err := d.parser.Object(value)
	for i := range fields {
		f := &fields[i]
		place := slices.IndexFunc(d.columns, func(c reel.Column) bool { return c.Name == string(f.Name) })
		if place < 0 || f.Kind == jsonrow.Null {
			continue
		}
		if d.text, err = d.converts[place](d.text[:0], &f.Value); err != nil {
			return string(f.Name), Misfit(&f.Value, d.columns[place].TypeName(), err)
		}
	}
	return "", err
}

var (
	errNotUUIDText  = errors.New("it is not a UUID like 123e4567-e89b-12d3-a456-426614174000")
	errTooManyBytes = errors.New("it has too many bytes")
)

// Exact returns the converter that takes just the values of a column's type, with its sizes.
func Exact(c *reel.Column) Converter {
	switch {
	case c.Type == reel.TypeInteger:
		most := uint64(1)<<(bitsOf(c)-1) - 1
		return Between(-int64(most)-1, most) //nolint:gosec // it has at most 63 bits
	case c.Type == reel.TypeFloat:
		return Float(bitsOf(c))
	case c.Type == reel.TypeText:
		return Text(c.Width)
	case c.Type == reel.TypeBytes && c.Width > 0:
		return atMostBytes(c.Width)
	case c.Type == reel.TypeTime:
		return Clock(false, c.SecondPlaces())
	case c.Type == reel.TypeTimestamp, c.Type == reel.TypeTimestampTZ:
		return Timestamp(c.SecondPlaces())
	case c.Type == reel.TypeUUID:
		return convertUUID
	case c.Type == reel.TypeArray, c.Type == reel.TypeRecord:
		return nested(c)
	}
	return Standard(*c)
}

func bitsOf(c *reel.Column) int {
	if c.Width == 0 {
		return 64
	}
	return c.Width
}

func atMostBytes(most int) Converter {
	convert := bytesConverter()
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		digits, err := convert(dst, v)
		if err == nil && len(digits)-len(dst) > 2*most {
			return nil, errTooManyBytes
		}
		return digits, err
	}
}

func convertUUID(dst []byte, v *jsonrow.Value) ([]byte, error) {
	const form = "00000000-0000-0000-0000-000000000000"
	if len(v.Text) != len(form) {
		return nil, errNotUUIDText
	}
	for i, c := range v.Text {
		if isHex := isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f'; form[i] == '-' && c != '-' || form[i] != '-' && !isHex {
			return nil, errNotUUIDText
		}
	}
	return append(dst, v.Text...), nil
}

// nested converts an array or a record to its own JSON, once each member fits its type.
// An array may hold arrays of its element, as PostgreSQL's do.
func nested(c *reel.Column) Converter {
	var parser jsonrow.Parser
	split, members := parser.Object, c.Fields
	if c.Type == reel.TypeArray {
		if split, members = parser.Array, nil; c.Element != nil {
			members = reel.Columns{*c.Element}
			members[0].Name = ""
		}
	}
	converts := make([]Converter, len(members))
	for i := range members {
		converts[i] = Exact(&members[i])
	}
	var inner Converter
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		fields, err := split(v.Raw)
		for i := 0; i < len(fields) && err == nil; i++ {
			f := &fields[i]
			switch place := slices.IndexFunc(members, func(m reel.Column) bool { return m.Name == string(f.Name) }); {
			case place < 0 || f.Kind == jsonrow.Null:
			case c.Type == reel.TypeArray && f.Kind == jsonrow.Array && members[0].Type != reel.TypeArray:
				if inner == nil {
					inner = nested(c)
				}
				_, err = inner(dst, &f.Value)
			default:
				if _, err = converts[place](dst, &f.Value); err != nil {
					err = Misfit(&f.Value, members[place].TypeName(), err)
				}
			}
		}
		if err != nil {
			return nil, err
		}
		return append(dst, v.Raw...), nil
	}
}
