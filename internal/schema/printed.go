package schema

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// The encoders of this file take a value as a SQL server prints it.

// AppendNumber writes a server's digits as they stand, less any padding of zeros,
// and NaN and the infinities as strings.
func AppendNumber(dst, cell []byte) ([]byte, error) {
	if len(cell) == 0 || !isDigit(cell[len(cell)-1]) {
		return AppendText(dst, cell)
	}
	return append(dst, unpadded(cell)...), nil
}

// NumberEncoder returns [AppendNumber] or, if asStrings, an encoder that writes the same as a string.
func NumberEncoder(asStrings bool) Encoder {
	if !asStrings {
		return AppendNumber
	}
	return func(dst, cell []byte) ([]byte, error) { return AppendText(dst, unpadded(cell)) }
}

func unpadded(number []byte) []byte {
	for len(number) > 1 && number[0] == '0' && isDigit(number[1]) {
		number = number[1:]
	}
	return number
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// verbatim changes nothing but white space. Servers accept repeated names and
// escapes of lone surrogates, so these pass too.
var verbatim = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)}

// AppendJSON embeds a cell that holds JSON, on one line.
func AppendJSON(dst, cell []byte) ([]byte, error) {
	if !utf8.Valid(cell) {
		return dst, ErrNotUTF8
	}
	out, err := jsontext.AppendFormat(dst, cell, verbatim...)
	if err != nil {
		return dst, fmt.Errorf("the text is not valid JSON: %w", err)
	}
	return out, nil
}

// AppendVerbatimJSON embeds a cell that holds JSON with its own spacing, unless it has a line break.
func AppendVerbatimJSON(dst, cell []byte) ([]byte, error) {
	cell = bytes.Trim(cell, " \t\r\n")
	if bytes.ContainsAny(cell, "\r\n") || !utf8.Valid(cell) || !jsontext.Value(cell).IsValid(verbatim...) {
		return AppendJSON(dst, cell)
	}
	return append(dst, cell...), nil
}

// AppendPrintedTime writes "2021-01-01 09:30:00.120" as "2021-01-01T09:30:00.12",
// followed by the suffix.
func AppendPrintedTime(dst, cell []byte, suffix string) []byte {
	if bytes.IndexByte(cell, '.') >= 0 {
		cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
	}
	dst = append(append(dst, '"'), cell...)
	if space := bytes.IndexByte(cell, ' '); space >= 0 {
		dst[len(dst)-len(cell)+space] = 'T'
	}
	return append(append(dst, suffix...), '"')
}
