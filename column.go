package reel

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Column describes one field of a row. A size of zero is the usual or the widest one.
type Column struct {
	Name string `json:"name,omitempty"`
	// Type is empty if only the name is known.
	Type ColumnType `json:"type,omitempty"`
	// Width is the bits of a signed integer or a float, the most characters of a text, or the most bytes.
	Width int `json:"width,omitempty"`
	// Precision and Scale are the digits of a decimal, in all and after the point.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Resolution is the smallest step of a time or a timestamp. Zero is a microsecond.
	Resolution time.Duration `json:"resolution,omitempty"`
	// Element describes the elements of an array, and Fields those of a record.
	Element *Column `json:"element,omitempty"`
	Fields  Columns `json:"fields,omitempty"`
	NotNull bool    `json:"not_null,omitempty"`
	// Default is the JSON of the column's default, if that is a constant: what the rows got
	// that were there when the column was added.
	Default string `json:"default,omitempty"`
	// Key is the column's place in the record key, from 1; 0 if it is no part of it.
	Key int `json:"key,omitempty"`
	// Native is the type as the kind of server named by System ("postgres",
	// "mysql", "sqlite") spells it. It is empty unless any other server of that
	// kind would understand it.
	System string `json:"system,omitempty"`
	Native string `json:"native,omitempty"`
}

// A ColumnType says how a column's values are written in JSON.
type ColumnType string

// The column types.
const (
	TypeInteger     ColumnType = "integer"     // a number that fits an int64
	TypeDecimal     ColumnType = "decimal"     // exact digits, as a number or a string; unsigned 64-bit integers too
	TypeFloat       ColumnType = "float"       // a number, "NaN", "Infinity" or "-Infinity"
	TypeBoolean     ColumnType = "boolean"     // true or false
	TypeText        ColumnType = "text"        // a string
	TypeBytes       ColumnType = "bytes"       // base64
	TypeDate        ColumnType = "date"        // "2021-01-01"
	TypeTime        ColumnType = "time"        // "09:30:00.123456"
	TypeTimestamp   ColumnType = "timestamp"   // "2021-01-01T09:30:00.123456"
	TypeTimestampTZ ColumnType = "timestamptz" // "2021-01-01T09:30:00.123456Z"
	TypeUUID        ColumnType = "uuid"        // "123e4567-e89b-12d3-a456-426614174000"
	TypeJSON        ColumnType = "json"        // any JSON value
	TypeArray       ColumnType = "array"       // a JSON array
	TypeRecord      ColumnType = "record"      // a JSON object
)

// typeForms shows each type with the sizes that it may be given.
const typeForms = "integer(bits), decimal(digits,places), float(bits), boolean, text(length), bytes(length), " +
	"date, time(places), timestamp(places), timestamptz(places), uuid, json, array(type) and record"

// SecondPlaces returns how many digits of a second the column's times have.
func (c *Column) SecondPlaces() int {
	return 9 - int(math.Round(math.Log10(float64(cmp.Or(c.Resolution, time.Microsecond)))))
}

// SetSecondPlaces is the inverse of [Column.SecondPlaces], for 0 to 9 places.
func (c *Column) SetSecondPlaces(places int) {
	if c.Resolution = time.Duration(math.Pow10(9 - places)); c.Resolution == time.Microsecond {
		c.Resolution = 0
	}
}

// TypeName spells the type with its sizes, as [Columns.Set] takes it.
func (c *Column) TypeName() string {
	switch {
	case c.Element != nil:
		return fmt.Sprintf("%s(%s)", c.Type, c.Element.TypeName())
	case c.Precision > 0:
		return fmt.Sprintf("%s(%d,%d)", c.Type, c.Precision, c.Scale)
	case c.Width > 0:
		return fmt.Sprintf("%s(%d)", c.Type, c.Width)
	case c.Resolution > 0:
		return fmt.Sprintf("%s(%d)", c.Type, c.SecondPlaces())
	}
	return string(c.Type)
}

// Columns are those of a row, in order.
type Columns []Column

// Find returns the column with exactly this name, or nil.
func (columns Columns) Find(name string) *Column {
	for i := range columns {
		if columns[i].Name == name {
			return &columns[i]
		}
	}
	return nil
}

// Key returns the columns of the key, in its order.
func (columns Columns) Key() Columns {
	key := slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Key == 0 })
	slices.SortFunc(key, func(a, b Column) int { return a.Key - b.Key })
	return key
}

// Set adds a column of a type such as "text", "decimal(12,2)" or "array(uuid)".
func (columns *Columns) Set(name, typeName string) error {
	if columns.Find(name) != nil {
		return fmt.Errorf("the column %q is named twice: remove one", name)
	}
	c, err := parseType(strings.ToLower(strings.TrimSpace(typeName)))
	if c.Name = name; err == nil {
		*columns = append(*columns, c)
	}
	return err
}

var sizedType = regexp.MustCompile(`^([a-z]+) *(?:\( *(\d{1,9}) *(?:, *(\d{1,4}) *)?\))?$`)

func parseType(text string) (c Column, err error) {
	const mostDigits, longestName = 1000, 200
	if element, ok := strings.CutPrefix(text, "array("); ok && strings.HasSuffix(element, ")") && len(text) <= longestName {
		inner, err := parseType(strings.TrimSpace(strings.TrimSuffix(element, ")")))
		return Column{Type: TypeArray, Element: &inner}, err
	}
	unknown := fmt.Errorf("%.40q is no type: the types are %s; sizes may be left out", text, typeForms)
	parts := sizedType.FindStringSubmatch(text)
	if parts == nil {
		return c, unknown
	}
	size, _ := strconv.Atoi(parts[2]) // 0 if it is left out
	sized, fits, sizes := parts[2] != "", false, "no size"
	switch c.Type = ColumnType(parts[1]); c.Type {
	case TypeInteger:
		c.Width, fits, sizes = size, slices.Contains([]int{8, 16, 24, 32, 64}, size), "8, 16, 24, 32 or 64 bits"
	case TypeFloat:
		c.Width, fits, sizes = size, size == 32 || size == 64, "32 or 64 bits"
	case TypeText, TypeBytes:
		c.Width, fits, sizes = size, size > 0, "a length above 0"
	case TypeDecimal:
		c.Precision = size
		c.Scale, _ = strconv.Atoi(parts[3])
		fits, sizes = 0 < size && size <= mostDigits && c.Scale <= size, "1 to 1000 digits, and no more places than digits"
	case TypeTime, TypeTimestamp, TypeTimestampTZ:
		if fits, sizes = size <= 9, "0 to 9 places"; sized && fits {
			c.SetSecondPlaces(size)
		}
	case TypeBoolean, TypeDate, TypeUUID, TypeJSON, TypeArray, TypeRecord:
	default:
		return c, unknown
	}
	if sized && !fits || parts[3] != "" && c.Type != TypeDecimal {
		return c, fmt.Errorf("%q is no type: %s takes %s", text, c.Type, sizes)
	}
	return c, nil
}
