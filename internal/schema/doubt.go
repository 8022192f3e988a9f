package schema

import (
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

// A Doubter checks schemas whose rows another program may have changed. A sink takes a
// schema's word, and would store "007" as 7 if that called it an integer. The zero
// Doubter is ready. It serves one goroutine at a time.
type Doubter struct {
	row      jsonrow.Parser
	elements [6]jsonrow.Parser // by depth
	places   []byte
	decoded  []byte
	amended  map[*reel.Schema]map[string]*reel.Schema // by the places of the columns in doubt
	count    int
}

// Amend returns s, which may be nil, without the types of the row's fields that are not
// in their type's own form. Sizes do not count: a sink widens its column, or rejects.
func (d *Doubter) Amend(s *reel.Schema, row []byte) *reel.Schema {
	if s == nil || len(s.Columns) == 0 || row == nil {
		return s
	}
	fields, _ := d.row.Object(row) // what is no object has no field to bend
	d.places = d.places[:0]
	for i := range fields {
		f, place := &fields[i], i
		if i >= len(s.Columns) || s.Columns[i].Name != string(f.Name) {
			place = slices.IndexFunc(s.Columns, func(c reel.Column) bool { return c.Name == string(f.Name) })
		}
		if place >= 0 && !d.hasForm(&s.Columns[place], &f.Value, s.Zone != "", 0) {
			d.places = binary.BigEndian.AppendUint32(d.places, uint32(place))
		}
	}
	if len(d.places) == 0 {
		return s
	}
	if amended := d.amended[s][string(d.places)]; amended != nil {
		return amended
	}
	return d.untype(s)
}

func (d *Doubter) untype(s *reel.Schema) *reel.Schema {
	amended := *s
	amended.Columns = slices.Clone(s.Columns)
	for place := range slices.Chunk(d.places, 4) {
		c := &amended.Columns[binary.BigEndian.Uint32(place)]
		*c = reel.Column{Name: c.Name, Key: c.Key}
	}
	if d.count++; d.amended == nil || d.count > limit.Tables {
		d.amended, d.count = map[*reel.Schema]map[string]*reel.Schema{}, 1
	}
	if d.amended[s] == nil {
		d.amended[s] = map[string]*reel.Schema{}
	}
	shared := amended.Shared()
	d.amended[s][string(d.places)] = shared
	return shared
}

// hasForm reports whether v is written as a source writes the values of c's type.
func (d *Doubter) hasForm(c *reel.Column, v *jsonrow.Value, zoned bool, depth int) bool {
	isString := v.Kind == jsonrow.String
	switch {
	case v.Kind == jsonrow.Null, c.Type == "", c.Type == reel.TypeJSON:
		return true
	case IsNumber(c.Type) && isString:
		n, ok := parseNumber(v.Text)
		return c.Type == reel.TypeDecimal && ok && n.isPlain(v.Text) || c.Type != reel.TypeInteger && IsNonFinite(v.Text)
	case IsNumber(c.Type):
		return v.Kind == jsonrow.Number
	case IsTime(c.Type):
		kind := timeIn(v).kind
		return kind == c.Type || zoned && kind == reel.TypeTimestamp && c.Type == reel.TypeTimestampTZ ||
			string(v.Text) == "infinity" || string(v.Text) == "-infinity"
	}
	var err error
	switch c.Type {
	case reel.TypeBoolean:
		return v.Kind == jsonrow.True || v.Kind == jsonrow.False
	case reel.TypeRecord:
		return v.Kind == jsonrow.Object
	case reel.TypeArray:
		return v.Kind == jsonrow.Array && (c.Element == nil || d.elementsHaveForm(c, v, zoned, depth))
	case reel.TypeBytes:
		d.decoded, err = base64.StdEncoding.Strict().AppendDecode(d.decoded[:0], v.Text)
	case reel.TypeUUID:
		d.decoded, err = convertUUID(d.decoded[:0], v)
	}
	return isString && err == nil
}

// elementsHaveForm lets an array hold arrays of its element, as PostgreSQL's do. It
// looks no deeper than those can go.
func (d *Doubter) elementsHaveForm(c *reel.Column, v *jsonrow.Value, zoned bool, depth int) bool {
	if depth == len(d.elements) {
		return false
	}
	elements, err := d.elements[depth].Array(v.Raw)
	for i := range elements {
		e, of := &elements[i].Value, c.Element
		if e.Kind == jsonrow.Array && !IsJSON(of.Type) {
			of = c
		}
		if !d.hasForm(of, e, zoned, depth+1) {
			return false
		}
	}
	return err == nil
}
