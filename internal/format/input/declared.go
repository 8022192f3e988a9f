package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

func holdsNumbers(c *reel.Column) bool {
	return c != nil && (c.Type == reel.TypeInteger || c.Type == reel.TypeDecimal || c.Type == reel.TypeFloat)
}

func holdsText(c *reel.Column) bool {
	return c != nil && (c.Type == reel.TypeText || c.Type == reel.TypeBytes)
}

// Declared reads the fields that the setting columns names as their types, and writes
// them in the forms of docs/reference/values.md.
type Declared struct {
	columns reel.Columns
	checks  []schema.Converter
	csv     bool
	zone    *time.Location
	// instants read times in the zone, and walls as they are written. Each has a reader for
	// time_format and then one without, since the format may be meant for another column.
	instants, walls []*Times

	out, form, checked []byte
}

// NewDeclared takes the options that [Survey] gave, and a format that [NewTimes] takes.
func NewDeclared(o Options, timeFormat string, zone *time.Location) *Declared {
	d := &Declared{columns: o.Columns, csv: o.Format == CSV, zone: zone}
	for i := range o.Columns {
		d.checks = append(d.checks, schema.Exact(&o.Columns[i]))
	}
	for _, format := range slices.Compact([]string{timeFormat, ""}) {
		instants, _ := NewTimes(format, zone, time.Now())
		walls, _ := NewTimes(format, time.UTC, time.Now())
		instants.Separately()
		walls.Separately()
		d.instants, d.walls = append(d.instants, instants), append(d.walls, walls)
	}
	return d
}

// Apply returns a row's JSON with the declared types, which lasts until the next call.
func (d *Declared) Apply(fields []jsonrow.Field) ([]byte, error) {
	out := append(d.out[:0], '{')
	for i := range fields {
		f := &fields[i]
		if i > 0 {
			out = append(out, ',')
		}
		form, place := f.Raw, i
		if i >= len(d.columns) || d.columns[i].Name != string(f.Name) {
			place = slices.IndexFunc(d.columns, func(c reel.Column) bool { return c.Name == string(f.Name) })
		}
		if place >= 0 && f.Kind != jsonrow.Null {
			var err error
			if form, err = d.convert(place, f); err != nil {
				return nil, fmt.Errorf("column %.60q: %w", f.Name, schema.Misfit(&f.Value, d.columns[place].TypeName(), err))
			}
		}
		out = append(append(appendString(out, f.Name), ':'), form...)
	}
	d.out = append(out, '}')
	return d.out, nil
}

// convert returns the JSON of a field that is not null.
func (d *Declared) convert(place int, f *jsonrow.Field) (_ []byte, err error) {
	v, form := f.Value, d.form[:0]
	holds := d.columns[place].Type
	switch holds {
	case reel.TypeBoolean:
		return readBoolean(v.Text)
	case reel.TypeDate, reel.TypeTime, reel.TypeTimestamp, reel.TypeTimestampTZ:
		if form, err = d.appendTime(form, f, holds); err != nil {
			return nil, err
		}
		d.form, v = form, jsonrow.Value{Kind: jsonrow.String, Raw: form, Text: form[1 : len(form)-1]}
	case reel.TypeJSON, reel.TypeArray, reel.TypeRecord:
		if text := bytes.TrimSpace(v.Text); d.csv && jsonrow.Valid(text) {
			// A line break can only stand between tokens, and a row of JSON has none.
			d.form = append(form, bytes.ReplaceAll(text, []byte("\n"), []byte(" "))...)
			v = jsonrow.Value{Kind: jsonrow.Kind(text[0]), Raw: d.form, Text: d.form}
		}
	}
	checked, err := d.checks[place](d.checked[:0], &v)
	if err != nil {
		return nil, err
	}
	switch d.checked = checked; {
	case holds == reel.TypeInteger:
		return checked, nil
	case holds == reel.TypeText:
		d.form = appendString(form, checked)
	case holds == reel.TypeUUID:
		d.form = appendString(form, bytes.ToLower(checked))
	case holds == reel.TypeDate:
		d.form = append(form[:len(form)-len(`T00:00:00"`)], '"')
	case holdsNumbers(&d.columns[place]) && v.Kind == jsonrow.String && !schema.IsNonFinite(v.Text):
		d.form = appendNumber(form, checked)
	default:
		return v.Raw, nil
	}
	return d.form, nil
}

// appendNumber drops what a converter allows before a number, and JSON does not.
func appendNumber(dst, text []byte) []byte {
	if text[0] == '-' {
		dst = append(dst, '-')
	}
	if text = bytes.TrimLeft(text, "+-0"); len(text) == 0 || text[0]-'0' > 9 {
		dst = append(dst, '0')
	}
	return append(dst, text...)
}

var booleans = [...]struct {
	json  []byte
	words []string
}{{[]byte("true"), []string{"true", "t", "yes", "y", "1"}}, {[]byte("false"), []string{"false", "f", "no", "n", "0"}}}

func readBoolean(text []byte) ([]byte, error) {
	for _, b := range booleans {
		if slices.ContainsFunc(b.words, func(word string) bool { return bytes.EqualFold(text, []byte(word)) }) {
			return b.json, nil
		}
	}
	return nil, errors.New("it is not true, false, yes, no, 1 or 0")
}

// appendTime writes a date as a timestamp, for its check to find a time of day.
func (d *Declared) appendTime(dst []byte, f *jsonrow.Field, holds reel.ColumnType) ([]byte, error) {
	if holds == reel.TypeTime {
		for _, layout := range [...]string{time.TimeOnly, "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM"} {
			if at, err := time.Parse(layout, strings.ToUpper(string(f.Text))); err == nil {
				return schema.AppendTime(dst, at, schema.TimeOfDay), nil
			}
		}
		return nil, errors.New("it is not a time like 09:30:00")
	}
	at, err := readTime(d.instants, f)
	switch {
	case holds == reel.TypeTimestampTZ:
	case err == nil:
		_, offset := at.In(d.zone).Zone()
		at = at.Add(time.Duration(offset) * time.Second)
	default: // a wall time stays what it is, even if the clocks skipped it
		at, err = readTime(d.walls, f)
	}
	return schema.AppendTimestamp(dst, at, holds == reel.TypeTimestampTZ), err
}

func readTime(readers []*Times, f *jsonrow.Field) (at time.Time, failure error) {
	for _, times := range readers {
		at, err := times.Read(f)
		if err == nil {
			return at, nil
		}
		failure = cmp.Or(failure, errors.Unwrap(err), err) // without the value, which the caller names
	}
	return at, failure
}
