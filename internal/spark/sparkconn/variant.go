package sparkconn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet/variant"

	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/schema"
)

var errVariant = errors.New("the variant is malformed")

// variantEncoder returns nil unless the struct is how Spark sends a VARIANT.
func variantEncoder(a *array.Struct, fields []arrow.Field, quoteDecimals bool) encoder {
	if len(fields) != 2 || fields[1].Name != "metadata" || fields[1].Metadata.FindKey("variant") < 0 {
		return nil
	}
	values, hasValues := a.Field(0).(blobs)
	names, hasNames := a.Field(1).(blobs)
	if !hasValues || !hasNames {
		return nil
	}
	return func(dst []byte, i int) ([]byte, error) {
		v := variantReader{metadata: names.Value(i), quoteDecimals: quoteDecimals, longest: len(dst) + limit.Piece}
		dst = v.append(dst, values.Value(i), 0)
		return dst, v.err
	}
}

// A variantReader reads Parquet's variant encoding. The bytes come unchecked from users'
// files, so every read is bounded; the first flaw stays in err. The reader in arrow-go
// wants fields in the order of UTF-8, and so refuses some that Spark sorts as UTF-16.
type variantReader struct {
	metadata      []byte
	quoteDecimals bool
	longest       int // fields may share their bytes, so a small variant can be vast in JSON
	err           error
}

func (v *variantReader) slice(data []byte, at, size int) []byte {
	if at < 0 || size < 0 || at > len(data) || size > len(data)-at {
		v.err = errVariant
		return nil
	}
	return data[at : at+size]
}

func (v *variantReader) unsigned(data []byte, at, size int) uint64 {
	var room [8]byte
	copy(room[:], v.slice(data, at, size))
	return binary.LittleEndian.Uint64(room[:])
}

func (v *variantReader) signed(data []byte, at, size int) int64 {
	spare := 64 - 8*size
	return int64(v.unsigned(data, at, size)) << spare >> spare
}

func (v *variantReader) index(data []byte, at, size int) int { return int(v.unsigned(data, at, size)) }

func (v *variantReader) name(id int) []byte {
	size := v.index(v.metadata, 0, 1)>>6 + 1
	count := v.index(v.metadata, 1, size)
	if id >= count {
		v.err = errVariant
	}
	start, end := v.index(v.metadata, 1+(id+1)*size, size), v.index(v.metadata, 1+(id+2)*size, size)
	return v.slice(v.metadata, 1+(count+2)*size+start, end-start)
}

// checked takes what an encoder returns, and notes its error.
func (v *variantReader) checked(dst []byte, err error) []byte {
	if v.err == nil {
		v.err = err
	}
	return dst
}

func (v *variantReader) text(dst, text []byte) []byte { return v.checked(schema.AppendText(dst, text)) }

func (v *variantReader) append(dst, value []byte, depth int) []byte {
	first := v.index(value, 0, 1)
	if depth >= limit.Depth || len(dst) > v.longest {
		v.err = fmt.Errorf("the variant is over the limit of %d levels or %d MiB", limit.Depth, limit.Piece>>20)
	}
	if v.err != nil {
		return dst
	}
	switch header, body := first>>2, value[1:]; variant.BasicType(first & 3) {
	case variant.BasicPrimitive:
		return v.primitive(dst, variant.PrimitiveType(header), body)
	case variant.BasicShortString:
		return v.text(dst, v.slice(body, 0, header))
	case variant.BasicObject:
		return append(v.elements(append(dst, '{'), body, header>>4&1, header>>2&3+1, header&3+1, depth), '}')
	default:
		return append(v.elements(append(dst, '['), body, header>>2&1, 0, header&3+1, depth), ']')
	}
}

// elements reads a count, the IDs of the names (of size 0 in an array), the offsets and the values.
func (v *variantReader) elements(dst, body []byte, large, idSize, offsetSize, depth int) []byte {
	ids := 1 + 3*large
	count := v.index(body, 0, ids)
	offsets := ids + count*idSize
	values := offsets + (count+1)*offsetSize
	for i := 0; i < count && v.err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		if idSize > 0 {
			dst = append(v.text(dst, v.name(v.index(body, ids+i*idSize, idSize))), ':')
		}
		start := values + v.index(body, offsets+i*offsetSize, offsetSize)
		dst = v.append(dst, v.slice(body, start, len(body)-start), depth+1)
	}
	return dst
}

func (v *variantReader) primitive(dst []byte, kind variant.PrimitiveType, body []byte) []byte {
	switch kind {
	case variant.PrimitiveNull:
		return append(dst, "null"...)
	case variant.PrimitiveBoolTrue, variant.PrimitiveBoolFalse:
		return strconv.AppendBool(dst, kind == variant.PrimitiveBoolTrue)
	case variant.PrimitiveInt8, variant.PrimitiveInt16, variant.PrimitiveInt32, variant.PrimitiveInt64:
		return strconv.AppendInt(dst, v.signed(body, 0, 1<<(kind-variant.PrimitiveInt8)), 10)
	case variant.PrimitiveFloat:
		return schema.AppendFloat(dst, float64(math.Float32frombits(uint32(v.unsigned(body, 0, 4)))), 32)
	case variant.PrimitiveDouble:
		return schema.AppendFloat(dst, math.Float64frombits(v.unsigned(body, 0, 8)), 64)
	case variant.PrimitiveDecimal4, variant.PrimitiveDecimal8:
		n := decimal128.FromI64(v.signed(body, 1, 4<<(kind-variant.PrimitiveDecimal4)))
		return appendDecimal(dst, n, v.index(body, 0, 1), v.quoteDecimals)
	case variant.PrimitiveDecimal16:
		n := decimal128.New(v.signed(body, 9, 8), v.unsigned(body, 1, 8))
		return appendDecimal(dst, n, v.index(body, 0, 1), v.quoteDecimals)
	case variant.PrimitiveDate:
		return schema.AppendTime(dst, dayOf(int32(v.signed(body, 0, 4))), time.DateOnly)
	case variant.PrimitiveTimestampMicros, variant.PrimitiveTimestampMicrosNTZ:
		return schema.AppendTimestamp(dst, time.UnixMicro(v.signed(body, 0, 8)).UTC(), kind == variant.PrimitiveTimestampMicros)
	case variant.PrimitiveTimestampNanos, variant.PrimitiveTimestampNanosNTZ:
		return schema.AppendTimestamp(dst, time.Unix(0, v.signed(body, 0, 8)).UTC(), kind == variant.PrimitiveTimestampNanos)
	case variant.PrimitiveTimeMicrosNTZ:
		return schema.AppendTime(dst, time.UnixMicro(v.signed(body, 0, 8)).UTC(), schema.TimeOfDay)
	case variant.PrimitiveBinary:
		return v.checked(schema.AppendBytes(dst, v.slice(body, 4, v.index(body, 0, 4))))
	case variant.PrimitiveString:
		return v.text(dst, v.slice(body, 4, v.index(body, 0, 4)))
	case variant.PrimitiveUUID:
		return v.checked(schema.AppendUUID(dst, v.slice(body, 0, 16)))
	}
	v.err = errVariant
	return dst
}
