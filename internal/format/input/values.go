package input

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// encode makes a JSON object of the cells. It fills the fields in place: copying them
// costs more than all the rest.
func (t *table) encode(row *Row) error {
	out, fields, n := append(row.JSON[:0], '{'), row.Fields[:0], 0
	if !t.options.OnlyJSON {
		fields = slices.Grow(fields, len(t.columns))[:len(t.columns)]
	}
	t.numbers = t.numbers[:0]
	for i := range t.columns {
		c := &t.columns[i]
		var text []byte
		if i < t.cells.count() {
			text = t.cells.cell(i)
		}
		kind := c.usual
		if plain := kind == jsonrow.Number && isNumber(text) && (!c.asks || !hasUnclearPoint(text)) || kind == jsonrow.String && isTrimmed(text); !plain {
			var err error
			if kind, text, err = t.value(i, row.Line); err != nil {
				return err
			} else if kind == jsonrow.Null && len(c.heading) == 0 {
				continue
			}
		}
		out = append(out, c.label...)
		start := len(out)
		if kind == jsonrow.String {
			out = appendString(out, text)
		} else {
			out = append(out, text...)
		}
		if n < len(fields) {
			f := &fields[n]
			f.Name, f.Kind, f.Raw, f.Text = c.name, kind, out[start:], text
			n++
		}
		out = append(out, ',')
	}
	out[len(out)-1] = '}' // a column has a name, so this is a comma
	row.JSON, row.Fields = out, fields[:n]
	return nil
}

// setType also notes the kind of the cells that are their own values, if the column has one.
func (t *table) setType(c *column, holds columnType) {
	switch c.holds, c.usual = holds, 0; {
	case holdsText(c.declared), c.declared == nil && holds != untyped && !holds.isNumber():
		c.usual = jsonrow.String
	case c.declared != nil && !holdsNumbers(c.declared):
	case holds.isNumber() && holds != commaNumbers && t.notation.decimal == '.':
		c.usual = jsonrow.Number
	}
}

// bare returns a cell without the spaces that are not within its quotes, or nil if it
// has no value whatever its type.
func (t *table) bare(i int) []byte {
	if i >= t.cells.count() {
		return nil
	}
	text, quoted := t.cells.cell(i), t.cells.bounds[i].quoted
	if !quoted {
		text = trim(text)
	}
	if len(text) > 0 {
		return text
	} else if quoted && len(t.columns[i].heading) > 0 {
		return []byte{}
	}
	return nil
}

var null = []byte("null")

// value reads any cell. Quotes do not make it text, since some programs quote all cells.
// A cell of a declared column that is no number is a string, for [Declared] to judge.
func (t *table) value(i int, line int64) (jsonrow.Kind, []byte, error) {
	c, bare := &t.columns[i], t.bare(i)
	numeric := holdsNumbers(c.declared)
	if bare != nil && c.holds == untyped && (c.declared == nil || numeric) {
		t.takeType(c, bare)
	}
	switch {
	case bare == nil:
		return jsonrow.Null, null, nil
	case c.usual == jsonrow.String && t.padded:
		return jsonrow.String, bare, nil
	case c.usual == jsonrow.String:
		return jsonrow.String, t.cells.cell(i), nil
	case numeric && c.declared.Type != reel.TypeInteger && schema.IsNonFinite(bare):
		return jsonrow.String, bare, nil
	case meansNull(bare):
		return jsonrow.Null, null, nil
	case c.declared != nil && !numeric:
		return jsonrow.String, bare, nil
	case c.asks && hasUnclearPoint(bare):
		return jsonrow.String, bare, t.unclearPoint(c, bare, line)
	}
	in, start := t.notation, len(t.numbers)
	if c.holds == commaNumbers {
		in = commaNotation
	}
	numbers, has, ok := in.respell(t.numbers, bare)
	if t.numbers = numbers; ok && c.holds.takes(has) {
		return jsonrow.Number, numbers[start:], nil
	}
	return jsonrow.String, bare, t.contradiction(c, bare, line)
}

// takeType gives a column the type of its first value.
func (t *table) takeType(c *column, first []byte) {
	var e evidence
	rowNumbers := t.numbers
	t.numbers = nil
	t.weigh(&e, c, first, 0, false)
	t.numbers = rowNumbers
	holds, asks := t.typeAmong(t.marksOfTypes(), &e, c)
	c.asks = asks
	t.setType(c, holds)
	t.spellTypes()
}

// contradiction returns the fault, if it is one, of text in a column of numbers.
func (t *table) contradiction(c *column, text []byte, line int64) error {
	_, _, isComma := commaNotation.respell(nil, text)
	switch o := &t.options; {
	case !o.Strict:
		t.warn(doubtMixed, line, "%.40q stays text, though column %.60q holds numbers", text, c.name)
		return nil
	case isComma && !o.namesMarks() && !c.holds.takes(hasGroups) && bytes.IndexByte(text, ',') >= 0:
		return fmt.Errorf("%.40q in column %.60q may be a number with a decimal comma: use `decimal: comma` if it is, "+
			"`thousands: comma` if the comma parts thousands, or `columns: {%.60[2]q: text}`", text, c.name)
	case c.declared != nil && !isNumber(text):
		return nil
	case c.declared != nil:
		return fmt.Errorf("%.40q in column %.60q has a point, and its other numbers have decimal commas: correct it", text, c.name)
	case line == o.HeaderLine+1 && lookOf(text) == looksWord:
		return fmt.Errorf("%.40q stands above the numbers of column %.60q, so this is a row of units or names: "+
			"remove it, use `header_line: %d` if it is the header, or set `columns: {%.60[2]q: text}` if it is data", text, c.name, line)
	}
	return fmt.Errorf("%.40q is not a number like the others in column %.60q: correct it, or set `columns: {%.60[2]q: text}`", text, c.name)
}

// isTrimmed is the quick way to see that text is not empty and has no space around it.
func isTrimmed(text []byte) bool {
	const firstVisible = ' ' + 1
	return len(text) > 0 && text[0]-firstVisible < utf8.RuneSelf-firstVisible && text[len(text)-1]-firstVisible < utf8.RuneSelf-firstVisible
}

func trim(text []byte) []byte {
	if isTrimmed(text) {
		return text
	}
	return bytes.TrimSpace(text)
}

// appendString quotes text, which lines has found to be UTF-8.
func appendString(dst, text []byte) []byte {
	if !needsEscape(text) {
		return append(append(append(dst, '"'), text...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// needsEscape looks at eight bytes at a time: a subtraction borrows from the top bit of
// a byte that is below a space, or that is zero once a quote or a backslash is taken out.
func needsEscape(text []byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var found uint64
	for ; len(text) >= 8; text = text[8:] {
		w := binary.LittleEndian.Uint64(text)
		found |= ((w - ' '*ones) | (w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones)) &^ w
	}
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			return true
		}
	}
	return found&tops != 0
}
