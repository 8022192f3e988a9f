package sqlsource

import "time"

// A wall time is what a zone's clocks show, held in a time.Time as if it were UTC.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// lowestWallFrom returns the lowest time that the clocks of t's zone show from t
// on. It stands still during an hour that is about to be repeated.
func lowestWallFrom(t time.Time) time.Time {
	if _, change := t.ZoneBounds(); !change.IsZero() && wall(change).Before(wall(t)) {
		return wall(change)
	}
	return wall(t)
}

// highestWallUntil returns the highest time that they have shown until t.
func highestWallUntil(t time.Time) time.Time {
	if change, _ := t.ZoneBounds(); !change.IsZero() {
		if before := wall(change.Add(-time.Nanosecond)); before.After(wall(t)) {
			return before
		}
	}
	return wall(t)
}
