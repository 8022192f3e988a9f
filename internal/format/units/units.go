// Package units reads times, durations and sizes as people type them. Its errors
// say what would be understood, and never repeat the input.
package units

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	errDuration = errors.New("write a duration with its unit, such as 500ms, 30s, 1h30m or 7d")
	errSize     = errors.New("write a size such as 512KiB, 16MiB or 1000000")
	errTime     = errors.New("write a time as 2026-01-09T14:05:00Z, '2026-01-09 14:05', 2026-01-09, or relative to now as -2h")
)

var days = regexp.MustCompile(`[0-9.]+d`)

// ParseDuration reads a Go duration, in which d also stands for 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(days.ReplaceAllStringFunc(strings.TrimSpace(text), func(part string) string {
		n, err := strconv.ParseFloat(strings.TrimSuffix(part, "d"), 64)
		if err != nil {
			return part
		}
		return strconv.FormatFloat(n*24, 'f', -1, 64) + "h"
	}))
	if err != nil {
		return 0, errDuration
	}
	return d, nil
}

// ParseSize reads a number of bytes. A comma is refused: 1,500MB has two readings.
func ParseSize(text string) (int, error) {
	n, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || n > math.MaxInt || strings.Contains(text, ",") {
		return 0, errSize
	}
	return int(n), nil
}

// ParseTime reads an instant: RFC 3339, a date or a date and time in zone, or a
// negative duration from now.
func ParseTime(text string, now time.Time, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "-") {
		d, err := ParseDuration(text)
		if err != nil {
			return time.Time{}, errTime
		}
		return now.Add(d), nil
	}
	t, err := (&Dates{Zone: zone}).Parse(text)
	if err != nil && !errors.Is(err, ErrWallTime) {
		err = errTime
	}
	return t, err
}
