package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"
	"unicode"
)

// A columnType says how all the cells of a CSV's column are read. Ledgers store these letters.
type columnType byte

const (
	// untyped columns have had no value yet. The first one gives them their type.
	untyped    columnType = '-'
	textColumn columnType = 't'
	// wordColumn is text in which Total is a value like any other.
	wordColumn columnType = 'w'
	// plainNumbers are in the settings' notation, and have no [unsure] trait without a fraction.
	plainNumbers columnType = 'n'
	// signedNumbers may have a plus or spaces too, but have not shown what a comma means.
	signedNumbers columnType = 's'
	// groupedNumbers may have any trait, and so may commaNumbers, whose decimal mark is a comma.
	groupedNumbers columnType = 'g'
	commaNumbers   columnType = 'c'
)

func (c columnType) isNumber() bool {
	return c == plainNumbers || c == signedNumbers || c == groupedNumbers || c == commaNumbers
}

// takes reports whether a number with these traits is surely one in such a column.
func (c columnType) takes(has traits) bool {
	switch c {
	case plainNumbers:
		return has&unsure == 0 || has&hasFraction != 0
	case signedNumbers:
		return has&hasGroups == 0 || has&hasFraction != 0
	default:
		return true
	}
}

// Types has a letter for each column of a CSV, in upper case if the column asks about 1.000,
// then any [sumRow], a slash, and a checksum of the settings that all this rests on.
// It is a stored format. JSON Lines has the empty Types.
type Types string

// HoldUnder reports whether the types were settled with these options, as [Survey] gave
// them. None are settled while no column has had a value.
func (t Types) HoldUnder(o Options) bool {
	letters, found := strings.CutSuffix(string(t), o.typesSuffix())
	return found && strings.Trim(letters, string(untyped)) != ""
}

func (o *Options) typesSuffix() string {
	settings := fmt.Appendf(nil, "%d %q %q %q", o.HeaderLine, o.Delimiter, o.Decimal, o.Thousands)
	for i := range o.Columns {
		if c := &o.Columns[i]; holdsNumbers(c) || o.HeaderLine == NoHeader {
			settings = fmt.Appendf(settings, " %q %t", c.Name, holdsNumbers(c))
		}
	}
	return fmt.Sprintf("/%08x", crc32.Checksum(settings, castagnoli))
}

func (t *table) spellTypes() {
	letters := make([]byte, len(t.columns))
	for i := range t.columns {
		if letters[i] = byte(t.columns[i].holds); t.columns[i].asks {
			letters[i] = byte(unicode.ToUpper(rune(letters[i])))
		}
	}
	t.types = Types(string(letters) + t.sumRow.spell() + t.options.typesSuffix())
}

// AllLines is for [Settle].
const AllLines = math.MaxInt64

// Settle finds the types of a CSV's columns in so many lines of it. It takes the options
// that [Survey] gave. It passes over bad rows and ends at any other fault in the text,
// since a Reader will report those. So it fails only if the source or ctx does.
func Settle(ctx context.Context, source io.Reader, o Options, mostLines int64) (Types, error) {
	if o.Format != CSV {
		return "", nil
	}
	s, err := gather(ctx, source, o, mostLines, nil)
	if err != nil {
		return "", err
	}
	s.conclude()
	return s.types, nil
}

// gather reads the rows for their evidence. Given sums, it adds them up too, and ends once those are ruled out.
func gather(ctx context.Context, source io.Reader, o Options, mostLines int64, sums *sums) (*settler, error) {
	watched := &watched{ctx: ctx, from: source}
	o.Types = ""
	r := NewReader(watched, o)
	s := &settler{table: &r.table, label: -1, last: cells{delimiter: r.table.cells.delimiter}, sums: sums}
	for r.lines.unsummed = true; r.lines.at.Line < mostLines && (sums == nil || len(sums.lacks) > 0); {
		line, err := r.lines.pass()
		if err != nil || s.read(line) != nil {
			break
		}
	}
	if err := watched.err; err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrNotYet) {
		return nil, err
	}
	return s, nil
}

// watched tells a source's errors from those in its text.
type watched struct {
	ctx  context.Context
	from io.Reader
	err  error
}

func (w *watched) Read(p []byte) (n int, _ error) {
	if w.err = w.ctx.Err(); w.err == nil {
		n, w.err = w.from.Read(p)
	}
	return n, w.err
}

// A settler gathers the evidence of a table's rows.
type settler struct {
	*table
	evidence []evidence
	rows     int
	// first is the first row, which waits for the end since it may hold units.
	first     [][]byte
	firstLine int64
	units     bool
	// label is the place of the label if the last row was a full one like a row of totals, or else -1.
	label int
	// last is the last row so far.
	last     cells
	lastLine int64
	sums     *sums
}

// countedRows is how far a column of text is still looked at, to tell whether it is mostly numbers.
const countedRows = 1000

func (s *settler) read(line []byte) error {
	number := s.lines.at.Line
	line = withoutMark(line)
	if s.columns == nil {
		return s.readHeader(line)
	} else if len(trim(line)) == 0 {
		return nil
	} else if _, err := s.split(line); err != nil {
		return err
	} else if s.cells.fault != nil || s.isEmpty() || s.repeatsHeader() || s.checkWidth(number) != nil {
		return nil
	}
	if s.evidence == nil {
		s.evidence = make([]evidence, len(s.columns))
	}
	if s.label >= 0 {
		s.evidence[s.label].hasTotal, s.label = true, -1
	}
	label, full := s.cells.totalsLabel(s.named)
	if full {
		s.label = label
	}
	if s.rows++; s.rows == 2 {
		s.units = mayBeUnits(s.first, s.cells.looks())
	}
	for i := range min(len(s.columns), s.cells.count()) {
		e := &s.evidence[i]
		if s.rows > countedRows && e.isText() {
			continue
		}
		switch text := s.bare(i); {
		case s.rows == 1 && label < 0:
			s.first, s.firstLine = append(s.first, bytes.Clone(text)), number
		case e.isPlain(text, s.notation):
			e.numbers++
		case text != nil && i != label:
			s.weigh(e, &s.columns[i], text, number, label >= 0)
		}
	}
	if s.sums != nil && label < 0 {
		s.sums.add(s.table)
	}
	s.cells, s.last, s.lastLine = s.last, s.cells, number
	return nil
}

func (s *settler) conclude() {
	if s.evidence == nil {
		s.evidence = make([]evidence, len(s.columns))
	}
	contradicted := false
	for i, text := range s.first {
		contradicted = contradicted || !meansNull(text) && s.typeOf(&s.evidence[i], &s.columns[i]).isNumber()
	}
	// Left out here, a row of units contradicts its columns when it is read.
	for i := 0; i < len(s.first) && (!s.units || !contradicted); i++ {
		if s.first[i] != nil {
			s.weigh(&s.evidence[i], &s.columns[i], s.first[i], s.firstLine, false)
		}
	}
	marks := s.marks()
	for i := range s.columns {
		c, e := &s.columns[i], &s.evidence[i]
		if c.holds, c.asks = s.typeAmong(marks, e, c); c.holds.isNumber() {
			continue
		} else if e.hasTotal {
			c.holds = wordColumn
		}
		if c.declared == nil && e.readsEitherWay(e.comma) && e.point != nil {
			s.warn(doubtText, e.pointLine, "with %.40q, column %.60q is text throughout: %s", e.point, c.name, s.options.pointAdvice())
		} else if c.declared == nil && e.doubt != nil && (e.numbers >= e.others || amountLike.Match(e.doubt)) {
			s.warn(doubtText, e.doubtLine, "with %.40q, column %.60q is text throughout: %s", e.doubt, c.name, s.numberAdvice(e.doubt, c))
		}
	}
	s.spellTypes()
}
