package sqlsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// start returns where a new pipeline begins, and the setting that says so.
func (r rows) start(ctx context.Context, o Options) (position reel.Position, setting string, err error) {
	name, texts := keyset.Beginning(keyset.Options{Start: o.Start, After: o.After})
	if len(texts) == 0 {
		return "", "", nil
	}
	setting = name + ": " + strings.Join(texts, ", ")
	if len(texts) > len(r.cursor) {
		return "", "", reel.Permanentf("%s has %d values, and the cursor is only %s: give at most one for each", name, len(texts), strings.Join(r.cursorNames(), ", "))
	}
	samples := make([][]byte, len(r.cursor))
	if r.dialect.TimesAsText {
		if end, err := r.highest(ctx); err != nil {
			return "", "", err
		} else if end != "" {
			e, _ := r.split(end) // it was just made
			samples = e.Values
		}
	}
	values := make([][]byte, len(texts))
	for place, text := range texts {
		c := &r.table.Columns[r.cursor[place]]
		if values[place], err = r.startValue(c, text, samples[place]); err != nil {
			return "", "", reel.Permanentf("%s: %q does not fit cursor %q (%s): %w", name, text, c.Name, c.Declared, err)
		}
	}
	if position = r.join(values); name == "start" {
		position = keyset.Before.On(position)
	}
	// The server has the last word on the values, and says it without reading a row.
	probe := &Statement{dialect: r.dialect.Dialect}
	where, err := r.where(probe, span{from: position})
	if err == nil {
		probe.SQL = "SELECT 1 FROM " + r.relation + where + " LIMIT 0"
		err = r.query(ctx, probe, func([][]byte) error { return nil })
	}
	if reel.IsPermanent(err) {
		err = fmt.Errorf("%s does not fit cursor %s: %w", setting, strings.Join(r.cursorNames(), ", "), err)
	}
	return position, setting, err
}

var (
	numeral = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$`)
	// spelledTime takes a time apart: what follows the date, the seconds, their fraction, and a mark for UTC.
	spelledTime = regexp.MustCompile(`^"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|\+00|\+00:00)?)?"$`)
)

// startValue turns a user's text into part of a position. Where the server
// compares times as text, sample is a value whose spelling the result takes.
func (l *layout) startValue(c *sqldb.Column, text string, sample []byte) ([]byte, error) {
	number := strings.ToLower(strings.TrimSpace(text))
	t, zoned, isDated := units.ParseStamp([]byte(strings.TrimSpace(text)))
	spelling := spelledTime.FindSubmatch(sample)
	switch {
	case c.Type == reel.TypeInteger && (!numeral.MatchString(number) || strings.ContainsAny(number, ".e")):
		return nil, errors.New("write a whole number")
	case schema.IsNumber(c.Type), !schema.IsText(c.Type) && numeral.Match(sample), c.Declared == "" && sample == nil && numeral.MatchString(number):
		if !numeral.MatchString(number) {
			return nil, errors.New("write a number")
		}
		return []byte(number), nil
	case !isDated && (schema.IsTime(c.Type) || spelling != nil && c.Declared == ""):
		return nil, errors.New("write a time like 2021-01-01 or 2021-01-01T09:30:00Z")
	case !isDated, spelling == nil && (l.dialect.TimesAsText && sample != nil || !schema.IsTime(c.Type)):
		return schema.AppendString(nil, text)
	}
	separator, fraction, mark := " ", "", ""
	dateOnly := c.Type == reel.TypeDate
	if spelling != nil {
		separator, fraction, mark = string(spelling[1]), string(spelling[3]), string(spelling[4])
		dateOnly = separator == ""
	}
	if inUTC := c.Type == reel.TypeTimestampTZ || mark != ""; inUTC && !zoned {
		t = units.InstantOf(t, l.zone)
	} else if !inUTC && zoned {
		t = t.In(cmp.Or(l.zone, time.UTC))
	}
	clock := t.Format(schema.TimeOfDay)
	switch {
	case dateOnly && clock != "00:00:00":
		return nil, errors.New("write a date without a time")
	case dateOnly:
		return schema.AppendString(nil, t.Format(time.DateOnly))
	case t.Nanosecond()%1000 != 0 && !l.dialect.TimesAsText:
		return nil, errors.New("write at most six digits after the seconds")
	case spelling != nil && spelling[2] == nil:
		clock = strings.TrimSuffix(clock, ":00")
	case len(clock) < len(time.TimeOnly)+len(fraction):
		clock = t.Format("15:04:05." + strings.Repeat("0", min(9, len(fraction)-1)))
	}
	return schema.AppendString(nil, t.Format(time.DateOnly)+separator+clock+mark)
}
