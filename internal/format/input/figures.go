package input

import (
	"bytes"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A look is what a cell seems to hold, in any notation. It tells the rows of a table's
// data from those around them: titles, the header, units and totals.
type look byte

const (
	looksEmpty look = iota
	looksWord
	// The rest are figures. Years are apart from other numbers, since they often name columns.
	looksYear
	looksNumber
	looksDate
)

var (
	yearLike   = regexp.MustCompile(`^(19|20)\d\d$`)
	dateLike   = regexp.MustCompile(`^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ]\pL{3,9}[- ]\d{2,4}|\pL{3,9} \d\d?,? \d{4}|\d\d?:\d\d)\b|^\d{4}-\d\d-\d\dT`)
	numberLike = regexp.MustCompile(`^[-−+(\p{Sc} ]*[.,]?\d[\d.,'’\pZ]*([eE][-+]?\d+)?[-)%\p{Sc}\pZ]*$`)
	// amountLike is a number with its currency or unit.
	amountLike = regexp.MustCompile(`^-?\p{Sc}\pZ?-?[\d.,]+$|^-?[\d.,]+(\pZ?[%\p{Sc}]|\pZ[°\pL]{1,3})$`)
)

func lookOf(cell []byte) look {
	switch cell = bytes.TrimSpace(cell); {
	case meansNull(cell):
		return looksEmpty
	case yearLike.Match(cell):
		return looksYear
	case dateLike.Match(cell):
		return looksDate
	case numberLike.Match(cell):
		return looksNumber
	}
	return looksWord
}

func (l look) isFigure() bool { return l > looksWord }

func (c *cells) looks() []look {
	looks := make([]look, c.count())
	for i := range looks {
		looks[i] = lookOf(c.cell(i))
	}
	return looks
}

var totalWords = []string{
	"total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "totale", "totaal", "totalt", "suma", "summa", "somme", "итого", "合计", "合計",
}

// startsTotal has the first bytes of those words, which spares most rows the search.
var startsTotal = func() (table [256]bool) {
	for _, word := range totalWords {
		table[word[0]], table[bytes.ToUpper([]byte(word))[0]] = true, true
	}
	return table
}()

// totalsLabel returns the place of the label if a row has a word such as Total and then
// only numbers, or else -1. The row is full if none of its first width cells is empty.
func (c *cells) totalsLabel(width int) (place int, full bool) {
	var label []byte
	for place = 0; len(label) == 0; place++ {
		if place == c.count() {
			return -1, false
		}
		label = trim(c.cell(place))
	}
	if !startsTotal[label[0]] {
		return -1, false
	}
	word := slices.IndexFunc(totalWords, func(word string) bool {
		if len(label) < len(word) || !bytes.EqualFold(label[:len(word)], []byte(word)) {
			return false
		}
		next, _ := utf8.DecodeRune(label[len(word):])
		return !unicode.IsLetter(next)
	})
	if word < 0 {
		return -1, false
	}
	numbers := 0
	for _, l := range c.looks()[place:] {
		if l == looksWord || l == looksDate {
			return -1, false
		} else if l.isFigure() {
			numbers++
		}
	}
	// "Total sales" is a label only in a row that is half empty, since "Total Recall" is a name.
	if more := bytes.Trim(label[len(totalWords[word]):], ":. "); numbers == 0 || len(more) > 0 && 2*(numbers+1) > width {
		return -1, false
	}
	return place - 1, numbers+1 >= width
}

// mayBeUnits reports whether the first row under a header has words where the next has
// figures, and in such a way as data would not: twice, or with nothing else beside them.
func mayBeUnits(first [][]byte, next []look) bool {
	words, aboveFigures, empty, bracketed, coded := 0, 0, 0, false, false
	for i, cell := range first {
		switch l := lookOf(cell); {
		case l.isFigure():
			return false
		case l == looksEmpty:
			empty++
			continue
		case i < len(next) && next[i].isFigure():
			aboveFigures++
			bracketed, coded = cell[0] == '(' || cell[0] == '[', bytes.ContainsAny(cell, "0123456789")
		}
		words++
	}
	return aboveFigures > 1 || aboveFigures == 1 && (bracketed || words == 1 && empty > 0 && !coded)
}
