package jq

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/recordform"
)

// A form takes records to record form and back. Package recordform alone says what
// that means. Rows go round it, so that they are read once and keep their identity.
type form struct {
	shown, before decoder
	// hasValue and hasBefore tell which rows the record that was shown has.
	hasValue, hasBefore bool

	rest   map[string]any // a result without its rows
	line   encoder
	parser recordform.Parser
}

// The stand-ins for a row.
var (
	noFields     = map[string]any{}
	noFieldsText = []byte("{}")
)

func (f *form) show(ctx context.Context, r *reel.Record) error {
	f.line.buf = recordform.Append(f.line.buf[:0], r)
	_, err := f.shown.decode(ctx, f.line.buf)
	return err
}

// wholeRecord returns a record in record form.
func (w *worker) wholeRecord(r reel.Record) (any, error) {
	f := &w.form
	setAside := func(d *decoder, data *[]byte) bool {
		if startsObject(*data) {
			if _, err := d.decode(w.running, *data); err == nil {
				*data = noFieldsText
				return true
			}
		}
		d.forget()
		return false
	}
	f.hasValue, f.hasBefore = setAside(&w.row, &r.Value), setAside(&f.before, &r.Before)
	err := f.show(w.running, &r)
	if f.hasValue {
		f.shown.row["value"] = w.row.row
	}
	if f.hasBefore {
		f.shown.row["before"] = f.before.row
	}
	return f.shown.row, err
}

// parse returns the record that a result stands for, but for its rows. What the result
// has unchanged is taken from in. So are the table, the operation and the place in the
// source, if it leaves them out.
func (f *form) parse(result map[string]any, in *reel.Record, keep func([]byte) []byte, room int) (reel.Record, error) {
	if clear(f.rest); f.rest == nil {
		f.rest = map[string]any{}
	}
	f.rest["table"], f.rest["op"] = f.shown.row["table"], f.shown.row["op"]
	var sameTime, sameHeaders bool
	for name, value := range result {
		switch name {
		case "value", "before":
			if _, isRow := value.(map[string]any); isRow {
				value = noFields
			}
		case "time", "headers", "partition", "offset":
			if same(value, f.shown.row[name]) {
				sameTime, sameHeaders = sameTime || name == "time" && value != nil, sameHeaders || name == "headers"
				continue
			}
		}
		f.rest[name] = value
	}
	f.line.buf = f.line.buf[:0]
	if err := f.line.encode(f.rest, nil, room); err != nil {
		return reel.Record{}, err
	}
	r, err := f.parser.Parse(f.line.buf)
	if errors.As(err, new(recordform.Refusal)) {
		return r, fmt.Errorf("%.500s", err.Error())
	} else if err != nil {
		return r, fmt.Errorf("the transform's output is no record: %w", err)
	}
	r.Key, r.Value, r.Headers = keep(r.Key), keep(r.Value), slices.Clone(r.Headers)
	for i := range r.Headers {
		r.Headers[i].Value = keep(r.Headers[i].Value)
	}
	if r.Partition = cmp.Or(r.Partition, in.Partition); r.Offset == reel.NoOffset {
		r.Offset = in.Offset
	}
	if sameTime {
		r.Time = in.Time
	}
	if sameHeaders {
		r.Headers = in.Headers
	}
	return r, nil
}

var errOnlyOldRow = errors.New("the delete has only its old row to go by, and the transform changes values but not old rows: " +
	"treat both alike, as in (.value, .before) |= del(.secret)")

// setRecord makes a copy of the input record into the one that a result stands for.
func (w *worker) setRecord(out *reel.Record, result any, room int) (err error) {
	f, in := &w.form, &w.records[w.record]
	object, isObject := result.(map[string]any)
	keepsBefore := !w.program.dropsBefore
	if !isObject {
		return fmt.Errorf(`the transform's output is no record, but of type %s: give {"key":…,"value":…}, or empty to drop the record`, gojq.TypeOf(result))
	} else if f.shown.isInput(result) && (in.Value != nil && in.Before == nil || in.Before != nil && keepsBefore) {
		return nil
	}
	if *out, err = f.parse(object, in, w.encoder.keep, room); err != nil {
		return err
	}
	if !keepsBefore && out.Before != nil {
		if out.Before = nil; out.Validate() != nil {
			return errOnlyOldRow
		}
	}
	// The schema is that of the value, or of the old row if there is no value.
	var typed *reel.Schema
	if row, isRow := object["before"].(map[string]any); isRow && keepsBefore {
		if out.Before, typed, err = w.typedRow(row, "before", out.Value == nil, room); err != nil {
			return err
		}
	}
	if row, isRow := object["value"].(map[string]any); isRow {
		if out.Value, typed, err = w.typedRow(row, "value", true, room-len(out.Before)); err != nil {
			return err
		}
	} else if out.Value == nil && out.Before == nil {
		typed = w.typer.keyOnly(in.Schema, rowPaths{&w.program.reading, "value", "value"})
	}
	if in.Schema != nil {
		out.Schema = w.typer.vary(variant{of: cmp.Or(typed, in.Schema), table: out.Table(), untyped: typed == nil, keyless: !w.keepsKey(object["key"], out)})
	}
	return nil
}

// typedRow returns the JSON of a result's value or before and, if wanted, its schema.
func (w *worker) typedRow(row map[string]any, name string, wanted bool, room int) ([]byte, *reel.Schema, error) {
	f, schema := &w.form, w.records[w.record].Schema
	input, inputName := &w.row, "value"
	if f.before.isInput(row) || f.hasBefore && !w.row.isInput(row) && (name == "before" || !f.hasValue) {
		input, inputName = &f.before, "before"
	}
	data, changed, err := w.encodeRow(row, input, room)
	if err != nil || !wanted || schema == nil {
		return data, nil, err
	} else if changed {
		schema, _ = w.typer.derive(schema, input, w.encoder.written(row), rowPaths{&w.program.reading, inputName, name})
	}
	return data, schema, nil
}

// keepsKey reports whether the input's key columns still make an output's key. One that
// was taken from another column has the same bytes only by chance.
func (w *worker) keepsKey(key any, out *reel.Record) bool {
	in := &w.records[w.record]
	if !bytes.Equal(out.Key, in.Key) {
		return false
	}
	for i, value := range w.row.values {
		if sameText(key, value) {
			c := in.Schema.Columns.Find(w.row.names[i])
			return c != nil && c.Key > 0
		}
	}
	return true
}
