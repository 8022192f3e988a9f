// Package sqldb holds what SQL sources and sinks share: how a server spells
// names, what its catalog says about a table, what to do about its errors,
// and a guard against a server that stops answering. It imports no driver.
package sqldb

import (
	"context"
	"database/sql"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/watchdog"
)

// A Querier is a *sql.DB, *sql.Conn or *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// A Dialect is what differs between kinds of server. Each connector has one,
// in a variable named server.
type Dialect struct {
	// System is "postgres", "mysql" or "sqlite", as in [reel.Column].
	System string
	// QuoteMark surrounds a name.
	QuoteMark string
	// Placeholder returns the placeholder of the nth argument, counted from 1.
	Placeholder func(n int) string
	// TablesQuery selects schema, name, and whether the name works without its
	// schema, for the tables and views whose lower-case name is LIKE the
	// lower-case argument.
	TablesQuery string
	// Describe fills in a table, given its Schema and Name.
	Describe func(ctx context.Context, q Querier, t *Table) error
	// BusyQuery counts this user's other sessions that have been working on one
	// statement for some seconds. It is empty if there is no network to fail.
	BusyQuery string
}

// Quote makes any name safe to use in a statement.
func (d *Dialect) Quote(name string) string {
	return d.QuoteMark + strings.ReplaceAll(name, d.QuoteMark, d.QuoteMark+d.QuoteMark) + d.QuoteMark
}

// QuoteTable returns the table's name for a statement, with its schema if it has one.
func (d *Dialect) QuoteTable(t TableName) string {
	if t.Schema == "" {
		return d.Quote(t.Name)
	}
	return d.Quote(t.Schema) + "." + d.Quote(t.Name)
}

// Classify leaves an outage as it is, marks a refusal with [reel.Permanent], and
// all else with [reel.Unknown].
func (*Dialect) Classify(err error) error {
	switch class := sqlerr.Of(err); {
	case class.Passes(), reel.IsPermanent(err):
		return err
	case class == sqlerr.Final:
		return reel.Permanent(err)
	}
	return reel.Unknown(err)
}

// Each runs a query and, for each row, scans it into dest and calls visit.
func Each(ctx context.Context, q Querier, query string, args, dest []any, visit func()) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		visit()
	}
	watchdog.Heard(ctx)
	return rows.Err()
}

// First scans the row of a query that gives at most one, and reports whether it gave any.
func First(ctx context.Context, q Querier, query string, args []any, dest ...any) (found bool, err error) {
	err = Each(ctx, q, query, args, dest, func() { found = true })
	return found, err
}

// Exec runs a statement and tells the guard that the server has answered.
func Exec(ctx context.Context, conn *sql.Conn, statement string) error {
	_, err := conn.ExecContext(ctx, statement)
	watchdog.Heard(ctx)
	return err
}

// A Session has a statement that changes a connection's state, and one that puts it
// back. The zero Session changes nothing.
type Session struct{ Enter, Leave string }

// Around runs work in the session. If either statement fails, the connection is not used again.
func (s Session) Around(ctx context.Context, conn *sql.Conn, work func() error) error {
	if s.Enter == "" {
		return work()
	}
	if err := Exec(ctx, conn, s.Enter); err != nil {
		sqlerr.Discard(conn)
		return err
	}
	defer func() {
		if Exec(ctx, conn, s.Leave) != nil {
			sqlerr.Discard(conn)
		}
	}()
	return work()
}
