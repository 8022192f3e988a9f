package mysql

import "github.com/reel/reel/internal/sql/sqlsource"

// SourceOptions say which rows a source reads and what records it makes of them.
type SourceOptions = sqlsource.Options

// SinkOptions say where and how a sink writes.
type SinkOptions struct {
	// Table is "orders" or "shop.orders". A missing one is created.
	Table string
	// Upsert makes a record update the row with its key, and a tombstone delete it.
	Upsert bool
	// Key names the columns of a unique index, by default the primary key. It is
	// also the primary key of a table that the sink creates.
	Key []string
	// NewFields says what a field without a column does: "fail" (the default)
	// rejects the record, "add" adds a column, and "ignore" drops the field.
	NewFields string
	// StepColumn gets each row's step number, which undo and redo need. The
	// default is _reel_step, where the table has it.
	StepColumn string
	// Round lets a column outside the key round a number or a time that has more
	// digits than it keeps. By default the record is a reject.
	Round bool
}
