package mysql

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// Converter refuses what the server would change without a warning, even in strict mode.
func (*sinkDialect) Converter(c *sqldb.Column) schema.Converter {
	standard := schema.Standard(c.Column)
	sizes, count := schema.Sizes(c.Declared)
	switch size := sizes[0]; c.Base {
	case "char":
		return schema.Padded(size)
	case "varchar":
		return schema.Text(size)
	case "tinytext", "text", "mediumtext":
		return textConverter(map[string]int{"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1}[c.Base])
	case "binary":
		return binaryConverter(standard, size)
	case "json":
		if !c.Verbatim {
			return new(documentConverter).convert
		}
	case "time":
		return schema.Clock(false, size)
	case "datetime", "timestamp":
		return schema.Timestamp(size)
	case "year":
		return yearConverter(size)
	case "tinyint":
		return schema.WithBooleans(standard)
	case "bit":
		return schema.WithBooleans(convertBits)
	case "decimal", "bigint": // an unsigned one counts as a decimal
		if c.Type == reel.TypeDecimal {
			return finite(standard)
		}
	case "float", "double":
		if count == 2 {
			return finite(fixedFloatConverter(c.Base == "float", sizes[1]))
		}
		return finite(floatConverter(c.Base == "float"))
	case "enum", "set":
		return memberConverter(c.Declared, c.Base == "set")
	}
	return standard
}

var errNotFinite = errors.New("MySQL has no such number")

func finite(convert schema.Converter) schema.Converter {
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if schema.IsNonFinite(v.Text) {
			return nil, errNotFinite
		}
		return convert(dst, v)
	}
}

// floatConverter sends a FLOAT as the DOUBLE of the same value. The server reads
// and compares it as one, so it would round twice, and a delete would miss 0.1.
func floatConverter(single bool) schema.Converter {
	if !single {
		return schema.Float(64)
	}
	convert := schema.Float(32)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := convert(dst, v)
		if schema.Fails(err) {
			return nil, err
		}
		f, _ := strconv.ParseFloat(string(text[len(dst):]), 32)
		return strconv.AppendFloat(dst, f, 'g', -1, 64), err
	}
}

// fixedFloatConverter serves a type such as FLOAT(7,2), which rounds to its places first.
func fixedFloatConverter(single bool, places int) schema.Converter {
	const mostWhole = 309 // digits of a DOUBLE
	convert, fixed := floatConverter(single), schema.Decimal(mostWhole+places, places)
	var digits []byte
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := convert(dst, v)
		if err == nil {
			digits, err = fixed(digits[:0], v)
		}
		return text, err
	}
}

// textConverter leaves the limit to the server, which knows the character set,
// except where it would make room by cutting white space off the end.
func textConverter(mostBytes int) schema.Converter {
	tooLong := fmt.Errorf("it has more than %d bytes", mostBytes)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if len(v.Text) > mostBytes && v.Text[len(v.Text)-1] <= ' ' {
			return nil, tooLong
		}
		return append(dst, v.Text...), nil
	}
}

func binaryConverter(standard schema.Converter, size int) schema.Converter {
	tooShort := fmt.Errorf("it has fewer than %d bytes, and would be filled up with zeros: use VARBINARY", size)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := standard(dst, v)
		if err == nil && len(text)-len(dst) < hex.EncodedLen(size) {
			return nil, tooShort
		}
		return text, err
	}
}

// yearConverter keeps the server from making 2021 of 21, and 2000 of the text 0.
func yearConverter(digits int) schema.Converter {
	if digits == 2 {
		return schema.Between(0, 99)
	}
	year, zero := schema.Between(1901, 2155), schema.Between(0, 0)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		text, err := year(dst, v)
		if err != nil {
			if _, other := zero(dst, v); other == nil {
				return append(dst, "0000"...), nil
			}
		}
		return text, err
	}
}

// convertBits reads a number, or a string of bits as PostgreSQL has them.
func convertBits(dst []byte, v *jsonrow.Value) ([]byte, error) {
	base := 10
	if v.Kind == jsonrow.String && len(bytes.Trim(v.Text, "01")) == 0 {
		base = 2
	}
	n, err := strconv.ParseUint(string(v.Text), base, 64)
	if err != nil {
		return nil, errors.New("it is neither a string of bits nor a whole number")
	}
	return strconv.AppendUint(dst, n, 10), nil
}

var (
	quotedMember   = regexp.MustCompile(`'((?:[^']|'')*)'`)
	unescapeMember = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	errNotMember   = errors.New("it is not in the list")
)

// memberConverter takes only what is spelled as in the list. The server would
// take a number for a place in it, and ignore case, accents and spaces at the end.
func memberConverter(declared string, several bool) schema.Converter {
	members := map[string]bool{}
	for _, match := range quotedMember.FindAllStringSubmatch(declared, -1) {
		members[unescapeMember.Replace(match[1])] = true
	}
	listed := func(text []byte) bool {
		return members[string(text)] || members[strings.Map(asInCatalog, string(text))]
	}
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if !several && !listed(v.Text) {
			return nil, errNotMember
		}
		if several && len(v.Text) > 0 {
			for member := range bytes.SplitSeq(v.Text, []byte(",")) {
				if !listed(member) {
					return nil, errNotMember
				}
			}
		}
		return append(dst, v.Text...), nil
	}
}

// asInCatalog allows for information_schema, which has three bytes for a character.
func asInCatalog(r rune) rune {
	if r > 0xffff {
		return '?'
	}
	return r
}
