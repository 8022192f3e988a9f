package cassandra

import (
	"cmp"
	"fmt"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/schema"
)

// A recorder makes the rows of one statement into records, in memory that it reuses.
type recorder struct {
	*partition
	record   reel.Record
	encoders []schema.Encoder // by cell
	labels   [][]byte         // by field: what comes before its value
	times    *input.Times
	readAt   time.Time
	// numbered is set if the cursor is one integer, which is then the record's offset.
	numbered         bool
	keyJSON, keyText []byte
}

func (p *partition) newRecorder(types []gocql.TypeInfo) *recorder {
	r := &recorder{partition: p, record: reel.Record{Partition: p.label, Offset: reel.NoOffset, Schema: p.schema}, readAt: time.Now().UTC(), keyText: []byte{}}
	r.times, _ = input.NewTimes("", cmp.Or(p.options.Timezone, time.UTC), r.readAt) // only a format can be wrong
	r.numbered = p.fixed != nil && p.primaryKey == p.partitionKey+1 && columnOf(types[p.partitionKey]).Type == reel.TypeInteger
	for _, t := range types {
		r.encoders = append(r.encoders, newEncoder(t, p.options.DecimalsAsStrings))
	}
	for place, i := range p.fields {
		r.labels = append(r.labels, label(place, p.column(i).name))
	}
	return r
}

// make fills r.record from a row.
func (r *recorder) make(row []cell) (err error) {
	value := r.record.Value[:0]
	for place, i := range r.fields {
		if value, err = r.encode(append(value, r.labels[place]...), row, i); err != nil {
			return err
		}
	}
	r.record.Value = append(value, '}')
	if r.numbered {
		r.record.Offset = signed(row[r.partitionKey])
	}
	if r.record.Key, err = r.makeKey(row); err != nil {
		return err
	}
	if r.record.Time, err = r.makeTime(row); err != nil {
		return fmt.Errorf("time: column %q: %w", r.column(r.time).name, err)
	}
	return nil
}

func (r *recorder) encode(dst []byte, row []cell, i int) ([]byte, error) {
	dst, err := r.encoders[i](dst, row[i])
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", r.column(i).name, err)
	}
	return dst, nil
}

// makeKey returns the text of one column, or a JSON array of several.
func (r *recorder) makeKey(row []cell) (_ []byte, err error) {
	r.keyJSON = r.keyJSON[:0]
	for _, i := range r.key {
		if r.keyJSON, err = r.encode(append(r.keyJSON, ','), row, i); err != nil {
			return nil, err
		}
	}
	switch only := r.keyJSON[1:]; {
	case len(r.key) > 1:
		r.keyJSON[0] = '['
		r.keyJSON = append(r.keyJSON, ']')
		return r.keyJSON, nil
	case only[0] == 'n':
		return nil, nil
	case only[0] == '"':
		r.keyText, err = jsontext.AppendUnquote(r.keyText[:0], only)
		return r.keyText, err
	default:
		return only, nil
	}
}

func (r *recorder) makeTime(row []cell) (time.Time, error) {
	if r.time < 0 || len(row[r.time]) == 0 {
		return r.readAt, nil
	}
	t, value := r.types[r.time], row[r.time]
	if at, ok := instant(t, value); ok {
		if t.Type() == gocql.TypeDate {
			at = units.InstantOf(at, r.options.Timezone)
		}
		if at.Year() < 1 || at.Year() > 9999 {
			at = r.readAt // a valid value that no record's time can hold
		}
		return at.UTC(), nil
	}
	field := jsonrow.Field{Value: jsonrow.Value{Kind: jsonrow.String, Text: value}}
	if scalars[t.Type()].kind == reel.TypeInteger {
		field.Text, _ = r.encoders[r.time](nil, value)
	}
	return r.times.Read(&field)
}
