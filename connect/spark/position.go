package spark

import (
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/schema"
)

// A bound lies just after, or just before, all rows whose cursors start with its
// values. Those are texts, as records have them.
type bound struct {
	values []string
	before bool
}

func (r *rows) spell(b bound) reel.Position {
	e := keyset.Envelope{Mark: keyset.Before.If(b.before), Array: len(r.cursor) > 1}
	for place, value := range b.values {
		text, _ := schema.AppendString(nil, value) // it came from JSON or YAML, which are UTF-8
		switch r.column(place).Type {
		case reel.TypeInteger, reel.TypeDecimal, reel.TypeFloat, reel.TypeBoolean:
			if jsonrow.Valid([]byte(value)) { // unlike NaN
				text = []byte(value)
			}
		}
		e.Values = append(e.Values, text)
	}
	return e.Position()
}

// boundOf returns the bound in an envelope, if its values fit the cursor.
func (r *rows) boundOf(e keyset.Envelope) (b bound, fits bool) {
	if len(e.Values) == 0 || len(e.Values) > len(r.cursor) {
		return b, false
	}
	for place, value := range e.Values {
		text := keyset.Unquoted(value)
		if !r.kinds[place].form.Match(text) {
			return b, false
		}
		b.values = append(b.values, string(text))
	}
	b.before = e.Mark == keyset.Before
	return b, true
}

// positionOf returns the position of a row, given the JSON array of its cursor.
func (r *rows) positionOf(cursor []byte) (reel.Position, error) {
	e, err := keyset.ParseEnvelope(reel.Position(cursor))
	b, fits := r.boundOf(e)
	if err != nil || !fits {
		return "", reel.Permanentf("the cursor %.200s no longer has the types that %s had: run again", cursor, r.cursorNames)
	}
	return r.spell(b), nil
}

func (r *rows) boundAt(position reel.Position) (bound, error) {
	e, err := keyset.ParseEnvelope(position, keyset.Before)
	b, fits := r.boundOf(e)
	if err != nil || !fits || e.Array != (len(r.cursor) > 1) {
		return b, reel.Permanentf("position %.200s does not fit the types of cursor %s: `reel reset` chooses another", position, r.cursorNames)
	}
	return b, nil
}

// start returns the position at which a new pipeline begins.
func (r *rows) start() (reel.Position, error) {
	setting, texts := keyset.Beginning(keyset.Options(r.options.CursorOptions))
	if len(texts) == 0 {
		return "", nil
	} else if len(texts) > len(r.cursor) {
		return "", reel.Permanentf("%s: has %d values, and the cursor is only %s: give at most one for each", setting, len(texts), r.cursorNames)
	}
	b := bound{before: setting == "start"}
	for place, text := range texts {
		c, value, fits := r.column(place), text, true
		if c.Type != reel.TypeText {
			value = strings.TrimSpace(text)
		}
		if schema.IsTime(c.Type) {
			value, fits = r.startTime(c.Type, value)
		}
		if !fits || !r.kinds[place].form.MatchString(value) {
			return "", reel.Permanentf("%s: %.60q does not fit cursor %q (%s): %s", setting, text, c.Name, c.Native, r.kinds[place].advice)
		}
		b.values = append(b.values, value)
	}
	return r.spell(b), nil
}

// startTime turns a user's time into a value of the type, unless that would lose some of it.
func (r *rows) startTime(t reel.ColumnType, text string) (string, bool) {
	at, zoned, ok := units.ParseStamp([]byte(text))
	if t == reel.TypeTimestampTZ && !zoned {
		at = units.InstantOf(at, r.zone())
	} else if t != reel.TypeTimestampTZ && zoned {
		at = at.In(r.zone())
	}
	return spellTime(t, at), ok && (t != reel.TypeDate || at.Format(schema.TimeOfDay) == "00:00:00")
}

// spellTime writes an instant or, for a type without a zone, what its own zone's clocks show.
func spellTime(t reel.ColumnType, at time.Time) string {
	switch t {
	case reel.TypeDate:
		return at.Format(time.DateOnly)
	case reel.TypeTimestamp:
		return at.Format("2006-01-02T15:04:05.999999999")
	}
	return at.UTC().Format(time.RFC3339Nano)
}

// TimeOf implements [keyset.Partition].
func (r *rows) TimeOf(position reel.Position) (time.Time, bool) {
	b, err := r.boundAt(position)
	if err != nil || !schema.IsTime(r.column(0).Type) {
		return time.Time{}, false
	}
	switch at, ok := units.ParseInstant([]byte(b.values[0]), r.zone()); {
	case ok:
		return at, true
	case b.values[0][0] == '-':
		return time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC), true
	default: // a year of five digits or more
		return time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC), true
	}
}

// lastBefore returns the position after all rows whose time lies before an instant.
func (r *rows) lastBefore(instant time.Time) reel.Position {
	latest := instant.Add(-1).Truncate(time.Microsecond).In(r.zone())
	return r.spell(bound{values: []string{spellTime(r.column(0).Type, latest)}})
}
