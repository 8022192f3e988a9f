package sparkconn

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/reel/reel/internal/schema"
)

// An encoder appends the JSON of one of the cells that it was made for.
type encoder func(dst []byte, i int) ([]byte, error)

func members(fields []arrow.Field, cells func(int) arrow.Array, quoteDecimals bool) ([]member, error) {
	all := make([]member, len(fields))
	for i, field := range fields {
		label, err := schema.AppendString(nil, field.Name)
		all[i] = member{name: field.Name, label: append(label, ':'), cells: cells(i)}
		if err == nil {
			all[i].encode, err = newEncoder(all[i].cells, quoteDecimals)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", field.Name, err)
		}
	}
	return all, nil
}

func appendObject(dst []byte, fields []member, row int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = fields[i].encode(append(dst, fields[i].label...), row); err != nil {
			return dst, fmt.Errorf("%q: %w", fields[i].name, err)
		}
	}
	return append(dst, '}'), nil
}

func newEncoder(cells arrow.Array, quoteDecimals bool) (encode encoder, err error) {
	switch a := cells.(type) {
	case *array.Map:
		encode, err = mapEncoder(a, quoteDecimals)
	case array.ListLike:
		encode, err = listEncoder(a, quoteDecimals)
	case *array.Struct:
		encode, err = structEncoder(a, quoteDecimals)
	default:
		if encode = scalarEncoder(cells, quoteDecimals); encode == nil {
			err = fmt.Errorf("the type %s has no form in JSON: cast it to a string", cells.DataType())
		}
	}
	if err != nil || cells.NullN() == 0 {
		return encode, err
	}
	return nullable(cells, encode), nil
}

func nullable(cells arrow.Array, encode encoder) encoder {
	return func(dst []byte, i int) ([]byte, error) {
		if cells.IsNull(i) {
			return append(dst, "null"...), nil
		}
		return encode(dst, i)
	}
}

// integers returns how to read the cells, or nil if they are not integers.
func integers(cells arrow.Array) func(arrow.Array, int) int64 {
	switch cells.(type) {
	case *array.Int8:
		return func(a arrow.Array, i int) int64 { return int64(a.(*array.Int8).Value(i)) }
	case *array.Int16:
		return func(a arrow.Array, i int) int64 { return int64(a.(*array.Int16).Value(i)) }
	case *array.Int32:
		return func(a arrow.Array, i int) int64 { return int64(a.(*array.Int32).Value(i)) }
	case *array.Int64:
		return func(a arrow.Array, i int) int64 { return a.(*array.Int64).Value(i) }
	}
	return nil
}

// blobs are binary cells, with offsets of either width.
type blobs interface{ Value(int) []byte }

func scalarEncoder(cells arrow.Array, quoteDecimals bool) encoder {
	if read := integers(cells); read != nil {
		return func(dst []byte, i int) ([]byte, error) { return strconv.AppendInt(dst, read(cells, i), 10), nil }
	}
	switch a := cells.(type) {
	case *array.Null:
		return func(dst []byte, _ int) ([]byte, error) { return append(dst, "null"...), nil }
	case *array.Boolean:
		return func(dst []byte, i int) ([]byte, error) { return strconv.AppendBool(dst, a.Value(i)), nil }
	case *array.Float32:
		return func(dst []byte, i int) ([]byte, error) { return schema.AppendFloat(dst, float64(a.Value(i)), 32), nil }
	case *array.Float64:
		return func(dst []byte, i int) ([]byte, error) { return schema.AppendFloat(dst, a.Value(i), 64), nil }
	case *array.Decimal128:
		scale := int(a.DataType().(*arrow.Decimal128Type).Scale)
		return func(dst []byte, i int) ([]byte, error) {
			return appendDecimal(dst, a.Value(i), scale, quoteDecimals), nil
		}
	case interface{ Value(int) string }:
		return func(dst []byte, i int) ([]byte, error) { return schema.AppendString(dst, a.Value(i)) }
	case blobs:
		return func(dst []byte, i int) ([]byte, error) { return schema.AppendBytes(dst, a.Value(i)) }
	}
	return timeEncoder(cells)
}

func timeEncoder(cells arrow.Array) encoder {
	switch a := cells.(type) {
	case *array.Date32:
		return func(dst []byte, i int) ([]byte, error) {
			return schema.AppendTime(dst, dayOf(int32(a.Value(i))), time.DateOnly), nil
		}
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		return func(dst []byte, i int) ([]byte, error) {
			return schema.AppendTimestamp(dst, a.Value(i).ToTime(t.Unit), t.TimeZone != ""), nil
		}
	case *array.Time64:
		unit := a.DataType().(*arrow.Time64Type).Unit
		return func(dst []byte, i int) ([]byte, error) {
			return schema.AppendTime(dst, a.Value(i).ToTime(unit), schema.TimeOfDay), nil
		}
	case *array.Duration:
		perSecond := int64(time.Second / a.DataType().(*arrow.DurationType).Unit.Multiplier())
		return func(dst []byte, i int) ([]byte, error) {
			return appendInterval(dst, 0, 0, int64(a.Value(i)), perSecond), nil
		}
	case *array.MonthInterval:
		return func(dst []byte, i int) ([]byte, error) { return appendInterval(dst, int64(a.Value(i)), 0, 0, 1), nil }
	case *array.MonthDayNanoInterval:
		return func(dst []byte, i int) ([]byte, error) {
			v := a.Value(i)
			return appendInterval(dst, int64(v.Months), int64(v.Days), v.Nanoseconds, int64(time.Second)), nil
		}
	}
	return nil
}

// sequence writes the elements of a list or a map between two brackets.
func sequence(a array.ListLike, opening, closing byte, element encoder) encoder {
	return func(dst []byte, i int) (_ []byte, err error) {
		dst = append(dst, opening)
		start, end := a.ValueOffsets(i)
		for at := start; at < end; at++ {
			if at > start {
				dst = append(dst, ',')
			}
			if dst, err = element(dst, int(at)); err != nil {
				return dst, err
			}
		}
		return append(dst, closing), nil
	}
}

func listEncoder(a array.ListLike, quoteDecimals bool) (encoder, error) {
	element, err := newEncoder(a.ListValues(), quoteDecimals)
	return sequence(a, '[', ']', element), err
}

// mapEncoder writes an object.
func mapEncoder(a *array.Map, quoteDecimals bool) (encoder, error) {
	key, keyErr := newEncoder(a.Keys(), quoteDecimals)
	value, valueErr := newEncoder(a.Items(), quoteDecimals)
	var name []byte
	return sequence(a, '{', '}', func(dst []byte, i int) (_ []byte, err error) {
		if name, err = key(name[:0], i); err != nil {
			return dst, err
		}
		return value(schema.AppendMapKey(dst, name), i)
	}), errors.Join(keyErr, valueErr)
}

func structEncoder(a *array.Struct, quoteDecimals bool) (encoder, error) {
	fields := a.DataType().(*arrow.StructType).Fields()
	if encode := variantEncoder(a, fields, quoteDecimals); encode != nil {
		return encode, nil
	}
	all, err := members(fields, a.Field, quoteDecimals)
	return func(dst []byte, i int) ([]byte, error) { return appendObject(dst, all, i) }, err
}
