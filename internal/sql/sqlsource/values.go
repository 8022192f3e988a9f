package sqlsource

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var errNotUTF8 = errors.New("the text is not valid UTF-8")

// Text writes a cell as a string. It never replaces a byte.
func Text(dst, cell []byte) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, cell)
	if err != nil {
		return dst, errNotUTF8
	}
	return dst, nil
}

// Number writes a server's digits as they stand, less any padding of zeros,
// and NaN and the infinities as strings.
func Number(dst, cell []byte) ([]byte, error) {
	if len(cell) == 0 || !isDigit(cell[len(cell)-1]) {
		return Text(dst, cell)
	}
	return append(dst, unpadded(cell)...), nil
}

// DecimalEncoder returns the encoder for decimals that the options ask for. As a
// method it would be public, through the connectors' SourceOptions.
func DecimalEncoder(o Options) Encoder {
	if !o.DecimalsAsStrings {
		return Number
	}
	return func(dst, cell []byte) ([]byte, error) { return Text(dst, unpadded(cell)) }
}

func unpadded(number []byte) []byte {
	for len(number) > 1 && number[0] == '0' && isDigit(number[1]) {
		number = number[1:]
	}
	return number
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Bytes writes a cell in base64.
func Bytes(dst, cell []byte) ([]byte, error) {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), cell), '"'), nil
}

// verbatim changes nothing but white space. Servers accept repeated names and
// escapes of lone surrogates, so these pass too.
var verbatim = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)}

// JSON embeds a cell that holds JSON, on one line.
func JSON(dst, cell []byte) ([]byte, error) {
	if !utf8.Valid(cell) {
		return dst, errNotUTF8
	}
	out, err := jsontext.AppendFormat(dst, cell, verbatim...)
	if err != nil {
		return dst, fmt.Errorf("the text is not valid JSON: %w", err)
	}
	return out, nil
}

// VerbatimJSON embeds a cell that holds JSON with its own spacing, unless it has a line break.
func VerbatimJSON(dst, cell []byte) ([]byte, error) {
	cell = bytes.Trim(cell, " \t\r\n")
	if bytes.ContainsAny(cell, "\r\n") || !utf8.Valid(cell) || !jsontext.Value(cell).IsValid(verbatim...) {
		return JSON(dst, cell)
	}
	return append(dst, cell...), nil
}

// Timestamp writes "2021-01-01 09:30:00.120" as "2021-01-01T09:30:00.12",
// followed by the suffix.
func Timestamp(dst, cell []byte, suffix string) []byte {
	if bytes.IndexByte(cell, '.') >= 0 {
		cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
	}
	dst = append(append(dst, '"'), cell...)
	if space := bytes.IndexByte(cell, ' '); space >= 0 {
		dst[len(dst)-len(cell)+space] = 'T'
	}
	return append(append(dst, suffix...), '"')
}

// PositionText returns the text of a position that is a string or a number.
func PositionText(position []byte) ([]byte, error) {
	if position[0] == '"' {
		return jsontext.AppendUnquote(nil, position)
	}
	return position, nil
}
