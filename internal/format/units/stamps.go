package units

import (
	"bytes"
	"time"
)

// ParseStamp reads a date, or a date and time with T or a space between them and
// perhaps a zone. A time without one is taken as UTC.
func ParseStamp(text []byte) (t time.Time, zoned, ok bool) {
	t, zoned, ok = parseStamp(text)
	return t.UTC(), zoned, ok
}

// Read is [Dates.Parse] for bytes. It reads ISO 8601 as SQL servers write it without allocating.
func (d *Dates) Read(text []byte) (time.Time, error) {
	switch t, zoned, ok := parseStamp(text); {
	case ok && (zoned || d.Zone == time.UTC):
		return t, nil
	case ok:
		return InZone(t, d.Zone)
	case !bytes.ContainsAny(text, "0123456789"): // which spares a word the trial of every spelling
		return t, ErrNoDate
	}
	return d.Parse(string(text))
}

// parseStamp leaves the time in its own offset.
func parseStamp(text []byte) (t time.Time, zoned, ok bool) {
	const date, minutes, seconds = len(time.DateOnly), len("2006-01-02 15:04"), len(time.DateTime)
	if len(text) < date || len(text) > 2*seconds {
		return t, false, false
	}
	// The text is completed to RFC 3339, which package time reads without allocating.
	var room [3 * seconds]byte
	full := append(room[:0], text...)
	switch {
	case len(text) == date:
		full = append(full, "T00:00:00"...)
	case len(text) == minutes:
		full = append(full, ":00"...)
	case len(text) < seconds:
		return t, false, false
	}
	if full[date] == ' ' {
		full[date] = 'T'
	}
	end := len(full)
	isSign := func(i int) bool { return i >= seconds && (full[i] == '+' || full[i] == '-') }
	switch {
	case full[end-1] == 'Z', isSign(end - len("+00:00")):
		zoned = true
	case isSign(end - len("+00")):
		full, zoned = append(full, ":00"...), true
	default:
		full = append(full, 'Z')
	}
	if err := t.UnmarshalText(full); err != nil {
		return t, false, false
	}
	return t, zoned, true
}

// ParseInstant is like [ParseStamp], but takes a time without a zone as [InstantOf] does.
func ParseInstant(text []byte, zone *time.Location) (time.Time, bool) {
	t, zoned, ok := ParseStamp(text)
	if ok && !zoned {
		t = InstantOf(t, zone)
	}
	return t, ok
}
