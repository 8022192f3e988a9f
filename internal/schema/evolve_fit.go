package schema

import (
	"bytes"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// A fit is what a column makes of a value. See [Evolving] for the flags.
type fit struct{ held, respelled, long bool }

// trusted is the fit of a value that is spelled in some other way than reel's own, and
// that a schema vouches for. The column's converter has the last word on it.
var trusted = fit{held: true, respelled: true, long: true}

// floatDigits is how many digits every float64 keeps.
const floatDigits = 15

// fit is stricter than a [Converter]: without a schema's word, "007" is no number.
func (r *Room) fit(c *Evolving, v *jsonrow.Value, given *reel.Column) fit {
	switch {
	case c.Type == reel.TypeText:
		short := c.Width == 0 || len(v.Text) <= c.Width || utf8.RuneCount(v.Text) <= c.Width
		return fit{held: short && (given != nil || !c.Peculiar)}
	case c.Type == reel.TypeJSON:
		return fit{held: true}
	case given != nil && given.Type != c.Type && (!IsNumber(c.Type) || !IsNumber(given.Type)) && (!IsTime(c.Type) || given.Type != reel.TypeDate):
		given = nil
	}
	if c.Peculiar && given == nil {
		return fit{}
	}
	f := r.fitType(c, v, given)
	f.respelled = f.respelled || c.Peculiar
	return f
}

var clockText = regexp.MustCompile(`^(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?$`)

func (r *Room) fitType(c *Evolving, v *jsonrow.Value, given *reel.Column) fit {
	var scratch [40]byte
	switch c.Type {
	case reel.TypeInteger, reel.TypeDecimal:
		return r.fitExact(c, v, given)
	case reel.TypeBoolean:
		if v.Kind == jsonrow.True || v.Kind == jsonrow.False {
			return fit{held: true}
		}
		_, err := convertBoolean(scratch[:0], v)
		return fit{held: given != nil && err == nil, respelled: true}
	case reel.TypeDate, reel.TypeTimestamp, reel.TypeTimestampTZ:
		return r.fitMoment(c, v, given)
	case reel.TypeUUID:
		if _, err := convertUUID(scratch[:0], v); err == nil {
			return fit{held: true, respelled: bytes.ContainsAny(v.Text, "ABCDEF")}
		}
	}
	if given != nil {
		return trusted
	}
	f := fit{respelled: true}
	switch c.Type {
	case reel.TypeFloat:
		n, ok := numberIn(v, nil)
		f.held = ok && n.spellsFloat(v.Text, bitsOf(&c.Column))
	case reel.TypeTime:
		f.held = clockText.Match(v.Text) && secondPlaces(v.Text) <= c.SecondPlaces()
	case reel.TypeArray:
		f.held = v.Kind == jsonrow.Array && r.holdsElements(c.Element, v)
	}
	return f
}

func (r *Room) holdsElements(element *reel.Column, v *jsonrow.Value) bool {
	if element == nil || element.Type == reel.TypeArray {
		return element == nil
	}
	elements, err := r.elements.Array(v.Raw)
	for i := range elements {
		e := &elements[i].Value
		isText := element.Type == reel.TypeText
		if e.Kind != jsonrow.Null && (isText && e.Kind != jsonrow.String || !r.fit(&Evolving{Column: *element}, e, nil).held) {
			return false
		}
	}
	return err == nil
}

// numberIn reads a JSON number, or a string that a schema calls a number.
func numberIn(v *jsonrow.Value, given *reel.Column) (number, bool) {
	if v.Kind != jsonrow.Number && (given == nil || !IsNumber(given.Type)) {
		return number{}, false
	}
	return parseNumber(v.Text)
}

func (r *Room) fitExact(c *Evolving, v *jsonrow.Value, given *reel.Column) fit {
	n, ok := numberIn(v, given)
	if !ok {
		if given == nil {
			return fit{}
		}
		if _, err := convertInteger(nil, v); err == nil || given.Type != reel.TypeInteger && c.Type == reel.TypeDecimal {
			return trusted // such as NaN
		}
		return fit{}
	}
	f := fit{long: !r.Unsized && !c.Long && !n.isShort(64) && !SpellsFloat(v.Text)}
	plain, shortest := n.isPlain(v.Text), len(n.fraction) == n.fractionDigits()
	asStored := plain && (c.Padded && len(n.fraction) == c.Scale || !c.Padded && shortest)
	switch {
	case c.Type == reel.TypeInteger:
		// 7.0 is a decimal, unless a schema says otherwise.
		whole := n.fractionDigits() == 0 && (given != nil && given.Type == reel.TypeInteger || len(n.fraction) == 0 && !hasExponent(v.Text))
		f.held, f.respelled = whole && n.fitsBits(bitsOf(&c.Column)), !asStored
	case r.IsNumber(&c.Column):
		const mostZeros = 3 // after the point, past which a float prints with an exponent
		isInt := FitsInt64(v.Text)
		printed := len(n.whole)+len(n.fraction) <= floatDigits && n.first-n.point() <= mostZeros
		f.held, f.respelled = isInt || n.isShort(64) || FitsFloat(v.Text), !asStored || !isInt && !printed
	case r.Unsized && (c.Precision == 0 || r.Numeric != ""):
		f.held, f.respelled = true, !plain || c.Key > 0 && !shortest // 1.5 and 1.50 are one key, and two as text
	default:
		whole, places := r.digitsHeld(&c.Column)
		f.held, f.respelled = n.wholeDigits() <= whole && n.fractionDigits() <= places, !asStored
	}
	return f
}

// IsNumber reports whether a decimal is stored as [Room.Numeric] is.
func (r *Room) IsNumber(c *reel.Column) bool {
	switch {
	case r.Numeric == "":
		return false
	case c.Native == "":
		return 0 < c.Precision && c.Precision <= floatDigits
	}
	return !strings.HasSuffix(c.Native, "TEXT") && !strings.HasSuffix(c.Native, "text")
}

func hasExponent(text []byte) bool {
	return bytes.IndexByte(text, 'e') >= 0 || bytes.IndexByte(text, 'E') >= 0
}

// isPlain reports whether text, which is n, has only the digits and the sign that a server would print.
func (n *number) isPlain(text []byte) bool {
	length := len(n.whole)
	if len(n.fraction) > 0 {
		length += len(".") + len(n.fraction)
	}
	if n.negative && n.end > 0 {
		length += len("-")
	}
	return length == len(text) && (len(n.whole) == 1 || len(n.whole) > 1 && n.whole[0] != '0')
}

// fitsBits reports whether a whole number fits a signed integer.
func (n *number) fitsBits(bits int) bool {
	const mostDigits = 19
	if n.wholeDigits() > mostDigits {
		return false
	}
	var size uint64
	for i := n.point() - n.wholeDigits(); i < n.point(); i++ {
		size = 10*size + uint64(n.digit(i)-'0')
	}
	limit := uint64(1) << (bits - 1)
	return size < limit || n.negative && size == limit
}

func (r *Room) fitMoment(c *Evolving, v *jsonrow.Value, given *reel.Column) fit {
	if given != nil && c.Respelled && c.SecondPlaces() >= r.SecondPlaces {
		return fit{held: true, respelled: true}
	}
	m := timeIn(v)
	switch {
	case m.kind != c.Type:
		return fit{held: given != nil, respelled: true}
	case m.places == 0:
	case m.places > r.SecondPlaces:
		return fit{held: c.SecondPlaces() >= r.SecondPlaces && (given != nil || r.Round && c.Key == 0), respelled: true}
	case m.places > c.SecondPlaces():
		return fit{}
	}
	return fit{held: true, respelled: !m.own}
}

// A moment is what a string says of a time. Its kind is empty if it is none.
type moment struct {
	kind   reel.ColumnType
	places int
	own    bool // it is spelled as reel spells it: in UTC, and with no needless zeros
}

// timeIn knows RFC 3339, and reel's spellings of a date and of a time without a zone.
// It leaves out the years that not every server has.
func timeIn(v *jsonrow.Value) moment {
	const date, second = len("2006-01-02"), len("2006-01-02T15:04:05")
	text := v.Text
	if v.Kind != jsonrow.String || len(text) < date || text[4] != '-' || text[7] != '-' {
		return moment{}
	}
	century, year, month, day := twoDigits(text), twoDigits(text[2:]), twoDigits(text[5:]), twoDigits(text[8:])
	if century > 99 || year > 99 || month < 1 || month > 12 || day < 1 {
		return moment{}
	}
	if year += 100 * century; year == 0 || day > 28 && time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return moment{}
	}
	if len(text) == date {
		return moment{kind: reel.TypeDate, own: true}
	}
	if len(text) < second || text[date] != 'T' || !isHourAndMinute(text[date+1:]) || text[second-3] != ':' || twoDigits(text[second-2:]) > 59 {
		return moment{}
	}
	m, zone := moment{kind: reel.TypeTimestampTZ, own: true}, text[second:]
	if len(zone) > 1 && zone[0] == '.' && isDigit(zone[1]) {
		var digits []byte
		digits, zone = cutDigits(zone[1:])
		m.places = len(bytes.TrimRight(digits, "0"))
		m.own = m.places == len(digits)
	}
	switch {
	case len(zone) == 0:
		m.kind = reel.TypeTimestamp
	case len(zone) == len("+01:00") && (zone[0] == '+' || zone[0] == '-') && isHourAndMinute(zone[1:]) && 1 < year && year < 9999:
		m.own = false
	case len(zone) > 1 || zone[0] != 'Z':
		return moment{}
	}
	return m
}

func isHourAndMinute(text []byte) bool {
	return twoDigits(text) <= 23 && text[2] == ':' && twoDigits(text[3:]) <= 59
}

// twoDigits returns 100 if text does not start with two.
func twoDigits(text []byte) int {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return 100
	}
	return 10*int(text[0]-'0') + int(text[1]-'0')
}

// LooksLikeCode reports whether a string that reads as a number has more to it than its
// value, as "01067", "+4930123" and "12E3" have.
func LooksLikeCode(text []byte) bool {
	digits, rest := cutDigits(bytes.TrimPrefix(text, []byte("+")))
	if len(digits) == 0 {
		return false
	}
	if len(rest) > 1 && rest[0]|0x20 == 'e' {
		_, rest = cutDigits(rest[1:])
		return len(rest) == 0
	}
	return len(rest) == 0 && (text[0] == '+' || text[0] == '0' && len(digits) > 1)
}
