package units

import (
	"errors"
	"time"
)

// ErrWallTime is why a time without an offset may have no single instant.
var ErrWallTime = errors.New("the clocks changed then, so that time came twice or not at all: add its offset, as in 2026-10-25T02:30:00+02:00")

// A wall time is what a zone's clocks show, held in a time.Time as if it were UTC.
func wall(t time.Time) time.Time { return t.UTC().Add(offsetOf(t)) }

func offsetOf(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// resolve is the rule for daylight saving. It returns the instant at which a zone's
// clocks show a wall time, and whether they show it exactly once. One that they show
// twice or skip takes the offset from before the change. A nil zone is UTC.
func resolve(wall time.Time, zone *time.Location) (_ time.Time, once bool) {
	if zone == nil || zone == time.UTC {
		return wall, true
	}
	const day = 24 * time.Hour
	offset := func(shift time.Duration) time.Duration { return offsetOf(wall.Add(shift).In(zone)) }
	before, after := offset(-day), offset(day)
	if before == after {
		return wall.Add(-before), true
	}
	shownBefore, shownAfter := offset(-before) == before, offset(-after) == after
	if shownAfter && !shownBefore {
		return wall.Add(-after), true
	}
	return wall.Add(-before), shownBefore && !shownAfter
}

// InstantOf gives every wall time an instant. It is for the times that a store
// holds, and for settings that are compared with them.
func InstantOf(wall time.Time, zone *time.Location) time.Time {
	t, _ := resolve(wall, zone)
	return t
}

// InZone is like [InstantOf], but refuses a time that the clocks show twice or skip.
func InZone(wall time.Time, zone *time.Location) (time.Time, error) {
	if t, once := resolve(wall, zone); once {
		return t.In(zone), nil
	}
	return time.Time{}, ErrWallTime
}

// LowestWallFrom returns the lowest time that the clocks of t's zone show from t
// on. It stands still during an hour that is about to be repeated.
func LowestWallFrom(t time.Time) time.Time {
	if _, change := t.ZoneBounds(); !change.IsZero() && wall(change).Before(wall(t)) {
		return wall(change)
	}
	return wall(t)
}

// HighestWallUntil returns the highest time that they have shown until t.
func HighestWallUntil(t time.Time) time.Time {
	if change, _ := t.ZoneBounds(); !change.IsZero() {
		if before := wall(change.Add(-time.Nanosecond)); before.After(wall(t)) {
			return before
		}
	}
	return wall(t)
}
