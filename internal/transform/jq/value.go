package jq

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// This file makes records of the results of a program that works on values.

// setValue gives a result to a copy of the input record.
func (w *worker) setValue(out *reel.Record, result any, room int) (err error) {
	var changed bool
	out.Before = nil
	if out.Value, changed, err = w.encodeRow(result, &w.row, room); err != nil || out.Schema == nil || !changed {
		return err
	}
	row, isRow := result.(map[string]any)
	if !isRow {
		out.Schema = w.typer.vary(variant{of: out.Schema, table: out.Schema.Table, untyped: true})
		return nil
	}
	fields := w.encoder.written(row)
	schema, newKey := w.typer.derive(out.Schema, &w.row, fields, rowPaths{reading: &w.program.reading})
	// All changes of one row must agree on its key, and a plain record keeps the one it has.
	if out.Schema = schema; newKey != nil && out.Op != 0 {
		out.Key, err = w.encodeKey(fields, newKey)
	}
	return err
}

// encodeKey spells a key as a source does: one value without quotes, or an array of several.
func (w *worker) encodeKey(fields []field, places []int) ([]byte, error) {
	values := make([]any, len(places))
	for i, place := range places {
		values[i] = fields[place].value
	}
	key := values[0]
	if len(values) > 1 {
		key = values
	}
	switch key := key.(type) {
	case nil:
		return nil, nil
	case string:
		return []byte(key), nil
	}
	from := len(w.encoder.buf)
	err := w.encoder.encode(key, nil, limit.Record)
	return w.encoder.since(from), err
}

// withoutRow returns a tombstone or a truncate, which the program does not see.
func (w *worker) withoutRow(r reel.Record) reel.Record {
	r.Value, r.Before, r.Schema = nil, nil, w.typer.keyOnly(r.Schema, rowPaths{reading: &w.program.reading})
	return r
}

var (
	errUnknownRow = errors.New("the transform drops the new row of an update that has neither a key nor its old row, " +
		"so nothing tells which row to delete: give it a key, or drop it with transform.record")
	errUnknownKey = errors.New("the transform changes the value of a key column, and the source gave no old row to make the new key of, " +
		"so nothing tells which row to delete: pass the key's columns on unchanged, or set each record's key with transform.record")
	errOldRowLost = errors.New("the transform makes no object of the old row, and there is no key, " +
		"so nothing tells which row to delete: give an object, or use transform.record")
)

// settle turns the rows that the program has made of an update or a delete into the
// changes that take a sink from the old ones to the new ones.
func (w *worker) settle() {
	r := &w.records[w.record]
	if w.old < 0 {
		switch {
		case len(w.outputs) > w.first:
		case r.Op == reel.OpUpdate && r.Key == nil:
			w.reject(errUnknownRow)
		case w.typer.changesKey(r.Schema, rowPaths{reading: &w.program.reading}):
			w.reject(errUnknownKey)
		default: // nothing shows that the sink lacks the row
			gone := w.withoutRow(*r)
			gone.Op = reel.OpDelete
			w.outputs = append(w.outputs, gone)
		}
		return
	}
	rows, olds := w.outputs[w.first:w.old], w.outputs[w.old:]
	if len(rows) == 1 && len(olds) == 1 && bytes.Equal(rows[0].Key, olds[0].Key) {
		rows[0].Before, w.outputs = asOldRow(olds[0].Value), w.outputs[:w.old]
		return
	}
	// Nothing tells which of several rows became which, so all go and come anew.
	for i := range olds {
		olds[i].Op, olds[i].Value, olds[i].Before = reel.OpDelete, nil, asOldRow(olds[i].Value)
		if olds[i].Validate() != nil {
			w.reject(errOldRowLost)
			return
		}
	}
	for i := range rows {
		rows[i].Op = reel.OpInsert
	}
	w.outputs = append(w.outputs, rows...)
	w.outputs = append(w.outputs[:w.first], w.outputs[w.old:]...)
}

// asOldRow returns a result if it is an object, as an old row must be.
func asOldRow(result []byte) []byte {
	if !startsObject(result) {
		return nil
	}
	return result
}

func startsObject(data []byte) bool {
	data = bytes.TrimLeft(data, " \t\r\n")
	return len(data) > 0 && data[0] == '{'
}

// fail rejects the present record, unless it is an update that mends a row on which the
// program fails. That goes on without its old row, for its key tells which row it is.
func (w *worker) fail(cause error) {
	switch {
	case w.old < 0:
		w.reject(cause)
	case w.old > w.first && w.records[w.record].Key != nil:
		w.outputs, w.changing = w.outputs[:w.old], false
	default:
		w.reject(fmt.Errorf("in its old row, %w", cause))
	}
}
