package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/sql/dialect"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// A Tx is a transaction on one pipeline. Its statements are written once for all
// servers: ? is an argument, @pipeline the pipeline's name, @now the server's clock.
type Tx struct {
	Dialect *dialect.Dialect
	// Entry is the pipeline's row. An update stores any change to it.
	Entry Entry

	client *Client
	ctx    context.Context
	tx     *sql.Tx
	// oldVersion is set in a view of an older format.
	oldVersion int
}

func (tx *Tx) bind(statement string, args []any) (string, []any) {
	if statement = strings.ReplaceAll(statement, "@now", tx.Dialect.Now); tx.oldVersion > 0 {
		statement = forVersion(tx.oldVersion, statement)
	}
	var text strings.Builder
	var bound []any
	for {
		at := strings.IndexAny(statement, "?@")
		if at < 0 {
			return text.String() + statement, bound
		}
		text.WriteString(statement[:at])
		if rest, ok := strings.CutPrefix(statement[at:], "@pipeline"); ok {
			bound, statement = append(bound, tx.client.Pipeline), rest
		} else if statement[at] == '@' { // one of the server's own variables
			text.WriteByte('@')
			statement = statement[at+1:]
			continue
		} else {
			bound, statement = append(bound, tx.Dialect.Argument(args[0])), statement[at+1:]
			args = args[1:]
		}
		text.WriteString(tx.Dialect.Placeholder(len(bound)))
	}
}

// Exec runs a statement, unless it is empty.
func (tx *Tx) Exec(statement string, args ...any) error {
	if statement == "" {
		return nil
	}
	statement, args = tx.bind(statement, args)
	_, err := tx.tx.ExecContext(tx.ctx, statement, args...)
	return classify(err)
}

// Each calls visit for every row, after scanning the row into fields.
func (tx *Tx) Each(query string, args, fields []any, visit func()) error {
	query, args = tx.bind(query, args)
	rows, err := tx.tx.QueryContext(tx.ctx, query, args...)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	for i, field := range fields {
		fields[i] = tx.Dialect.Field(field)
	}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return classify(err)
		}
		visit()
	}
	return classify(rows.Err())
}

// One scans the query's only row into fields, and reports whether it has one.
func (tx *Tx) One(query string, args []any, fields ...any) (found bool, err error) {
	err = tx.Each(query, args, fields, func() { found = true })
	return found, err
}

// Insert adds rows to a table whose first column is the pipeline's name, in
// statements small enough for every server's limits on arguments and packets.
func (tx *Tx) Insert(table, columns string, rows [][]any) error {
	const mostRows, mostBytes = 200, 1 << 20
	for len(rows) > 0 {
		var tuples []string
		var args []any
		for size := 0; len(rows) > 0 && len(tuples) < mostRows && size < mostBytes; rows = rows[1:] {
			tuples = append(tuples, "(@pipeline, "+Placeholders(len(rows[0]))+")")
			args = append(args, rows[0]...)
			for _, value := range rows[0] {
				data, _ := value.([]byte)
				size += len(data)
			}
		}
		statement := "INSERT INTO " + table + " (pipeline, " + columns + ") VALUES " + strings.Join(tuples, ", ")
		if err := tx.Exec(statement, args...); err != nil {
			return err
		}
	}
	return nil
}

// Placeholders returns a list of n arguments.
func Placeholders(n int) string { return "?" + strings.Repeat(", ?", n-1) }

func list(values ...any) []any { return values }

func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("ledger: no answer in time: %w", err)
	case dialect.IsRefusal(err):
		return fault.Permanentf("ledger: %w; check its tables and the user's rights to them", err)
	case sqlerr.Of(err).Passes():
		return fmt.Errorf("ledger: %w", err)
	}
	return fault.Unknown(fmt.Errorf("ledger: %w", err))
}

// orStale stands for a row that the entry promises and the ledger lacks.
func orStale(err error) error {
	if err == nil {
		return ErrStale
	}
	return err
}
