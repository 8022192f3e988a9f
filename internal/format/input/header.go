package input

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

type column struct {
	// heading is what the header has. If it is empty, the column is left out of the rows in which it is.
	heading []byte
	name    []byte
	label   []byte // `"name":`
	// declared is nil unless the setting columns has it.
	declared *reel.Column
	holds    columnType
	// asks is set for numbers whose point may part thousands, so that 1.000 has no value.
	asks bool
	// usual is the kind of a cell that can be taken as it is written, or zero.
	usual jsonrow.Kind
}

// readHeader takes the columns from the row that starts with line, unless it stands above the header.
func (t *table) readHeader(line []byte) error {
	if t.lines.at.Line < t.options.HeaderLine {
		return nil
	} else if _, err := t.split(line); err != nil {
		return err
	}
	switch c := &t.cells; {
	case c.fault != nil:
		return c.fault
	case c.filled() > limit.Fields:
		return errWideRow
	case c.filled() == 0:
		return nil
	}
	headings := make([][]byte, min(t.cells.count(), limit.Fields))
	for i := range headings {
		headings[i] = bytes.Clone(trim(t.cells.cell(i)))
		t.padded = t.padded || i < t.cells.filled() && !t.cells.bounds[i].quoted && len(headings[i]) < len(t.cells.cell(i))
	}
	names := namesFor(headings)
	for _, c := range t.options.Columns {
		if !slices.ContainsFunc(names, func(f jsonrow.Field) bool { return string(f.Name) == c.Name }) {
			return fmt.Errorf("columns: %w", missingField(names, c.Name))
		}
	}
	t.setColumns(headings, names)
	return nil
}

// nameByDeclaration is for a table without a header.
func (t *table) nameByDeclaration() {
	var headings [][]byte
	for _, c := range t.options.Columns {
		headings = append(headings, []byte(c.Name))
	}
	t.setColumns(headings, namesFor(headings))
}

func (t *table) setColumns(headings [][]byte, names []jsonrow.Field) {
	t.columns = make([]column, len(headings))
	letters, _, _ := bytes.Cut([]byte(t.options.Types), []byte("/"))
	letters, t.sumRow = cutSumRow(letters)
	for i, heading := range headings {
		c, holds := &t.columns[i], untyped
		c.heading, c.name, c.declared = heading, names[i].Name, t.options.Columns.Find(string(names[i].Name))
		c.label = append(appendString(nil, c.name), ':')
		if len(heading) > 0 {
			t.named = i + 1
		}
		if i < len(letters) {
			letter := rune(letters[i])
			holds, c.asks = columnType(unicode.ToLower(letter)), unicode.IsUpper(letter)
		}
		t.setType(c, holds)
	}
	t.spellTypes()
}

// namesFor gives each column a name of its own: column_3 for one without, and Cur._2 for
// the second Cur. A name that the header has is never made up for another column.
func namesFor(headings [][]byte) []jsonrow.Field {
	names, taken, uses := make([]jsonrow.Field, len(headings)), map[string]bool{}, map[string]int{}
	for _, heading := range headings {
		taken[string(heading)] = true
	}
	for i, heading := range headings {
		stem := string(heading)
		if stem == "" {
			stem = fmt.Sprint("column_", i+1)
		}
		name := stem
		for own := len(heading) > 0 && uses[stem] == 0; !own && taken[name]; {
			uses[stem] = max(uses[stem], 1) + 1
			name = fmt.Sprint(stem, "_", uses[stem])
		}
		names[i].Name, taken[name] = []byte(name), true
		if len(heading) > 0 {
			uses[stem] = max(uses[stem], 1)
		} else {
			delete(uses, stem)
		}
	}
	return names
}
