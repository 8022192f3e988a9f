package schema

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/reel/reel/internal/format/jsonrow"
)

const nanosecondPlaces = 9

var (
	errNotTime  = errors.New("it is not a time like 2021-01-31 or 2021-01-31T09:30:00Z")
	errNotDate  = errors.New("it has a time of day")
	errNotClock = errors.New("it is not a time like 09:30:00")
)

// Timestamp converts for a column that keeps so many digits of a second.
func Timestamp(places int) Converter {
	var reader timeReader
	tooFine := TooFine(places)
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		t, err := reader.read(v.Text)
		if err != nil {
			return nil, err
		}
		needed := secondPlaces(v.Text)
		if dst = reader.appendUTC(dst, t, needed); dst == nil {
			return nil, errOutOfRange
		} else if needed > places {
			return dst, tooFine
		}
		return dst, nil
	}
}

func dateConverter() Converter {
	var reader timeReader
	return func(dst []byte, v *jsonrow.Value) ([]byte, error) {
		t, err := reader.read(v.Text)
		if err != nil {
			return nil, err
		}
		if hour, minute, second := t.Clock(); hour+minute+second+secondPlaces(v.Text) != 0 {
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

// A timeReader reads ISO 8601 without allocating.
type timeReader struct{ full []byte }

func (r *timeReader) read(text []byte) (t time.Time, err error) {
	if r.full = appendRFC3339(r.full[:0], text); t.UnmarshalText(r.full) != nil {
		return t, errNotTime
	}
	return t, nil
}

// appendUTC writes the time last read, whose fraction needs so many digits. It
// returns nil for a year before 0.
func (r *timeReader) appendUTC(dst []byte, t time.Time, places int) []byte {
	const date, hour, second = len("2006-01-02"), len("2006-01-02T15"), len("2006-01-02T15:04:05")
	if full := r.full; full[len(full)-1] == 'Z' && full[hour] == ':' && places <= nanosecondPlaces { // most need only be copied
		if dst = append(append(append(dst, full[:date]...), ' '), full[date+1:second]...); places > 0 {
			dst = append(append(dst, '.'), full[second+1:][:places]...)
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

// appendRFC3339 fills in what ISO 8601 and SQL let a time leave out. No zone means UTC.
func appendRFC3339(dst, text []byte) []byte {
	const date, minute = len("2006-01-02"), len("2006-01-02T15:04")
	if len(text) < minute || text[date] != 'T' && text[date] != ' ' {
		return append(append(dst, text...), "T00:00:00Z"...)
	}
	zone := minute
	for zone < len(text) && text[zone] != 'Z' && text[zone] != '+' && text[zone] != '-' {
		zone++
	}
	dst = append(append(append(dst, text[:date]...), 'T'), text[date+1:zone]...)
	if zone == minute {
		dst = append(dst, ":00"...)
	}
	switch offset := text[zone:]; len(offset) {
	case 0:
		return append(dst, 'Z')
	case len("+01"):
		return append(append(dst, offset...), ":00"...)
	case len("+0100"):
		return append(append(append(dst, offset[:3]...), ':'), offset[3:]...)
	default:
		return append(dst, offset...)
	}
}
