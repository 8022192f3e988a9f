package schema

import (
	"bytes"
	"math"
	"strconv"
)

// A number is decimal text taken apart, so that no digit passes through a float.
type number struct {
	negative        bool
	whole, fraction []byte
	exponent        int
	// first and end bound the digits between the leading and trailing zeros,
	// counted along whole and then fraction.
	first, end int
}

// longestExponent bounds the text that a short number can grow into.
const longestExponent = 1000

// parseNumber reads a JSON number, and also allows leading zeros.
func parseNumber(text []byte) (n number, ok bool) {
	if n.negative = len(text) > 0 && text[0] == '-'; n.negative {
		text = text[1:]
	}
	if n.whole, text = cutDigits(text); len(n.whole) == 0 {
		return n, false
	}
	if len(text) > 0 && text[0] == '.' {
		if n.fraction, text = cutDigits(text[1:]); len(n.fraction) == 0 {
			return n, false
		}
	}
	if len(text) > 0 {
		var err error
		n.exponent, err = strconv.Atoi(string(text[1:]))
		if text[0]|0x20 != 'e' || err != nil || n.exponent > longestExponent || n.exponent < -longestExponent {
			return n, false
		}
	}
	for n.end = len(n.whole) + len(n.fraction); n.end > 0 && n.digit(n.end-1) == '0'; {
		n.end--
	}
	for n.first < n.end && n.digit(n.first) == '0' {
		n.first++
	}
	return n, true
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func (n *number) digit(i int) byte {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return '0'
	case i < len(n.whole):
		return n.whole[i]
	}
	return n.fraction[i-len(n.whole)]
}

func (n *number) point() int { return len(n.whole) + n.exponent }

func (n *number) wholeDigits() int {
	if n.end == 0 {
		return 0
	}
	return max(0, n.point()-n.first)
}

func (n *number) fractionDigits() int {
	if n.end == 0 {
		return 0
	}
	return max(0, n.end-n.point())
}

// appendPlain writes the number with no exponent and no needless zeros.
func (n *number) appendPlain(dst []byte) []byte {
	if n.negative && n.end > 0 {
		dst = append(dst, '-')
	}
	point := n.point()
	for i := point - max(1, n.wholeDigits()); i < point+n.fractionDigits(); i++ {
		if i == point {
			dst = append(dst, '.')
		}
		dst = append(dst, n.digit(i))
	}
	return dst
}

// equals reports whether text is the same number, however it is written.
func (n *number) equals(text []byte) bool {
	other, ok := parseNumber(text)
	if !ok || n.end-n.first != other.end-other.first {
		return false
	}
	for i := range n.end - n.first {
		if n.digit(n.first+i) != other.digit(other.first+i) {
			return false
		}
	}
	return n.end == 0 || n.negative == other.negative && n.point()-n.first == other.point()-other.first
}

// printsAs reports whether the float nearest to text, which is n, prints as n
// with so many digits, or with as few as it needs for 0.
func (n *number) printsAs(text []byte, bits, digits int) bool {
	var printed [32]byte
	f, err := strconv.ParseFloat(string(text), bits)
	return err == nil && n.equals(strconv.AppendFloat(printed[:0], f, 'e', digits-1, bits))
}

// spellsFloat also takes a float that was printed with more digits than it
// needs, as C's %.17g makes 0.10000000000000001 of 0.1.
func (n *number) spellsFloat(text []byte, bits int) bool {
	return n.isShort(bits) || n.isNearFloat(bits) || n.printsAs(text, bits, 0) || n.printsAs(text, bits, n.end-n.first)
}

// isShort reports whether n has so few digits that every float keeps them.
func (n *number) isShort(bits int) bool {
	alwaysKept, safeExponent := 15, 300
	if bits == 32 {
		alwaysKept, safeExponent = 6, 30
	}
	size := n.point() - n.first
	return n.end-n.first <= alwaysKept && -safeExponent < size && size < safeExponent
}

// isNearFloat looks for a float that is less than half a last digit away from n.
// That spares most fractions the parsing and printing. It may miss one.
func (n *number) isNearFloat(bits int) bool {
	const mostDigits, exactPowers, nearlyHalf = 17, 22, 0.4999
	places := n.end - n.point()
	if n.end-n.first > mostDigits || places < 0 || places > exactPowers {
		return false
	}
	var digits int64
	for i := n.first; i < n.end; i++ {
		digits = 10*digits + int64(n.digit(i)-'0')
	}
	// The digits are exactly high + low, and FMA does not round its product.
	scale, high := math.Pow10(places), float64(digits)
	low := float64(digits - int64(high))
	f := high / scale
	if f -= (math.FMA(f, scale, -high) - low) / scale; bits == 32 {
		f = float64(float32(f))
	}
	return math.Abs(math.FMA(f, scale, -high)-low) < nearlyHalf
}

// FitsFloat reports whether the number in text reads back unchanged from a float64.
func FitsFloat(text []byte) bool {
	n, ok := parseNumber(text)
	return ok && (n.isShort(64) || n.printsAs(text, 64, 0))
}

// SpellsFloat is like [FitsFloat], but also takes a float64 that was printed
// with up to 17 digits where fewer would do.
func SpellsFloat(text []byte) bool {
	const mostNeeded = 17
	n, ok := parseNumber(text)
	return ok && n.end-n.first <= mostNeeded && n.spellsFloat(text, 64)
}

// Places returns how many digits the number in text needs after the point, and
// whether it is a number.
func Places(text []byte) (int, bool) {
	n, ok := parseNumber(text)
	return n.fractionDigits(), ok
}

// SameNumber reports whether two texts are one number, however they are written.
func SameNumber(a, b []byte) bool {
	n, ok := parseNumber(a)
	return ok && n.equals(b)
}

// FitsInt64 reports whether text is the digits of an int64.
func FitsInt64(text []byte) bool {
	if _, rest := cutDigits(bytes.TrimPrefix(text, []byte("-"))); len(rest) > 0 {
		return false // without the cost of ParseInt's error
	}
	_, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil
}
