package input

import (
	"bytes"
	"fmt"
)

// evidence is what the cells of one column have shown of its type.
type evidence struct {
	// own is how they read in the settings' notation, and comma how with a decimal comma.
	own, comma      reading
	numbers, others int
	// hasNulls is set by a cell that is null among numbers and a string among text.
	hasNulls bool
	// hasDecimalComma is set by a cell such as 19,90, which is a number in no other way.
	hasDecimalComma bool
	// hasTotal is set by a row that would be one of totals, had it been the last.
	hasTotal bool
	// doubt is the first cell that may have been meant as a number, and is not plainly one.
	doubt     []byte
	doubtLine int64
	// point is a cell such as 1.000, whose point may part thousands.
	point     []byte
	pointLine int64
}

// A reading sums up a column's cells in one notation.
type reading struct {
	refuted bool
	traits  traits
}

func (r *reading) add(has traits, ok bool) { r.refuted, r.traits = r.refuted || !ok, r.traits|has }

func (e *evidence) isText() bool { return e.own.refuted && e.comma.refuted }

// isPlain is the quick way to see that a cell is a number which shows nothing new.
func (e *evidence) isPlain(text []byte, own notation) bool {
	if e.comma.refuted && e.own.traits&hasFraction != 0 && own.decimal == '.' {
		return isNumber(text)
	}
	digits, rest := cutDigits(text)
	return len(rest) == 0 && len(digits) > 0 && (digits[0] != '0' || len(digits) == 1)
}

// weigh adds a cell to the evidence. One that is no number counts for nothing if its row
// is one of totals, or its column is declared to hold numbers.
func (t *table) weigh(e *evidence, c *column, text []byte, line int64, totals bool) {
	if meansNull(text) {
		e.hasNulls = true
		return
	}
	var own, comma traits
	var isOwn, isComma bool
	if t.numbers, own, isOwn = t.notation.respell(t.numbers[:0], text); !t.options.namesMarks() {
		t.numbers, comma, isComma = commaNotation.respell(t.numbers[:0], text)
	}
	switch {
	case isOwn || isComma:
		e.numbers++
	case totals || holdsNumbers(c.declared):
		return
	default:
		e.others++
	}
	e.own.add(own, isOwn)
	e.comma.add(comma, isComma)
	if e.point == nil && isComma && isOwn && comma&hasGroups != 0 {
		e.point, e.pointLine = bytes.Clone(text), line
	}
	e.hasDecimalComma = e.hasDecimalComma || isComma && !isOwn && comma&hasFraction != 0
	// Digits after a zero or a plus are a code, and nothing to warn of.
	if (e.doubt == nil || line < e.doubtLine) && (!isOwn || own&unsure != 0) && len(bytes.TrimLeft(text, "+0123456789")) > 0 {
		e.doubt, e.doubtLine = bytes.Clone(text), line
	}
}

func (t *table) typeOf(e *evidence, c *column) columnType {
	declared := holdsNumbers(c.declared)
	// Where commas part cells, one within a cell may well part a list.
	commaIsNumeric := declared || t.cells.delimiter != ','
	// Codes and phone numbers lack these. Groups count only if a decimal comma was tried and failed.
	sure := hasFraction | hasMinus
	if !t.options.namesMarks() {
		sure |= hasGroups
	}
	switch own, comma := e.own, e.comma; {
	case e.numbers+e.others == 0 && (declared || !e.hasNulls):
		return untyped
	case e.numbers == 0:
	case comma.refuted || comma.traits&hasFraction == 0:
		switch {
		case own.refuted:
		case own.traits&unsure == 0:
			return plainNumbers
		case !declared && own.traits&sure == 0:
		case comma.refuted:
			return groupedNumbers
		default:
			return signedNumbers
		}
	case !own.refuted: // as with 1,234 alone
		if commaIsNumeric && t.options.Strict {
			return plainNumbers // for those cells to ask
		}
	case commaIsNumeric || comma.traits != hasFraction:
		return commaNumbers
	}
	if declared {
		return plainNumbers
	}
	return textColumn
}

// numberAdvice says what would settle a cell that is not plainly a number.
func (t *table) numberAdvice(text []byte, c *column) string {
	o := &t.options
	settings := o.marksFor(text)
	switch _, _, isComma := commaNotation.respell(nil, text); {
	case isComma && !o.namesMarks() && bytes.IndexByte(text, ',') >= 0:
		return fmt.Sprintf("use %s if the comma is decimal, %s if it parts thousands, or %s if this is text",
			o.setting("decimal", "comma"), o.setting("thousands", "comma"), o.setting("decimal", "point"))
	case settings != "":
		return "if it is a number, use " + settings
	case o.Flags:
		return "if it is meant as a number, write it like -1234.5"
	}
	return fmt.Sprintf("if it is meant as a number, write it like -1234.5; `columns: {%.60q: decimal}` makes such rows rejects", c.name)
}
