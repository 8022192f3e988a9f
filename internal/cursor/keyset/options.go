package keyset

import (
	"errors"
	"slices"
	"time"
)

// Options are the cursor settings of a store without a fence.
type Options struct {
	// Cursor names the fields that order the records.
	Cursor []string
	// Descending reads from the highest cursor value down.
	Descending bool
	// Start is where a new pipeline begins, and After is the same without the
	// records at it. Each has a value, as text, for each leading cursor field.
	Start, After []string
	// Lag holds reading back by that long, for records that show up late.
	// Following needs it; zero accepts that such records are missed.
	Lag *time.Duration
	// Timezone is the zone of times that have none: in Start, After and Time. The default is UTC.
	Timezone *time.Location
	// Key names the fields of the record key; by default, the store's own key.
	Key []string
	// Time names the field of the record time; by default, when it was read.
	Time string
	// DecimalsAsStrings quotes decimals, for readers that would round them.
	DecimalsAsStrings bool
}

// Check refuses options that no store could follow.
func Check(o Options) error {
	switch {
	case len(o.Start) > 0 && len(o.After) > 0:
		return errors.New("after: cannot go with start: start includes the records at its value, and after leaves them out")
	case o.Lag != nil && *o.Lag < 0:
		return errors.New("lag: cannot be negative")
	case slices.Contains(o.Cursor, ""):
		return errors.New("cursor: has an empty name")
	case slices.Contains(o.Key, ""):
		return errors.New("key: has an empty name")
	}
	return nil
}

// Beginning returns the setting that says where a new pipeline begins, "start"
// or "after", with its values. It has none if neither is set.
func Beginning(o Options) (setting string, values []string) {
	if len(o.After) > 0 {
		return "after", o.After
	}
	return "start", o.Start
}
