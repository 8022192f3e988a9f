package mongo

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/reel/reel/internal/schema"
)

// A value is one BSON value, with its type.
type value = bsoncore.Value

var errNotBSON = errors.New("it is not valid BSON")

// An encoder writes BSON as the plain JSON that docs/connectors/mongodb.md describes.
type encoder struct{ quoteDecimals bool }

// document appends an object, or an array if the elements are not named.
func (e encoder) document(dst, doc []byte, named bool) (_ []byte, err error) {
	if len(doc) < bsoncore.EmptyDocumentLength {
		return dst, errNotBSON
	}
	brackets := "[]"
	if named {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for rest := doc[4 : len(doc)-1]; len(rest) > 0; {
		name, data, _ := bytes.Cut(rest[1:], []byte{0})
		v, after, ok := bsoncore.ReadValue(data, bsoncore.Type(rest[0]))
		if !ok {
			return dst, errNotBSON
		}
		if named {
			dst, err = schema.AppendText(dst, name)
			dst = append(dst, ':')
		}
		if err == nil {
			dst, err = e.value(dst, v)
		}
		if err != nil {
			return dst, fmt.Errorf("field %q: %w", name, err)
		}
		if rest = after; len(rest) > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, brackets[1]), nil
}

func (e encoder) value(dst []byte, v value) ([]byte, error) {
	switch v.Type {
	case bsoncore.TypeString, bsoncore.TypeSymbol, bsoncore.TypeJavaScript:
		if len(v.Data) < 5 {
			return dst, errNotBSON
		}
		return schema.AppendText(dst, textOf(v))
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return strconv.AppendInt(dst, v.AsInt64(), 10), nil
	case bsoncore.TypeDouble:
		return schema.AppendFloat(dst, v.Double(), 64), nil
	case bsoncore.TypeDecimal128:
		d := decimalOf(v)
		if e.quoteDecimals || d.IsNaN() || d.IsInf() != 0 {
			return schema.AppendString(dst, d.String())
		}
		return append(dst, d.String()...), nil
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean()), nil
	case bsoncore.TypeNull, bsoncore.TypeUndefined:
		return append(dst, "null"...), nil
	case bsoncore.TypeDateTime:
		return schema.AppendTimestamp(dst, v.Time(), true), nil
	case bsoncore.TypeObjectID:
		return append(hex.AppendEncode(append(dst, '"'), v.Data), '"'), nil
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray:
		return e.document(dst, v.Data, v.Type == bsoncore.TypeEmbeddedDocument)
	case bsoncore.TypeBinary:
		if subtype, data, ok := v.BinaryOK(); ok {
			return appendBinary(dst, subtype, data), nil
		}
	case bsoncore.TypeTimestamp:
		t, i := v.Timestamp()
		return fmt.Appendf(dst, `{"t":%d,"i":%d}`, t, i), nil
	case bsoncore.TypeRegex:
		if pattern, flags, ok := v.RegexOK(); ok {
			return schema.AppendString(dst, "/"+pattern+"/"+flags)
		}
	case bsoncore.TypeCodeWithScope:
		if code, scope, ok := v.CodeWithScopeOK(); ok {
			return e.document(dst, bsoncore.NewDocumentBuilder().AppendString("code", code).AppendDocument("scope", scope).Build(), true)
		}
	case bsoncore.TypeDBPointer:
		if collection, id, ok := v.DBPointerOK(); ok {
			return e.document(dst, bsoncore.NewDocumentBuilder().AppendString("$ref", collection).AppendObjectID("$id", id).Build(), true)
		}
	case bsoncore.TypeMinKey:
		return append(dst, `"MinKey"`...), nil
	case bsoncore.TypeMaxKey:
		return append(dst, `"MaxKey"`...), nil
	}
	return dst, errNotBSON
}

// key appends a record key: the value's JSON, without quotes around it.
func (e encoder) key(dst []byte, v value) ([]byte, error) {
	if v.Type == bsoncore.TypeString {
		return append(dst, textOf(v)...), nil
	}
	text, err := e.value(dst, v)
	if err == nil && text[len(dst)] == '"' {
		text = append(text[:len(dst)], text[len(dst)+1:len(text)-1]...)
	}
	return text, err
}

// textOf returns what lies between a string's length and its closing zero.
func textOf(v value) []byte { return v.Data[4 : len(v.Data)-1] }

const uuidSubtype = 4

func appendBinary(dst []byte, subtype byte, data []byte) []byte {
	encode := schema.AppendBytes
	if subtype == uuidSubtype && len(data) == 16 {
		encode = schema.AppendUUID
	}
	dst, _ = encode(dst, data) // neither can fail here
	return dst
}
