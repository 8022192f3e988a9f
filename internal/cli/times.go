package cli

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/units"
)

const timeForms = "RFC 3339, a date, '2026-01-09 14:05' or -2h"

func declareZone(flags *pflag.FlagSet) {
	flags.String("tz", "UTC", "the `ZONE` of a time without an offset, such as Europe/Berlin or Local")
}

// A clock reads all the times of one command against the same moment and zone.
type clock struct {
	now  time.Time
	zone *time.Location
}

func newClock(flags *pflag.FlagSet) (clock, error) {
	zone, err := time.LoadLocation(flags.Lookup("tz").Value.String())
	if err != nil {
		return clock{}, usagef("--tz: %w: give a name such as Europe/Berlin, or Local", err)
	}
	return clock{time.Now().Truncate(time.Millisecond), zone}, nil
}

func (c clock) parse(text string) (time.Time, error) {
	t, err := units.ParseTime(text, c.now, c.zone)
	return t.UTC(), err
}

func showInstant(t time.Time) string { return t.Format(time.RFC3339Nano) }

// A period is what --since and --until say. A zero end was not given.
type period struct{ since, until time.Time }

func declarePeriod(flags *pflag.FlagSet) {
	flags.String("since", "", "the steps committed at or after `TIME`: "+timeForms)
	flags.String("until", "", "the steps committed at or before `TIME`")
	declareZone(flags)
}

func chosenPeriod(flags *pflag.FlagSet) (period, error) {
	return periodBetween(flags, "since", "until")
}

// periodBetween reads a period from the two flags that name its ends.
func periodBetween(flags *pflag.FlagSet, since, until string) (p period, err error) {
	c, err := newClock(flags)
	if err != nil {
		return p, err
	}
	for _, end := range []struct {
		flag string
		time *time.Time
	}{{since, &p.since}, {until, &p.until}} {
		if !flags.Changed(end.flag) {
			continue
		}
		if *end.time, err = c.parse(flags.Lookup(end.flag).Value.String()); err != nil {
			return p, usagef("--%s: %w", end.flag, err)
		}
		if end.time.Before(time.Unix(0, 0)) { // which also keeps the zero time from meaning "no bound"
			return p, usagef("--%s: give a time from 1970 on", end.flag)
		}
	}
	if !p.until.IsZero() && p.until.Before(p.since) {
		return p, usagef("--%s (%s) is before --%s (%s): swap them", until, showInstant(p.until), since, showInstant(p.since))
	}
	return p, nil
}

func (p period) filter() reel.StepFilter { return reel.StepFilter{Since: p.since, Until: p.until} }

func (p period) String() string {
	words := []string{"committed"}
	if !p.since.IsZero() {
		words = append(words, "since", showInstant(p.since))
	}
	if !p.until.IsZero() {
		words = append(words, "until", showInstant(p.until))
	}
	return strings.Join(words, " ")
}
