package sqlsink

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

// narrowings names the columns that cannot hold every value of the source's. Whether
// such a value ever comes, only the records tell.
func (t *Target) narrowings(source []reel.Column) (warnings []string) {
	for _, from := range source {
		c, _ := t.match([]byte(from.Name))
		if c == nil {
			continue
		}
		to := c.Column.Column
		to.Native = cmp.Or(to.Native, c.Declared)
		if was, is := roomOf(from), roomOf(to); was.unit != "" && was.unit == is.unit && (is.size < was.size || is.places < was.places || is.unsigned && !was.unsigned) {
			warnings = append(warnings, fmt.Sprintf("column %q is %s here and %s at the source, so a value may not fit: widen it",
				c.Name, c.Declared, cmp.Or(from.Native, string(from.Type))))
		}
	}
	return warnings
}

// A room is what a type holds. Those of one unit compare, and an empty unit is unknown.
type room struct {
	unit string
	// size is the largest number or the longest text, and places the digits after the point.
	size     float64
	places   int
	unsigned bool
}

var (
	integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
	textLengths = map[string]float64{"text": math.Inf(1), "longtext": math.Inf(1), "mediumtext": 1<<24 - 1, "tinytext": 1<<8 - 1}
	typeName    = regexp.MustCompile(`^([a-z]*)[a-z ]*(?:\((\d+))?`)
)

func roomOf(c reel.Column) room {
	if c.System == "sqlite" {
		c.Native, c.Precision = "", 0 // its sizes limit nothing
	}
	native := strings.ToLower(c.Native)
	parts := typeName.FindStringSubmatch(native)
	name, unsigned := parts[1], strings.Contains(native, "unsigned")
	size, err := strconv.Atoi(parts[2])
	sized := err == nil
	switch {
	case c.Type == reel.TypeInteger && native == "":
		return room{unit: "number", size: math.Exp2(63)}
	case integerBits[name] > 0 && !schema.IsJSON(c.Type) && unsigned:
		return room{unit: "number", size: math.Exp2(float64(integerBits[name])), unsigned: true}
	case integerBits[name] > 0 && !schema.IsJSON(c.Type):
		return room{unit: "number", size: math.Exp2(float64(integerBits[name] - 1))}
	case c.Type == reel.TypeDecimal && c.Precision > 0:
		return room{unit: "number", size: math.Pow10(c.Precision - c.Scale), places: c.Scale, unsigned: unsigned}
	case c.Type == reel.TypeDecimal, c.Type == reel.TypeFloat:
		return room{unit: "number", size: math.Inf(1), places: math.MaxInt}
	case c.Type == reel.TypeText && sized && (name == "char" || name == "varchar" || name == "character"):
		return room{unit: "text", size: float64(size)}
	case c.Type == reel.TypeText && name == "text" && c.System == "mysql":
		return room{unit: "text", size: 1<<16 - 1}
	case c.Type == reel.TypeText && (native == "" && c.System == "sqlite" || name == "character" || textLengths[name] > 0):
		return room{unit: "text", size: cmp.Or(textLengths[name], math.Inf(1))}
	case c.Type == reel.TypeDate && native != "":
		return room{unit: "time", places: -1}
	case (c.Type == reel.TypeTimestamp || c.Type == reel.TypeTimestampTZ) && native != "":
		if !sized && c.System == "postgres" {
			size = 6
		}
		return room{unit: "time", places: size}
	}
	return room{}
}
