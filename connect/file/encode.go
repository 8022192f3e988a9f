package file

import (
	"context"
	"io"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/csvout"
	"github.com/reel/reel/internal/format/recordform"
)

// A format's name is also its files' extension.
const (
	formatJSONL = "jsonl"
	formatCSV   = "csv"
)

var formats = []string{formatJSONL, formatCSV}

// writeSize keeps the encoder's buffer in the processor's cache.
const writeSize = 256 << 10

// An encoder turns a step's values into the text of its file.
type encoder struct {
	format string
	table  csvout.Table
	buf    []byte
}

// prepare finds the header and the rejects of a step, before anything is written.
func (e *encoder) prepare(b *reel.Batch) error {
	if e.format != formatCSV {
		return nil
	}
	var names []string
	known := b.Unread
	if len(b.Records) > 0 {
		known = b.Records[0].Schema
	}
	if known != nil {
		for _, column := range known.Columns {
			names = append(names, column.Name)
		}
	}
	e.table.Reset(names...)
	var rejects reel.Rejects
	for i := range b.Records {
		if err := e.table.Widen(b.Records[i].Value); err != nil {
			rejects = append(rejects, reel.Reject{Index: i, Cause: err})
		}
	}
	if len(rejects) > 0 {
		return rejects
	}
	return nil
}

// encode writes a step that was prepared.
func (e *encoder) encode(ctx context.Context, w io.Writer, b *reel.Batch) (err error) {
	e.buf = e.buf[:0]
	csv := e.format == formatCSV
	if csv {
		e.buf = e.table.AppendHeader(e.buf)
	}
	for i := range b.Records {
		if !csv {
			e.buf = recordform.AppendValue(e.buf, b.Records[i].Value)
		} else if e.buf, err = e.table.AppendRow(e.buf, b.Records[i].Value); err != nil {
			return err
		}
		if len(e.buf) >= writeSize || i == len(b.Records)-1 {
			if err := ctx.Err(); err != nil {
				return err
			}
			if _, err := w.Write(e.buf); err != nil {
				return err
			}
			e.buf = e.buf[:0]
		}
	}
	return nil
}
