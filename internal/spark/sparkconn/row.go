package sparkconn

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// A Row is one row of a result. It lasts until the function that was given it
// returns. Its methods do not allocate.
type Row struct {
	quoteDecimals bool
	columns       []member
	at            int
	scratch       []byte
}

// A member is a column of a batch, or a field of a struct.
type member struct {
	name   string
	label  []byte // the name in JSON, and a colon
	cells  arrow.Array
	encode encoder
}

// visit walks a batch, which is a whole Arrow stream.
func (r *Row) visit(batch *wire.ExecuteResponse_Batch, each func(*Row) error) error {
	reader, err := ipc.NewReader(bytes.NewReader(batch.Arrow), ipc.WithBodySizeLimit(limit.Piece))
	if err != nil {
		return reel.Permanentf("Spark's rows cannot be read: %w", err)
	}
	defer reader.Release()
	var rows int64
	for reader.Next() {
		record := reader.RecordBatch()
		if r.columns, err = members(record.Schema().Fields(), record.Column, r.quoteDecimals); err != nil {
			return reel.Permanentf("column %w", err)
		}
		for r.at = 0; r.at < int(record.NumRows()); r.at++ {
			if err := each(r); err != nil {
				return err
			}
		}
		rows += record.NumRows()
	}
	if err := reader.Err(); err != nil {
		return reel.Permanentf("Spark's rows cannot be read: %w", err)
	} else if rows != batch.Rows {
		return fmt.Errorf("a batch from Spark has %d rows in place of %d", rows, batch.Rows)
	}
	return nil
}

// IsNull reports whether a cell is NULL.
func (r *Row) IsNull(column int) bool {
	cells := r.columns[column].cells
	return cells.IsNull(r.at) || cells.DataType().ID() == arrow.NULL
}

// AppendJSON appends one cell.
func (r *Row) AppendJSON(dst []byte, column int) ([]byte, error) {
	dst, err := r.columns[column].encode(dst, r.at)
	if err != nil {
		return dst, reel.Permanentf("column %q: %w", r.columns[column].name, advised(err))
	}
	return dst, nil
}

// AppendObject appends the row as an object.
func (r *Row) AppendObject(dst []byte) ([]byte, error) {
	dst, err := appendObject(dst, r.columns, r.at)
	if err != nil {
		return dst, reel.Permanentf("column %w", advised(err))
	}
	return dst, nil
}

// advised adds to an encoder's error what a query can do about it.
func advised(err error) error {
	if errors.Is(err, schema.ErrNotUTF8) {
		return fmt.Errorf("%w: cast it to binary, or mend it with make_valid_utf8", err)
	}
	return err
}

// AppendText appends a cell as a record's key has it: its JSON, but a string without
// quotes or escapes, and nothing for NULL.
func (r *Row) AppendText(dst []byte, column int) (_ []byte, err error) {
	if r.IsNull(column) {
		return dst, nil
	}
	if r.scratch, err = r.AppendJSON(r.scratch[:0], column); err != nil {
		return dst, err
	} else if r.scratch[0] == '"' {
		return jsontext.AppendUnquote(dst, r.scratch)
	}
	return append(dst, r.scratch...), nil
}

// Int returns a cell that is an integer.
func (r *Row) Int(column int) (int64, bool) {
	read := integers(r.columns[column].cells)
	if read == nil || r.IsNull(column) {
		return 0, false
	}
	return read(r.columns[column].cells, r.at), true
}

// Time returns a cell that is a date or a timestamp. One without a zone is read as UTC.
func (r *Row) Time(column int) (time.Time, bool) {
	if r.IsNull(column) {
		return time.Time{}, false
	}
	switch cells := r.columns[column].cells.(type) {
	case *array.Date32:
		return dayOf(int32(cells.Value(r.at))), true
	case *array.Timestamp:
		return cells.Value(r.at).ToTime(cells.DataType().(*arrow.TimestampType).Unit), true
	}
	return time.Time{}, false
}
