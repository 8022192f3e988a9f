package schema

import (
	"errors"
	"fmt"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
)

const offsetLayout = "-07:00"

// ZoneName spells a zone, which may be nil, for [reel.Schema.Zone]. One that has a single
// offset is spelled by it, since [time.FixedZone] takes any name.
func ZoneName(zone *time.Location) string {
	if zone == nil || zone == time.UTC {
		return ""
	}
	at := time.Unix(0, 0).In(zone)
	if start, end := at.ZoneBounds(); start.IsZero() && end.IsZero() {
		return at.Format(offsetLayout)
	}
	return zone.String()
}

// LocalTimes gives times that have no offset that of their schema's Zone. It is for the
// columns that hold instants. The zero LocalTimes is ready, and serves one goroutine at a time.
type LocalTimes struct {
	dates Cache[*units.Dates]
	text  []byte
}

// Resolve changes a string of a record with this schema, if it is a time. The new text lasts
// until the next call. What is no time is left for the column's converter to refuse.
func (l *LocalTimes) Resolve(s *reel.Schema, v *jsonrow.Value) error {
	if s == nil || s.Zone == "" {
		return nil
	}
	dates := l.dates.Get(s, datesOf)
	if dates == nil {
		return fmt.Errorf("its zone %.40q is not known here: correct the source's timezone", s.Zone)
	}
	switch at, err := dates.Read(v.Text); {
	case err == nil:
		l.text = at.UTC().AppendFormat(l.text[:0], time.RFC3339Nano)
		v.Text = l.text
	case errors.Is(err, units.ErrWallTime):
		return err
	}
	return nil
}

func datesOf(s *reel.Schema) *units.Dates {
	if at, err := time.Parse(offsetLayout, s.Zone); err == nil {
		_, offset := at.Zone()
		return &units.Dates{Zone: time.FixedZone("", offset), Separately: true}
	} else if zone, err := time.LoadLocation(s.Zone); err == nil {
		return &units.Dates{Zone: zone, Separately: true}
	}
	return nil
}
