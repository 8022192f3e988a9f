package input

import (
	"fmt"
	"slices"
	"strings"
)

// marks is what a table shows of its points and commas. It decides the columns whose own
// cells, such as 1.000 or 1,250, read either way.
type marks struct {
	// These are set by a column of numbers that reads in one way only.
	decimalPoint, decimalComma, groupingPoint, groupingComma bool
	// strayComma is set by what may be a decimal comma in any other column.
	strayComma bool
}

func (s *settler) marks() (m marks) {
	for i := range s.columns {
		c, e := &s.columns[i], &s.evidence[i]
		switch holds := s.typeOf(e, c); {
		case c.declared != nil && !holdsNumbers(c.declared):
		case holds == commaNumbers:
			m.decimalComma, m.groupingPoint = true, m.groupingPoint || e.comma.traits&hasGroups != 0
		case holds.isNumber() && e.showsPoint():
			m.decimalPoint, m.groupingComma = true, m.groupingComma || e.own.traits&hasGroups != 0
		case e.hasDecimalComma && e.numbers >= e.others, e.readsEitherWay(e.own) && s.cells.delimiter != ',':
			m.strayComma = true
		}
	}
	return m
}

// marksOfTypes is for a column that gets its first value late. It rests on the stored types
// alone, so that a restart cannot change it.
func (t *table) marksOfTypes() marks {
	return marks{strayComma: slices.ContainsFunc(t.columns, func(c column) bool { return c.asks || c.holds == commaNumbers })}
}

func (e *evidence) showsPoint() bool { return e.comma.refuted && !e.own.refuted }

// readsEitherWay reports whether the cells are numbers in both notations, and have groups in one.
func (e *evidence) readsEitherWay(grouped reading) bool {
	return !e.own.refuted && !e.comma.refuted && grouped.traits&hasGroups != 0
}

// typeAmong is typeOf with regard to the other columns. A mark is taken to part thousands only
// where another column uses it so, and none otherwise. A column of whole numbers asks too,
// since a 1.000 may be yet to come.
func (t *table) typeAmong(m marks, e *evidence, c *column) (holds columnType, asks bool) {
	holds = t.typeOf(e, c)
	points, commas := e.readsEitherWay(e.comma), e.readsEitherWay(e.own)
	// Semicolons part cells where the comma is decimal, and there 1.1 may well number an item.
	doubted := m.decimalComma || t.cells.delimiter == ';' && !m.groupingComma || m.strayComma && !m.decimalPoint
	doubted = doubted || e.own.refuted && e.comma.traits&hasGroups != 0 // as with a declared 2.000.000
	switch {
	case t.options.namesMarks():
		return holds, false
	case !m.decimalPoint && (points && m.groupingPoint || commas && m.decimalComma):
		return commaNumbers, false
	case commas && m.groupingComma && !m.decimalComma:
		return groupedNumbers, false
	case !doubted || !holds.isNumber() || holds == commaNumbers || e.showsPoint():
		return holds, false
	case points && !t.options.Strict:
		return textColumn, false
	}
	return holds, true
}

// hasUnclearPoint reports whether text is a number whose point could be of either kind.
func hasUnclearPoint(text []byte) bool {
	point := len(text) - len(".000")
	if point < 1 || text[point] != '.' {
		return false
	}
	var buffer [16]byte
	_, has, ok := commaNotation.respell(buffer[:0], text)
	return ok && has&hasGroups != 0
}

func (o *Options) pointAdvice() string {
	return fmt.Sprintf("use %s if the point parts thousands, or %s if it is decimal", o.setting("thousands", "point"), o.setting("decimal", "point"))
}

// unclearPoint returns the fault, if it is one, of 1.000 in a column that asks.
func (t *table) unclearPoint(c *column, text []byte, line int64) error {
	err := fmt.Errorf("%.40q in column %.60q can be read in two ways: %s", text, c.name, t.options.pointAdvice())
	if !t.options.Strict {
		t.warn(doubtMixed, line, "%v; it stays text", err)
		return nil
	}
	return err
}

// marksFor spells the settings that would make text a number, if any would. It keeps
// those that are set where it can.
func (o *Options) marksFor(text []byte) string {
	for _, decimal := range [...]string{o.Decimal, "point", "comma"} {
		for _, thousands := range [...]string{o.Thousands, "point", "comma", "space", "apostrophe"} {
			_, has, ok := notationOf(Options{Decimal: decimal, Thousands: thousands}).respell(nil, text)
			if !ok || has&(hasGroups|hasSpaces) != 0 || thousands != "" && thousands == decimal {
				continue
			}
			var settings []string
			if decimal != o.Decimal {
				settings = append(settings, o.setting("decimal", decimal))
			}
			if thousands != o.Thousands {
				settings = append(settings, o.setting("thousands", thousands))
			}
			return strings.Join(settings, " and ")
		}
	}
	return ""
}
