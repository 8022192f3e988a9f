package mongo

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// A value is one BSON value, with its type.
type value = bsoncore.Value

var (
	errNotBSON = errors.New("it is not valid BSON")
	errNotUTF8 = errors.New("its text is not valid UTF-8")
)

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
			dst, err = appendText(dst, name)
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
		return appendText(dst, textOf(v))
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return strconv.AppendInt(dst, v.AsInt64(), 10), nil
	case bsoncore.TypeDouble:
		return appendDouble(dst, v.Double()), nil
	case bsoncore.TypeDecimal128:
		d := decimalOf(v)
		if e.quoteDecimals || d.IsNaN() || d.IsInf() != 0 {
			return appendText(dst, d.String())
		}
		return append(dst, d.String()...), nil
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean()), nil
	case bsoncore.TypeNull, bsoncore.TypeUndefined:
		return append(dst, "null"...), nil
	case bsoncore.TypeDateTime:
		return append(v.Time().UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"'), nil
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
			return appendText(dst, "/"+pattern+"/"+flags)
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

func appendText[T []byte | string](dst []byte, text T) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		return dst, errNotUTF8
	}
	return dst, nil
}

func appendDouble(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	}
	return jsontext.AppendFloat(dst, f, 64)
}

const uuidSubtype = 4

func appendBinary(dst []byte, subtype byte, data []byte) []byte {
	dst = append(dst, '"')
	if subtype != uuidSubtype || len(data) != 16 {
		return append(base64.StdEncoding.AppendEncode(dst, data), '"')
	}
	for _, group := range [...][]byte{data[:4], data[4:6], data[6:8], data[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return append(hex.AppendEncode(dst, data[10:]), '"')
}
