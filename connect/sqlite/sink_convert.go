package sqlite

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// An affinity is what SQLite makes of a number, or of text that looks like one.
type affinity int

const (
	keepsAll affinity = iota
	makesText
	makesFloats
	makesNumbers // integers where it can
)

// affinityOf applies SQLite's rules, by which STRING, UUID and JSON make numbers.
func affinityOf(c *sqldb.Column) affinity {
	switch {
	case baseHas(c, "int"):
		return makesNumbers
	case baseHas(c, "text", "char", "clob"):
		return makesText
	case c.Base == "", baseHas(c, "blob"):
		return keepsAll
	case baseHas(c, "real", "floa", "doub"): //nolint:misspell // SQLite's own rule
		return makesFloats
	}
	return makesNumbers
}

func baseHas(c *sqldb.Column, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(c.Base, word) })
}

func takesAnyType(c *sqldb.Column) bool { return c.Base == "" || c.Base == "any" }

var anyInteger = schema.Between(math.MinInt64, math.MaxInt64)

// Converter does the checks that SQLite, which stores anything anywhere, leaves
// out. Declared lengths and scales are not limits there, nor here.
func (sinkDialect) Converter(c *sqldb.Column) schema.Converter {
	convert, affinity := schema.Standard(reel.Column{Type: c.Type}), affinityOf(c)
	switch {
	case takesAnyType(c):
		convert = schema.WithBooleans(schema.Text(0))
	case c.Type == reel.TypeInteger:
		return schema.WithBooleans(anyInteger)
	case c.Type == reel.TypeBoolean, c.Type == reel.TypeBytes:
		return convert
	case c.Type == reel.TypeFloat && affinity == makesText:
		return schema.Decimal(0, 0)
	case c.Type == reel.TypeFloat:
		return convert
	case c.Type == reel.TypeDecimal:
		convert = schema.WithBooleans(convert)
	case c.Type == reel.TypeDate, c.Type == reel.TypeTimestamp, c.Type == reel.TypeTimestampTZ:
		return timeConverter(convert, numberGuard(schema.Text(0), affinity, false))
	}
	return numberGuard(convert, affinity, c.Type == reel.TypeDecimal || baseHas(c, "money", "number"))
}

func timeConverter(standard, number schema.Converter) schema.Converter {
	withTime := schema.Standard(reel.Column{Type: reel.TypeTimestamp})
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if v.Kind == jsonrow.Number { // Unix time or a Julian day
			return number(dst, v)
		}
		if text, err := standard(dst, v); err == nil {
			return text, nil
		}
		return withTime(dst, v)
	}
}

var (
	numeral = regexp.MustCompile(`^[\s\v]*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[\s\v]*(?:\x00|$)`)

	errBecomesNumber       = errors.New("SQLite would make a number of it: declare the column as TEXT")
	errTooFine       error = schema.Rounding("it fits neither 64 bits nor a float (a column declared DECIMAL TEXT keeps all digits)")
)

// numberGuard serves a column that makes a number of all that looks like one. A
// number must keep its value there. A string must read back as it was, unless the
// column is meant for numbers.
func numberGuard(convert schema.Converter, affinity affinity, forNumbers bool) schema.Converter {
	if affinity == keepsAll || affinity == makesText {
		return convert
	}
	float := schema.Float(64)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := convert(dst, v)
		if err != nil {
			return text, err
		}
		made := text[len(dst):]
		places, isNumber := schema.Places(made)
		switch {
		case affinity == makesNumbers && schema.FitsInt64(made) && (made[0] > '0' || len(made) == 1):
			return text, nil
		case !isNumber && !isNumeral(made):
			return text, nil
		case !isNumber, v.Kind == jsonrow.String && !forNumbers && !printsAsItself(made, affinity):
			return nil, errBecomesNumber
		}
		if places == 0 && affinity == makesNumbers { // 1e18 must not pass through a float
			if whole, err := anyInteger(nil, v); err == nil {
				return append(dst, whole...), nil
			}
		}
		if schema.FitsFloat(made) {
			return text, nil
		}
		if _, err := float(nil, v); schema.Fails(err) {
			return nil, err
		}
		return text, errTooFine
	}
}

// isNumeral reports whether SQLite takes text for a number. Most text has a byte
// that tells at once.
func isNumeral(text []byte) bool {
	rest := bytes.TrimLeft(text, "0123456789+-.eE \t\n\v\f\r")
	return (len(rest) == 0 || rest[0] == 0) && numeral.Match(text)
}

// printsAsItself reports whether SQLite prints the number that it makes of text as that text.
func printsAsItself(text []byte, affinity affinity) bool {
	const printedDigits, leastPlain = 15, 1e-4
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return affinity == makesNumbers && strconv.FormatInt(n, 10) == string(text)
	}
	f, _ := strconv.ParseFloat(string(text), 64)
	return bytes.ContainsRune(text, '.') && math.Abs(f) >= leastPlain && !bytes.ContainsRune(text, 'e') &&
		strconv.FormatFloat(f, 'g', printedDigits, 64) == string(text)
}
