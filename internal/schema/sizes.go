package schema

import (
	"math"

	"github.com/reel/reel"
)

// Kindred reports whether two types are the same, or both of numbers, or both of days and times.
func Kindred(a, b reel.ColumnType) bool {
	return a == b || IsNumber(a) && IsNumber(b) || IsTime(a) && IsTime(b)
}

// IsNumber reports whether a type's values are numbers.
func IsNumber(t reel.ColumnType) bool {
	return t == reel.TypeInteger || t == reel.TypeDecimal || t == reel.TypeFloat
}

// IsTime reports whether a type's values are points in time, which a time of day is not.
func IsTime(t reel.ColumnType) bool {
	return t == reel.TypeDate || t == reel.TypeTimestamp || t == reel.TypeTimestampTZ
}

// Narrower reports whether c is [Kindred] to other, and by its sizes too small for some of its values.
func Narrower(c, other *reel.Column) bool {
	switch {
	case !Kindred(c.Type, other.Type), other.Type == reel.TypeDate:
		return false
	case c.Type == other.Type && (c.Type == reel.TypeInteger || c.Type == reel.TypeFloat):
		return bitsOf(c) < bitsOf(other)
	case IsNumber(c.Type):
		whole, places := digitsOf(c)
		otherWhole, otherPlaces := digitsOf(other)
		if c.Type == reel.TypeInteger {
			whole-- // it does not hold all numbers of its greatest length
		}
		return whole < otherWhole || places < otherPlaces
	case c.Type == reel.TypeDate:
		return true
	case IsTime(c.Type), c.Type == reel.TypeTime:
		return c.SecondPlaces() < other.SecondPlaces()
	case c.Type == reel.TypeArray:
		return c.Element != nil && (other.Element == nil || !Kindred(c.Element.Type, other.Element.Type) || Narrower(c.Element, other.Element))
	}
	return c.Width > 0 && (other.Width == 0 || c.Width < other.Width)
}

const unlimited = math.MaxInt32 / 2

// digitsOf returns the most digits that a column's numbers have before and after the point.
func digitsOf(c *reel.Column) (whole, places int) {
	switch {
	case c.Type == "":
		return 0, 0
	case c.Type == reel.TypeInteger:
		return integerDigits(c), 0
	case c.Type == reel.TypeDecimal && c.Precision > 0:
		return c.Precision - c.Scale, c.Scale
	}
	return unlimited, unlimited
}

// integerDigits counts those of the greatest value: a bit is 0.301 digits.
func integerDigits(c *reel.Column) int { return (bitsOf(c)-1)*301/1000 + 1 }
