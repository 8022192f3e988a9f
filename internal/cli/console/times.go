package console

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/reel/reel/internal/format/units"
)

// TimeForms is the help on what a [Clock] reads.
const TimeForms = "RFC 3339, a date, '2026-01-09 14:05' or -2h"

// DeclareZone adds --tz.
func DeclareZone(flags *pflag.FlagSet) {
	flags.String("tz", "UTC", "the `ZONE` of times without an offset, such as Europe/Berlin or Local")
}

// A Clock reads all the times of one command against the same moment and zone.
type Clock struct {
	Now  time.Time
	Zone *time.Location
}

// NewClock returns a clock in the zone of --tz.
func NewClock(flags *pflag.FlagSet) (Clock, error) {
	zone, err := time.LoadLocation(flags.Lookup("tz").Value.String())
	if err != nil {
		return Clock{}, Usagef("--tz: %w: give a name such as Europe/Berlin, or Local", err)
	}
	return Clock{time.Now().Truncate(time.Millisecond), zone}, nil
}

// Parse returns the instant in UTC.
func (c Clock) Parse(text string) (time.Time, error) {
	t, err := units.ParseTime(text, c.Now, c.Zone)
	return t.UTC(), err
}

// ShowInstant writes a time so that it can be typed back.
func ShowInstant(t time.Time) string { return t.Format(time.RFC3339Nano) }

// ReadPeriod reads the two flags that name a period's ends. An end that was not given is zero.
func ReadPeriod(flags *pflag.FlagSet, since, until string) (from, to time.Time, err error) {
	c, err := NewClock(flags)
	if err != nil {
		return from, to, err
	}
	for _, end := range []struct {
		flag string
		time *time.Time
	}{{since, &from}, {until, &to}} {
		if !flags.Changed(end.flag) {
			continue
		}
		if *end.time, err = c.Parse(flags.Lookup(end.flag).Value.String()); err != nil {
			return from, to, Usagef("--%s: %w", end.flag, err)
		}
		if end.time.Before(time.Unix(0, 0)) { // which also keeps the zero time from meaning "no bound"
			return from, to, Usagef("--%s: give a time from 1970 on", end.flag)
		}
	}
	if !to.IsZero() && to.Before(from) {
		return from, to, Usagef("--%s (%s) is before --%s (%s): swap them", until, ShowInstant(to), since, ShowInstant(from))
	}
	return from, to, nil
}
