package schema

import (
	"math"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// A Glance knows the usual values of an [Evolving] by their looks, which spares them
// [Room.Holds]. The zero Glance passes none.
type Glance struct {
	// Every value of fewer bytes than this passes.
	shorterThan int
	booleans    bool

	// A number has at most so many digits before the point, after it, and in all.
	whole, places, digits int
	// padded asks for exactly so many places, and trimmed for no zero at their end.
	padded, trimmed bool
	// quoted lets a number be a string.
	quoted bool

	// A time has at most so many places, and ends in Z if it is zoned.
	times, zoned bool
}

// Glance returns the Glance of a column as it stands, for the type that a schema gives it, or nil.
func (r *Room) Glance(c *Evolving, given *reel.Column) Glance {
	vouched := given != nil && given.Type == c.Type && c.Respelled && c.Long
	switch {
	case c.Peculiar && !vouched:
	case c.Type == reel.TypeText && c.Width > 0:
		return Glance{shorterThan: c.Width + 1}
	case c.Type == reel.TypeText, c.Type == reel.TypeJSON:
		return Glance{shorterThan: math.MaxInt}
	case c.Type == reel.TypeBoolean:
		return Glance{booleans: true}
	case c.Type == reel.TypeInteger, c.Type == reel.TypeDecimal:
		g := r.numberGlance(c)
		g.quoted = given != nil && IsNumber(given.Type)
		return g
	case c.Type == reel.TypeTimestamp, c.Type == reel.TypeTimestampTZ:
		return Glance{times: true, zoned: c.Type == reel.TypeTimestampTZ, places: min(c.SecondPlaces(), r.SecondPlaces)}
	case vouched && c.Type != reel.TypeDate:
		return Glance{shorterThan: math.MaxInt}
	}
	return Glance{}
}

func (r *Room) numberGlance(c *Evolving) Glance {
	g := Glance{digits: floatDigits, padded: c.Padded && !c.Respelled, trimmed: !c.Padded && !c.Respelled}
	g.whole, g.places = r.digitsHeld(&c.Column)
	if r.Unsized && !r.IsNumber(&c.Column) || c.Long && r.Numeric == "" {
		g.digits = unlimited
	}
	switch {
	case c.Type == reel.TypeInteger:
		g.whole-- // it does not hold all numbers of its greatest length
	case r.Unsized && c.Precision == 0 && !r.IsNumber(&c.Column):
		g.padded, g.trimmed = false, c.Key > 0
	}
	return g
}

// Passes reports whether v is not null and leaves the column as it is, provided that
// the column's [Converter] takes it. If it returns false, [Room.Holds] must judge.
func (g *Glance) Passes(v *jsonrow.Value) bool {
	return len(v.Text) < g.shorterThan && v.Kind != jsonrow.Null || g.passesByForm(v)
}

func (g *Glance) passesByForm(v *jsonrow.Value) bool {
	switch {
	case v.Kind == jsonrow.Number, v.Kind == jsonrow.String && g.quoted:
		return g.passesNumber(v.Text)
	case v.Kind == jsonrow.String:
		return g.times && g.passesTime(v.Text)
	}
	return g.booleans && (v.Kind == jsonrow.True || v.Kind == jsonrow.False)
}

func (g *Glance) passesNumber(text []byte) bool {
	if len(text) > 1 && text[0] == '-' && text[1] != '0' {
		text = text[1:]
	}
	whole, rest := cutDigits(text)
	if len(whole) == 0 || len(whole) > min(g.whole, g.digits) || whole[0] == '0' && len(whole) > 1 {
		return false
	}
	if len(rest) == 0 {
		return !g.padded || g.places == 0
	}
	fraction, end := cutDigits(rest[1:])
	const tiny = "0.0000" // from which a float prints with an exponent
	switch places := len(fraction); {
	case rest[0] != '.', len(end) > 0, places == 0, places > g.places, len(whole)+places > g.digits:
		return false
	case len(text) >= len(tiny) && string(text[:len(tiny)]) == tiny:
		return false
	default:
		return (!g.padded || places == g.places) && (!g.trimmed || fraction[places-1] != '0')
	}
}

// passesTime leaves the calendar to the converter, and looks only where that is more lenient.
func (g *Glance) passesTime(text []byte) bool {
	const second = len("2006-01-02T15:04:05")
	if g.zoned {
		if len(text) == 0 || text[len(text)-1] != 'Z' {
			return false
		}
		text = text[:len(text)-1]
	}
	if len(text) < second || text[0] == '0' || text[4] != '-' || text[7] != '-' || text[10] != 'T' ||
		text[13] != ':' || text[16] != ':' || twoDigits(text[11:]) > 23 || twoDigits(text[17:]) > 59 {
		return false
	}
	if len(text) == second {
		return true
	}
	fraction, end := cutDigits(text[second+1:])
	return text[second] == '.' && len(end) == 0 && len(fraction) > 0 && len(fraction) <= g.places && fraction[len(fraction)-1] != '0'
}
