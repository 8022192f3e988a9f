package input

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
)

// A Place is the end of a line's text, before its line end, which may be yet to
// come. It depends on the text alone, not on compression, encoding or the kind
// of line end. The zero Place is the start. Ledgers store places.
type Place struct {
	Line int64
	// Column is the line's length in bytes of UTF-8.
	Column int
	// Sum is the CRC-32C of all lines so far, each with a line feed before it.
	Sum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (p Place) after(line []byte) Place {
	sum := ^(castagnoli[byte(^p.Sum)^'\n'] ^ ^p.Sum>>8) // one step of the CRC, which is not worth a call
	return Place{p.Line + 1, len(line), crc32.Update(sum, castagnoli, line)}
}

// Before reports whether p lies before q.
func (p Place) Before(q Place) bool {
	return p.Line < q.Line || p.Line == q.Line && p.Column < q.Column
}

// ErrOtherText means that the input up to a place is not what it was when the place was taken.
var ErrOtherText = errors.New("the text has changed")

var errGrown = errors.New("this line had no line end when it was first read, and has grown since, so only its start was taken")

// Place returns the end of the last line that was read and is not blank.
func (r *Reader) Place() Place { return r.lines.filled }

// SkipTo moves on to p, parsing nothing but the header.
func (r *Reader) SkipTo(p Place) error {
	for r.lines.expected, r.lines.mayGrow = p, true; r.lines.at.Line < p.Line; {
		if r.format != JSONLines && r.table.columns == nil {
			if _, err := r.step(); err != nil {
				return err
			}
			continue
		}
		line, err := r.lines.pass()
		if err != nil {
			return &LineError{Line: r.lines.at.Line + 1, Err: err}
		}
		if r.lines.at.Line == p.Line && len(bytes.TrimSpace(line[p.Column:])) > 0 {
			r.grown = &LineError{p.Line, errGrown, bytes.Clone(line)}
		}
	}
	return nil
}

// Reaches is for a source that has run dry during SkipTo(p). It reports whether
// the text goes as far as p, so that only a line end is awaited.
func (r *Reader) Reaches(p Place) bool {
	return r.lines.at.Line >= p.Line || r.lines.startsAs(r.lines.joined, p)
}

// SkipAll moves to the end of the input, parsing nothing.
func (r *Reader) SkipAll() error {
	for {
		if _, err := r.lines.pass(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return &LineError{Line: r.lines.at.Line + 1, Err: err}
		}
	}
}
