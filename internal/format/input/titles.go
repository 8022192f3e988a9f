package input

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// This file finds a CSV's header below its titles. docs/connectors/files.md has the rule.
// Taking a row of data for the header would drop the rows above it, so any doubt is an error.

// ErrUnclearHeader means that only a setting, or a position, can tell the header.
var ErrUnclearHeader = errors.New("the header is unclear")

const (
	// Of two delimiters that make as many columns, the earlier is less likely to be part of a name.
	delimiters = "\t;,"

	mostTitleRows = 20
)

// findHeader returns the index of the header's line.
func (s *survey) findHeader() (header int, err error) {
	rows := s.firstRows()
	switch {
	case len(rows) == 0:
		return 0, s.ending()
	case rows[0].open || rows[0].fault != nil && len(rows) == 1:
		return rows[0].start, nil // for the Reader to report its quotes
	case s.options.Column != "":
		header, err = s.headerByName(rows)
	case len(rows) == 1:
		return 0, s.ending()
	default:
		header, err = s.headerByLayout(rows)
	}
	if err == nil && s.options.Delimiter == "" && rows[0].delimiter == '|' && s.split(header, '|').count() > 1 {
		err = s.unclearBars(header)
	}
	return header, err
}

// firstRows returns the rows that are not empty, by the delimiter that parts most of them.
func (s *survey) firstRows() (best []*sample) {
	most := -1
	for _, delimiter := range s.options.delimiters("|" + delimiters) {
		var rows []*sample
		score := 0
		for start := s.skipBlank(0); len(rows) <= mostTitleRows+1 && s.line(start) != nil; {
			r := s.split(start, delimiter)
			if s.awaited(r) {
				break
			}
			if rows, start = append(rows, r), s.skipBlank(r.next); r.count() > 1 && (r.open || r.fault != nil) {
				score += 2
			} else if r.count() > 1 {
				score += 2 * (r.next - r.start) // another delimiter would make several rows of these lines
			}
			if r.read > mostSampled && r.next > r.start+1 {
				break
			}
		}
		if slices.ContainsFunc(rows, func(r *sample) bool { return r.has(s.options.Column) }) {
			score++
		}
		if score > most {
			best, most = rows, score
		}
	}
	return best
}

func (s *survey) headerByName(rows []*sample) (int, error) {
	widest := rows[0]
	for i, r := range rows[:min(len(rows), mostTitleRows+1)] {
		switch named, wider := r.has(s.options.Column), len(r.names) > len(widest.names); {
		case named && (i == 0 || wider):
			return r.start, nil
		case named:
			return 0, s.unclear(widest, r)
		case wider:
			widest = r
		}
	}
	last := len(rows) - 1
	begun := last > mostTitleRows || last > 0 && len(rows[last].names) > 1 && len(rows[last].names) == len(rows[last-1].names)
	if !begun && (s.growing() || s.notText != nil || last == 0 && len(widest.names) == 1) {
		return 0, s.ending()
	}
	return 0, s.lacksColumn(widest)
}

func (s *survey) headerByLayout(rows []*sample) (int, error) {
	header, rival := 0, 0
	for i := 1; i < min(len(rows), mostTitleRows+1); i++ {
		r, below, above := rows[i], rows[i+1:], layoutAbove(rows, i)
		isData, headsFigures := r.compare(below)
		switch {
		case len(below) == 0 && above.mayBeTitles():
			// No row shows yet whether this one heads a table.
			names := !slices.ContainsFunc(r.looks(), look.isFigure)
			if s.growing() || s.notText != nil || names && above.lone && above.setOff {
				return 0, s.ending()
			} else if names {
				rival = i
			}
		case len(below) == 0 || isData || !r.fits(below[0]):
		case above.areTitles(headsFigures):
			header, rival = i, 0
		case above.mayBeTitles(), headsFigures && (above.narrower || above.setOff && !above.wider):
			rival = i
		}
	}
	r := rows[header]
	if isData, _ := r.compare(rows[header+1:]); rival > 0 {
		return 0, s.unclear(r, rows[rival])
	} else if isData {
		return 0, r.faulty(fmt.Errorf("%w: this row has a number or a date where the next has one, so it may be data; %s, or, if these are names, use %s",
			ErrUnclearHeader, s.headerlessAdvice(), s.headerAt(r)))
	}
	return r.start, nil
}

// A layout says how the rows above one row differ from it.
type layout struct {
	// narrower is true if they all are, and wider if any is.
	narrower, wider bool
	// lone is true if each has one cell.
	lone bool
	// setOff is true if an empty line stands above the row, and none below it.
	setOff bool
	// table is true if the first of them has names above the numbers or dates of the others.
	table bool
}

func layoutAbove(rows []*sample, i int) layout {
	r, width, lone := rows[i], 0, true
	for _, above := range rows[:i] {
		width, lone = max(width, len(above.names)), lone && above.values() <= 1
	}
	_, headsFigures := rows[0].compare(rows[1:i])
	return layout{
		narrower: width < len(r.names), wider: width > len(r.names), lone: lone,
		setOff: rows[i-1].next < r.start && (i+1 == len(rows) || r.next == rows[i+1].start),
		table:  headsFigures && rows[0].values() > 1,
	}
}

func (l layout) mayBeTitles() bool { return l.narrower && (l.setOff || l.lone) }

func (l layout) areTitles(aboveFigures bool) bool {
	return l.narrower && !l.table && (l.setOff || l.lone && aboveFigures)
}

// fits reports whether next has as many cells as a row below this header may have.
func (r *sample) fits(next *sample) bool {
	return (next.count() >= len(r.names) || next.fault != nil) && len(next.names) <= r.count()
}

// values counts the cells that are not blank.
func (r *sample) values() (n int) {
	for _, f := range r.names {
		n += min(1, len(f.Name))
	}
	return n
}

// compare holds each cell against the first value below it. The row isData if a figure stands
// above one of its kind, and headsFigures if anything else does.
func (r *sample) compare(below []*sample) (isData, headsFigures bool) {
	for i, f := range r.names {
		under := looksEmpty
		for j := 0; j < len(below) && under == looksEmpty; j++ {
			if i < len(below[j].names) {
				under = lookOf(below[j].names[i].Name)
			}
		}
		if own := lookOf(f.Name); under.isFigure() && own != looksEmpty {
			same := own == under || own == looksNumber && under == looksYear
			isData, headsFigures = isData || same, headsFigures || !same
		}
	}
	return isData, headsFigures
}

func (s *survey) headerAt(r *sample) string {
	return s.options.setting("header_line", strconv.Itoa(r.start+1))
}

func (s *survey) unclear(first, rival *sample) error {
	return rival.faulty(fmt.Errorf("%w: this row may be the header below a title, or data below the header in line %d; say which with %s or %s",
		ErrUnclearHeader, first.start+1, s.headerAt(rival), s.headerAt(first)))
}

func (s *survey) headerlessAdvice() string {
	if s.options.Flags {
		return "if the file has no header, add one"
	}
	return "if the file has no header, name its `columns` and set `header_line: 0`"
}

func (s *survey) lacksColumn(r *sample) error {
	o := &s.options
	return r.faulty(fmt.Errorf("%w (for another mark than commas, semicolons or tabs between the names, use %s; if the header is in another line, use %s; %s)",
		missingField(r.names, o.Column), o.setting("delimiter", "'|'"), o.setting("header_line", "N"), s.headerlessAdvice()))
}
