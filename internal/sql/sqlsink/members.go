package sqlsink

import (
	"bytes"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/typemap"
)

// splitMembers makes an array of a string that the schema knows for a SET of MySQL's,
// for a column of arrays. In any other string a comma may be part of the text.
func (r *Rows) splitMembers(s *reel.Schema, f *jsonrow.Field) {
	if s == nil {
		return
	}
	if from := s.Columns.Find(string(f.Name)); from == nil || !typemap.IsSet(from) {
		return
	}
	r.members = append(r.members[:0], '[')
	for member := range bytes.FieldsFuncSeq(f.Text, func(c rune) bool { return c == ',' }) {
		if len(r.members) > 1 {
			r.members = append(r.members, ',')
		}
		r.members, _ = schema.AppendText(r.members, member) // it came from JSON
	}
	r.members = append(r.members, ']')
	f.Value = jsonrow.Value{Kind: jsonrow.Array, Raw: r.members, Text: r.members}
}
