package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strconv"
)

// A sumRow is a last row that was found to hold totals. It is kept with the types, since a
// reader that starts further down cannot add up the rows above. The checksum of its cells
// spares another row that takes its line.
type sumRow struct {
	line     int64
	checksum uint32
}

var errSumRow = errors.New("this row lacks cells that all above it have, and its numbers are their sums, " +
	"so it is a row of totals: remove it or, if it is data, fill in those cells")

func sumRowOf(line int64, c *cells) sumRow { return sumRow{line, crc32.Checksum(c.text, castagnoli)} }

func (r sumRow) spell() string {
	if r.line == 0 {
		return ""
	}
	return fmt.Sprintf("=%d:%08x", r.line, r.checksum)
}

func cutSumRow(types []byte) (letters []byte, r sumRow) {
	letters, rest, _ := bytes.Cut(types, []byte("="))
	_, _ = fmt.Sscanf(string(rest), "%d:%x", &r.line, &r.checksum) // without one, r stays zero
	return letters, r
}

// SettleWithTotals is [Settle], and under Strict also finds a last row of totals, whatever
// its label. Only a last row of that shape costs a second pass.
func SettleWithTotals(ctx context.Context, source func() io.Reader, o Options, mostLines int64) (Types, error) {
	if o.Format != CSV || !o.Strict {
		return Settle(ctx, source(), o, mostLines)
	}
	s, err := gather(ctx, source(), o, mostLines, nil)
	if err != nil {
		return "", err
	}
	if sums := s.claimedSums(); sums != nil {
		above, err := gather(ctx, source(), o, s.lastLine-1, sums)
		if err != nil {
			return "", err
		} else if sums.hold() {
			above.sumRow, s = sumRowOf(s.lastLine, &s.last), above
		}
	}
	s.conclude()
	return s.types, nil
}

// sums tests a last row against the rows above it.
type sums struct {
	claims []claim
	// lacks are the columns in which the last row has no value, and all other rows so far have one.
	lacks []int
	// key is the column that tells rows apart: the one that the settings name, or else the first.
	key    int
	buffer []byte
}

// A claim is a number of the last row in one notation, and what its column adds up to.
type claim struct {
	column int
	in     notation
	// digits counts those that are significant.
	digits, terms    int
	total, sum, size float64
}

// claimedSums returns nil unless the last row has only numbers, after one label at most.
// A row whose label is a word such as Total needs no sums.
func (s *settler) claimedSums() *sums {
	if label, _ := s.last.totalsLabel(s.named); s.rows <= 2 || label >= 0 {
		return nil
	}
	notations := []notation{s.notation, commaNotation}
	if s.options.namesMarks() {
		notations = notations[:1]
	}
	found, labelled := &sums{}, false
	for i := range min(s.named, s.last.count()) {
		if s.options.Column != "" && resembles(s.columns[i].name, s.options.Column) {
			found.key = i
		}
		text, before := trim(s.last.cell(i)), len(found.claims)
		for _, in := range notations {
			if total, ok := found.value(in, text); ok {
				digits := bytes.Trim(bytes.ReplaceAll(found.buffer, []byte("."), nil), "-0")
				found.claims = append(found.claims, claim{column: i, in: in, total: total, digits: len(digits)})
			}
		}
		switch {
		case meansNull(text):
			found.lacks = append(found.lacks, i)
		case len(found.claims) > before:
		case labelled || before > 0 || lookOf(text) != looksWord:
			return nil
		default:
			// A label is no value where all other cells are numbers.
			if labelled = true; s.evidence[i].others <= 1 && s.evidence[i].numbers > 0 && !holdsText(s.columns[i].declared) {
				found.lacks = append(found.lacks, i)
			}
		}
	}
	if len(found.claims) == 0 || len(found.lacks) == 0 {
		return nil
	}
	return found
}

func (s *sums) value(in notation, text []byte) (value float64, ok bool) {
	if s.buffer, _, ok = in.respell(s.buffer[:0], text); !ok {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(s.buffer), 64)
	return value, err == nil
}

// add takes the table's row. One without any of the numbers, as of units, has no say.
func (s *sums) add(t *table) {
	counts := false
	for i := range s.claims {
		c := &s.claims[i]
		value, ok := s.value(c.in, t.bare(c.column))
		if counts = counts || ok; ok && value != 0 {
			c.sum, c.size, c.terms = c.sum+value, c.size+math.Abs(value), c.terms+1
		}
	}
	if counts {
		s.lacks = slices.DeleteFunc(s.lacks, func(i int) bool { return meansNull(t.bare(i)) })
	}
}

// hold reports whether each of the last row's numbers is a sum, and not by chance: a number
// that repeats one other is none, and 1, 2, 3 is common in rows that have their key.
func (s *sums) hold() bool {
	const rounding, unlikelyDigits = 1e-12, 3
	summed, telling := map[int]bool{}, false
	for _, c := range s.claims {
		equal := math.Abs(c.sum-c.total) <= rounding*c.size
		summed[c.column] = summed[c.column] || equal
		telling = telling || equal && c.terms > 1 && (c.digits >= unlikelyDigits || slices.Contains(s.lacks, s.key))
	}
	return telling && len(s.lacks) > 0 && !slices.ContainsFunc(s.claims, func(c claim) bool { return !summed[c.column] })
}
