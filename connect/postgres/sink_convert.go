package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/typemap"
)

var errHoldsNUL = errors.New("PostgreSQL cannot store the character NUL")

// Converter refuses what the server would change without an error.
func (d *sinkDialect) Converter(c *sqldb.Column) schema.Converter {
	convert := d.types.of(c).converter()
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := convert(dst, v)
		if !schema.Fails(err) && bytes.IndexByte(text[len(dst):], 0) >= 0 {
			return nil, errHoldsNUL
		}
		return text, err
	}
}

const microsecondPlaces = 6

func (t *valueType) converter() schema.Converter {
	switch t = t.beneath(); t.kind {
	case arrayKind:
		return newArrayConverter(t).convert
	case rangeKind, multirangeKind, compositeKind:
		return newLiteralConverter(t).convert
	}
	standard := schema.Standard(reel.Column{Type: typemap.PostgresType(t.base)})
	sizes, count := schema.Sizes(t.declared)
	size, places := sizes[0], sizes[0]
	if count == 0 {
		places = microsecondPlaces
	}
	switch t.base {
	case "numeric":
		return schema.Decimal(size, sizes[1])
	case "float4":
		return schema.Float(32)
	case "money":
		return moneyConverter(t.zero)
	case "oid", "xid", "cid":
		return schema.Between(0, math.MaxUint32)
	case "xid8":
		return schema.Between(0, math.MaxUint64)
	case "varchar":
		return schema.Text(size)
	case "bpchar":
		return schema.Padded(size)
	case "name":
		return convertName
	case "char":
		return matching(`^(?:[\x01-\x7f]?|\\[0-3][0-7][0-7])$`, "it is not one byte")
	case "tid":
		return matching(`^\(\d+, ?\d+\)$`, "it is not like (0,1)")
	case "oidvector", "int2vector":
		return matching(map[string]string{"oidvector": `^[\d ]*$`, "int2vector": `^[-\d ]*$`}[t.base], "it is not a list of numbers with spaces between")
	case "tsvector":
		return convertLexemes
	case "bytea":
		return func(dst []byte, v *jsonrow.Value) ([]byte, error) { return standard(append(dst, `\x`...), v) }
	case "jsonb":
		return convertDocument
	case "time", "timetz":
		return schema.Clock(t.base == "timetz", places)
	case "date":
		return withFarTimes(standard, false)
	case "timestamp", "timestamptz":
		return withFarTimes(schema.Timestamp(places), t.base == "timestamptz")
	case "interval":
		return intervalConverter(t.declared, places)
	case "bit", "varbit":
		return schema.WithBooleans(bitsConverter(size, t.base == "bit"))
	case "point", "line", "lseg", "box", "path", "polygon", "circle":
		return shapeConverter()
	}
	return standard
}

func matching(pattern, otherwise string) schema.Converter {
	form, mismatch := regexp.MustCompile(pattern), errors.New(otherwise)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if !form.Match(v.Text) {
			return nil, mismatch
		}
		return append(dst, v.Text...), nil
	}
}

func convertName(dst []byte, v *jsonrow.Value) ([]byte, error) {
	const longest = 63
	if len(v.Text) > longest {
		return nil, fmt.Errorf("it has more than %d bytes", longest)
	}
	return append(dst, v.Text...), nil
}

// lexemePositions matches a quoted word only to pass over it.
var lexemePositions = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|\\.|:(\d[\d,A-Da-d*]*)`)

// convertLexemes refuses a position that the server would lower to its greatest.
func convertLexemes(dst []byte, v *jsonrow.Value) ([]byte, error) {
	const greatest = 16383
	for _, match := range lexemePositions.FindAllSubmatch(v.Text, -1) {
		for position := range bytes.SplitSeq(match[1], []byte(",")) {
			if n, _ := strconv.Atoi(string(bytes.TrimRight(position, "ABCDabcd*"))); n > greatest {
				return nil, fmt.Errorf("it has a position above %d", greatest)
			}
		}
	}
	return append(dst, v.Text...), nil
}

func convertDocument(dst []byte, v *jsonrow.Value) ([]byte, error) {
	// The record's parser has checked all else.
	if (v.Kind == jsonrow.Object || v.Kind == jsonrow.Array) && !jsontext.Value(v.Raw).IsValid() {
		return nil, schema.ErrRepeatedName
	}
	return append(dst, v.Raw...), nil
}

// farTime matches the times that PostgreSQL has and RFC 3339 lacks. The server
// would also take words like "now", and guess at 01/02/2021.
var farTime = regexp.MustCompile(`^(?:\d{5,}(-.*?)(?: BC)?|\d{4}(-.*) BC)$`)

// withFarTimes checks a far time as if it were of a near year. Only a zoned
// column would not drop its offset.
func withFarTimes(convert schema.Converter, zoned bool) schema.Converter {
	const leapYear = "2000"
	offset := regexp.MustCompile(`:.*[-+][0:]*[1-9]`)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := convert(dst, v)
		if !schema.Fails(err) {
			return text, err
		}
		if string(bytes.TrimPrefix(v.Text, []byte("-"))) == "infinity" {
			return append(dst, v.Text...), nil
		}
		far := farTime.FindSubmatch(v.Text)
		if far == nil || !zoned && offset.Match(v.Text) {
			return nil, err
		}
		if _, err = convert(dst, &jsonrow.Value{Text: slices.Concat([]byte(leapYear), far[1], far[2])}); schema.Fails(err) {
			return nil, err
		}
		return append(dst, v.Text...), err
	}
}

// bitsConverter also takes a number, which is how MySQL's bits come.
func bitsConverter(size int, fixed bool) schema.Converter {
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if v.Kind != jsonrow.Number {
			return append(dst, v.Text...), nil
		}
		n, err := strconv.ParseUint(string(v.Text), 10, 64)
		if err != nil {
			return nil, errors.New("it is neither a string of bits nor a whole number")
		}
		for width := max(1, bits.Len64(n)); fixed && width < size; width++ {
			dst = append(dst, '0')
		}
		return strconv.AppendUint(dst, n, 2), nil
	}
}

var coordinate = regexp.MustCompile(`\d+(?:\.\d+)?(?:[eE][-+]?\d+)?`)

// shapeConverter checks that the numbers of a geometric value are floats.
func shapeConverter() schema.Converter {
	float := schema.Float(64)
	return func(dst []byte, v *jsonrow.Value) (_ []byte, flaw error) {
		for _, number := range coordinate.FindAll(v.Text, -1) {
			if _, err := float(dst, &jsonrow.Value{Text: number}); schema.Fails(err) {
				return nil, err
			} else if err != nil {
				flaw = err
			}
		}
		return append(dst, v.Text...), flaw
	}
}

// moneyConverter takes a number, or money as the server writes it, of which zero
// is an example. The server skips all that its locale has between thousands, so it
// would make 15 of 1,5 in one locale and of 1.5 in another, and 0 of no digits.
func moneyConverter(zero string) schema.Converter {
	point, places := ".", 0
	if parts := regexp.MustCompile(`0(\D+)(0+)`).FindStringSubmatch(zero); parts != nil {
		point, places = parts[1], len(parts[2])
	}
	const mostDigits = 19
	number := schema.Decimal(mostDigits, places)
	written := regexp.MustCompile(fmt.Sprintf(`^[^\d.,]*(\d+|\d{1,3}(?:[^\d%[1]s]\d{2,3})*[^\d%[1]s]\d{3})(?:%[1]s(\d+))?(?:[^\d.,]\D*)?$`, regexp.QuoteMeta(point)))
	tooFine, notMoney := schema.TooFine(places), fmt.Errorf("it is neither a number nor written like %s", zero)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if _, ok := schema.Places(v.Text); ok {
			text, err := number(nil, v)
			return append(dst, strings.Replace(string(text), ".", point, 1)...), err
		}
		switch parts := written.FindSubmatch(v.Text); {
		case parts == nil:
			return nil, notMoney
		case len(bytes.TrimRight(parts[2], "0")) > places:
			return append(dst, v.Text...), tooFine
		}
		return append(dst, v.Text...), nil
	}
}
