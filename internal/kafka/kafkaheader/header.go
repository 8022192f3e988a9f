// Package kafkaheader is how a record's schema, table, operation and old row travel
// through a topic: in reserved headers, beside a key and a value that stay as they are.
//
// Every name and form in it is stored: see docs/contributing/stored-formats.md.
// It needs no Kafka client.
package kafkaheader

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel"
)

// The reserved headers. A record has each at most once, and only if it has something to say.
const (
	Schema = "reel-schema" // a [Reference]
	Table  = "reel-table"  // see [FormatTable]
	Op     = "reel-op"     // the name of a [reel.Op]
	Before = "reel-before" // the old row
)

// Names returns the reserved headers.
func Names() []string { return []string{Schema, Table, Op, Before} }

// IsReserved reports whether a header is reel's own.
func IsReserved(name string) bool {
	return name == Schema || name == Table || name == Op || name == Before
}

// Values are those of one record's reserved headers. They are nil where it has none.
type Values struct {
	Schema, Table, Op, Before []byte
	// Err is set if a reserved header comes twice or has no value.
	Err error
}

// Take keeps a header if it is reserved, and reports whether it is.
func (v *Values) Take(name string, value []byte) bool {
	var place *[]byte
	switch name {
	case Schema:
		place = &v.Schema
	case Table:
		place = &v.Table
	case Op:
		place = &v.Op
	case Before:
		place = &v.Before
	default:
		return false
	}
	if *place != nil {
		v.Err = malformed(name, errors.New("it comes twice"))
	} else if value == nil || len(value) == 0 && name != Before {
		v.Err = malformed(name, errors.New("it is empty"))
	}
	*place = value
	return true
}

func malformed(name string, cause error) error {
	return fmt.Errorf("the header %s, which is reserved for reel, is malformed: %w; have the record's producer leave it out", name, cause)
}

// ParseOp reads the header [Op] of a record with the given value. A row that another
// program has made a tombstone of, as a filter on a table does, is a delete.
func ParseOp(header, value []byte) (reel.Op, error) {
	op, err := reel.ParseOp(string(header))
	if err == nil && op == reel.OpDelete && value != nil {
		err = errors.New("it says delete, and the record has a value")
	}
	if err != nil {
		return 0, malformed(Op, err)
	}
	if value == nil && op != reel.OpTruncate {
		op = reel.OpDelete
	}
	return op, nil
}

// longestTable bounds the header [Table], in bytes.
const longestTable = 2048

var nameEscapes = strings.NewReplacer("%", "%25", ".", "%2E")

// FormatTable returns the header [Table] for a schema, or nil if that names nothing:
// "table" or "namespace.table", with each dot and percent sign in a name percent-encoded.
func FormatTable(s *reel.Schema) ([]byte, error) {
	if s == nil || s.Table == "" && s.Namespace == "" {
		return nil, nil
	}
	text := nameEscapes.Replace(s.Table)
	if s.Namespace != "" {
		text = nameEscapes.Replace(s.Namespace) + "." + text
	}
	if len(text) > longestTable || !utf8.ValidString(text) {
		return nil, fmt.Errorf("the name of its table, %.80q, is not UTF-8 of at most %d bytes: set .table in a record transform", text, longestTable)
	}
	return []byte(text), nil
}

// ParseTable is the inverse of [FormatTable].
func ParseTable(header []byte) (namespace, table string, _ error) {
	if len(header) > longestTable {
		return "", "", malformed(Table, fmt.Errorf("it has more than %d bytes", longestTable))
	}
	first, last, qualified := strings.Cut(string(header), ".")
	if !qualified {
		first, last = "", first
	}
	namespace, errFirst := url.PathUnescape(first)
	table, errLast := url.PathUnescape(last)
	if errFirst != nil || errLast != nil || strings.Contains(last, ".") || !utf8.ValidString(namespace) || !utf8.ValidString(table) {
		return "", "", malformed(Table, fmt.Errorf("%.80q is neither TABLE nor SCHEMA.TABLE", header))
	}
	return namespace, table, nil
}
