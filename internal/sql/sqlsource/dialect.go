// Package sqlsource reads a SQL table in the order of a cursor. Each connector
// gives it a [Dialect]; paging, positions and the shape of records exist here, once.
package sqlsource

import (
	"context"
	"database/sql"
	"regexp"

	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A Dialect is what reading needs to know about a kind of server.
type Dialect struct {
	*sqldb.Dialect
	// RowValues is true if the server seeks an index for (a, b) > (x, y), and
	// false if it needs a > x OR (a = x AND b > y).
	RowValues bool
	// OneWriter is true if transactions commit in the order in which they write.
	OneWriter bool
	// TimesAsText is true if the server compares times by their spelling.
	TimesAsText bool
	// SortReach is how many bytes of a value the server is sure to sort by, or 0 for all.
	SortReach int
	// Syntax is that of a user's query and setup.
	Syntax Syntax
	// Explain turns a statement into its plan, where Sorting matches a cell that tells of a sort.
	Explain string
	Sorting *regexp.Regexp
	// DescribeQuery fills in t's Columns and Database for a subquery with its alias.
	DescribeQuery func(ctx context.Context, conn *sql.Conn, relation string, t *sqldb.Table) error
	// Isolate runs work that starts with a user's setup, and lets no later user of the pool see what that did.
	Isolate func(ctx context.Context, conn *sql.Conn, work func() error) error
	// AfterSetup, if set, is a statement that puts back the settings that reading needs.
	AfterSetup string
	// Grant, if set, returns the statement that mends a denial, or "" for any other error.
	Grant func(ctx context.Context, conn *sql.Conn, denial error, table sqldb.TableName) string
	// Fence finds out how to wait for the writers of a subject. It changes nothing.
	Fence func(ctx context.Context, s *Subject) (*Fence, error)
	// Lineage asks about the column behind a cursor. It changes nothing.
	Lineage func(ctx context.Context, conn *sql.Conn, b Base) (Lineage, error)
	// Field says how to read a column, which statements call ref.
	Field func(c *sqldb.Column, ref string, o Options) Field
	// Literal writes out a value that a Field's Operand binds, if any does.
	Literal func(value any) string
	// Session pins the settings of a connection while it is in use.
	Session sqldb.Session
	// Query runs one statement as a read-only transaction, and calls visit with each
	// row's cells, which last until visit returns. A nil cell is NULL. If visit
	// fails, Query returns that error without fetching the rest.
	Query func(ctx context.Context, conn *sql.Conn, s *Statement, visit func(cells [][]byte) error) error
}

// A Field says how to read one column and, if it is in the cursor, how to page by it.
type Field struct {
	// Select is the expression for the value, and Encode writes its cell.
	Select string
	Encode schema.Encoder
	// Order is the expression to sort and compare by. Place is the expression
	// that selects it without loss, and Position writes that cell.
	Order, Place string
	Position     schema.Encoder
	// Operand turns what Position wrote into an expression to compare Order with.
	Operand func(s *Statement, position []byte) (string, error)
}

// A Statement is a SELECT with its arguments.
type Statement struct {
	SQL  string
	Args []any
	// Columns has the column behind each cell, or nil for a cell of another kind.
	Columns []*sqldb.Column
	// Uncommitted asks for the rows of open transactions too. Only a [Fence] with Hidden leads to it.
	Uncommitted bool
	// SortReach, if set, asks for more than the dialect's.
	SortReach int

	dialect *sqldb.Dialect
	literal func(value any) string // set for a statement that another program runs
}

// Bind adds an argument and returns its placeholder.
func (s *Statement) Bind(value any) string {
	if s.literal != nil {
		return s.literal(value)
	}
	s.Args = append(s.Args, value)
	return s.dialect.Placeholder(len(s.Args))
}
