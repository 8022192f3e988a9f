package keyset

import (
	"slices"
	"time"

	"github.com/reel/reel/internal/blame"
)

// Options are the settings of every source that is read in the order of a cursor.
// Each store's public CursorOptions convert to them.
type Options struct {
	Cursor            []string       `yaml:"cursor" default:"the primary key, where there is one" doc:"The columns or fields that order the records, such as [updated_at, id]. The primary key is added to break ties."`
	Descending        bool           `yaml:"order" enum:"asc,desc" default:"asc" doc:"desc reads from the highest value down."`
	Start             []string       `yaml:"start" revision:"-" default:"the first record" doc:"Where a new pipeline begins: values of the leading cursor columns. Digits stay as typed."`
	After             []string       `yaml:"after" revision:"-" doc:"Like start, but just past the values."`
	Lag               *time.Duration `yaml:"lag" revision:"-" doc:"Holds reading back, for records that show up late. 0s accepts the risk."`
	Timezone          *time.Location `yaml:"timezone" default:"UTC, or for a SQL cursor's bound the server's" doc:"The zone of times that have none, such as Europe/Berlin."`
	Key               []string       `yaml:"key" default:"the primary key" doc:"The columns or fields of the record's key."`
	Time              string         `yaml:"time" default:"when it was read" doc:"The column or field of the record's time."`
	DecimalsAsStrings bool           `yaml:"decimals" enum:"number,string" default:"number" doc:"string quotes decimals, for readers that would round them."`
}

// Check refuses options that no store could follow.
func Check(o Options) error {
	switch {
	case len(o.Start) > 0 && len(o.After) > 0:
		return blame.Setting("after", "cannot go with start: start includes the records at its value, and after leaves them out")
	case o.Lag != nil && *o.Lag < 0:
		return blame.Setting("lag", "cannot be negative")
	case slices.Contains(o.Cursor, ""):
		return blame.Setting("cursor", "has an empty name")
	case slices.Contains(o.Key, ""):
		return blame.Setting("key", "has an empty name")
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
