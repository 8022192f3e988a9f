package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// The columns that a history has beside its table's.
const (
	OpColumn   = "_reel_op"
	TimeColumn = "_reel_time"
)

// A History turns changes into plain rows, for a sink that only appends. The zero
// History is ready. It serves one goroutine at a time.
type History struct {
	batch   reel.Batch
	schemas Cache[*reel.Schema]
	keys    Cache[reel.Columns]
	parser  jsonrow.Parser
	row     []byte
}

var errUnknownRow = errors.New("the delete does not say which row is gone: it needs its old row in before, or a key that matches its table's")

// Rows returns b itself if it holds no change. Otherwise it returns a batch that lasts
// until the next call, with a record in the place of each of b's. A change has become
// its row with [OpColumn] and [TimeColumn]. A delete's row is the old one, or else its
// key alone, and a truncate's is empty. The error is [reel.Rejects].
func (h *History) Rows(b *reel.Batch) (*reel.Batch, error) {
	if !hasChange(b.Records) {
		return b, nil
	}
	h.batch.Reset(b.Limits())
	h.batch.Step, h.batch.Mark = b.Step, b.Mark
	var rejects reel.Rejects
	for i, r := range b.Records {
		if r.Op != 0 {
			if err := h.write(&r); err != nil {
				rejects = append(rejects, reel.Reject{Index: i, Cause: err})
			}
			r.Value, r.Op, r.Before, r.Schema = h.row, 0, nil, h.schemas.Get(r.Schema, HistoryOf)
		}
		h.batch.Add(r)
	}
	if rejects != nil {
		return nil, rejects
	}
	return &h.batch, nil
}

// hasChange copies no record, as it runs on every step.
func hasChange(records []reel.Record) bool {
	for i := range records {
		if records[i].Op != 0 {
			return true
		}
	}
	return false
}

// HistoryOf returns the schema of the history of a table, whose own may be nil. A key
// comes many times in it, and a delete or a truncate leaves any column empty.
func HistoryOf(s *reel.Schema) *reel.Schema {
	var history reel.Schema
	if s != nil {
		history = *s
	}
	history.Distinct, history.Columns = false, slices.DeleteFunc(slices.Clone(history.Columns), func(c reel.Column) bool { return isHistory(c.Name) })
	for i := range history.Columns {
		history.Columns[i].NotNull = false
	}
	history.Columns = append(history.Columns,
		reel.Column{Name: OpColumn, Type: reel.TypeText, Width: len("truncate")}, reel.Column{Name: TimeColumn, Type: reel.TypeTimestampTZ})
	return history.Shared()
}

func isHistory(name string) bool { return name == OpColumn || name == TimeColumn }

func (h *History) write(r *reel.Record) (err error) {
	h.row = append(h.row[:0], '{')
	switch {
	case r.Op == reel.OpTruncate:
	case r.Value != nil:
		err = h.writeFields(r.Value)
	case r.Op != reel.OpDelete:
		err = fmt.Errorf("the %s has no value: give it its row, or make it a delete", r.Op)
	case r.Before != nil:
		err = h.writeFields(r.Before)
	default:
		err = h.writeKey(r)
	}
	h.row = append(append(append(h.row, `"`+OpColumn+`":"`...), r.Op.String()...), `","`+TimeColumn+`":`...)
	if r.Time.IsZero() {
		h.row = append(h.row, "null"...)
	} else {
		h.row = AppendTimestamp(h.row, r.Time.Truncate(time.Microsecond), true)
	}
	h.row = append(h.row, '}')
	return err
}

func (h *History) writeField(name, value []byte) {
	h.row, _ = AppendText(h.row, name) // it comes from JSON or a catalog, and so is UTF-8
	h.row = append(append(append(h.row, ':'), value...), ',')
}

func (h *History) writeFields(row []byte) error {
	fields, err := h.parser.Object(row)
	if err != nil {
		return fmt.Errorf("a history needs each change's row as a JSON object, and this one is %w", err)
	}
	for i := range fields {
		if isHistory(string(fields[i].Name)) {
			return errors.New("the row has a field " + string(fields[i].Name) + ", which its history needs for itself: rename it in a transform")
		}
		h.writeField(fields[i].Name, fields[i].Raw)
	}
	return nil
}

// writeKey reads a key as a source writes it: one value without quotes, or an array of several.
func (h *History) writeKey(r *reel.Record) error {
	if r.Schema == nil || r.Key == nil {
		return errUnknownRow
	}
	key := h.keys.Get(r.Schema, func(s *reel.Schema) reel.Columns { return s.Columns.Key() })
	if len(key) == 1 {
		value, err := keyValue(key[0].Type, r.Key)
		if err == nil {
			h.writeField([]byte(key[0].Name), value)
		}
		return err
	}
	values, err := h.parser.Array(r.Key)
	if err != nil || len(key) == 0 || len(values) != len(key) {
		return errUnknownRow
	}
	for i := range values {
		h.writeField([]byte(key[i].Name), values[i].Raw)
	}
	return nil
}

// keyValue returns the JSON of a key's only column.
func keyValue(t reel.ColumnType, key []byte) ([]byte, error) {
	switch t {
	case reel.TypeInteger, reel.TypeDecimal, reel.TypeFloat, reel.TypeBoolean:
		if bytes.ContainsAny(key, `{[`) { // another writer's envelope, which would pass for the value
			return nil, errUnknownRow
		}
		fallthrough
	case reel.TypeJSON, reel.TypeArray, reel.TypeRecord:
		if jsonrow.Valid(key) {
			return key, nil
		}
	}
	return AppendText(nil, key)
}
