package sqlsink

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/watchdog"
)

// bulkRows is the fewest rows that repay the round trips of a bulk load.
const bulkRows = 200

// ErrBulkBroke is how Load says that a bad row in a bulk load has cost it the
// connection. The work starts again on another, where Load must do without bulk.
var ErrBulkBroke = errors.New("the driver closed the connection after a bulk load failed")

// LoadRuns applies all rows, in order, one run of neighbours with the same
// shape at a time. A run's length shows only as it is read, so it goes to bulk
// if the run before it was long, and otherwise to statement. Each of the two
// takes at least one row; bulk may be nil.
func LoadRuns(rows *Rows, bulk, statement func() error) error {
	for long := true; rows.Shape != nil; {
		load, first := statement, rows.Index
		if bulk != nil && long && rows.Left() >= bulkRows && !rows.Shape.Delete && len(rows.Shape.Columns) > 0 {
			load = bulk
		}
		if err := load(); err != nil {
			return err
		}
		long = rows.Index-first >= bulkRows
	}
	return nil
}

// A Stream reads one run of rows, encoding them as it goes, in the text format
// that PostgreSQL's COPY and MySQL's LOAD DATA share.
type Stream struct {
	// Count is the number of rows encoded so far.
	Count int64
	// Broke is true from an [ErrBulkBroke] until a load succeeds without the stream.
	Broke bool

	ctx      context.Context
	rows     *Rows
	shape    *Shape
	numbered bool
	buffer   []byte
	sent     int
}

// Start begins at the present row. If numbered, each row ends with its index.
func (s *Stream) Start(ctx context.Context, rows *Rows, numbered bool) {
	*s = Stream{ctx: ctx, rows: rows, shape: rows.Shape, numbered: numbered, buffer: s.buffer[:0]}
}

func (s *Stream) Read(p []byte) (int, error) {
	watchdog.Heard(s.ctx) // the server has taken what was read before
	if s.sent == len(s.buffer) {
		s.buffer, s.sent = s.buffer[:0], 0
		// Stopping short of len(p) leaves no scrap for a write of its own.
		for ; s.rows.Shape == s.shape && len(s.buffer) <= len(p)-len(p)/8; s.rows.Next() {
			s.appendRow()
		}
		if len(s.buffer) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, s.buffer[s.sent:])
	s.sent += n
	return n, nil
}

var streamEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r', 0: '0'}

func (s *Stream) appendRow() {
	line := s.buffer
	for _, cell := range s.rows.Cells {
		if cell.Kind == jsonrow.Null {
			line = append(line, `\N`...)
		}
		line = append(AppendEscaped(line, cell.Text, '\\', &streamEscapes), '\t')
	}
	if s.numbered {
		line = append(strconv.AppendInt(line, int64(s.rows.Index), 10), '\t')
	}
	line[len(line)-1] = '\n'
	s.buffer = line
	s.Count++
}

// AppendEscaped appends text, with each byte that has an entry in escapes
// replaced by the mark and that entry.
func AppendEscaped(dst, text []byte, mark byte, escapes *[256]byte) []byte {
	start := 0
	for i, b := range text {
		if escapes[b] != 0 {
			dst = append(append(dst, text[start:i]...), mark, escapes[b])
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}
