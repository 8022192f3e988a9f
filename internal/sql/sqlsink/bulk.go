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

// A Sender lets the next statement be written while the server works on the one before.
// It sends none before that has succeeded: an error may have ended the transaction.
type Sender struct {
	pending chan error
	streams [2]Stream // one is filled while the other is sent
	turn    int
}

// Wait returns the error of the last statement. The connection is then free.
func (s *Sender) Wait() (err error) {
	if s.pending != nil {
		err, s.pending = <-s.pending, nil
	}
	return err
}

// Send starts a statement, which must not read the rows.
func (s *Sender) Send(send func() error) error {
	if err := s.Wait(); err != nil {
		return err
	}
	done := make(chan error, 1)
	s.pending = done
	go func() { done <- send() }()
	return nil
}

// SendRun has load send the present rows of one shape, and moves past them. If numbered,
// each row ends with its index. A short run is encoded whole, and sent as a statement is.
func (s *Sender) SendRun(ctx context.Context, rows *Rows, numbered bool, load func(*Stream) error) error {
	const shortRun = 128 << 10
	s.turn = 1 - s.turn
	stream := &s.streams[s.turn]
	*stream = Stream{ctx: ctx, rows: rows, shape: rows.Shape, numbered: numbered, buffer: stream.buffer}
	if stream.fill(shortRun); stream.rows == nil {
		return s.Send(func() error { return load(stream) })
	}
	if err := s.Wait(); err != nil {
		return err
	}
	return load(stream)
}

// A Stream reads one run of rows, encoding them as it goes, in the text format
// that PostgreSQL's COPY and MySQL's LOAD DATA share.
type Stream struct {
	// Count is the number of rows encoded so far.
	Count int64

	ctx      context.Context
	rows     *Rows // nil once all are encoded
	shape    *Shape
	numbered bool
	buffer   []byte
	sent     int
}

// fill encodes rows until it has more than so many bytes.
func (s *Stream) fill(size int) {
	s.buffer, s.sent = s.buffer[:0], 0
	for s.rows != nil && len(s.buffer) <= size {
		s.appendRow()
		if s.rows.Next(); s.rows.Shape != s.shape {
			s.rows = nil
		}
	}
}

func (s *Stream) Read(p []byte) (int, error) {
	watchdog.Heard(s.ctx) // the server has taken what was read before
	if s.sent == len(s.buffer) {
		// Stopping short of len(p) leaves no scrap for a write of its own.
		if s.fill(len(p) - len(p)/8); len(s.buffer) == 0 {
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
