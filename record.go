package reel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Record is one row or message. A row's Value is one JSON object; a Kafka
// record's bytes pass untouched. A nil Key or Value is absent, which differs
// from an empty one: a nil Value is a tombstone.
type Record struct {
	Key, Value []byte
	Time       time.Time
	Headers    []Header
	// Partition and Offset say where the source holds the record. Offset is a
	// Kafka offset, a row's cursor if that is one integer, or else NoOffset.
	Partition string
	Offset    int64
	// Op says what happened to the row, if the record is a change.
	Op Op
	// Before is the old row of an update or a delete, where the source gives it whole.
	Before []byte
	// Schema names the row's table and types. It is nil if neither is known.
	Schema *Schema
}

// Table returns the name of the record's table, or "".
func (r *Record) Table() string {
	if r.Schema == nil {
		return ""
	}
	return r.Schema.Table
}

// An Op is what happened to a row. The zero Op is that of a plain record.
type Op uint8

// The operations. A changed key is a delete and an insert.
const (
	OpRead     Op = iota + 1 // a row as a snapshot found it
	OpInsert                 // a new row
	OpUpdate                 // Value is the whole row afterwards
	OpDelete                 // it has a Key and no Value, so it is also a tombstone
	OpTruncate               // every row of the table is gone; it has neither Key nor Value
)

var opNames = []string{"", "read", "insert", "update", "delete", "truncate"}

// String returns the name that the operation has in record form, which is empty for the zero Op.
func (op Op) String() string {
	if int(op) >= len(opNames) {
		return "op " + strconv.Itoa(int(op))
	}
	return opNames[op]
}

// ParseOp is the inverse of [Op.String].
func ParseOp(name string) (Op, error) {
	op := slices.Index(opNames, name)
	if op < 0 {
		return 0, fmt.Errorf("%.40q is no operation: use one of %s", strings.Clone(name), strings.Join(opNames[1:], ", "))
	}
	return Op(op), nil
}

// NoOffset is the Offset of a record whose position is not an integer.
const NoOffset = -1

// A Header is a named value that travels beside a record.
type Header struct {
	Key   string
	Value []byte
}

// size counts the bytes that the record holds.
func (r *Record) size() int {
	size := len(r.Key) + len(r.Value) + len(r.Before)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// origin names the record in a message, so that its owner can look it up.
func (r *Record) origin() string {
	const longestKey = 80
	name := "partition " + r.Partition
	if r.Offset != NoOffset {
		name += ", offset " + strconv.FormatInt(r.Offset, 10)
	}
	if len(r.Key) > 0 {
		name += ", key " + strconv.Quote(string(r.Key[:min(len(r.Key), longestKey)]))
	}
	return name
}
