package input

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
)

// TimeFormats lists what [NewTimes] takes as a format.
const TimeFormats = "unix, unix-ms, unix-us, unix-ns, dmy, mdy, or a pattern such as '%Y%m%d %H%M'"

var epochUnits = [...]struct {
	format string
	unit   time.Duration
}{{"unix", time.Second}, {"unix-ms", time.Millisecond}, {"unix-us", time.Microsecond}, {"unix-ns", time.Nanosecond}}

// An UnclearTime is a time that a format would make readable.
type UnclearTime struct {
	Cause error
	// Formats lists those that may.
	Formats string
}

func (e *UnclearTime) Error() string { return e.Cause.Error() }

// Times reads the times of one input.
type Times struct {
	dates   units.Dates
	unit    time.Duration // of numbers, if the format gives it
	pattern string
	// A number without a unit must fall before this second, and after the year 1999.
	horizon int64
}

// NewTimes returns a reader for times in a format, which may be empty. Times
// without an offset are in zone.
func NewTimes(format string, zone *time.Location, now time.Time) (*Times, error) {
	t := &Times{dates: units.Dates{Zone: zone}, horizon: now.AddDate(1, 0, 0).Unix()}
	for _, epoch := range epochUnits {
		if format == epoch.format {
			t.unit = epoch.unit
			return t, nil
		}
	}
	switch {
	case format == "":
	case format == "dmy":
		t.dates.Order = units.DayFirst
	case format == "mdy":
		t.dates.Order = units.MonthFirst
	case !strings.Contains(format, "%"):
		return nil, errors.New("give " + TimeFormats)
	case strings.Contains(format, "%Z") || strings.Contains(format, "%+"):
		return nil, errors.New("the name of a zone stands for several offsets: use %z for an offset, or spell the name out in the pattern and set the zone")
	default:
		t.pattern = format
		sample, err := strftime.Parse(format, strftime.Format(format, now))
		if err != nil {
			return nil, fmt.Errorf("the pattern cannot be used: %w", err)
		} else if sample.Year() != now.Year() {
			return nil, errors.New("the pattern has no year: a time needs its date")
		}
	}
	return t, nil
}

// Separately makes each time stand alone, so that it reads the same wherever reading began.
func (t *Times) Separately() { t.dates.Separately = true }

// Read returns the time, in UTC, that a field holds.
func (t *Times) Read(f *jsonrow.Field) (at time.Time, err error) {
	text := bytes.TrimSpace(f.Text)
	switch {
	case f.Kind == jsonrow.Null || len(text) == 0:
		return at, fmt.Errorf("the time is missing: field %.60q is empty", f.Name)
	case t.pattern != "":
		at, err = t.readPattern(string(text))
	case t.unit != 0 || isNumber(text):
		at, err = t.readNumber(text)
	default:
		at, err = t.readDate(string(text))
	}
	if err != nil {
		return at, fmt.Errorf("cannot read the time %.60q: %w", text, err)
	}
	return at.UTC(), nil
}

func (t *Times) readPattern(text string) (time.Time, error) {
	at, err := strftime.Parse(t.pattern, text)
	switch {
	case err != nil:
		return at, fmt.Errorf("it is no valid date of the form %s", t.pattern)
	case strings.Contains(t.pattern, "%z") || strings.Contains(t.pattern, "%:z"):
		return at, nil
	}
	return units.InZone(at, t.dates.Zone)
}

func (t *Times) readDate(text string) (time.Time, error) {
	at, err := t.dates.Parse(text)
	switch {
	case errors.Is(err, units.ErrDayOrder), errors.Is(err, units.ErrShortYear):
		err = &UnclearTime{err, "dmy (day first) or mdy (month first)"}
	case errors.Is(err, units.ErrNoDate):
		err = &UnclearTime{err, "a pattern such as '%d.%m.%Y %Hh%M'"}
	}
	return at, err
}

// readNumber works on the digits, since a float would round them.
func (t *Times) readNumber(text []byte) (time.Time, error) {
	whole, rest := cutDigits(text)
	fraction, rest := cutDigits(bytes.TrimPrefix(rest, []byte(".")))
	n, err := strconv.ParseInt(string(whole), 10, 64)
	switch {
	case text[0] == '-' && isNumber(text):
		return time.Time{}, errors.New("it lies before 1970")
	case len(rest) > 0 && isNumber(text):
		return time.Time{}, errors.New("a number with an exponent may have been rounded: write all its digits")
	case len(rest) > 0 || len(whole) == 0:
		return time.Time{}, errors.New("the time format asks for a number")
	}
	unit := t.unit
	if unit == 0 {
		if unit = t.evidentUnit(n); unit == 0 {
			return time.Time{}, &UnclearTime{errors.New("the number does not show its unit (a spreadsheet's day numbers must be saved as dates)"),
				"unix (seconds), unix-ms, unix-us, unix-ns, or a pattern such as %Y%m%d"}
		}
	}
	if err != nil || n >= math.MaxInt64/int64(unit) {
		return time.Time{}, errors.New("it lies centuries ahead: check its unit")
	}
	n *= int64(unit)
	for _, digit := range fraction {
		unit /= 10
		n += int64(digit-'0') * int64(unit)
	}
	return time.Unix(0, n), nil
}

// evidentUnit returns the unit that makes n a time of these years, or 0. Units lie
// a factor of 1,000 apart, so at most one does.
func (t *Times) evidentUnit(n int64) time.Duration {
	const year2000 = 946_684_800
	for _, epoch := range epochUnits {
		if seconds := n / int64(time.Second/epoch.unit); year2000 <= seconds && seconds < t.horizon {
			return epoch.unit
		}
	}
	return 0
}
