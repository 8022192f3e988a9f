package mysql

import (
	"time"

	"github.com/reel/reel"
)

// SourceOptions say which rows a source reads and what records it makes of them.
type SourceOptions struct {
	// Table names a table or a view, with or without its schema.
	Table string
	// Query is any SELECT, in place of Table.
	Query string
	// Setup has statements that run before each read, on its connection.
	Setup []string
	// Vars has the values of each :name in Query and Setup, which stay data. Each is
	// what encoding/json makes of it, and a slice in IN (:name) is its elements.
	Vars map[string]any
	// Cursor names the columns that order the rows. The primary key is added to
	// break ties, and is the whole cursor by default.
	Cursor []string
	// Descending reads from the highest cursor value down.
	Descending bool
	// Start is where a new pipeline begins, and After is the same without the
	// rows at it. Each has a value, as text, for each leading cursor column.
	Start, After []string
	// Repeat, in place of a cursor, reads the whole result again each interval.
	Repeat bool
	// Lag, if set, holds reading back by that long, for rows that commit late.
	Lag *time.Duration
	// Timezone is the zone of times that have none: in the cursor, Start, After
	// and Time. The default is UTC, but the cursor is held against the server's own clock.
	Timezone *time.Location
	// Tables names the tables behind a view or a query, where the server does not tell.
	Tables []string
	// Key names the columns of the record key; by default, the primary key.
	Key []string
	// Time names the column of the record time; by default, when the row was read.
	Time string
	// DecimalsAsStrings quotes decimals, for readers that would round them.
	DecimalsAsStrings bool
}

// SinkOptions say where and how a sink writes.
type SinkOptions struct {
	// Table is "orders" or "shop.orders". A missing one is created.
	// {table} and {schema} in it stand for each record's own, and an empty one is {table}.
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
	// Columns declares the types of some columns. These are never widened, and a value
	// that does not fit is a reject, also in a table that exists.
	Columns reel.Columns
	// SchemaChanges says what a change of the records' schema does: "apply" adds and widens
	// columns, and "fail" stops with the statements that would. By default NewFields decides
	// on new columns, and the sink widens only those that it has made.
	SchemaChanges string
}
