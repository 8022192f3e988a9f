package schema

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// A Converter appends the text by which a server takes v, which is not null,
// or says why the column cannot hold it unchanged. If that is a [Rounding], it
// returns the text as well.
type Converter func(dst []byte, v *jsonrow.Value) ([]byte, error)

// A Rounding says that a column would keep a value, but not its last digits.
type Rounding string

func (r Rounding) Error() string { return string(r) + ", and would be rounded" }

// Fails reports whether a [Converter] that returned err has returned no text.
func Fails(err error) bool {
	if err == nil {
		return false
	}
	_, rounds := errors.AsType[Rounding](err)
	return !rounds
}

// Misfit is the cause of a reject whose value a [Converter] has refused.
func Misfit(v *jsonrow.Value, typeName string, cause error) error {
	return fmt.Errorf("%s does not fit %s: %w", Excerpt(v.Raw), typeName, cause)
}

// Excerpt shortens a value for a message.
func Excerpt(text []byte) string {
	const longest = 40
	if len(text) > longest {
		return string(bytes.ToValidUTF8(text[:longest], nil)) + "…"
	}
	return string(text)
}

// TooFine is the [Rounding] of a column that keeps so many digits after the point.
func TooFine(places int) error {
	if places < 0 {
		return Rounding("it is not a multiple of 1" + strings.Repeat("0", -places))
	}
	return Rounding(fmt.Sprintf("it has more than %d digits after the point", places))
}

var (
	errNotNumber    = errors.New("it is not a number")
	errUnclearComma = errors.New("its comma may be a decimal mark or stand between thousands: write it with a point, or without the comma")
	errNotWhole     = errors.New("it is not a whole number")
	errNotBoolean   = errors.New("it is not true, false, 1 or 0")
	errNotBase64    = errors.New("it is not a string in base64")
	errOutOfRange   = errors.New("it is out of range")
)

// ErrRepeatedName is why a column that takes JSON apart cannot hold {"a":1,"a":2}.
var ErrRepeatedName = errors.New("an object in it has two fields of one name, and the column keeps only one")

// IsText reports whether a type's values are strings that reel passes on as it does any text.
func IsText(t reel.ColumnType) bool {
	return t == reel.TypeText || t == reel.TypeUUID || t == reel.TypeTime
}

// IsJSON reports whether a type's values are JSON that reel passes on as it stands.
func IsJSON(t reel.ColumnType) bool {
	return t == reel.TypeJSON || t == reel.TypeArray || t == reel.TypeRecord
}

// Standard returns the converter for a type's JSON form. Booleans become 1 and
// 0, bytes hexadecimal digits, and times UTC, as in 2021-01-31 09:30:00.5.
func Standard(c reel.Column) Converter {
	switch c.Type {
	case reel.TypeInteger:
		return convertInteger
	case reel.TypeDecimal:
		return Decimal(c.Precision, c.Scale)
	case reel.TypeFloat:
		return Float(64)
	case reel.TypeBoolean:
		return convertBoolean
	case reel.TypeBytes:
		return bytesConverter()
	case reel.TypeDate:
		return dateConverter()
	case reel.TypeTimestamp, reel.TypeTimestampTZ:
		return Timestamp(nanosecondPlaces)
	case reel.TypeJSON, reel.TypeArray, reel.TypeRecord:
		return func(dst []byte, v *jsonrow.Value) ([]byte, error) { return append(dst, v.Raw...), nil }
	}
	return Text(0)
}

// Text converts for a column of at most so many characters, or of any length
// for 0. A value that is not a string is stored as its JSON.
func Text(longest int) Converter {
	tooLong := fmt.Errorf("it has more than %d characters", longest)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if longest > 0 && len(v.Text) > longest && utf8.RuneCount(v.Text) > longest {
			return nil, tooLong
		}
		return append(dst, v.Text...), nil
	}
}

// Padded converts for CHAR(size), which forgets how many spaces end a value. So
// they must be none, or else be the padding that such a column adds itself.
func Padded(size int) Converter {
	text, partly := Text(size), errors.New("the column cannot tell the spaces at its end from padding: trim them, or use varchar")
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if bytes.HasSuffix(v.Text, []byte(" ")) && utf8.RuneCount(v.Text) < size {
			return nil, partly
		}
		return text(dst, v)
	}
}

// Sizes returns the numbers in a declared type such as numeric(5,-2).
func Sizes(declared string) (sizes [2]int, count int) {
	_, list, _ := strings.Cut(declared, "(")
	count, _ = fmt.Sscanf(list, "%d,%d", &sizes[0], &sizes[1]) // most types have fewer
	return sizes, count
}

// WithBooleans makes a converter of numbers take true and false as 1 and 0, for
// servers that keep their booleans that way.
func WithBooleans(convert Converter) Converter {
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if v.Kind == jsonrow.True || v.Kind == jsonrow.False {
			return convertBoolean(dst, v)
		}
		return convert(dst, v)
	}
}

// IsNonFinite reports whether text is how JSON rows spell a float that JSON lacks.
func IsNonFinite(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

func convertInteger(dst []byte, v *jsonrow.Value) ([]byte, error) {
	if digits, rest := cutDigits(v.Text); len(digits) > 0 && len(rest) == 0 && digits[0] != '0' {
		return append(dst, digits...), nil
	}
	n, ok := parseNumber(v.Text)
	switch {
	case !ok:
		return convertRespelled(convertInteger, dst, v)
	case n.fractionDigits() > 0:
		return nil, errNotWhole
	}
	return n.appendPlain(dst), nil
}

// Between converts for whole numbers from least to most. It is for the columns
// whose server would make another number of one that is out of range.
func Between(least int64, most uint64) Converter {
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := convertInteger(dst, v)
		if err != nil {
			return nil, err
		}
		digits := text[len(dst):]
		if digits[0] == '-' {
			if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil && n >= least {
				return text, nil
			}
		} else if n, err := strconv.ParseUint(string(digits), 10, 64); err == nil && n <= most && n >= uint64(max(least, 0)) {
			return text, nil
		}
		return nil, fmt.Errorf("it is not between %d and %d", least, most)
	}
}

// Decimal converts for numeric(precision, scale), or for any number of digits if
// precision is 0. The scale may be negative, or above the precision.
func Decimal(precision, scale int) (convert Converter) {
	tooFine, tooLarge := TooFine(scale), fmt.Errorf("it has more than %d digits before the point", precision-scale)
	if scale > precision {
		tooLarge = errOutOfRange
	}
	convert = func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		n, ok := parseNumber(v.Text)
		switch {
		case !ok && !IsNonFinite(v.Text):
			return convertRespelled(convert, dst, v)
		case !ok, precision == 0:
		case n.end == 0:
			return append(dst, '0'), nil
		case n.point()-n.first > precision-scale:
			return nil, tooLarge
		case n.end-n.point() > scale:
			return n.appendPlain(dst), tooFine
		case n.exponent != 0, len(n.fraction) > scale, len(n.whole) > precision:
			return n.appendPlain(dst), nil // MySQL would read an exponent, or very many zeros, as a float
		}
		return append(dst, v.Text...), nil
	}
	return convert
}

// Float converts for floats of 32 or 64 bits. It takes a number if the nearest
// float prints as that number: 0.1 fits 32 bits, and 16777217 does not.
func Float(bits int) (convert Converter) {
	var tooFine error = Rounding(fmt.Sprintf("it has more digits than a float of %d bits keeps", bits))
	convert = func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		n, ok := parseNumber(v.Text)
		switch {
		case !ok && !IsNonFinite(v.Text):
			return convertRespelled(convert, dst, v)
		case !ok, n.spellsFloat(v.Text, bits):
			return append(dst, v.Text...), nil
		}
		if f, err := strconv.ParseFloat(string(v.Text), bits); err != nil || f == 0 {
			return nil, errOutOfRange
		}
		return append(dst, v.Text...), tooFine
	}
	return convert
}

// convertRespelled converts a number as people write it and JSON does not: with a plus,
// with no digit on one side of the point, or with a comma that cannot stand between thousands.
func convertRespelled(convert Converter, dst []byte, v *jsonrow.Value) ([]byte, error) {
	sign, rest := []byte(nil), v.Text
	if len(rest) > 0 && (rest[0] == '+' || rest[0] == '-') {
		sign, rest = bytes.TrimPrefix(rest[:1], []byte("+")), rest[1:]
	}
	whole, rest := cutDigits(rest)
	var fraction []byte
	if len(rest) > 0 && (rest[0] == '.' || rest[0] == ',') {
		comma := rest[0] == ','
		fraction, rest = cutDigits(rest[1:])
		switch {
		case comma && (len(whole) == 0 || len(fraction) == 0):
			return nil, errNotNumber
		case comma && len(rest) == 0 && len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0':
			return nil, errUnclearComma
		}
	}
	plain := append(make([]byte, 0, len(v.Text)+len("0")), sign...)
	if plain = append(plain, whole...); len(whole) == 0 {
		plain = append(plain, '0')
	}
	if len(fraction) > 0 {
		plain = append(append(plain, '.'), fraction...)
	}
	plain = append(plain, rest...)
	if _, ok := parseNumber(plain); !ok || len(whole)+len(fraction) == 0 {
		return nil, errNotNumber
	}
	return convert(dst, &jsonrow.Value{Kind: v.Kind, Raw: v.Raw, Text: plain})
}

func convertBoolean(dst []byte, v *jsonrow.Value) ([]byte, error) {
	switch string(v.Text) {
	case "true", "1", "t", "True", "TRUE":
		return append(dst, '1'), nil
	case "false", "0", "f", "False", "FALSE":
		return append(dst, '0'), nil
	}
	return nil, errNotBoolean
}

func bytesConverter() Converter {
	var decoded []byte
	return func(dst []byte, v *jsonrow.Value) (_ []byte, err error) {
		if decoded, err = base64.StdEncoding.AppendDecode(decoded[:0], v.Text); err != nil || v.Kind != jsonrow.String {
			return nil, errNotBase64
		}
		return hex.AppendEncode(dst, decoded), nil
	}
}
