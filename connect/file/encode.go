package file

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/csvout"
	"github.com/reel/reel/internal/format/recordform"
	"github.com/reel/reel/internal/schema"
)

// A format's name is also its files' extension.
const (
	formatJSONL = "jsonl"
	formatCSV   = "csv"
)

var formats = []string{formatJSONL, formatCSV}

// writeSize keeps the encoder's buffer in the processor's cache.
const writeSize = 256 << 10

// An encoder turns a step's records into the text of its files.
type encoder struct {
	format   string
	pattern  pattern
	columns  reel.Columns
	declared *schema.Declared
	history  schema.History
	// buffers are lent to the outputs that are being encoded, and so bound their number.
	buffers chan []byte

	// The rest describes the step that was last prepared.
	records []reel.Record
	// outputs are in the order of their first records.
	outputs []*output
	// next links each record to the following one of its output. It is empty if there is only one.
	next []int32
}

func newEncoder(format string, p pattern, columns reel.Columns) encoder {
	const mostAtOnce = 4
	e := encoder{format: format, pattern: p, columns: slices.Clone(columns), declared: schema.Declare(columns), buffers: make(chan []byte, mostAtOnce)}
	for range min(mostAtOnce, runtime.GOMAXPROCS(0)) {
		e.buffers <- nil
	}
	return e
}

// An output is one file of a step.
type output struct {
	sub               string
	first, last, rows int
	// table has a CSV file's header.
	table csvout.Table
}

// A destination is where the records of one schema go, or why they cannot.
type destination struct {
	*output
	err error
}

// prepare finds the outputs of a step, their headers and the rejects, before anything is written.
func (e *encoder) prepare(b *reel.Batch) (rejects reel.Rejects, err error) {
	e.records, e.outputs, e.next = b.Records, nil, e.next[:0]
	bySub := map[string]*output{}
	find := func(s *reel.Schema) destination {
		sub, err := e.pattern.fill(s)
		if err != nil {
			return destination{err: err}
		}
		o := bySub[sub]
		if o == nil {
			o = &output{sub: sub}
			bySub[sub] = o
		}
		return destination{o, e.head(o, s)}
	}
	if b.Count() > int64(len(b.Records)) {
		to := find(b.Unread)
		e.outputs = append(e.outputs, to.output)
		return nil, reel.Permanent(to.err)
	}
	if e.pattern != top {
		e.next = slices.Grow(e.next, len(b.Records))[:len(b.Records)]
	}
	var destinations schema.Cache[destination]
	for i := range b.Records {
		r := &b.Records[i]
		if r.Op != 0 { // noticed here, so that plain records are passed over only once
			if b, err = e.history.Rows(b); err != nil {
				return nil, err
			}
			return e.prepare(b)
		}
		to := destinations.Get(r.Schema, find)
		field, err := "", to.err
		if err == nil && len(e.columns) > 0 {
			field, err = e.declared.Check(r.Value)
		}
		if err == nil && e.format == formatCSV {
			err = to.table.Widen(r.Value)
		}
		if err != nil {
			rejects = append(rejects, reel.Reject{Index: i, Field: field, Cause: err})
			continue
		}
		if to.rows == 0 {
			to.first, e.outputs = i, append(e.outputs, to.output)
		} else if len(e.next) > 0 {
			e.next[to.last] = int32(i)
		}
		to.last = i
		to.rows++
	}
	return rejects, nil
}

// head puts the declared columns in an output's header, and then those of a schema.
func (e *encoder) head(o *output, s *reel.Schema) error {
	if e.format != formatCSV {
		return nil
	}
	var names []string
	listed := cmp.Or(s, new(reel.Schema)).Columns
	for len(listed) > 0 && listed[len(listed)-1].Key > 0 && listed[len(listed)-1].Type == "" {
		listed = listed[:len(listed)-1] // it may be listed only for being the key, and the rows tell its place
	}
	for _, c := range slices.Concat(e.columns, listed) {
		names = append(names, c.Name)
	}
	return o.table.Include(names...)
}

// after returns the place of the record that follows another in its output.
func (e *encoder) after(i int) int {
	if len(e.next) == 0 {
		return i + 1
	}
	return int(e.next[i])
}

// encode writes an output of a step that was prepared and has no rejects. It may be called for several at once.
func (e *encoder) encode(ctx context.Context, w io.Writer, o *output) (err error) {
	buf := <-e.buffers
	defer func() { e.buffers <- buf[:0] }()
	csv := e.format == formatCSV
	if csv {
		buf = o.table.AppendHeader(buf)
	}
	for i, left := o.first, o.rows; left > 0; i, left = e.after(i), left-1 {
		if !csv {
			buf = recordform.AppendValue(buf, e.records[i].Value)
		} else if buf, err = o.table.AppendRow(buf, e.records[i].Value); err != nil {
			return err
		}
		if len(buf) >= writeSize || left == 1 {
			if err := ctx.Err(); err != nil {
				return err
			}
			if _, err := w.Write(buf); err != nil {
				return err
			}
			buf = buf[:0]
		}
	}
	return nil
}
