package cassandra

import (
	"math/bits"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel/internal/schema"
)

// parts takes a cell apart. After it has run out of bytes it is broken, and gives nulls.
type parts struct {
	rest   cell
	broken bool
}

func (p *parts) take(n int64) (part cell) {
	if n < 0 || n > int64(len(p.rest)) {
		p.rest, p.broken = nil, true
		return nil
	}
	part, p.rest = p.rest[:n], p.rest[n:]
	return part
}

// next returns a part that follows its length.
func (p *parts) next() cell {
	if n := signed(p.take(4)); n >= 0 {
		return p.take(n)
	}
	return nil
}

// varying reads a number whose leading ones count its further bytes.
func (p *parts) varying() uint64 {
	head := byte(signed(p.take(1)))
	more := bits.LeadingZeros8(^head)
	n := uint64(head & (0xff >> more))
	for _, b := range p.take(int64(more)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (p *parts) finish() error {
	if p.broken || len(p.rest) > 0 {
		return errMalformed
	}
	return nil
}

// label returns what comes before the value of an object's field.
func label(place int, name string) []byte {
	text, _ := schema.AppendString([]byte{"{,"[min(place, 1)]}, name) // the server's names are UTF-8
	return append(text, ':')
}

// compositeEncoder returns nil for a type that has no parts.
func compositeEncoder(t gocql.TypeInfo, quoteDecimals bool) schema.Encoder {
	var members []member
	switch t := t.(type) {
	case gocql.CollectionType:
		element, count := newEncoder(t.Elem, quoteDecimals), func(p *parts) int64 { return signed(p.take(4)) }
		if t.Type() == gocql.TypeMap {
			return sequence('{', '}', count, mapEntry(newEncoder(t.Key, quoteDecimals), element))
		}
		return sequence('[', ']', count, func(dst []byte, p *parts) ([]byte, error) { return element(dst, p.next()) })
	case gocql.VectorType:
		element, size := newEncoder(t.SubType, quoteDecimals), int64(sizeInVector(t.SubType))
		return sequence('[', ']', func(*parts) int64 { return int64(t.Dimensions) }, func(dst []byte, p *parts) ([]byte, error) {
			if size == 0 {
				return element(dst, p.take(int64(p.varying())))
			}
			return element(dst, p.take(size))
		})
	case gocql.TupleTypeInfo:
		for i, element := range t.Elems {
			members = append(members, member{[]byte{"[,"[min(i, 1)]}, newEncoder(element, quoteDecimals)})
		}
		return membersEncoder(members, ']')
	case gocql.UDTTypeInfo:
		for i, field := range t.Elements {
			members = append(members, member{label(i, field.Name), newEncoder(field.Type, quoteDecimals)})
		}
		return membersEncoder(members, '}')
	}
	return nil
}

// sizeInVector is 0 for the types whose values follow their lengths there.
func sizeInVector(t gocql.TypeInfo) int {
	if inner, ok := t.(gocql.VectorType); ok {
		return inner.Dimensions * sizeInVector(inner.SubType)
	}
	switch t.Type() {
	case gocql.TypeTinyInt, gocql.TypeSmallInt, gocql.TypeDate, gocql.TypeTime:
		return 0
	}
	return scalars[t.Type()].size
}

// sequence writes the items of a list, a vector or a map between two brackets.
func sequence(opening, closing byte, count func(*parts) int64, item func([]byte, *parts) ([]byte, error)) schema.Encoder {
	p := new(parts) // reused, as the calls through count and item would put one on the heap for each cell
	return func(dst, c []byte) (_ []byte, err error) {
		*p, dst = parts{rest: c}, append(dst, opening)
		for i, n := int64(0), count(p); i < n && !p.broken; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = item(dst, p); err != nil {
				return dst, err
			}
		}
		return append(dst, closing), p.finish()
	}
}

// mapEntry writes a key and its value as a field of an object.
func mapEntry(key, value schema.Encoder) func([]byte, *parts) ([]byte, error) {
	var name []byte
	return func(dst []byte, p *parts) (_ []byte, err error) {
		if name, err = key(name[:0], p.next()); err != nil {
			return dst, err
		}
		return value(schema.AppendMapKey(dst, name), p.next())
	}
}

// A member is a part of a tuple or of a user type.
type member struct {
	label  []byte
	encode schema.Encoder
}

// membersEncoder writes null for members that were added after the value was stored.
func membersEncoder(members []member, closing byte) schema.Encoder {
	return func(dst, c []byte) (_ []byte, err error) {
		p := parts{rest: c}
		for _, m := range members {
			var part cell
			if len(p.rest) > 0 {
				part = p.next()
			}
			if dst, err = m.encode(append(dst, m.label...), part); err != nil {
				return dst, err
			}
		}
		return append(dst, closing), p.finish()
	}
}
