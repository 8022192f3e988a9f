package reel

import (
	"errors"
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

// Validate reports whether the record's key, value and old row contradict its Op.
func (r *Record) Validate() error {
	switch {
	case r.Op > OpTruncate:
		return fmt.Errorf("%s is no operation", r.Op)
	case r.Before != nil && r.Op != OpUpdate && r.Op != OpDelete:
		return errors.New(`only an update or a delete has an old row: remove "before", or set "op"`)
	case r.Op == OpTruncate && (r.Key != nil || r.Value != nil):
		return errors.New(`a truncate has neither key nor value: set both to null, or change "op"`)
	case r.Op == OpDelete && r.Value != nil:
		return errors.New(`a delete has no value: set "value" to null, or change "op"`)
	case r.Op == OpDelete && r.Key == nil && r.Before == nil:
		return errors.New(`a delete must say which row is gone: give it "key" or "before"`)
	case r.Op != 0 && r.Op < OpDelete && r.Value == nil:
		return fmt.Errorf(`a record whose op is %s has the whole row as its value: give it "value", or set "op" to "delete"`, r.Op)
	}
	return nil
}

// An Op is what happened to a row. The zero Op is that of a plain record.
type Op uint8

// The operations. A changed key is a delete and an insert.
const (
	OpRead     Op = iota + 1 // a row as a snapshot found it
	OpInsert                 // a new row
	OpUpdate                 // Value is the whole row afterwards
	OpDelete                 // it has a Key, or else Before, and no Value, so it is also a tombstone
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

// longestKey bounds a key or a table's name in a message.
const longestKey = 80

// place tells a record from the others of its step. It leaves out the table and the
// operation, which a reject that an earlier release kept does not have.
func (r *Record) place() string {
	name := "partition " + r.Partition
	if r.Offset != NoOffset {
		name += ", offset " + strconv.FormatInt(r.Offset, 10)
	}
	if len(r.Key) > 0 {
		name += ", key " + strconv.Quote(string(r.Key[:min(len(r.Key), longestKey)]))
	}
	return name
}

// origin names the record in a message, so that its owner can look it up.
func (r *Record) origin() string {
	name := r.place()
	if table := r.Table(); table != "" && table != r.Partition {
		name += fmt.Sprintf(", table %.*q", longestKey, table)
	}
	if r.Op != 0 {
		name += ", op " + r.Op.String()
	}
	return name
}
