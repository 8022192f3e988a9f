package input

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

const (
	// Of two delimiters that make as many columns, the earlier is less likely to be part of a name.
	delimiters = "\t;,"

	mostTitleRows = 20
)

func (o *Options) skippedTitle(header int64) string {
	return fmt.Sprintf("skipped what stands above the header, which is in line %d; %s names another", header, o.setting("header_line", "N"))
}

type column struct {
	name  []byte
	label []byte // `"name":`
	// unnamed columns are left out of the rows in which they are empty.
	unnamed bool
	// kind is that of the column's first value.
	kind jsonrow.Kind
}

// A title is a row that was passed over in the search for the header.
type title struct {
	line      int64
	delimiter byte
	// width leaves out the blank cells at the end, and cells counts them.
	width, cells int
	cause        error
}

// heads reports whether row could be data under a header such as above.
func (above title) heads(row title) bool {
	return row.delimiter == above.delimiter && row.width <= above.width && above.width <= row.cells
}

// readHeader takes the row that starts with line as the header, or as a title.
// The search ends where a table has begun, since a cell of its data may well
// spell the Column.
func (t *table) readHeader(line []byte) error {
	row := title{line: t.lines.at.Line}
	if row.line < t.options.HeaderLine {
		return nil
	}
	split, err := t.splitHeader(line)
	if err != nil {
		return err
	} else if split.filled() == 0 {
		return nil
	}
	row.delimiter, row.width, row.cells = split.delimiter, split.filled(), split.count()
	row.cause = t.lacksColumn(namesOf(split))
	if slices.ContainsFunc(t.titles, func(above title) bool {
		// Titles of one cell, or padded ones, fit each other without being a table.
		return above.heads(row) && (row.cause == nil || above.width > 1 && above.width == above.cells)
	}) {
		return t.missingHeader()
	}
	if row.cause == nil {
		if len(t.titles) > 0 {
			t.warn(doubtTitle, t.titles[0].line, "%s", t.options.skippedTitle(row.line))
		}
		t.headerLine = row.line
		return t.setHeader(split)
	}
	if t.titles = append(t.titles, row); t.options.HeaderLine > 0 || len(t.titles) > mostTitleRows {
		return t.missingHeader()
	}
	return nil
}

// splitHeader tries each delimiter, and keeps the one that makes most columns,
// if possible with the column that is asked for.
func (t *table) splitHeader(line []byte) (*cells, error) {
	var best *cells
	var bestWidth int
	var bestFits bool
	var trying []*cells
	for _, delimiter := range t.options.delimiters() {
		trying = append(trying, &cells{delimiter: delimiter})
	}
	for {
		trying = slices.DeleteFunc(trying, func(c *cells) bool { return c.add(line) != nil })
		trying = slices.DeleteFunc(trying, func(c *cells) bool {
			if c.open {
				return false
			}
			fits := c.filled() <= limit.Fields && t.lacksColumn(namesOf(c)) == nil
			if best == nil || fits && !bestFits || fits == bestFits && c.count() > bestWidth {
				best, bestWidth, bestFits = c, c.count(), fits
			}
			return true
		})
		// A name may hold a line break, which only the right delimiter sees as quoted.
		trying = slices.DeleteFunc(trying, func(c *cells) bool { return bestFits && c.count() < bestWidth })
		if len(trying) == 0 {
			break
		}
		var err error
		if line, err = t.continuation(trying[0]); err != nil {
			return nil, err
		}
	}
	switch {
	case best == nil:
		return nil, errAfterQuote
	case best.filled() > limit.Fields:
		return nil, errWideRow
	case best.count() == 1 && t.options.Delimiter == "":
		best.delimiter = ','
	}
	return best, nil
}

func namesOf(c *cells) []jsonrow.Field {
	names := make([]jsonrow.Field, c.filled())
	for i := range names {
		names[i].Name = bytes.TrimSpace(c.cell(i))
	}
	return names
}

func (t *table) lacksColumn(names []jsonrow.Field) error {
	if t.options.Column == "" || slices.ContainsFunc(names, func(f jsonrow.Field) bool { return resembles(f.Name, t.options.Column) }) {
		return nil
	}
	return missingField(names, t.options.Column)
}

// missingHeader blames the row that is most like a header, if rows were read and none was one.
func (t *table) missingHeader() error {
	if t.columns != nil || len(t.titles) == 0 {
		return nil
	}
	widest := slices.MaxFunc(t.titles, func(a, b title) int { return a.width - b.width })
	return &LineError{Line: widest.line, Err: fmt.Errorf("%w (a CSV file starts with a header, with commas, semicolons or tabs between the names; for another mark, use %s; if the header is in another line, use %s)",
		widest.cause, t.options.setting("delimiter", "'|'"), t.options.setting("header_line", "N"))}
}

func (t *table) setHeader(split *cells) error {
	if split.count() == 1 && t.options.Delimiter == "" && bytes.Contains(split.text, []byte("|")) {
		return fmt.Errorf("the header may be one name or several: say which with %s or %s",
			t.options.setting("delimiter", "','"), t.options.setting("delimiter", "'|'"))
	}
	places := map[string]int{}
	for i, field := range namesOf(split) {
		c := column{name: field.Name, unnamed: len(field.Name) == 0}
		t.padded = t.padded || !split.bounds[i].quoted && len(c.name) < len(split.cell(i))
		if c.unnamed {
			c.name = fmt.Appendf(nil, "column_%d", i+1)
		}
		if earlier, taken := places[string(c.name)]; taken {
			return fmt.Errorf("columns %d and %d are both named %.60q: give each its own name", earlier+1, i+1, c.name)
		}
		places[string(c.name)] = i
		c.label = append(appendString(nil, c.name), ':')
		t.columns = append(t.columns, c)
	}
	t.cells.delimiter = split.delimiter
	return nil
}

// appendString quotes text, which lines has found to be UTF-8.
func appendString(dst, text []byte) []byte {
	var escapes byte
	for _, c := range text {
		escapes |= escaped[c]
	}
	if escapes == 0 {
		return append(append(append(dst, '"'), text...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

var escaped = func() (table [256]byte) {
	for c := range ' ' {
		table[c] = 1
	}
	table['"'], table['\\'] = 1, 1
	return table
}()
