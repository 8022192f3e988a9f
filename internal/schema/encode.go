// Package schema knows the types of columns. Its encoders give each type of value its
// one form in JSON, whichever store it comes from, and its converters take that form
// back or say why a column cannot hold it. Both append to a buffer and allocate
// nothing else. docs/reference/values.md describes the forms.
package schema

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// An Encoder appends the JSON for a cell that is not NULL.
type Encoder func(dst, cell []byte) ([]byte, error)

// ErrNotUTF8 is why text has no form in JSON.
var ErrNotUTF8 = errors.New("the text is not valid UTF-8")

var errNotUUID = errors.New("the UUID is not 16 bytes long")

// AppendText writes a string. It fails rather than replace a byte.
func AppendText(dst, text []byte) ([]byte, error) {
	if needsNoEscape(text) {
		return append(append(append(dst, '"'), text...), '"'), nil
	}
	return quoted(jsontext.AppendQuote(dst, text))
}

// needsNoEscape reports whether text is ASCII without a control character, a quote or a
// backslash. It looks at eight bytes at a time, and leaves a shorter text undecided.
func needsNoEscape(text []byte) bool {
	const ones, word = 0x0101010101010101, 8
	if len(text) < word {
		return false
	}
	for i := 0; i < len(text); i += word {
		w := binary.LittleEndian.Uint64(text[min(i, len(text)-word):])
		// A subtraction sets a high bit only if some byte is less than what is taken from it.
		if (w|(w-' '*ones)|((w^'"'*ones)-ones)|((w^'\\'*ones)-ones))&(0x80*ones) != 0 {
			return false
		}
	}
	return true
}

// AppendString is [AppendText] for a string, whose conversion would allocate.
func AppendString(dst []byte, text string) ([]byte, error) {
	return quoted(jsontext.AppendQuote(dst, text))
}

func quoted(dst []byte, err error) ([]byte, error) {
	if err != nil {
		return dst, ErrNotUTF8
	}
	return dst, nil
}

// AppendBytes writes base64. It never fails.
func AppendBytes(dst, data []byte) ([]byte, error) {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"'), nil
}

// AppendUUID writes 16 bytes in five groups of hexadecimal digits.
func AppendUUID(dst, id []byte) ([]byte, error) {
	if len(id) != 16 {
		return dst, errNotUUID
	}
	dst = hex.AppendEncode(append(dst, '"'), id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return append(dst, '"'), nil
}

// AppendMapKey writes a map's key, given as JSON, as the name of a field, with its
// colon. A key that is no string has its JSON as its name.
func AppendMapKey(dst, key []byte) []byte {
	if key[0] == '"' {
		return append(append(dst, key...), ':')
	}
	dst, _ = AppendText(dst, key) // JSON is UTF-8
	return append(dst, ':')
}

// AppendFloat writes the fewest digits that give back a float of 32 or 64 bits,
// and as strings the three values that JSON lacks.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	}
	return jsontext.AppendFloat(dst, f, bits)
}

// AppendDecimal writes the digits of an integer, which may have a minus, with the
// point moved scale places to the left. It keeps every place of the scale.
func AppendDecimal(dst, digits []byte, scale int) []byte {
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - scale
	switch {
	case scale <= 0 && digits[0] == '0':
		return append(dst, '0')
	case scale <= 0:
		return appendZeros(append(dst, digits...), -scale)
	case whole <= 0:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
	return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// TimeOfDay is the layout of a time without a date.
const TimeOfDay = "15:04:05.999999999"

// AppendTime writes t as UTC's clocks show it, in [time.DateOnly], [TimeOfDay] or
// [time.RFC3339Nano].
func AppendTime(dst []byte, t time.Time, layout string) []byte {
	return append(t.UTC().AppendFormat(append(dst, '"'), layout), '"')
}

// AppendTimestamp writes an instant or, unless zoned, a wall time that is held as if
// it were UTC. It cuts the Z off RFC 3339, which package time writes much faster than
// any other layout.
func AppendTimestamp(dst []byte, t time.Time, zoned bool) []byte {
	if dst = AppendTime(dst, t, time.RFC3339Nano); !zoned {
		dst = append(dst[:len(dst)-len(`Z"`)], '"')
	}
	return dst
}
