package recordform

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// A Reader reads records, one a line. It passes over blank lines, carriage
// returns and a byte-order mark.
type Reader struct {
	lines  *bufio.Scanner
	line   int
	parser Parser
}

// NewReader returns a reader of in.
func NewReader(in io.Reader) *Reader {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), limit.CommandLine+len("\n"))
	// The scanner offers a long line anew after each read; only the new bytes are searched.
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return &Reader{lines: lines}
}

// Read returns the next record, whose bytes last until the next call, or io.EOF.
// An error about a line names it and shows its start. It may wrap a [Refusal].
func (r *Reader) Read() (reel.Record, error) {
	for r.lines.Scan() {
		r.line++
		line := bytes.TrimSpace(r.lines.Bytes())
		if len(line) == 0 {
			continue
		}
		record, err := r.parser.Parse(line)
		if err != nil {
			return record, fmt.Errorf("line %d: %w; the line starts %#.80q", r.line, err, line)
		}
		return record, nil
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return reel.Record{}, fmt.Errorf("line %d is longer than the limit of %s: print one record a line", r.line+1, limit.Size(limit.CommandLine))
	case err != nil:
		return reel.Record{}, err
	}
	return reel.Record{}, io.EOF
}
