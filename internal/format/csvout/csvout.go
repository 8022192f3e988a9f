// Package csvout writes JSON objects as rows of CSV that a spreadsheet opens
// without running anything, with no allocation per row.
package csvout

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

// A Table holds the columns of one CSV text. The zero Table has none.
type Table struct {
	names  []string
	places map[string]int
	parser jsonrow.Parser
	cells  []*jsonrow.Value
}

// Include adds those of the named columns that are new, or says why it cannot and adds none.
func (t *Table) Include(names ...string) error {
	width := len(t.names)
	for _, name := range names {
		if _, known := t.places[name]; known {
			continue
		}
		if len(t.names) >= limit.Fields {
			t.truncate(width)
			return errTooWide(name)
		}
		t.add(name)
	}
	return nil
}

func errTooWide(name string) error {
	return fmt.Errorf("the field %.80q would make more than the limit of %d columns", name, limit.Fields)
}

func (t *Table) add(name string) int {
	if t.places == nil {
		t.places = map[string]int{}
	}
	t.places[name] = len(t.names)
	t.names, t.cells = append(t.names, name), append(t.cells, nil)
	return len(t.names) - 1
}

func (t *Table) truncate(width int) {
	for _, name := range t.names[width:] {
		delete(t.places, name)
	}
	t.names, t.cells = t.names[:width], t.cells[:width]
}

// Widen adds the columns that value needs, or says why it cannot be a row and adds none.
func (t *Table) Widen(value []byte) error {
	width := len(t.names)
	err := t.arrange(value, true)
	if err != nil {
		t.truncate(width)
	}
	return err
}

// arrange puts the fields of value in t.cells.
func (t *Table) arrange(value []byte, widen bool) error {
	if value == nil {
		return errors.New("a tombstone cannot be a row of CSV")
	}
	fields, err := t.parser.Object(value)
	if err != nil {
		return fmt.Errorf("a row of CSV needs a JSON object, and the value is %w", err)
	}
	clear(t.cells)
	for i := range fields {
		name := fields[i].Name
		place, known := i, i < len(t.names) && t.names[i] == string(name)
		if !known {
			place, known = t.places[string(name)]
		}
		switch {
		case known && t.cells[place] != nil:
			return fmt.Errorf("the value has the field %.80q twice", name)
		case known:
		case !widen:
			return fmt.Errorf("the header has no column %.80q", name)
		case len(t.names) >= limit.Fields:
			return errTooWide(string(name))
		default:
			place = t.add(string(name))
		}
		t.cells[place] = &fields[i].Value
	}
	return nil
}

// AppendHeader appends the line of column names.
func (t *Table) AppendHeader(dst []byte) []byte {
	start := len(dst)
	for i, name := range t.names {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendText(dst, []byte(name))
	}
	return endLine(dst, start)
}

// AppendRow appends value as a line. It fails if a field has no column.
func (t *Table) AppendRow(dst, value []byte) ([]byte, error) {
	if err := t.arrange(value, false); err != nil {
		return dst, err
	}
	start := len(dst)
	for i, cell := range t.cells {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch {
		case cell == nil || cell.Kind == jsonrow.Null:
		case cell.Kind == jsonrow.Number:
			dst = append(dst, cell.Raw...)
		default:
			dst = appendText(dst, cell.Text)
		}
	}
	return endLine(dst, start), nil
}

// endLine never leaves a line blank, which readers would skip.
func endLine(dst []byte, start int) []byte {
	if len(dst) == start {
		dst = append(dst, `""`...)
	}
	return append(dst, '\n')
}

// needsQuotes includes the separators that a spreadsheet of another locale splits at.
var needsQuotes = [256]bool{',': true, '"': true, '\r': true, '\n': true, ';': true, '\t': true}

func appendText(dst, text []byte) []byte {
	formula := isFormula(text)
	if !formula && len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return needsQuotes[c] }) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if formula {
		dst = append(dst, '\'')
	}
	for {
		before, after, found := bytes.Cut(text, []byte{'"'})
		if dst = append(append(dst, before...), '"'); !found {
			return dst
		}
		dst, text = append(dst, '"'), after
	}
}

// isFormula reports whether a spreadsheet might evaluate text. A negative number
// in a string, such as a quoted decimal, is just a number to it.
func isFormula(text []byte) bool {
	if text = bytes.TrimSpace(text); len(text) == 0 {
		return false
	}
	switch text[0] {
	case '=', '+', '@':
		return true
	case '-':
		return !jsontext.Value(text).IsValid()
	}
	return false
}
