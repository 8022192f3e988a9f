package typemap

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel"
)

// Spell returns, for each column, the server's nearest type that loses nothing. That is
// the column's own if it comes from the same kind of server. A table on MySQL needs [SpellRow].
func Spell(system string, columns reel.Columns) []string {
	names := make([]string, len(columns))
	for i := range columns {
		names[i] = spell(system, &columns[i])
	}
	return names
}

func spell(system string, c *reel.Column) string {
	const mysqlDigits, mysqlPlaces = 65, 30
	switch {
	case keepsNative(system, c):
		return c.Native
	case system == Postgres && c.Type == reel.TypeTime && c.System == MySQL && c.SecondPlaces() <= 6:
		return "interval" // a TIME runs from -838 to 838 hours
	case system == Postgres && c.Type == reel.TypeArray && c.Element != nil:
		// Inner arrays may differ in length, which PostgreSQL's dimensions may not.
		if element := spell(system, c.Element); c.Element.Type != "" && c.Element.Type != reel.TypeArray && element != "jsonb" {
			return element + "[]"
		}
	case system == MySQL && c.Type == reel.TypeDecimal && hasDigits(c) && (c.Precision > mysqlDigits || c.Scale > mysqlPlaces):
		return spell(system, new(of(reel.TypeText, 0)))
	}
	size := sizeOf(c)
	i := slices.IndexFunc(spellings, func(s spelling) bool { return s.kind == c.Type && (s.upTo == 0 || size <= s.upTo) })
	if i < 0 { // no type, or one of a later release
		return spell(system, new(of(reel.TypeText, 0)))
	}
	name, places := spellings[i].on(system), fmt.Sprintf("(%d)", size)
	if system == Postgres && size == 6 || system == MySQL && size == 0 {
		places = "" // the server's usual
	}
	name = strings.Replace(strings.Replace(name, "(n)", fmt.Sprintf("(%d)", size), 1), "(f)", places, 1)
	return strings.Replace(name, "(p,s)", fmt.Sprintf("(%d,%d)", c.Precision, c.Scale), 1)
}

func (s *spelling) on(system string) string {
	switch system {
	case Postgres:
		return s.postgres
	case MySQL:
		return s.mysql
	}
	return s.sqlite
}

// sizeOf returns what [spelling.upTo] limits.
func sizeOf(c *reel.Column) int {
	switch {
	case c.Type == reel.TypeTime, c.Type == reel.TypeTimestamp, c.Type == reel.TypeTimestampTZ:
		return min(max(c.SecondPlaces(), 0), 9)
	case c.Type == reel.TypeDecimal && hasDigits(c):
		return c.Precision
	case c.Type != reel.TypeDecimal && c.Width > 0:
		return c.Width
	}
	return math.MaxInt
}

const member = `'(?:[^'\\?]|''|\\[\\nr0])*'` // a catalog shows ? for an emoji

// typeForms match a type and nothing more. A schema may come from a topic that others
// write to, so a native type is data until it has matched.
var typeForms = map[string]*regexp.Regexp{
	Postgres: regexp.MustCompile(`^(?:[a-z][a-z\d_]*|"char"|"bit")(?: (?:varying|precision|year|month|day|hour|minute|second|to))*` +
		`(?:\(\d+(?:,-?\d+)?\))?(?: with(?:out)? time zone)?(?:\[\])?$`),
	MySQL:  regexp.MustCompile(`^(?:[a-z]+(?:\(\d+(?:,\d+)?\))?(?: unsigned)?(?: zerofill)?|(?:enum|set)\(` + member + `(?:,` + member + `)*\))$`),
	SQLite: regexp.MustCompile(`^[A-Za-z_][\w ]*(?:\( *[-+]?\d+ *(?:, *[-+]?\d+ *)?\))?$`),
}

// notTypes are the words that fit those forms and are no type, or more than one.
var notTypes = regexp.MustCompile(`(?i)^(?:set$|(?:small|big)?serial)|^[\w ]*\b(?:constraint|primary|not|null|unique|check|default|collate|references|generated|as|deferrable)\b`)

// keepsNative reports whether a column's native type suits the server, and is still
// what the column's other fields describe.
func keepsNative(system string, c *reel.Column) bool {
	if c.System != system || !typeForms[system].MatchString(c.Native) || notTypes.MatchString(c.Native) {
		return false
	}
	native := Read(system, c.Native)
	return native.TypeName() == c.TypeName()
}
