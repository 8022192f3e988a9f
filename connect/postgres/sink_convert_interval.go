package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// An interval has the server's three parts, without their limits.
type interval struct{ months, days, seconds big.Rat }

type intervalUnit struct {
	names                 []string
	months, days, seconds int64
	per                   int64 // divides seconds
}

// intervalUnits starts with the fields that a column can end at, from large to small.
var intervalUnits = []intervalUnit{
	{names: []string{"year", "y", "yr"}, months: 12}, {names: []string{"month", "mon"}, months: 1}, {names: []string{"day", "d"}, days: 1},
	{names: []string{"hour", "h", "hr"}, seconds: 3600}, {names: []string{"minute", "m", "min"}, seconds: 60}, {names: []string{"second", "s", "sec"}, seconds: 1},
	{names: []string{"week", "w"}, days: 7}, {names: []string{"decade"}, months: 120},
	{names: []string{"millisecond", "ms", "msec"}, seconds: 1, per: 1e3}, {names: []string{"microsecond", "us", "usec"}, seconds: 1, per: 1e6},
}

const (
	yearUnit = iota
	monthUnit
	dayUnit
	hourUnit
	minuteUnit
	secondUnit
)

func findUnit(name string) int {
	return slices.IndexFunc(intervalUnits, func(u intervalUnit) bool {
		return slices.Contains(u.names, name) || len(name) > 2 && slices.Contains(u.names, strings.TrimSuffix(name, "s"))
	})
}

var errNotInterval = errors.New("it is not an interval like 1 year 2 months 3 days 04:05:06 or P1Y2M3DT4H5M6S")

// intervalConverter reads an interval itself where the server could drop a part
// of it: a fraction, or what is finer than the last field of a type like interval day.
func intervalConverter(declared string, places int) schema.Converter {
	fields, _, _ := strings.Cut(declared, "(")
	words := strings.Fields(fields)
	last := findUnit(words[len(words)-1])
	if last < 0 {
		last = secondUnit
	}
	tooFine, dropped := schema.TooFine(places), fmt.Errorf("the column drops what is less than a whole %s", intervalUnits[last].names[0])
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		if last == secondUnit && !subsecond.Match(v.Text) || bytes.HasSuffix(v.Text, []byte("infinity")) {
			return append(dst, v.Text...), nil
		}
		var span interval
		if !span.read(strings.ToLower(string(v.Text)), last, strings.HasSuffix(fields, "minute to second")) {
			return nil, errNotInterval
		}
		if !span.months.IsInt() {
			return nil, errors.New("it has a fraction of a year that is not whole months")
		}
		if !span.endsAt(last) {
			return nil, dropped
		}
		needed, _ := span.seconds.FloatPrec()
		dst = fmt.Appendf(dst, "%+d months %+d days ", span.months.Num(), span.days.Num())
		if span.seconds.Sign() >= 0 {
			dst = append(dst, '+') // or IntervalStyle could have the first sign count for all
		}
		if dst = fmt.Appendf(dst, "%s seconds", span.seconds.FloatString(needed)); needed > places {
			return dst, tooFine
		}
		return dst, nil
	}
}

var subsecond = regexp.MustCompile(`(?i)\.|\de|\d\s*(?:ms|us|mil|mic)`)

func (s *interval) endsAt(last int) bool {
	multiple := func(n *big.Rat, of int64) bool { return new(big.Rat).Quo(n, big.NewRat(of, 1)).IsInt() }
	switch unit := intervalUnits[last]; {
	case last == secondUnit:
		return true
	case last >= hourUnit:
		return multiple(&s.seconds, unit.seconds)
	case last == dayUnit:
		return s.seconds.Sign() == 0
	default:
		return s.seconds.Sign() == 0 && s.days.Sign() == 0 && multiple(&s.months, unit.months)
	}
}

const amount = `[-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})`

var (
	isoInterval = regexp.MustCompile(strings.ReplaceAll(`^p(?:(#)y)?(?:(#)m)?(?:(#)w)?(?:(#)d)?(?:t(?:(#)h)?(?:(#)m)?(?:(#)s)?)?$`, "#", amount))
	isoUnits    = []string{"year", "month", "week", "day", "hour", "minute", "second"}
	// A term is years-months, a clock, or an amount with or without a unit.
	intervalTerm = regexp.MustCompile(`^(?:([-+]?)(?:(\d+)-(\d+)|(\d+):([0-5]?\d(?:\.\d{1,20})?)(?::([0-5]?\d(?:\.\d{1,20})?))?)|(` + amount + `) *([a-z]*))[ ,]*`)
)

// read takes the forms that the server writes. An amount without a unit is of the
// column's last field, or days if a clock follows.
func (s *interval) read(text string, last int, minutesFirst bool) bool {
	if parts := isoInterval.FindStringSubmatch(text); parts != nil {
		for i, name := range isoUnits {
			s.add(parts[i+1], findUnit(name))
		}
		return strings.ContainsAny(text, "0123456789")
	}
	text, ago := strings.CutSuffix(strings.Trim(text, "@ "), " ago")
	for first := true; first || text != ""; first = false {
		term := intervalTerm.FindStringSubmatch(text)
		if term == nil {
			return false
		}
		text = text[len(term[0]):]
		switch sign, unit := term[1], findUnit(term[8]); {
		case term[2] != "":
			s.add(sign+term[2], yearUnit)
			s.add(sign+term[3], monthUnit)
		case term[4] != "" && term[6] == "" && (minutesFirst || strings.Contains(term[5], ".")):
			s.add(sign+term[4], minuteUnit)
			s.add(sign+term[5], secondUnit)
		case term[4] != "":
			for i, part := range term[4:7] {
				s.add(sign+part, hourUnit+i)
			}
		case unit >= 0:
			s.add(term[7], unit)
		case term[8] == "" && text == "":
			s.add(term[7], last)
		case term[8] == "" && strings.Contains(strings.Fields(text + " -")[0], ":"):
			s.add(term[7], dayUnit)
		default:
			return false
		}
	}
	if ago {
		s.months.Neg(&s.months)
		s.days.Neg(&s.days)
		s.seconds.Neg(&s.seconds)
	}
	return true
}

// add carries a fraction of a month or a day down, as the server does, which
// counts 30 days to a month and 24 hours to a day.
func (s *interval) add(text string, unit int) {
	const daysInMonth, secondsInDay = 30, 86400
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return // the part is absent
	}
	u := intervalUnits[unit]
	times := func(n *big.Rat, factor, per int64) *big.Rat {
		return new(big.Rat).Mul(n, big.NewRat(factor, max(per, 1)))
	}
	carry := func(n *big.Rat, factor int64) *big.Rat {
		whole := new(big.Rat).SetInt(new(big.Int).Quo(n.Num(), n.Denom()))
		rest := new(big.Rat).Sub(n, whole)
		n.Set(whole)
		return times(rest, factor, 1)
	}
	months, days, seconds := times(n, u.months, 1), times(n, u.days, 1), times(n, u.seconds, u.per)
	if unit == monthUnit {
		days = carry(months, daysInMonth)
	}
	seconds.Add(seconds, carry(days, secondsInDay))
	s.months.Add(&s.months, months)
	s.days.Add(&s.days, days)
	s.seconds.Add(&s.seconds, seconds)
}
