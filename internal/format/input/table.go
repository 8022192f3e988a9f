package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/reel/reel/internal/limit"
)

// A table finds the rows of data in a CSV input.
type table struct {
	lines   *lines
	options Options
	columns []column // nil until the header is read
	// named counts the columns up to the last that has a name.
	named int
	// padded is set if the header has spaces around its names. Only then are those
	// around a cell's text taken for layout.
	padded   bool
	types    Types
	sumRow   sumRow
	notation notation
	cells    cells
	warned   [doubts]int
	numbers  []byte // the row's numbers, where they had to be spelled anew
	written  []byte // a row of several lines
}

type doubt int

const (
	doubtShortRow doubt = iota
	doubtRepeat
	doubtText
	doubtMixed
	doubts
)

// warn tells of each kind of doubt once, or for a few columns.
func (t *table) warn(kind doubt, line int64, format string, args ...any) {
	const mostColumns = 10
	if t.warned[kind]++; t.options.Warn != nil && (t.warned[kind] == 1 || kind == doubtText && t.warned[kind] <= mostColumns) {
		t.options.Warn(line, fmt.Sprintf(format, args...))
	}
}

// read fills row if a row of data starts with this line.
func (t *table) read(line []byte, row *Row) (found bool, err error) {
	if t.columns == nil {
		return false, t.readHeader(line)
	}
	text, err := t.split(line)
	if err != nil {
		return false, err
	}
	if err = t.cells.fault; err == nil {
		found, err = t.take(row)
	}
	if err != nil {
		return false, &LineError{row.Line, err, bytes.Clone(text)}
	}
	return found, nil
}

// split fills the cells with the row that starts with this line, and returns its text.
func (t *table) split(line []byte) (text []byte, err error) {
	t.cells.reset()
	if t.cells.add(line); !t.cells.open {
		return line, nil
	}
	for t.written = append(t.written[:0], line...); t.cells.open; t.cells.add(line) {
		if line, err = t.continuation(); err != nil {
			return nil, err
		}
		t.written = append(append(t.written, '\n'), line...)
	}
	return t.written, nil
}

// continuation returns the next line of a row whose quote is open.
func (t *table) continuation() ([]byte, error) {
	const advice = "a quote opens in this row and is not closed: close it, or remove it"
	number := t.lines.at.Line + 1
	line, err := t.lines.next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New(advice)
	case err != nil:
		return nil, &LineError{Line: number, Err: err}
	case t.cells.read+len(line) > limit.Record:
		return nil, fmt.Errorf("%w; perhaps %s", errLongRow, advice)
	}
	return line, nil
}

// take fills row from the cells, if they are data.
func (t *table) take(row *Row) (found bool, err error) {
	if t.isEmpty() {
		return false, nil
	} else if t.repeatsHeader() {
		if t.options.Column == "" {
			t.warn(doubtRepeat, row.Line, "skipped a row that repeats the header")
		}
		return false, nil
	} else if err := t.checkWidth(row.Line); err != nil {
		return false, err
	}
	if count := t.cells.count(); count < t.named && t.warned[doubtShortRow] == 0 {
		t.warn(doubtShortRow, row.Line, "the row has %d of %d cells; here and below, missing cells are null", count, t.named)
	}
	if row.Line == t.sumRow.line && t.sumRow == sumRowOf(row.Line, &t.cells) {
		return false, errSumRow
	}
	if label, full := t.cells.totalsLabel(t.named); label >= 0 && t.options.Strict {
		if c := &t.columns[label]; c.holds != wordColumn && (!full || !holdsText(c.declared)) {
			return false, t.totals(c, t.cells.cell(label), full)
		}
	}
	return true, t.encode(row)
}

func (t *table) totals(c *column, label []byte, full bool) error {
	advice := "remove it"
	if full {
		advice += fmt.Sprintf(" or, if it is data, set `columns: {%.60q: text}`", c.name)
	}
	return fmt.Errorf("with %.40q and then only numbers, this is a row of totals: %s", label, advice)
}

// isEmpty is false for the "" by which a table of one column holds an empty string.
func (t *table) isEmpty() bool {
	return t.cells.filled() == 0 && (len(t.columns) > 1 || t.cells.count() > 1 || !t.cells.bounds[0].quoted)
}

// repeatsHeader is true where files were joined.
func (t *table) repeatsHeader() bool {
	for i := range t.columns[:t.named] {
		if i >= t.cells.count() || !bytes.Equal(trim(t.cells.cell(i)), t.columns[i].heading) {
			return false
		}
	}
	// One cell that holds its column's name may well be data.
	return t.options.Column != "" || t.named > 1
}

// checkWidth lets a row fill the header's unnamed end only if it has no cell to spare,
// since a stray delimiter would fill it too.
func (t *table) checkWidth(line int64) error {
	count := t.cells.count()
	if count == len(t.columns) {
		return nil
	}
	var advice string
	switch filled := t.cells.filled(); {
	case filled > limit.Fields:
		return errWideRow
	case count > len(t.columns) && filled > t.named:
		advice = fmt.Sprintf("put quotes around a cell that holds %q", rune(t.cells.delimiter))
	case count < t.named && t.options.Strict:
		advice = "add the missing cells, which may be empty"
	default:
		return nil
	}
	header := t.options.HeaderLine
	if header == NoHeader {
		return fmt.Errorf("the row has %d cells and `columns` names %d: %s, or name each column", count, len(t.columns), advice)
	} else if t.options.Column == "" && line <= header+mostTitleRows {
		advice += fmt.Sprintf(", or, if line %d is not the header, use %s", header, t.options.setting("header_line", "N"))
	}
	return fmt.Errorf("the row has %d cells and the header %d: %s", count, len(t.columns), advice)
}
