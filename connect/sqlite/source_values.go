package sqlite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// valueEncoder writes a value that fits the column's declared type as that
// type, and any other as what it is.
func valueEncoder(c *sqldb.Column, o SourceOptions) sqlsource.Encoder {
	number, text := sqlsource.Number, sqlsource.Text
	switch c.Type {
	case reel.TypeBoolean:
		number = booleanAsJSON
	case reel.TypeDecimal:
		number = scaledEncoder(c.Scale, sqlsource.DecimalEncoder(o))
		text = numeralEncoder(sqlsource.DecimalEncoder(o))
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
			return sqlsource.Bytes(dst, cell[1:])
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
	return sqlsource.Number(dst, number)
}

// scaledEncoder restores the zeros that SQLite drops from 19.90. It never rounds.
func scaledEncoder(scale int, decimal sqlsource.Encoder) sqlsource.Encoder {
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
func numeralEncoder(decimal sqlsource.Encoder) sqlsource.Encoder {
	return func(dst, text []byte) ([]byte, error) {
		if v := jsontext.Value(text); v.Kind() == '0' && v.IsValid() {
			return decimal(dst, bytes.TrimSpace(text))
		}
		return sqlsource.Text(dst, text)
	}
}

func timestampEncoder(alwaysZoned bool) sqlsource.Encoder {
	return func(dst, text []byte) ([]byte, error) {
		t, zoned, ok := units.ParseStamp(text)
		if !ok {
			return sqlsource.Text(dst, text)
		}
		if dst = t.AppendFormat(append(dst, '"'), time.RFC3339Nano); !zoned && !alwaysZoned {
			dst = dst[:len(dst)-len("Z")]
		}
		return append(dst, '"'), nil
	}
}

func documentAsJSON(dst, text []byte) ([]byte, error) {
	if embedded, err := sqlsource.VerbatimJSON(dst, text); err == nil {
		return embedded, nil
	}
	return sqlsource.Text(dst, text)
}

// A wrappedPosition holds a value whose class JSON would lose.
type wrappedPosition struct {
	Blob *[]byte `json:"blob,omitempty"`
	Real string  `json:"real,omitempty"`
}

// positionEncoder keeps a value's class, since SQLite sorts by class first.
func positionEncoder(c *sqldb.Column) sqlsource.Encoder {
	numeric := c.Type == reel.TypeInteger || c.Type == reel.TypeFloat
	return func(dst, cell []byte) ([]byte, error) {
		class, value := cell[0], cell[1:]
		switch {
		case numeric && (class == textCell || class == blobCell):
			return dst, fmt.Errorf("a row holds %.40q, which sorts after every number and would hide all new rows: correct that row", value)
		case class == textCell:
			return sqlsource.Text(dst, value)
		case class == integerCell:
			return append(dst, value...), nil
		case class == blobCell:
			dst, err := sqlsource.Bytes(append(dst, `{"blob":`...), value)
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
		unquoted, err := sqlsource.PositionText(position)
		return s.Bind(string(unquoted)), err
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
