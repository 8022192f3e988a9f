package pipefile

import (
	"errors"
	"time"

	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
)

// cursorSettings are those of every source that is read in the order of a cursor.
type cursorSettings struct {
	Cursor   []string `yaml:"cursor" doc:"The columns or fields that order the records, such as [updated_at, id]."`
	Order    string   `yaml:"order" enum:"asc,desc" doc:"desc reads from the highest cursor value down. The default is asc."`
	Start    []string `yaml:"start" doc:"A new pipeline begins at this value of the cursor."`
	After    []string `yaml:"after" doc:"A new pipeline begins just past this value of the cursor."`
	Lag      lag      `yaml:"lag" doc:"Holds reading back by this long, for records that show up late. 0s accepts the risk."`
	Timezone zone     `yaml:"timezone" doc:"The zone of times that have none, such as Europe/Berlin."`
	Key      []string `yaml:"key" doc:"The columns or fields of the record's key."`
	Time     string   `yaml:"time" doc:"The column or field of the record's time. The default is when it was read."`
	Decimals string   `yaml:"decimals" enum:"number,string" doc:"string quotes decimals, for readers that would round them. The default is number."`
}

func (s *cursorSettings) cursorOptions() keyset.Options {
	return keyset.Options{
		Cursor: s.Cursor, Descending: s.Order == "desc", Start: s.Start, After: s.After,
		Lag: s.Lag.given, Timezone: s.Timezone.given, Key: s.Key, Time: s.Time, DecimalsAsStrings: s.Decimals == "string",
	}
}

// A lag of 0s is a choice, and differs from none.
type lag struct{ given *time.Duration }

func (l *lag) UnmarshalText(text []byte) error {
	d, err := units.ParseDuration(string(text))
	if l.given = &d; err == nil && d < 0 {
		return errors.New("cannot be negative")
	}
	return err
}

type zone struct{ given *time.Location }

// UnmarshalText refuses Local, which would give positions another meaning on another machine.
func (z *zone) UnmarshalText(text []byte) (err error) {
	if z.given, err = time.LoadLocation(string(text)); err != nil || len(text) == 0 || z.given == time.Local {
		return errors.New("must name a zone, such as Europe/Berlin or UTC")
	}
	return nil
}
