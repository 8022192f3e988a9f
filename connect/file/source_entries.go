package file

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// An entry is a record, or the text of a row that is a reject.
type entry struct {
	record reel.Record
	fault  error
}

func (e *entry) addTo(b *reel.Batch, now time.Time) {
	if e.record.Time.IsZero() {
		e.record.Time = now
	}
	if e.fault != nil {
		b.AddReject(e.record, e.fault)
	} else {
		b.Add(e.record)
	}
}

// entries makes entries of a reader's rows.
type entries struct {
	rows    *input.Reader
	options input.Options
	// The time is read from a row as it is written, and the key once it has its declared types.
	keys, times *input.Labels
	declared    *input.Declared // nil without columns
	// labelled is set once a row has had all the fields that the labels name.
	labelled bool
	// schema is base with the columns that the reader had with these types.
	base   reel.Schema
	schema *reel.Schema
	types  input.Types
	// key names the key's fields as the rows spell them, once keyKnown is set. It is nil
	// if one lies inside another. keyed is schema with that key, for the rows that have one.
	key      []string
	keyKnown bool
	keyed    *reel.Schema
	entry    entry
}

// newEntries takes the options as a survey of the input has completed them.
func (r recipe) newEntries(source io.Reader, o input.Options) *entries {
	times, _ := r.newTimes() // newRecipe has tried it
	s := &entries{
		rows: input.NewReader(source, o), options: o, base: reel.Schema{Table: r.table, Zone: schema.ZoneName(r.Timezone)},
		keys: &input.Labels{Key: r.Key}, times: &input.Labels{Time: r.Time, Times: times},
	}
	if len(o.Columns) > 0 {
		s.declared = input.NewDeclared(o, r.TimeFormat, r.zone())
	}
	return s
}

// next returns an entry that lasts until the next call, or [io.EOF] after end.
func (s *entries) next(end input.Place, mayGrow bool) (*entry, error) {
	row, err := s.rows.NextUntil(end, mayGrow)
	e := &s.entry
	if err != nil {
		fault, ok := errors.AsType[*input.LineError](err)
		if !ok || fault.Text == nil {
			return nil, err
		}
		*e = entry{reel.Record{Value: fault.Text, Partition: partition, Offset: fault.Line, Schema: s.currentSchema()}, fault}
		return e, nil
	}
	if !s.labelled {
		missing := cmp.Or(s.times.Missing(row.Fields), s.keys.Missing(row.Fields))
		if s.labelled = missing == nil; !s.labelled && s.options.Format == input.CSV {
			return nil, &input.LineError{Line: row.Line, Err: missing}
		}
	}
	r := &e.record
	r.Key, r.Value, r.Time, r.Partition, r.Offset, r.Schema, e.fault = nil, row.JSON, time.Time{}, partition, row.Line, s.currentSchema(), nil
	if s.options.OnlyJSON {
		return e, nil
	}
	if !s.keyKnown && s.keys.Missing(row.Fields) == nil {
		s.key, s.keyKnown = s.keys.TopLevelKey(row.Fields), true
	}
	if err := s.complete(r, row.Fields); err != nil {
		if unclear, ok := errors.AsType[*input.UnclearTime](err); ok {
			err = fmt.Errorf("%w; correct it, or set `time_format` to %s", err, unclear.Formats)
		}
		r.Time, e.fault = time.Time{}, &input.LineError{Line: row.Line, Err: err}
	} else if r.Key != nil && s.key != nil {
		r.Schema = s.keyedSchema()
	}
	return e, nil
}

// complete gives a record its key, its time and its declared types.
func (s *entries) complete(r *reel.Record, fields []jsonrow.Field) error {
	if err := s.keys.ApplyFields(r, fields); err != nil {
		return err
	} else if err := s.times.ApplyFields(r, fields); err != nil || s.declared == nil {
		return err
	}
	value, err := s.declared.Apply(fields)
	if err != nil {
		return err
	}
	r.Value = value
	return s.keys.Apply(r)
}

func (s *entries) currentSchema() *reel.Schema {
	if types := s.rows.Types(); s.schema == nil || types != s.types {
		s.base.Columns = s.rows.Columns()
		s.schema, s.keyed, s.types = schema.Declare(s.options.Columns).Over(s.base.Shared()), nil, types
	}
	return s.schema
}

// keyedSchema is not Distinct, since a file may have a key many times.
func (s *entries) keyedSchema() *reel.Schema {
	if s.keyed != nil {
		return s.keyed
	}
	keyed := *s.schema
	keyed.Columns = slices.Clone(keyed.Columns)
	for i, name := range s.key {
		if keyed.Columns.Find(name) == nil {
			keyed.Columns = append(keyed.Columns, reel.Column{Name: name})
		}
		keyed.Columns.Find(name).Key = i + 1
	}
	s.keyed = keyed.Shared()
	return s.keyed
}
