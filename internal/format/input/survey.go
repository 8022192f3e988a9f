package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/reel/reel/internal/format/jsonrow"
)

// ErrNotYet is how a source that may grow tells [Survey] that it has no more for now.
var ErrNotYet = errors.New("there is no more input yet")

// Survey looks at the start of an input, and returns the options with its Format and, for
// CSV, its HeaderLine and Delimiter. It fails with [ErrNotYet] until the input shows them.
func Survey(source io.Reader, o Options) (Options, error) {
	if o.Format == JSONLines {
		return o, nil
	}
	s := survey{lines: lines{source: source, options: o}, options: o}
	first := s.skipBlank(0)
	if text := s.line(first); text != nil {
		o.Format = cmp.Or(o.Format, formatOfLine(text))
	} else if o.Format = cmp.Or(o.Format, formatOfLine(s.notText)); o.Format != JSONLines {
		return o, s.ending()
	}
	if o.Format == JSONLines {
		return o, nil
	}
	header, err := s.skipBlank(int(max(o.HeaderLine, 1)-1)), error(nil)
	if o.HeaderLine == 0 {
		if header, err = s.findHeader(); err != nil {
			return o, err
		}
	}
	delimiter, err := s.delimiterOf(header)
	if err != nil {
		return o, err
	}
	if o.HeaderLine == 0 && header > first && o.Warn != nil {
		o.Warn(int64(first+1), fmt.Sprintf("skipped what stands above the header, which is in line %d; %s names another", header+1, o.setting("header_line", "N")))
	}
	if o.Delimiter = string(delimiter); o.HeaderLine != NoHeader {
		o.HeaderLine = int64(header + 1)
	}
	return o, nil
}

// A survey keeps the lines that it has read. Its indexes count them from 0.
type survey struct {
	options Options
	lines   lines
	seen    [][]byte
	size    int
	err     error  // what ended the reading
	notText []byte // the line that did, if one did
}

const (
	mostSurveyed = 128 << 20
	perLine      = 32 // so that empty lines count too
	// mostSampled is how far a quote is followed. The Reader follows it further.
	mostSampled = 1 << 20
)

// line returns nil past the end.
func (s *survey) line(i int) []byte {
	for s.err == nil && i >= len(s.seen) {
		var line []byte
		if line, s.err = s.lines.next(); s.err != nil {
			s.notText = line
		} else if s.seen, s.size = append(s.seen, append([]byte{}, line...)), s.size+len(line)+perLine; s.size > mostSurveyed {
			s.err = errors.New("no header has come so far: remove what stands above it")
		}
	}
	if i >= len(s.seen) {
		return nil
	}
	return s.seen[i]
}

func (s *survey) growing() bool { return errors.Is(s.err, ErrNotYet) }

// ending is the error for an input that has too few lines to tell.
func (s *survey) ending() error {
	if s.growing() || errors.Is(s.err, io.EOF) {
		return ErrNotYet
	}
	return &LineError{Line: int64(len(s.seen) + 1), Err: s.err}
}

// skipBlank also skips the line sep=; by which a file tells a spreadsheet its delimiter.
func (s *survey) skipBlank(i int) int {
	for ; s.line(i) != nil; i++ {
		text, opensQuote := bytes.Trim(s.line(i), " ,;\t\""), bytes.Count(s.line(i), []byte{'"'})%2 == 1
		if opensQuote || len(bytes.TrimSpace(text)) > 0 && string(text) != "sep=" {
			break
		}
	}
	return i
}

// A sample is a row, as one delimiter splits it.
type sample struct {
	cells
	// start and next are the lines of this row and the one after it.
	start, next int
	// names are its cells, up to the last that is not blank.
	names []jsonrow.Field
}

func (s *survey) split(start int, delimiter byte) *sample {
	r := &sample{cells: cells{delimiter: delimiter}, start: start, next: start + 1}
	for r.add(s.line(start)); r.open && r.read <= mostSampled && s.line(r.next) != nil; r.next++ {
		r.add(s.line(r.next))
	}
	if r.fault != nil { // more likely of the delimiter than of the row, so the rest means nothing
		r.bounds, r.open = r.bounds[:r.sound], false
	}
	r.names = make([]jsonrow.Field, r.filled())
	for i := range r.names {
		r.names[i].Name = trim(r.cell(i))
	}
	return r
}

// awaited reports whether the rest of a row may be yet to come.
func (s *survey) awaited(r *sample) bool { return r.open && r.read <= mostSampled && s.growing() }

func (r *sample) has(name string) bool {
	return name != "" && slices.ContainsFunc(r.names, func(f jsonrow.Field) bool { return resembles(f.Name, name) })
}

func (r *sample) faulty(err error) error { return &LineError{Line: int64(r.start + 1), Err: err} }

// delimiterOf returns the delimiter that makes the most cells of the header, if possible
// with the names that the settings expect. No other row has a say, so that the delimiter
// stays what it is while the file grows. Without a header, the first row stands for it.
func (s *survey) delimiterOf(header int) (byte, error) {
	if s.line(header) == nil {
		return 0, s.ending()
	}
	o := &s.options
	expected := func(r *sample) bool {
		return o.HeaderLine == NoHeader && r.count() == len(o.Columns) || o.HeaderLine != NoHeader && r.has(o.Column)
	}
	var best, open *sample
	for _, delimiter := range o.delimiters(delimiters) {
		switch r := s.split(header, delimiter); {
		case r.open:
			open = r
		case r.fault != nil:
		case best == nil || expected(r) && !expected(best) || expected(r) == expected(best) && r.count() > best.count():
			best = r
		}
	}
	switch {
	case open != nil && s.awaited(open) && (best == nil || open.count() >= best.count()):
		return 0, ErrNotYet
	case o.Delimiter == "" && (best == nil || best.count() == 1) && s.split(header, '|').count() > 1:
		return 0, s.unclearBars(header)
	case best == nil:
		return o.delimiters(",")[0], nil // for the Reader to report the row's quotes
	case o.Column != "" && o.HeaderLine != NoHeader && !expected(best):
		return 0, s.lacksColumn(best)
	case best.count() == 1:
		return o.delimiters(",")[0], nil
	}
	return best.delimiter, nil
}

// unclearBars asks, since a bar is as often found within names and cells as between them.
func (s *survey) unclearBars(header int) error {
	o := &s.options
	return &LineError{Line: int64(header + 1), Err: fmt.Errorf("%w: a | may part its cells, or be text; say which with %s or %s",
		ErrUnclearHeader, o.setting("delimiter", "'|'"), o.setting("delimiter", "','"))}
}
