// Package sqldb holds what SQL sources and sinks share: how a server spells
// names, what its catalog says about a table, what to do about its errors,
// and a guard against a server that stops answering. It imports no driver.
package sqldb

import (
	"context"
	"database/sql"
	"strconv"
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
	// Numbered is true if placeholders are $1, $2, and false if they are ?.
	Numbered bool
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

// Placeholder returns the placeholder of the nth argument, counted from 1.
func (d *Dialect) Placeholder(n int) string {
	if d.Numbered {
		return "$" + strconv.Itoa(n)
	}
	return "?"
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
