package input

import (
	"bytes"
	"slices"

	"github.com/reel/reel/internal/format/jsonrow"
)

// Retyped finds the earlier readings of a CSV's rows. A column's type rests on all its
// cells, so a row's JSON may change when its file grows. The zero Retyped is empty.
type Retyped struct {
	// rows are in the order of Add, by their outlines.
	rows   map[string][][]byte
	parser jsonrow.Parser
}

// Add keeps a copy of a row's JSON.
func (r *Retyped) Add(row []byte) {
	row = bytes.Clone(row)
	if fields, err := r.parser.Object(row); err == nil {
		if r.rows == nil {
			r.rows = map[string][][]byte{}
		}
		key := outline(fields)
		r.rows[key] = append(r.rows[key], row)
	}
}

// Take removes and returns the first row that may have been made of the same cells as these
// fields. It is nil if there is none. Its Fields last until the next call.
func (r *Retyped) Take(fields []jsonrow.Field) *Row {
	key := outline(fields)
	rows := r.rows[key]
	for i, row := range rows {
		earlier, _ := r.parser.Object(row) // Add has tried it
		if slices.EqualFunc(earlier, fields, sameCell) {
			copy(rows[1:], rows[:i])
			r.rows[key] = rows[1:]
			return &Row{JSON: row, Fields: earlier}
		}
	}
	return nil
}

// outline is what all readings of a row have in common: its letters, and its digits but 0.
func outline(fields []jsonrow.Field) string {
	var kept []byte
	for _, f := range fields {
		if isNull(&f.Value) {
			continue
		}
		for _, c := range f.Text {
			if '1' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' {
				kept = append(kept, c)
			}
		}
	}
	return string(kept)
}

func isNull(v *jsonrow.Value) bool { return v.Kind == jsonrow.Null || meansNull(trim(v.Text)) }

func sameCell(a, b jsonrow.Field) bool {
	if a.Kind == jsonrow.String {
		a, b = b, a
	}
	switch {
	case !bytes.Equal(a.Name, b.Name):
		return false
	case a.Kind == jsonrow.Null:
		return isNull(&b.Value)
	case a.Kind == jsonrow.Number && b.Kind == jsonrow.String:
		return slices.ContainsFunc([]notation{{decimal: '.'}, commaNotation}, func(n notation) bool {
			number, _, ok := n.respell(nil, trim(b.Text))
			return ok && bytes.Equal(number, a.Text)
		})
	}
	return a.Kind == b.Kind && bytes.Equal(a.Text, b.Text)
}
