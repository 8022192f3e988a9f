package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

// A table turns the rows of a CSV input into JSON objects.
type table struct {
	lines      *lines
	options    Options
	titles     []title
	columns    []column // nil until the header is read
	headerLine int64
	// padded is set if the header has spaces around its names. Only then are those
	// around a cell's text taken for layout.
	padded  bool
	cells   cells
	warned  [doubts]bool
	marks   marks
	numbers []byte // the row's numbers, where they had to be spelled anew
	written []byte // a row of several lines
}

type doubt int

const (
	doubtTitle doubt = iota
	doubtShortRow
	doubtRepeat
	doubtNumber
	doubtMixed
	doubts
)

func (t *table) warn(kind doubt, line int64, format string, args ...any) {
	if !t.warned[kind] && t.options.Warn != nil {
		t.options.Warn(line, fmt.Sprintf(format, args...))
	}
	t.warned[kind] = true
}

// read fills row if a row of data starts with this line.
func (t *table) read(line []byte, row *Row) (found bool, err error) {
	if t.columns == nil {
		return false, t.readHeader(line)
	}
	t.cells.reset()
	text := line
	if err = t.cells.add(line); t.cells.open {
		t.written = append(t.written[:0], line...)
		for t.cells.open {
			if line, err = t.continuation(&t.cells); err != nil {
				return false, err
			}
			t.written = append(append(t.written, '\n'), line...)
			err = t.cells.add(line)
		}
		text = t.written
	}
	if err == nil {
		found, err = t.take(row)
	}
	if err != nil {
		return false, &LineError{row.Line, err, bytes.Clone(text)}
	}
	return found, nil
}

// take fills row from the cells, if they are data.
func (t *table) take(row *Row) (found bool, err error) {
	switch filled, count := t.cells.filled(), t.cells.count(); {
	case filled == 0:
		return false, nil
	case t.repeatsHeader():
		if t.options.Column == "" {
			t.warn(doubtRepeat, row.Line, "skipped a row that repeats the header")
		}
		return false, nil
	case filled > limit.Fields:
		return false, errWideRow
	case filled > len(t.columns):
		return false, t.ragged(filled, row.Line, fmt.Sprintf("put quotes around a cell that holds %q", rune(t.cells.delimiter)))
	case count < len(t.columns) && t.options.Strict:
		return false, t.ragged(count, row.Line, "add the missing cells, which may be empty")
	case count < len(t.columns) && !t.warned[doubtShortRow]:
		t.warn(doubtShortRow, row.Line, "the row has %d of %d cells; here and below, missing cells are null", count, len(t.columns))
	}
	return true, t.encode(row)
}

func (t *table) ragged(cells int, line int64, advice string) error {
	if t.options.Column == "" && line <= t.headerLine+mostTitleRows {
		advice += fmt.Sprintf(", or, if line %d is not the header, use %s", t.headerLine, t.options.setting("header_line", "N"))
	}
	return fmt.Errorf("the row has %d cells and the header %d: %s", cells, len(t.columns), advice)
}

// continuation returns the next line of a row whose quote is open.
func (t *table) continuation(c *cells) ([]byte, error) {
	const advice = "a quote opens in this row and is not closed: close it, or remove it"
	number := t.lines.at.Line + 1
	line, err := t.lines.next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New(advice)
	case err != nil:
		return nil, &LineError{Line: number, Err: err}
	case c.read+len(line) > limit.Record:
		return nil, fmt.Errorf("%w; perhaps %s", errLongRow, advice)
	}
	return line, nil
}

// repeatsHeader is true where files were joined.
func (t *table) repeatsHeader() bool {
	for i, c := range t.columns {
		if !c.unnamed && (i >= t.cells.count() || !bytes.Equal(bytes.TrimSpace(t.cells.cell(i)), c.name)) {
			return false
		}
	}
	// One cell that holds its column's name may well be data.
	return t.options.Column != "" || len(t.columns) > 1
}

// encode fills the fields in place: copying them costs more than all the rest.
func (t *table) encode(row *Row) error {
	out, fields, n := append(row.JSON[:0], '{'), slices.Grow(row.Fields[:0], len(t.columns))[:len(t.columns)], 0
	t.numbers = t.numbers[:0]
	for i := range t.columns {
		c := &t.columns[i]
		kind, text := t.value(i)
		if kind == jsonrow.Null {
			if c.unnamed {
				continue
			}
		} else if kind != c.kind || kind == jsonrow.String && hasNumberComma(text) {
			if err := t.review(c, kind, text, row.Line); err != nil {
				return err
			}
		}
		out = append(out, c.label...)
		start := len(out)
		if kind == jsonrow.String {
			out = appendString(out, text)
		} else {
			out = append(out, text...)
		}
		f := &fields[n]
		f.Name, f.Kind, f.Raw, f.Text = c.name, kind, out[start:], text
		out, n = append(out, ','), n+1
	}
	out[len(out)-1] = '}' // the last column has a name, so this is a comma
	row.JSON, row.Fields = out, fields[:n]
	return nil
}

var null = []byte("null")

// value types a cell. Quotes do not make it text, since some programs quote all cells.
func (t *table) value(i int) (jsonrow.Kind, []byte) {
	if i >= t.cells.count() {
		return jsonrow.Null, null
	}
	text := t.cells.cell(i)
	bare := text
	if !t.cells.bounds[i].quoted {
		if bare = bytes.TrimSpace(text); t.padded {
			text = bare
		}
	}
	switch {
	case len(bare) == 0:
		return jsonrow.Null, null
	case t.marks.decimal != 0:
		start := len(t.numbers)
		if t.numbers = t.marks.respell(t.numbers, bare); isNumber(t.numbers[start:]) {
			return jsonrow.Number, t.numbers[start:]
		}
	case isNumber(bare):
		return jsonrow.Number, bare
	}
	return jsonrow.String, text
}

// review doubts numbers that were written for people, as 1,5 or (0.5) is.
func (t *table) review(c *column, kind jsonrow.Kind, text []byte, line int64) error {
	c.kind = cmp.Or(c.kind, kind)
	switch o := &t.options; {
	case kind == jsonrow.String && t.marks.decimal == 0 && hasNumberComma(text):
		// Where commas are decimal, they rarely part cells as well.
		if o.Strict && t.cells.delimiter != ',' {
			return fmt.Errorf("%.40q in column %.60q may be a number with a decimal comma: %s", text, c.name, o.commaAdvice())
		} else if !t.warned[doubtNumber] {
			t.warn(doubtNumber, line, "%.40q in column %.60q stays text, and a point is a decimal point: %s", text, c.name, o.commaAdvice())
		}
	case kind != c.kind && !t.warned[doubtMixed]:
		t.warn(doubtMixed, line, "with %.40q, column %.60q has both numbers and text: only a cell spelled like -1234%c5 is a number, unless %s or the like allows groups of digits",
			text, c.name, cmp.Or(t.marks.decimal, '.'), o.setting("thousands", "space"))
	}
	return nil
}

func (o *Options) commaAdvice() string {
	return fmt.Sprintf("use %s if the comma is decimal, %s if it parts thousands, or %s if this is text",
		o.setting("decimal", "comma"), o.setting("thousands", "comma"), o.setting("decimal", "point"))
}
