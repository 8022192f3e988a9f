package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/reel/reel/internal/format/jsonrow"
)

// ErrNotYet is how a source that may grow tells [Survey] that it has no more for now.
var ErrNotYet = errors.New("there is no more input yet")

// ErrUnclearHeader means that the first rows may be a title or a table's start.
var ErrUnclearHeader = errors.New("the header is unclear")

// Survey looks at the start of an input, and returns the options with its Format
// and, for CSV, its HeaderLine. Unlike a Reader, it can tell a header from a title
// without a Column. It fails with [ErrNotYet] until the input has a row.
func Survey(source io.Reader, o Options) (Options, error) {
	if o.Format == JSONLines || o.Format == CSV && o.HeaderLine > 0 {
		return o, nil
	} else if o.Column != "" && o.HeaderLine == 0 {
		return surveyByColumn(source, o)
	}
	s := survey{lines: lines{source: source, options: o}}
	first := s.skipBlank(0)
	if o.Format == "" {
		o.Format = formatOfLine(s.line(first))
	}
	if o.Format == CSV && o.HeaderLine == 0 {
		header, err := s.findHeader(first)
		if err != nil {
			return o, err
		}
		if o.HeaderLine = int64(header + 1); header > first && o.Warn != nil {
			o.Warn(int64(first+1), o.skippedTitle(o.HeaderLine))
		}
	}
	switch {
	case o.Format == JSONLines || o.HeaderLine > 0:
		return o, nil
	case s.err == nil || errors.Is(s.err, io.EOF) || errors.Is(s.err, ErrNotYet):
		return o, ErrNotYet
	}
	return o, &LineError{Line: int64(len(s.seen) + 1), Err: s.err}
}

// surveyByColumn leaves the search to a Reader.
func surveyByColumn(source io.Reader, o Options) (Options, error) {
	r := NewReader(source, o)
	for r.table.columns == nil {
		_, err := r.step()
		switch o.Format, o.HeaderLine = r.format, r.table.headerLine; {
		case o.Format == JSONLines:
			return o, nil
		case errors.Is(err, io.EOF), errors.Is(err, ErrNotYet):
			return o, ErrNotYet
		case len(r.table.titles) == 1 && r.lines.at.Line < r.row.Line && errors.Is(err, r.table.titles[0].cause):
			return o, ErrNotYet // the input ends after what may be a title
		case err != nil:
			return o, err
		}
	}
	return o, nil
}

// A survey keeps the lines that it has read. Its indexes count them from 0.
type survey struct {
	lines lines
	seen  [][]byte
	size  int
	err   error // what ended the reading
}

// line returns nil past the end. It leaves bad bytes for the Reader to report.
func (s *survey) line(i int) []byte {
	for s.err == nil && i >= len(s.seen) {
		var line []byte
		if line, s.err = s.lines.pass(); s.err == nil {
			s.seen = append(s.seen, append([]byte{}, bytes.TrimPrefix(line, []byte(byteOrderMark))...))
			if s.size += len(line) + perLine; s.size > mostSurveyed {
				s.err = fmt.Errorf("no row has begun and ended so far: check for a quote that is not closed, or use %s", s.lines.options.setting("header_line", "N"))
			}
		}
	}
	if i >= len(s.seen) {
		return nil
	}
	return s.seen[i]
}

const (
	mostSurveyed = 128 << 20
	perLine      = 32 // so that empty lines count too
)

func (s *survey) skipBlank(i int) int {
	for s.line(i) != nil && len(bytes.Trim(s.line(i), " ,;\t\"")) == 0 {
		i++
	}
	return i
}

// A candidate is a row, as one delimiter splits it.
type candidate struct {
	cells
	start, next int
	names       []jsonrow.Field
}

func (s *survey) split(start int, delimiter byte) *candidate {
	c := &candidate{cells: cells{delimiter: delimiter}, start: start, next: start + 1}
	for c.add(s.line(start)) == nil && c.open && s.line(c.next) != nil {
		start, c.next = c.next, c.next+1
	}
	if c.fault != nil { // more likely of the delimiter than of the row, so the rest means nothing
		c.bounds, c.open = c.bounds[:c.sound], false
	}
	c.names = namesOf(&c.cells)
	return c
}

// widest splits a row by the delimiter that makes most names.
func (s *survey) widest(start int) (best *candidate) {
	for _, delimiter := range s.lines.options.delimiters() {
		if c := s.split(start, delimiter); best == nil || len(c.names) > len(best.names) {
			best = c
		}
	}
	return best
}

// fits reports whether the row at start could be data under a header.
func (s *survey) fits(start int, header *candidate) bool {
	row := s.split(start, header.delimiter)
	unfinished := row.open || row.fault != nil && row.sound > 0
	return (unfinished || row.count() >= len(header.names)) && len(row.names) <= len(header.names)
}

func (c *candidate) numbers() (n int) {
	for _, f := range c.names {
		if isNumber(f.Name) {
			n++
		}
	}
	return n
}

// findHeader returns the index of the header's line, or -1 if no row follows it yet.
//
// The header is the first row, unless a wider row of names stands below it, with a
// row of its own width, before any row has fitted the first. A mistake in favour of
// that rival would drop data, so it wins only if what is above it is clearly a title.
func (s *survey) findHeader(start int) (int, error) {
	var rows []*candidate
	for ; len(rows) <= mostTitleRows+1 && s.line(start) != nil; start = s.skipBlank(rows[len(rows)-1].next) {
		rows = append(rows, s.widest(start))
	}
	if last := len(rows) - 1; last >= 0 && rows[last].open && errors.Is(s.err, ErrNotYet) {
		rows = rows[:last]
	}
	switch {
	case len(rows) == 1 && rows[0].open:
		return rows[0].start, nil // for the Reader to report its quote
	case len(rows) < 2:
		return -1, nil
	}
	first, rival := rows[0], rows[0]
	lone := len(first.names) == 1 // which nearly any row fits
	for i, row := range rows[1:] {
		numbers, width, unrivalled := row.numbers(), len(row.names), rival == first
		switch {
		case !unrivalled && s.fits(row.start, rival):
			if s.doubtfulCells(rows[:slices.Index(rows, rival)], rival) > 1 && !s.headsFigures(rival, rows[i+1:]) {
				return -1, s.unclear(first, rival)
			}
			return rival.start, nil
		case s.fits(row.start, first) && (!lone || unrivalled && width == 1 && numbers == 1):
			return first.start, nil
		case numbers == 0 && width > len(rival.names),
			unrivalled && width > 1 && numbers < width && (lone || numbers == 0 && row.delimiter != first.delimiter):
			rival = row
		}
	}
	if lone && len(rows) == 2 && rival != first {
		if errors.Is(s.err, io.EOF) && s.doubtfulCells(rows[:1], rival) > 0 {
			return -1, s.unclear(first, rival)
		}
		return -1, nil // the next row may tell
	}
	return first.start, nil
}

// doubtfulCells counts the cells above a header that their layout does not mark as a
// title, by padding or by an empty row in between.
func (s *survey) doubtfulCells(above []*candidate, header *candidate) (n int) {
	if above[len(above)-1].next < header.start && header.next == s.skipBlank(header.next) {
		return 0
	}
	for _, row := range above {
		if c := s.split(row.start, header.delimiter); c.count() < len(header.names) && !bytes.HasPrefix(s.line(row.start), []byte("sep=")) {
			n += max(1, len(c.names))
		}
	}
	return n
}

// headsFigures reports whether a name stands above a column that mostly holds
// numbers or dates, as a row of data would not.
func (s *survey) headsFigures(header *candidate, below []*candidate) bool {
	figures := make([]int, len(header.names))
	for _, row := range below {
		for i, cell := range s.split(row.start, header.delimiter).names {
			if i < len(figures) && isFigure(cell.Name) && !isFigure(header.names[i].Name) && len(header.names[i].Name) > 0 {
				figures[i]++
			}
		}
	}
	return slices.Max(figures) > len(below)/2
}

func isFigure(cell []byte) bool {
	return bytes.ContainsAny(cell, "0123456789") && len(bytes.Trim(cell, "0123456789+-.,:/ TZ")) == 0
}

func (s *survey) unclear(first, rival *candidate) error {
	o := &s.lines.options
	return &LineError{Line: int64(rival.start + 1), Err: fmt.Errorf(
		"%w: %q parts this row into %d cells, so it may be the header below a title, or data below the header in line %d; say which with %s or %s",
		ErrUnclearHeader, rune(rival.delimiter), len(rival.names), first.start+1,
		o.setting("header_line", strconv.Itoa(rival.start+1)), o.setting("header_line", strconv.Itoa(first.start+1)))}
}
