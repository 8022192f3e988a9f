// Package input reads CSV and JSON Lines as people save them, and gives each
// row as one JSON object. docs/connectors/files.md says what it accepts.
package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// A Row lasts until the next call of [Reader.Next].
type Row struct {
	// Line is where the row starts, from 1.
	Line   int64
	JSON   []byte
	Fields []jsonrow.Field
}

// A LineError is a fault in the input.
type LineError struct {
	Line int64
	Err  error
	// Text is set if the fault is one row's alone, and is that row as it is written.
	Text []byte
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// A Reader reads the rows of one input, which may be gzipped. It never waits for
// more input than the row that it returns.
type Reader struct {
	format  Format
	lines   lines
	table   table
	parser  jsonrow.Parser
	row     Row
	started bool
	// grown is the fault of a line that has grown since the place that was skipped to.
	grown *LineError
}

// NewReader does not read yet. It takes the options that [Survey] gave.
func NewReader(source io.Reader, o Options) *Reader {
	r := &Reader{format: o.Format, lines: lines{source: source, options: o}}
	r.table = table{lines: &r.lines, options: o, types: o.Types, notation: notationOf(o), cells: cells{delimiter: o.delimiters(",")[0]}}
	if o.Format == CSV && o.HeaderLine == NoHeader {
		r.table.nameByDeclaration()
	}
	return r
}

// Types returns those of the options, and of the columns that have had their first value since.
func (r *Reader) Types() Types { return r.table.types }

// Columns returns the names of a CSV's columns. One without a heading counts once it has a type.
func (r *Reader) Columns() (columns reel.Columns) {
	for _, c := range r.table.columns {
		if len(c.heading) > 0 || c.holds != untyped {
			columns = append(columns, reel.Column{Name: string(c.name)})
		}
	}
	return columns
}

// Next returns the next row, [io.EOF] after the last, or a [*LineError]. After
// an error without a Text, the reader is spent.
func (r *Reader) Next() (*Row, error) { return r.NextUntil(Place{}, false) }

// NextUntil is like Next, but gives [io.EOF] in place of a row that starts after
// end, unless that is the zero Place. The text up to end must be the same as it
// was, and so must the rest of its line, unless that mayGrow.
func (r *Reader) NextUntil(end Place, mayGrow bool) (*Row, error) {
	if grown := r.grown; grown != nil {
		r.grown = nil
		return nil, grown
	}
	for r.lines.expected, r.lines.mayGrow = end, mayGrow; end.Line == 0 || r.lines.at.Line < end.Line; {
		if found, err := r.step(); err != nil {
			return nil, err
		} else if found {
			r.started = true
			return &r.row, nil
		}
	}
	return nil, io.EOF
}

// step reads a line, and fills r.row if a row starts with it.
func (r *Reader) step() (found bool, err error) {
	r.row.Line = r.lines.at.Line + 1
	line, err := r.lines.next()
	switch {
	case err != nil && errors.Is(err, io.EOF):
		return false, io.EOF
	case err != nil && r.format == JSONLines:
		// In CSV, such a line more likely shows the encoding of all the others.
		return false, &LineError{r.row.Line, err, bytes.Clone(line)}
	case err != nil || len(trim(line)) == 0:
	case r.format == CSV:
		found, err = r.table.read(line, &r.row)
	default:
		found, err = true, r.readJSON(line)
	}
	if err == nil {
		return found, nil
	} else if _, placed := errors.AsType[*LineError](err); !placed {
		err = &LineError{Line: r.row.Line, Err: err}
	}
	return found, err
}

func (r *Reader) readJSON(line []byte) (err error) {
	text := bytes.TrimSpace(line)
	r.row.JSON = text
	switch r.row.Fields, err = r.parser.Object(text); {
	case err == nil:
		return nil
	case r.started || r.row.Line > mostTitleRows:
	case !startsAsJSON(text):
		err = fmt.Errorf("this is not JSON Lines, which has one {…} object a line: if it is CSV, add %s", r.table.options.setting("format", "csv"))
	case text[0] == '[':
		err = errors.New("this is a JSON array, and each line must be one object: convert it with jq -c '.[]'")
	case text[len(text)-1] != '}':
		err = fmt.Errorf("%w; if an object spans several lines, convert the file with jq -c", err)
	}
	return &LineError{r.row.Line, err, bytes.Clone(line)}
}

// formatOfLine returns the format that an input's first line shows, unless it is blank.
func formatOfLine(line []byte) Format {
	switch text := bytes.TrimSpace(line); {
	case len(text) == 0:
		return ""
	case startsAsJSON(text):
		return JSONLines
	}
	return CSV
}

func startsAsJSON(text []byte) bool {
	inner := bytes.TrimLeft(text, "[ \t")
	return len(inner) == 0 || inner[0] == '{'
}
