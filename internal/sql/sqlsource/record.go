package sqlsource

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/schema"
)

// A recorder turns rows into records, each in the memory of the last.
type recorder struct {
	*layout
	record         reel.Record
	value, keyText []byte
	ends           []int // ends[i+1] is where column i's JSON ends in value
	readAt         time.Time
	dates          units.Dates
	numbered       bool // the cursor is one integer, which is then the record's offset
}

func newRecorder(l *layout) *recorder {
	return &recorder{
		layout: l, record: reel.Record{Partition: l.table.Name, Schema: l.schema}, keyText: []byte{}, ends: make([]int, len(l.fields)+1), readAt: time.Now().UTC(),
		dates:    units.Dates{Zone: cmp.Or(l.zone, time.UTC), Separately: true},
		numbered: len(l.cursor) == 1 && l.lead().Type != reel.TypeFloat && schema.IsNumber(l.lead().Type) && l.lead().Scale == 0,
	}
}

// make returns the record for a row whose first cells are the table's columns.
func (r *recorder) make(cells [][]byte) (_ *reel.Record, err error) {
	if err := r.checkSize(cells); err != nil {
		return nil, err
	}
	value := r.value[:0]
	for i := range r.fields {
		value = append(value, r.labels[i]...)
		if cells[i] == nil {
			value = append(value, "null"...)
		} else if value, err = r.fields[i].Encode(value, cells[i]); err != nil {
			return nil, fmt.Errorf("column %q: %w", r.columns[i].Name, err)
		}
		r.ends[i+1] = len(value)
	}
	r.value = append(value, '}')
	r.record.Value, r.record.Offset = r.value, r.offset()
	if r.record.Key, err = r.makeKey(); err != nil {
		return nil, err
	}
	r.record.Time, err = r.makeTime()
	return &r.record, err
}

// checkSize refuses, and blames the largest cell of, a row that is too large even to become a reject.
func (r *recorder) checkSize(cells [][]byte) error {
	size, largest := 0, 0
	for i := range r.fields {
		if size += len(cells[i]); len(cells[i]) > len(cells[largest]) {
			largest = i
		}
	}
	if size <= limit.Piece {
		return nil
	}
	return fmt.Errorf("column %q: with its %d bytes the row is past the limit of %s (a query can leave the column out, or cut it)",
		r.columns[largest].Name, len(cells[largest]), limit.Size(limit.Piece))
}

// json returns a column's part of the value.
func (r *recorder) json(i int) []byte {
	return r.value[r.ends[i]+len(r.labels[i]) : r.ends[i+1]]
}

func isNull(json []byte) bool { return json[0] == 'n' }

func (r *recorder) offset() int64 {
	if r.numbered {
		if n, err := strconv.ParseInt(string(r.json(r.cursor[0])), 10, 64); err == nil {
			return n
		}
	}
	return reel.NoOffset
}

func (r *recorder) makeKey() (_ []byte, err error) {
	switch len(r.key) {
	case 0:
		return nil, nil
	case 1:
		json := r.json(r.key[0])
		if isNull(json) {
			return nil, nil
		} else if json[0] != '"' {
			return json, nil
		}
		r.keyText, err = jsontext.AppendUnquote(r.keyText[:0], json)
		return r.keyText, err
	}
	r.keyText = r.keyText[:0]
	for _, i := range r.key {
		r.keyText = append(append(r.keyText, ','), r.json(i)...)
	}
	r.keyText[0] = '['
	r.keyText = append(r.keyText, ']')
	return r.keyText, nil
}

func (r *recorder) makeTime() (time.Time, error) {
	if r.time < 0 || isNull(r.json(r.time)) {
		return r.readAt, nil
	}
	text := bytes.Trim(r.json(r.time), `"`)
	if t, ok := units.ParseInstant(text, r.zone); ok {
		return t, nil
	}
	if !schema.IsTime(r.columns[r.time].Type) || r.dialect.TimesAsText {
		if t, err := r.dates.Read(text); err == nil {
			return t.UTC(), nil
		}
	}
	const yearDigits = 4
	if bytes.HasSuffix(text, []byte("infinity")) || bytes.HasSuffix(text, []byte(" BC")) ||
		schema.IsTime(r.columns[r.time].Type) && (!r.dialect.TimesAsText || bytes.IndexByte(text, '-') > yearDigits) {
		return r.readAt, nil // a value that the server takes for a time, and no record's time can hold
	}
	return time.Time{}, fmt.Errorf("column %q: %.60s is not a time like 2021-01-01T09:30:00Z, which the time setting needs", r.columns[r.time].Name, r.json(r.time))
}
