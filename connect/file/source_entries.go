package file

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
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
	rows   *input.Reader
	labels *input.Labels
	csv    bool
	// labelled is set once a row has had all the fields that the labels name.
	labelled bool
	entry    entry
}

// newEntries takes the options as a survey of the input has completed them.
func (r recipe) newEntries(source io.Reader, o input.Options) *entries {
	labels, _ := r.newLabels() // newRecipe has tried it
	return &entries{rows: input.NewReader(source, o), labels: labels, csv: o.Format == input.CSV}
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
		*e = entry{reel.Record{Value: fault.Text, Partition: partition, Offset: fault.Line}, fault}
		return e, nil
	}
	if !s.labelled {
		missing := s.labels.Missing(row.Fields)
		if s.labelled = missing == nil; !s.labelled && s.csv {
			return nil, &input.LineError{Line: row.Line, Err: missing}
		}
	}
	*e = entry{record: reel.Record{Value: row.JSON, Partition: partition, Offset: row.Line}}
	if err := s.labels.ApplyFields(&e.record, row.Fields); err != nil {
		if unclear, ok := errors.AsType[*input.UnclearTime](err); ok {
			err = fmt.Errorf("%w; correct it, or set `time_format` to %s", err, unclear.Formats)
		}
		e.record.Time, e.fault = time.Time{}, &input.LineError{Line: row.Line, Err: err}
	}
	return e, nil
}
