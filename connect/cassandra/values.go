package cassandra

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strconv"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

var errMalformed = errors.New("the bytes are not a value of the column's type")

// A scalar is a type without parts.
type scalar struct {
	kind reel.ColumnType
	// size is that of every value, or 0 if it varies.
	size   int
	encode schema.Encoder
}

var scalars = map[gocql.Type]scalar{
	gocql.TypeAscii:     {reel.TypeText, 0, schema.AppendText},
	gocql.TypeText:      {reel.TypeText, 0, schema.AppendText},
	gocql.TypeVarchar:   {reel.TypeText, 0, schema.AppendText},
	gocql.TypeBlob:      {reel.TypeBytes, 0, schema.AppendBytes},
	gocql.TypeBoolean:   {reel.TypeBoolean, 1, appendBoolean},
	gocql.TypeTinyInt:   {reel.TypeInteger, 1, appendInteger},
	gocql.TypeSmallInt:  {reel.TypeInteger, 2, appendInteger},
	gocql.TypeInt:       {reel.TypeInteger, 4, appendInteger},
	gocql.TypeBigInt:    {reel.TypeInteger, 8, appendInteger},
	gocql.TypeCounter:   {reel.TypeInteger, 8, appendInteger},
	gocql.TypeVarint:    {reel.TypeDecimal, 0, appendInteger},
	gocql.TypeDecimal:   {reel.TypeDecimal, 0, appendDecimal},
	gocql.TypeFloat:     {reel.TypeFloat, 4, appendFloat},
	gocql.TypeDouble:    {reel.TypeFloat, 8, appendFloat},
	gocql.TypeTimestamp: {reel.TypeTimestampTZ, 8, clock(timestampOf, time.RFC3339Nano)},
	gocql.TypeDate:      {reel.TypeDate, 4, clock(dateOf, time.DateOnly)},
	gocql.TypeTime:      {reel.TypeTime, 8, clock(timeOfDay, schema.TimeOfDay)},
	gocql.TypeUUID:      {reel.TypeUUID, 16, schema.AppendUUID},
	gocql.TypeTimeUUID:  {reel.TypeUUID, 16, schema.AppendUUID},
	gocql.TypeInet:      {reel.TypeText, 0, appendAddress},
	gocql.TypeDuration:  {reel.TypeText, 0, appendDuration},
}

// columnOf returns the type and the sizes of a column.
func columnOf(t gocql.TypeInfo) reel.Column {
	if s, ok := scalars[t.Type()]; ok {
		c := reel.Column{Type: s.kind}
		switch {
		case s.kind == reel.TypeTime:
			c.Resolution = time.Nanosecond
		case s.kind == reel.TypeTimestampTZ:
			c.Resolution = time.Millisecond
		case (s.kind == reel.TypeInteger || s.kind == reel.TypeFloat) && s.size < 8:
			c.Width = 8 * s.size
		}
		return c
	}
	switch t := t.(type) {
	case gocql.CollectionType:
		if t.Type() != gocql.TypeMap {
			return reel.Column{Type: reel.TypeArray, Element: new(columnOf(t.Elem))}
		}
		return reel.Column{Type: reel.TypeJSON}
	case gocql.VectorType:
		return reel.Column{Type: reel.TypeArray, Element: new(columnOf(t.SubType))}
	case gocql.TupleTypeInfo:
		return reel.Column{Type: reel.TypeArray}
	case gocql.UDTTypeInfo:
		c := reel.Column{Type: reel.TypeRecord}
		for _, element := range t.Elements {
			field := columnOf(element.Type)
			field.Name = element.Name
			c.Fields = append(c.Fields, field)
		}
		return c
	}
	return reel.Column{Type: reel.TypeBytes}
}

func isText(t gocql.TypeInfo) bool {
	return t.Type() == gocql.TypeVarchar || t.Type() == gocql.TypeText || t.Type() == gocql.TypeAscii
}

// newEncoder writes a type of the server's own classes as bytes. Any type can hold
// no bytes at all, which is null unless it is text or a blob.
func newEncoder(t gocql.TypeInfo, quoteDecimals bool) schema.Encoder {
	s, known := scalars[t.Type()]
	if !known {
		if s.encode = compositeEncoder(t, quoteDecimals); s.encode == nil {
			s = scalars[gocql.TypeBlob]
		}
	} else if quoteDecimals && t.Type() == gocql.TypeDecimal {
		s.encode = func(dst, c []byte) ([]byte, error) {
			dst, err := appendDecimal(append(dst, '"'), c)
			return append(dst, '"'), err
		}
	}
	mayBeEmpty := isText(t) || s.kind == reel.TypeBytes
	return func(dst, c []byte) ([]byte, error) {
		if c == nil || len(c) == 0 && !mayBeEmpty {
			return append(dst, "null"...), nil
		} else if s.size != 0 && len(c) != s.size {
			return dst, errMalformed
		}
		return s.encode(dst, c)
	}
}

func appendBoolean(dst, c []byte) ([]byte, error) {
	return strconv.AppendBool(dst, c[0] != 0), nil
}

// signed reads up to eight bytes of two's complement.
func signed(c cell) (n int64) {
	if len(c) > 0 && c[0] >= 0x80 {
		n = -1
	}
	for _, b := range c {
		n = n<<8 | int64(b)
	}
	return n
}

func appendInteger(dst, c []byte) ([]byte, error) {
	if len(c) <= 8 {
		return strconv.AppendInt(dst, signed(c), 10), nil
	}
	n := new(big.Int).SetBytes(c)
	if c[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(c))))
	}
	return n.Append(dst, 10), nil
}

// mostZeros bounds the padding of a decimal, whose scale can be two billion.
const mostZeros = 100

func appendDecimal(dst, c []byte) ([]byte, error) {
	if len(c) <= 4 {
		return dst, errMalformed
	}
	var room [40]byte
	scale := signed(c[:4])
	digits, _ := appendInteger(room[:0], c[4:])
	if scale < -mostZeros || scale-int64(len(bytes.TrimPrefix(digits, []byte("-")))) > mostZeros {
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -scale, 10), nil
	}
	return schema.AppendDecimal(dst, digits, int(scale)), nil
}

func appendFloat(dst, c []byte) ([]byte, error) {
	f := float64(math.Float32frombits(binary.BigEndian.Uint32(c)))
	if len(c) == 8 {
		f = math.Float64frombits(binary.BigEndian.Uint64(c))
	}
	return schema.AppendFloat(dst, f, 8*len(c)), nil
}

const (
	secondsPerDay = 24 * 60 * 60
	// epochDay is the number that 1970-01-01 has as a date.
	epochDay = 1 << 31
)

func timestampOf(c cell) time.Time { return time.UnixMilli(signed(c)).UTC() }

func dateOf(c cell) time.Time {
	return time.Unix((int64(binary.BigEndian.Uint32(c))-epochDay)*secondsPerDay, 0).UTC()
}

func timeOfDay(c cell) time.Time { return time.Unix(0, signed(c)).UTC() }

func clock(read func(cell) time.Time, layout string) schema.Encoder {
	return func(dst, c []byte) ([]byte, error) {
		return schema.AppendTime(dst, read(c), layout), nil
	}
}

// instant returns the time of a timestamp, a timeuuid or a date.
func instant(t gocql.TypeInfo, c cell) (time.Time, bool) {
	switch kind := t.Type(); {
	case len(c) != scalars[kind].size:
	case kind == gocql.TypeTimestamp:
		return timestampOf(c), true
	case kind == gocql.TypeTimeUUID:
		return gocql.UUID(c).Time(), true
	case kind == gocql.TypeDate:
		return dateOf(c), true
	}
	return time.Time{}, false
}

func appendAddress(dst, c []byte) ([]byte, error) {
	address, ok := netip.AddrFromSlice(c)
	if !ok {
		return dst, errMalformed
	}
	return append(address.AppendTo(append(dst, '"')), '"'), nil
}

// durationUnits divide a duration's months, days and nanoseconds.
var durationUnits = [3][]struct {
	name string
	size uint64
}{
	{{"y", 12}, {"mo", 1}},
	{{"d", 1}},
	{{"h", uint64(time.Hour)}, {"m", uint64(time.Minute)}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}},
}

// appendDuration writes a duration as CQL does: -1y2mo3d4h5m6s7ms.
func appendDuration(dst, c []byte) ([]byte, error) {
	dst = append(dst, '"')
	p, first := parts{rest: c}, len(dst)
	for _, units := range durationUnits {
		zigzag := p.varying()
		if zigzag&1 == 1 && len(dst) == first { // all three have one sign
			dst = append(dst, '-')
		}
		amount := zigzag>>1 + zigzag&1
		for _, unit := range units {
			if amount >= unit.size {
				dst = append(strconv.AppendUint(dst, amount/unit.size, 10), unit.name...)
				amount %= unit.size
			}
		}
	}
	if len(dst) == first {
		dst = append(dst, "0s"...)
	}
	return append(dst, '"'), p.finish()
}
