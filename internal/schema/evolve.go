package schema

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// An Evolving is a column whose type follows what it is given, with what must be
// known of its values to change that type safely. Its Type is empty while it has
// held only null. Its JSON is a stored format.
//
// A change must leave the earlier values just as they would be had the column been
// of the new type from the start. Only then is the result the same however records
// are grouped into steps.
type Evolving struct {
	reel.Column
	// Respelled says that the server could not give some value back as it was spelled.
	// The column can then never become text.
	Respelled bool `json:"respelled,omitempty"`
	// Padded says that its decimals are spelled with all Scale places, as in 19.90.
	// Otherwise they are spelled with as few as they need.
	Padded bool `json:"padded,omitempty"`
	// Long says that a float would not keep some number. It is not tracked where
	// decimals hold every number.
	Long bool `json:"long,omitempty"`
	// Peculiar says that Native refuses or respells some values of Type, as an enum does.
	Peculiar bool `json:"peculiar,omitempty"`
}

// Unseen notes that the column has values which nobody has judged.
func (c *Evolving) Unseen() { c.Respelled, c.Long = true, true }

// A Room is what a server's types hold. It serves one goroutine at a time.
type Room struct {
	// System names the kind of server, as [reel.Column] does.
	System string
	// Digits and Places are the most of a decimal with sizes, in all and after the point.
	Digits, Places int
	// Unsized is true if a decimal without sizes keeps any number, and its zeros at the end.
	Unsized bool
	// Numeric is set if sizes limit nothing, and a long decimal is stored as text. It
	// spells the type that holds every int64 and every float as a number.
	Numeric string
	// SecondPlaces is the most digits of a second.
	SecondPlaces int
	// Arrays is true if an array is not stored as JSON.
	Arrays bool
	// WidensFloats is true if 0.1 is still 0.1 after its column has gone from 32 to 64 bits.
	WidensFloats bool
	// Round lets a column outside the key drop digits that no wider type would keep.
	Round bool

	elements jsonrow.Parser
}

// Holds reports whether the column takes v, which is not null, and stays as it is.
// given is the type that the record's schema gives the field, or nil.
func (r *Room) Holds(c *Evolving, v *jsonrow.Value, given *reel.Column) bool {
	f := r.fit(c, v, given)
	return f.held && (c.Respelled || !f.respelled) && (c.Long || !f.long)
}

// Admit returns the narrowest column that holds both c's values and v, if there is one.
func (r *Room) Admit(c Evolving, v *jsonrow.Value, given *reel.Column) (Evolving, bool) {
	for _, next := range [...]Evolving{c, c.portable(), r.grown(c.portable(), v, given), r.longDecimal(c), r.float(c), c.text()} {
		if f := r.fit(&next, v, given); f.held {
			next.Respelled, next.Long = next.Respelled || f.respelled, next.Long || f.long
			return next, true
		}
	}
	if r.Round && c.Key == 0 && v.Kind == jsonrow.Number && (c.Type == reel.TypeDecimal || c.Type == reel.TypeFloat) {
		c.Unseen()
		return c, true
	}
	return c, false
}

// Join returns a column that holds both c's values and those of a schema's type. If there
// is none, it returns false and a column that may still take some of them.
func (r *Room) Join(c Evolving, given *reel.Column) (Evolving, bool) {
	if c.Native != given.Native {
		c = c.portable()
	}
	switch {
	case c.Type == "":
		c = c.As(*given)
		c.Padded, c.Peculiar = c.Precision > 0, c.Native != "" && !ordinaryNative.MatchString(strings.ToLower(c.Native))
		return c, true
	case c.Type == reel.TypeJSON:
		return c, true
	case Kindred(c.Type, given.Type):
		wider, ok := r.Enlarge(c, given)
		// A time with a zone and one without are different things, and so are a date and a time.
		return wider, ok && (c.Type == given.Type || IsNumber(c.Type) || given.Type == reel.TypeDate)
	case r.storesJSON(c.Type):
		return c.As(reel.Column{Type: reel.TypeJSON}), true
	}
	c = c.text()
	return c, c.Type == reel.TypeText
}

// Enlarge is like [Room.Join] for a type that is [Kindred], and changes only sizes and
// the kind of number.
func (r *Room) Enlarge(c Evolving, given *reel.Column) (Evolving, bool) {
	switch {
	case !Narrower(&c.Column, given):
	case IsNumber(c.Type):
		return r.enlargeNumber(c, given)
	case c.Type == reel.TypeDate:
		return c, false
	case c.Type == reel.TypeArray && !r.Arrays:
		c = c.As(reel.Column{Type: reel.TypeJSON})
	case c.Type == reel.TypeArray:
		if given.Element == nil || !Kindred(c.Element.Type, given.Element.Type) {
			return c, false
		}
		element, ok := r.Enlarge(Evolving{Column: *c.Element, Respelled: true, Long: true}, given.Element)
		return c.As(reel.Column{Type: reel.TypeArray, Element: &element.Column}), ok
	case c.Type == reel.TypeText, c.Type == reel.TypeBytes:
		c = c.As(reel.Column{Type: c.Type, Width: given.Width})
	default:
		c = r.finer(c, min(given.SecondPlaces(), r.SecondPlaces))
	}
	return c, true
}

func (r *Room) enlargeNumber(c Evolving, given *reel.Column) (Evolving, bool) {
	whole, places := digitsOf(given)
	switch {
	case c.Type == reel.TypeFloat:
		wider := r.float(c)
		return wider, wider.Width != c.Width
	case c.Type == reel.TypeInteger && given.Type == reel.TypeInteger:
		return c.As(reel.Column{Type: reel.TypeInteger, Width: given.Width}), true
	case given.Type == reel.TypeFloat && r.fitsFloat(&c):
		c = c.As(reel.Column{Type: reel.TypeFloat})
		c.Respelled = true
	case r.Numeric != "" && c.Type == reel.TypeDecimal:
	case r.Numeric != "" && (whole+places <= floatDigits || given.Type == reel.TypeFloat):
		c = c.As(r.numeric())
	case r.Unsized && (r.Numeric != "" || whole == unlimited):
		c = r.unsized(c)
	case whole == unlimited:
		c = r.sized(c, r.Digits-r.Places, r.Places)
	default:
		c = r.sized(c, whole, places)
	}
	return c, true // a number that is still too long is judged by itself
}

// ordinaryNative matches the types that hold just what their [reel.Column] says.
var ordinaryNative = regexp.MustCompile(`^(?:(?:tiny|small|medium|big)?int(?:eger)?|numeric|decimal|real|float|double(?: precision)?|bool(?:ean)?|` +
	`(?:long)?text|n?varchar|character varying|date|datetime|time|timestamp(?:tz)?|uuid|jsonb?)(?: ?\([\d, ]*\))?(?: with(?:out)? time zone| text)?(?:\[\])?$`)

// As returns the column with another type and its sizes, whatever that does to its values.
func (c Evolving) As(t reel.Column) Evolving {
	t.Name, t.NotNull, t.Default, t.Key = c.Name, c.NotNull, c.Default, c.Key
	t.System = cmp.Or(t.System, c.System)
	c.Column, c.Padded, c.Peculiar = t, false, false
	return c
}

// Each of the following returns a wider column, or else c itself.

func (c Evolving) portable() Evolving {
	if c.Peculiar {
		c.Native, c.Peculiar = "", false
	}
	return c
}

func (c Evolving) text() Evolving {
	if c.Type == reel.TypeText && c.Width == 0 && !c.Peculiar || c.Type != reel.TypeText && c.Respelled {
		return c
	}
	return Evolving{Column: c.Column}.As(reel.Column{Type: reel.TypeText})
}

// grown gives the column a type for v, or more room of the same kind.
func (r *Room) grown(c Evolving, v *jsonrow.Value, given *reel.Column) Evolving {
	n, isNumber := numberIn(v, given)
	moment := timeIn(v)
	switch {
	case isNumber && (c.Type == "" || c.Type == reel.TypeInteger) && FitsInt64(v.Text):
		return c.As(reel.Column{Type: reel.TypeInteger})
	case isNumber && (c.Type == "" || c.Type == reel.TypeInteger || c.Type == reel.TypeDecimal):
		return r.decimalFor(c, &n)
	case c.Type == "" && (v.Kind == jsonrow.True || v.Kind == jsonrow.False):
		return c.As(reel.Column{Type: reel.TypeBoolean})
	case c.Type == "" && (v.Kind == jsonrow.Object || v.Kind == jsonrow.Array), r.storesJSON(c.Type):
		return c.As(reel.Column{Type: reel.TypeJSON})
	case moment.kind == "" || c.Type != "" && c.Type != moment.kind:
		return c
	case c.Type == "":
		c = c.As(reel.Column{Type: moment.kind})
	}
	if moment.places > c.SecondPlaces() {
		return r.finer(c, r.SecondPlaces)
	}
	return c
}

func (r *Room) finer(c Evolving, secondPlaces int) Evolving {
	if secondPlaces > c.SecondPlaces() {
		c = c.As(reel.Column{Type: c.Type})
		c.SetSecondPlaces(secondPlaces)
	}
	return c
}

func (r *Room) decimalFor(c Evolving, n *number) Evolving {
	// Room for any 64-bit number spares a change at each new digit.
	const roomyWhole = 20
	whole, places := n.wholeDigits(), n.fractionDigits()
	if n.exponent == 0 && len(n.fraction) <= r.Places {
		places = len(n.fraction)
	}
	switch {
	case r.Numeric != "" && c.Type == reel.TypeDecimal:
		return c
	case r.Numeric != "":
		return c.As(r.numeric())
	case c.Type == reel.TypeDecimal:
		return r.sized(c, whole, places)
	case r.Unsized:
		return r.unsized(c)
	}
	wider := r.sized(c, max(whole, roomyWhole), places)
	wider.Padded = c.Type == "" && places > n.fractionDigits()
	return wider
}

// sized returns a decimal with at least so many digits before and after the point.
func (r *Room) sized(c Evolving, whole, places int) Evolving {
	hadWhole, hadPlaces := r.digitsHeld(&c.Column)
	whole, places = max(whole, hadWhole), max(places, hadPlaces)
	if whole+places > r.Digits || places > r.Places {
		return c
	}
	wider := c.As(reel.Column{Type: reel.TypeDecimal, Precision: whole + places, Scale: places})
	wider.Padded, wider.Respelled = c.Padded, c.Respelled || c.Padded && places > hadPlaces
	return wider
}

func (r *Room) unsized(c Evolving) Evolving {
	// The zeros that a fixed scale has added would stay.
	c.Respelled = c.Respelled || r.Numeric == "" && c.Scale > 0 && !c.Padded
	return c.As(reel.Column{Type: reel.TypeDecimal})
}

func (r *Room) numeric() reel.Column {
	return reel.Column{Type: reel.TypeDecimal, System: r.System, Native: r.Numeric}
}

// longDecimal is the decimal that holds every number. Where that is stored as text,
// earlier fractions must be spelled as they came.
func (r *Room) longDecimal(c Evolving) Evolving {
	if r.Unsized && (c.Type == "" || c.Type == reel.TypeInteger || c.Type == reel.TypeDecimal && (r.Numeric == "" || !c.Respelled)) {
		return r.unsized(c)
	}
	return c
}

func (r *Room) float(c Evolving) Evolving {
	if c.Type == reel.TypeFloat && r.WidensFloats || !r.Unsized && (c.Type == "" || r.fitsFloat(&c)) {
		return c.As(reel.Column{Type: reel.TypeFloat})
	}
	return c
}

// fitsFloat reports whether a column has exact numbers, all of which a float would keep.
func (r *Room) fitsFloat(c *Evolving) bool {
	whole, places := digitsOf(&c.Column)
	exact := c.Type == reel.TypeInteger || c.Type == reel.TypeDecimal
	return exact && (r.Numeric == "" && whole+places <= floatDigits || !r.Unsized && !c.Long)
}

// digitsHeld is [digitsOf] on this server.
func (r *Room) digitsHeld(c *reel.Column) (whole, places int) {
	if whole, places = digitsOf(c); whole == unlimited && !r.Unsized {
		return r.Digits - r.Places, r.Places
	}
	return whole, places
}

func (r *Room) storesJSON(t reel.ColumnType) bool {
	return t == reel.TypeRecord || t == reel.TypeArray && !r.Arrays
}
