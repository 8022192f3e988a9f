package schema

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
)

const nanosecondPlaces = 9

var (
	errNotTime  = errors.New("it is not a time like 2021-01-31 or 2021-01-31T09:30:00Z")
	errNotDate  = errors.New("it has a time of day")
	errNotClock = errors.New("it is not a time like 09:30:00")

	errTimeSpelling = fmt.Errorf("%w: correct it or, "+adviseTimeFormat+"its pattern or unit", errNotTime)
)

// A file source rewrites only the times of declared columns, so time_format alone does not reach a sink.
const adviseTimeFormat = "in a file source, give the column its type in `columns` and set `time_format` to "

// A timeReader reads what the setting time does. A text without an offset is in UTC,
// and one that could be read in two ways is refused, whatever came before it.
type timeReader struct{ dates units.Dates }

func newTimeReader() *timeReader {
	return &timeReader{units.Dates{Zone: time.UTC, Separately: true}}
}

// read also returns how many digits of a second the time needs.
func (r *timeReader) read(text []byte) (t time.Time, places int, err error) {
	t, err = r.dates.Read(text)
	switch {
	case errors.Is(err, units.ErrDayOrder), errors.Is(err, units.ErrShortYear):
		return t, 0, fmt.Errorf("%w: write it like 2021-01-31 or, "+adviseTimeFormat+"dmy or mdy", err)
	case errors.Is(err, units.ErrNoDate) && len(text) > 0 && isDigit(text[0]):
		return t, 0, errTimeSpelling
	case errors.Is(err, units.ErrNoDate):
		return t, 0, errNotTime
	case err != nil:
		return t, 0, fmt.Errorf("%w: write it like 2021-01-31", err)
	}
	// The fraction follows the clock, and a date may have points and commas of its own.
	clock := len("20060102")
	if len(text) <= clock || text[clock]|0x20 != 't' || !isDigit(text[clock-1]) {
		if clock = bytes.IndexByte(text, ':'); clock < 0 {
			return t, 0, nil
		}
	}
	return t, secondPlaces(text[clock:]), nil
}

// Timestamp converts for a column that keeps so many digits of a second.
func Timestamp(places int) Converter {
	reader, tooFine := newTimeReader(), TooFine(places)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		t, needed, err := reader.read(v.Text)
		if err != nil {
			return nil, err
		}
		if dst = appendUTC(dst, t, v.Text, needed); dst == nil {
			return nil, errOutOfRange
		} else if needed > places {
			return dst, tooFine
		}
		return dst, nil
	}
}

func dateConverter() Converter {
	reader := newTimeReader()
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		t, places, err := reader.read(v.Text)
		if err != nil {
			return nil, err
		}
		if hour, minute, second := t.Clock(); hour+minute+second+places != 0 {
			return nil, errNotDate
		}
		return t.AppendFormat(dst, time.DateOnly), nil
	}
}

var (
	clockTime = regexp.MustCompile(`^-?\d+:\d\d(?::[0-5]\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?`)
	clockZone = regexp.MustCompile(`^ ?(?:[A-Za-z]+|[-+]\d\d?(?::?\d\d){0,2})$`)
)

// Clock converts for a column of times without a date, which keeps so many digits
// of a second. A server would take "now" too, guess at 1130, carry a leap second
// into the next minute, and drop an offset that the column has no room for.
func Clock(zoned bool, places int) Converter {
	tooFine := TooFine(places)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		clock := clockTime.Find(v.Text)
		switch zone := v.Text[len(clock):]; {
		case clock == nil, len(zone) > 0 && !clockZone.Match(zone):
			return nil, errNotClock
		case len(zone) > 0 && !zoned:
			return nil, fmt.Errorf("the column has no room for what follows %s", clock)
		case secondPlaces(clock) > places:
			return append(dst, v.Text...), tooFine
		}
		return append(dst, v.Text...), nil
	}
}

// secondPlaces counts the digits of a time's fraction, up to the last that is not
// 0. It goes by the text, since package time drops those past the ninth.
func secondPlaces(text []byte) int {
	point := bytes.IndexByte(text, '.')
	if point < 0 {
		if point = bytes.IndexByte(text, ','); point < 0 {
			return 0
		}
	}
	digits, _ := cutDigits(text[point+1:])
	return len(bytes.TrimRight(digits, "0"))
}

// isPlain reports whether a time that was read is all in the form of RFC 3339, in UTC.
func isPlain(text []byte) bool {
	const seconds = len(time.DateTime)
	if len(text) < seconds || text[4] != '-' || text[7] != '-' || !isDigit(text[9]) || !isDigit(text[11]) || text[13] != ':' || text[16] != ':' {
		return false
	}
	rest := text[seconds:]
	if len(rest) > 0 && rest[0] == '.' {
		_, rest = cutDigits(rest[1:])
	}
	return len(rest) == 0 || string(rest) == "Z"
}

// appendUTC writes a time that was read from a text, and whose fraction needs so many
// digits. It returns nil for a year before 0.
func appendUTC(dst []byte, t time.Time, from []byte, places int) []byte {
	const date, second = len(time.DateOnly), len(time.DateTime)
	if places <= nanosecondPlaces && isPlain(from) { // most need only be copied
		if dst = append(append(append(dst, from[:date]...), ' '), from[date+1:second]...); places > 0 {
			dst = append(dst, from[second:][:1+places]...)
		}
		return dst
	}
	// Package time writes RFC 3339 several times faster than any other layout.
	text := t.UTC().AppendFormat(dst, time.RFC3339Nano)
	if text[len(dst)] == '-' {
		return nil
	}
	text[len(dst)+bytes.IndexByte(text[len(dst):], 'T')] = ' '
	return text[:len(text)-len("Z")]
}
