package sqlite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// valueEncoder writes a value that fits the column's declared type as that
// type, and any other as what it is.
func valueEncoder(c *sqldb.Column, o sqlsource.Options) schema.Encoder {
	number, text := schema.AppendNumber, schema.AppendText
	switch c.Type {
	case reel.TypeBoolean:
		number = booleanAsJSON
	case reel.TypeDecimal:
		number = scaledEncoder(c.Scale, schema.NumberEncoder(o.DecimalsAsStrings))
		text = numeralEncoder(schema.NumberEncoder(o.DecimalsAsStrings))
	case reel.TypeTimestamp, reel.TypeTimestampTZ:
		text = timestampEncoder(c.Type == reel.TypeTimestampTZ)
	case reel.TypeJSON:
		if strings.Contains(c.Base, "json") {
			text = documentAsJSON
		}
	default:
	}
	return func(dst, cell []byte) ([]byte, error) {
		switch cell[0] {
		case textCell:
			return text(dst, cell[1:])
		case blobCell:
			return schema.AppendBytes(dst, cell[1:])
		}
		return number(dst, cell[1:])
	}
}

func booleanAsJSON(dst, number []byte) ([]byte, error) {
	switch string(number) {
	case "0":
		return append(dst, "false"...), nil
	case "1":
		return append(dst, "true"...), nil
	}
	return schema.AppendNumber(dst, number)
}

// scaledEncoder restores the zeros that SQLite drops from 19.90. It never rounds.
func scaledEncoder(scale int, decimal schema.Encoder) schema.Encoder {
	const longestScale = 1000
	var padded []byte
	return func(dst, number []byte) ([]byte, error) {
		_, fraction, pointed := bytes.Cut(number, []byte("."))
		if len(fraction) >= scale || scale > longestScale || bytes.ContainsAny(number, "eI") {
			return decimal(dst, number)
		}
		if padded = append(padded[:0], number...); !pointed {
			padded = append(padded, '.')
		}
		for range scale - len(fraction) {
			padded = append(padded, '0')
		}
		return decimal(dst, padded)
	}
}

// numeralEncoder serves decimals that are stored as text to keep their digits.
func numeralEncoder(decimal schema.Encoder) schema.Encoder {
	return func(dst, text []byte) ([]byte, error) {
		if v := jsontext.Value(text); v.Kind() == '0' && v.IsValid() {
			return decimal(dst, bytes.TrimSpace(text))
		}
		return schema.AppendText(dst, text)
	}
}

func timestampEncoder(alwaysZoned bool) schema.Encoder {
	return func(dst, text []byte) ([]byte, error) {
		t, zoned, ok := units.ParseStamp(text)
		if !ok {
			return schema.AppendText(dst, text)
		}
		return schema.AppendTimestamp(dst, t, zoned || alwaysZoned), nil
	}
}

func documentAsJSON(dst, text []byte) ([]byte, error) {
	if embedded, err := schema.AppendVerbatimJSON(dst, text); err == nil {
		return embedded, nil
	}
	return schema.AppendText(dst, text)
}

// A wrappedPosition holds a value whose class JSON would lose.
type wrappedPosition struct {
	Blob *[]byte `json:"blob,omitempty"`
	Real string  `json:"real,omitempty"`
}

// positionEncoder keeps a value's class, since SQLite sorts by class first.
func positionEncoder(c *sqldb.Column) schema.Encoder {
	numeric := c.Type == reel.TypeInteger || c.Type == reel.TypeFloat
	return func(dst, cell []byte) ([]byte, error) {
		class, value := cell[0], cell[1:]
		switch {
		case numeric && (class == textCell || class == blobCell):
			return dst, fmt.Errorf("a row holds %.40q, which sorts after every number and would hide all new rows: correct that row", value)
		case class == textCell:
			return schema.AppendText(dst, value)
		case class == integerCell:
			return append(dst, value...), nil
		case class == blobCell:
			dst, err := schema.AppendBytes(append(dst, `{"blob":`...), value)
			return append(dst, '}'), err
		case bytes.HasSuffix(value, []byte("Infinity")):
			return fmt.Appendf(dst, `{"real":"%s"}`, value), nil
		case !bytes.ContainsAny(value, ".e"):
			return append(append(dst, value...), ".0"...), nil
		}
		return append(dst, value...), nil
	}
}

func bindPosition(s *sqlsource.Statement, position []byte) (string, error) {
	text := string(position)
	switch position[0] {
	case '"':
		return s.Bind(string(keyset.Unquoted(position))), nil
	case '{':
		var wrapped wrappedPosition
		if err := json.Unmarshal(position, &wrapped); err != nil {
			return "", err
		} else if wrapped.Blob != nil {
			return fmt.Sprintf("X'%x'", *wrapped.Blob), nil
		}
		text = wrapped.Real
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return s.Bind(n), nil
	}
	value, err := strconv.ParseFloat(text, 64)
	return s.Bind(value), err
}
