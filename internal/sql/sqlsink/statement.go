package sqlsink

import (
	"fmt"
	"hash/maphash"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// Bounds of one statement, apart from a single row that is larger.
const (
	StatementRows  = 1000
	StatementBytes = 1 << 20
	deleteRows     = 200 // planners slow down on a longer chain of ORs
)

// Statements writes rows as SQL with the values in it, which has no limit on
// parameters and needs no prepared statement.
type Statements struct {
	// Insert returns what stands before and after the rows of an INSERT. For a
	// shape without columns the two make the whole statement.
	Insert func(t *Target, s *Shape) (head, tail string)
	// Literal appends a value that is not NULL.
	Literal func(dst []byte, c *Column, text []byte) []byte
	// DistinctKeys keeps two rows with one key out of the same upsert.
	DistinctKeys bool
	// Limit, if set, is the size of the largest statement that the server takes.
	// A row that is too large for it is rejected.
	Limit int

	// Indexes lists the rows of the last statement.
	Indexes []int

	keys   map[uint64]bool
	hasher maphash.Hash
}

// Append adds one statement for up to most rows of the present run, and moves
// past them. It adds nothing if it rejects the only row. If wrap is set, each
// inserted row's first value goes between it and a closing parenthesis, and its
// %d becomes the row's place in the statement.
func (s *Statements) Append(dst []byte, rows *Rows, most int, wrap string) []byte {
	shape, start := rows.Shape, len(dst)
	switch {
	case shape.head != "":
	case shape.Delete && len(shape.Columns) == 0:
		shape.head = "DELETE FROM " + rows.Target.Quoted // TRUNCATE would commit on MySQL, and lock readers out elsewhere
	case shape.Delete:
		shape.head = "DELETE FROM " + rows.Target.Quoted + " WHERE "
	default:
		shape.head, shape.tail = s.Insert(rows.Target, shape)
	}
	separator := ","
	if len(shape.Columns) == 0 {
		most = 1
	} else if shape.Delete {
		separator, most = " OR ", min(most, deleteRows)
	}
	s.Indexes = s.Indexes[:0]
	clear(s.keys)
	dst = append(dst, shape.head...)
	for ; rows.Shape == shape && len(s.Indexes) < most && len(dst)-start < StatementBytes && !s.repeatsKey(rows); rows.Next() {
		before := len(dst)
		if len(s.Indexes) > 0 {
			dst = append(dst, separator...)
		}
		dst = s.appendRow(dst, rows, wrap)
		if size := len(dst) - start + len(shape.tail); s.Limit > 0 && size > s.Limit {
			if len(s.Indexes) > 0 {
				dst = dst[:before]
				break
			}
			rows.Reject(rows.Index, "", fmt.Errorf("the row takes %d bytes and the server accepts %d: raise max_allowed_packet", size, s.Limit))
			rows.Next()
			return dst[:start]
		}
		s.Indexes = append(s.Indexes, rows.Index)
	}
	return append(dst, shape.tail...)
}

func (s *Statements) appendRow(dst []byte, rows *Rows, wrap string) []byte {
	if len(rows.Cells) == 0 {
		return dst
	}
	dst = append(dst, '(')
	for i, c := range rows.Shape.Columns {
		wrapped := i == 0 && wrap != "" && !rows.Shape.Delete
		switch {
		case wrapped:
			dst = fmt.Appendf(dst, wrap, len(s.Indexes))
		case i > 0 && rows.Shape.Delete:
			dst = append(dst, " AND "...)
		case i > 0:
			dst = append(dst, ',')
		}
		if rows.Shape.Delete {
			dst = append(append(dst, c.Quoted...), " = "...)
		}
		if cell := &rows.Cells[i]; cell.Kind == jsonrow.Null {
			dst = append(dst, "NULL"...)
		} else {
			dst = s.Literal(dst, c, cell.Text)
		}
		if wrapped {
			dst = append(dst, ')')
		}
	}
	return append(dst, ')')
}

// repeatsKey goes by the key's text. A wrong yes costs a statement, and a wrong
// no (keys equal only to the server) makes the server refuse, which leads to FindRejects.
func (s *Statements) repeatsKey(rows *Rows) bool {
	if !s.DistinctKeys || !rows.Target.Upsert || rows.Shape.Delete {
		return false
	}
	if s.keys == nil {
		s.keys = map[uint64]bool{}
	}
	s.hasher.Reset()
	for i, c := range rows.Shape.Columns {
		if c.IsKey {
			_, _ = s.hasher.Write(rows.Cells[i].Text) // never fails
			_ = s.hasher.WriteByte(0)
		}
	}
	key := s.hasher.Sum64()
	repeated := s.keys[key]
	s.keys[key] = true
	return repeated
}

// Respells reports whether an upsert writes this key column again, because the
// row that it finds may spell the key in another way, as "ann" for "Ann".
func (c *Column) Respells() bool {
	return schema.IsText(c.Type) && (c.System != "postgres" || c.Base == "citext")
}

// OnConflict returns the standard clause that makes an INSERT of this shape an
// upsert, if the target wants one.
func OnConflict(t *Target, s *Shape) string {
	if !t.Upsert {
		return ""
	}
	clause, separator := " ON CONFLICT ("+Names(t.Key)+") DO ", "UPDATE SET "
	for _, c := range s.Columns {
		if (!c.IsKey || c.Respells()) && !c.IdentityAlways {
			clause += separator + c.Quoted + " = excluded." + c.Quoted
			separator = ", "
		}
	}
	if separator != ", " {
		clause += "NOTHING"
	}
	return clause
}
