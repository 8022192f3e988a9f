package spark

import (
	"cmp"
	"fmt"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// A recorder makes rows into records, each in the memory of the last.
type recorder struct {
	*layout
	record            reel.Record
	times             *input.Times
	readAt            time.Time
	keyText, timeText []byte
}

func (l *layout) newRecorder() *recorder {
	r := &recorder{layout: l, record: reel.Record{Partition: partitionName, Offset: reel.NoOffset, Schema: l.schema()}, readAt: time.Now().UTC(), keyText: []byte{}}
	r.times, _ = input.NewTimes("", l.zone(), r.readAt) // only a format can be wrong
	r.times.Separately()
	return r
}

// zone is that of times that have none.
func (q *query) zone() *time.Location { return cmp.Or(q.options.Timezone, time.UTC) }

func (l *layout) schema() *reel.Schema { return reel.Schema{Columns: l.columns}.Shared() }

// make fills r.record from a row that has the layout's columns.
func (r *recorder) make(row *sparkconn.Row) (err error) {
	if r.record.Value, err = row.AppendObject(r.record.Value[:0]); err != nil {
		return err
	}
	if len(r.cursor) == 1 {
		if n, ok := row.Int(r.cursor[0]); ok {
			r.record.Offset = n
		}
	}
	if r.record.Key, err = r.makeKey(row); err != nil {
		return err
	}
	if r.record.Time, err = r.makeTime(row); err != nil {
		return fmt.Errorf("time: column %q: %w", r.columns[r.time].Name, err)
	}
	return nil
}

// makeKey returns the text of one column, or a JSON array of several.
func (r *recorder) makeKey(row *sparkconn.Row) (_ []byte, err error) {
	switch {
	case len(r.key) > 1:
		r.keyText, err = appendArray(r.keyText[:0], row, r.key)
	case len(r.key) == 0 || row.IsNull(r.key[0]):
		return nil, nil
	default:
		r.keyText, err = row.AppendText(r.keyText[:0], r.key[0])
	}
	return r.keyText, err
}

// appendArray writes one or more of a row's cells as a JSON array.
func appendArray(dst []byte, row *sparkconn.Row, cells []int) (_ []byte, err error) {
	separator := byte('[')
	for _, i := range cells {
		if dst, err = row.AppendJSON(append(dst, separator), i); err != nil {
			return nil, err
		}
		separator = ','
	}
	return append(dst, ']'), nil
}

func (r *recorder) makeTime(row *sparkconn.Row) (_ time.Time, err error) {
	if r.time < 0 || row.IsNull(r.time) {
		return r.readAt, nil
	}
	if at, ok := row.Time(r.time); ok {
		if r.columns[r.time].Type != reel.TypeTimestampTZ {
			at = units.InstantOf(at, r.options.Timezone)
		}
		if at = at.UTC(); at.Year() < 1 || at.Year() > 9999 {
			at = r.readAt // a valid value that no record's time can hold
		}
		return at, nil
	}
	if r.timeText, err = row.AppendText(r.timeText[:0], r.time); err != nil {
		return time.Time{}, err
	}
	return r.times.Read(&jsonrow.Field{Value: jsonrow.Value{Kind: jsonrow.String, Text: r.timeText}})
}
