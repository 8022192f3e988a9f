package sqlsink

import (
	"context"
	"database/sql"
	"errors"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A Dialect is the part of a sink that differs between servers. Each sink has
// its own, and calls it from one goroutine at a time.
type Dialect interface {
	Routes
	Alterer

	// Session returns statements, possibly empty, that give a connection the
	// settings the sink needs, and that put the owner's settings back.
	Session() (enter, leave string)
	// Begin returns the statement that opens a transaction about the step m. If
	// settling, another process may be holding that step's marker.
	Begin(m reel.Mark, settling bool) string
	// InsertIfAbsent rewrites an INSERT so that a taken key makes it insert nothing.
	InsertIfAbsent(insert string) string

	// Locate says where a table goes whose name has no schema.
	Locate(ctx context.Context, conn *sql.Conn) (database, schema string, err error)
	// Inspect fails if the table's changes cannot commit together with a marker.
	Inspect(ctx context.Context, conn *sql.Conn, t *sqldb.Table) error
	// References returns a query for the foreign keys onto a table that delete or
	// change rows on a delete. It gives a row for each column, key after key: the referring
	// table's schema and name, the key's name, its action, whether it refers from the table
	// itself, the column's place from 1, and the referring and the referred column.
	References(t *Target) (query string, args []any)
	// CheckName says why a new table or column cannot have this name, if so.
	CheckName(name string, ofColumn bool) error
	// ColumnTypes spells the types of new columns, whose Key is their place in the
	// primary key. Beside them are those that the table has already, if any.
	ColumnTypes(columns, beside reel.Columns) []string
	// CreateTable returns the DDL of a table, which may index the step column
	// unless that is empty. Names and definitions are ready for a statement.
	CreateTable(name sqldb.TableName, definitions []string, stepColumn string) []string
	// CreateMarkers returns the DDL of reel_commits.
	CreateMarkers(name sqldb.TableName) []string
	// Define runs a statement that makes a table or a column. It fails with a
	// Refused error if the table has no room for the columns.
	Define(ctx context.Context, conn *sql.Conn, ddl string) error
	// Converter returns what turns JSON into the text that Load and FindRejects send.
	Converter(c *sqldb.Column) schema.Converter

	// Counters returns those of a table that exists.
	Counters(ctx context.Context, conn *sql.Conn, t *Target) ([]Counter, error)
	// Advance makes a sequence give only numbers past this one. It never moves it back.
	Advance(ctx context.Context, conn *sql.Conn, c *Counter, past int64) error
	// Exhausted says what to do if the counter has run out, given the error of a
	// row that drew on it. Otherwise it returns "".
	Exhausted(ctx context.Context, conn *sql.Conn, t *Target, c *Counter, cause error) (advice string, err error)

	// Load applies all the rows in order, as fast as it can. It may fail with a
	// Refused error, without saying which row is at fault.
	Load(ctx context.Context, conn *sql.Conn, runs Runs) error
	// FindRejects applies the rows of a run in order, and rejects each one that the server refuses.
	FindRejects(ctx context.Context, conn *sql.Conn, rows *Rows) error
	// Fault classifies an error.
	Fault(err error) Fault
}

// A Fault is a kind of error.
type Fault int

// The faults that a sink acts on.
const (
	Other   Fault = iota
	Refused       // the data is at fault, never the state of the server
	Locked        // a lock timed out, or a deadlock was broken
	Taken         // something that is no table has the name of one to create
)

// ErrAltered is how Load says that the server dropped or changed something
// without raising an error. It counts as Refused.
var ErrAltered = errors.New("the server did not store the rows as they were sent")
