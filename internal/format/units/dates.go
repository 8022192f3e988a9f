package units

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

// A DayOrder says how to read a date such as 03/04/2020.
type DayOrder byte

// The orders.
const (
	UnknownOrder DayOrder = iota
	DayFirst
	MonthFirst
)

// What [Dates.Parse] can fail with, besides a wall time that is no single instant.
var (
	ErrNoDate    = errors.New("it is no valid date in a known spelling, such as 2026-01-09T14:05:00Z or 2026-01-09 14:05")
	ErrDayOrder  = errors.New("its day and month can be read either way")
	ErrShortYear = errors.New("with a year of two digits, it can be read in several ways")
	ErrMixedDays = errors.New("its day and month are not in the order of the other dates")
)

// A spelling is a layout of package time, for text in upper case.
type spelling struct {
	layout string
	// swapped, if the day and month are numbers before the year, reads them the other way.
	swapped          string
	order            DayOrder
	shortYear, zoned bool
}

var spellings = sync.OnceValue(func() (all []spelling) {
	var dates []spelling
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006",
		"Jan 2, 2006", "January 2 2006", "January 2, 2006", "Mon, 2 Jan 2006", "Monday, January 2, 2006"} {
		dates = append(dates, spelling{layout: layout})
	}
	for _, year := range []string{"2006", "06"} {
		for _, mark := range []string{"/", ".", "-"} {
			dmy, mdy := "2"+mark+"1"+mark+year, "1"+mark+"2"+mark+year
			dates = append(dates, spelling{layout: dmy, swapped: mdy, order: DayFirst, shortYear: year == "06"},
				spelling{layout: mdy, swapped: dmy, order: MonthFirst, shortYear: year == "06"})
		}
	}
	add := func(s spelling, rest string, zoned bool) {
		s.layout, s.swapped, s.zoned = s.layout+rest, s.swapped+rest, zoned
		all = append(all, s)
	}
	addZones := func(s spelling, clock string) {
		add(s, clock, false)
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"} {
			add(s, clock+zone, true)
		}
	}
	for _, clock := range []string{"T15:04:05", "T15:04"} {
		addZones(dates[0], clock)
	}
	for _, date := range dates {
		add(date, "", false)
		for _, clock := range []string{" 15:04:05", " 15:04"} {
			addZones(date, clock)
		}
		for _, clock := range []string{" 3:04:05 PM", " 3:04 PM", " 3:04:05PM", " 3:04PM", ", 15:04:05", ", 15:04", ", 3:04:05 PM", ", 3:04 PM"} {
			add(date, clock, false)
		}
	}
	addZones(spelling{layout: "20060102"}, "T150405")
	addZones(spelling{layout: "2/Jan/2006"}, ":15:04:05")
	return all
})

// Dates reads dates and times in their common spellings. It takes no name of a
// zone but UTC and GMT, since the others stand for several zones each.
type Dates struct {
	// Zone is that of times without an offset.
	Zone *time.Location
	// Order, if unknown, is settled by the first date that has only one reading.
	Order DayOrder
	// Separately keeps any date from settling it.
	Separately bool

	settled DayOrder
	recent  []spelling // those that have fitted, which are tried first
}

// Parse returns the instant that text stands for. A date alone is its first instant.
func (d *Dates) Parse(text string) (time.Time, error) {
	const longest = 64
	if len(text) > longest {
		return time.Time{}, ErrNoDate
	}
	// Some programs put a no-break space before AM and PM.
	text = strings.ToUpper(strings.ReplaceAll(strings.ReplaceAll(text, "\u202f", " "), "\u00a0", " "))
	failure := ErrNoDate
	for _, list := range [...][]spelling{d.recent, spellings()} {
		for i := range list {
			s := &list[i]
			t, err := time.ParseInLocation(s.layout, text, time.UTC)
			if err != nil {
				continue
			}
			if err := d.admit(s, text, t); err != nil {
				failure = err
				continue
			}
			if !slices.Contains(d.recent, *s) {
				d.recent = slices.Insert(d.recent, 0, *s)
			}
			if s.zoned {
				return t, nil
			}
			return InZone(t, d.Zone)
		}
	}
	return time.Time{}, failure
}

// admit says why a spelling that reads text as t cannot be trusted, if it cannot.
func (d *Dates) admit(s *spelling, text string, t time.Time) error {
	switch known := max(d.Order, d.settled); {
	case s.order == UnknownOrder || s.order == d.Order:
		return nil
	case s.shortYear && d.Order == UnknownOrder:
		return ErrShortYear
	case s.order == known:
		return nil
	case known != UnknownOrder:
		return ErrMixedDays
	}
	if other, err := time.ParseInLocation(s.swapped, text, time.UTC); err != nil {
		if !d.Separately {
			d.settled = s.order
		}
	} else if !other.Equal(t) {
		return ErrDayOrder
	}
	return nil
}
