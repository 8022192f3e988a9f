package seriescmd

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/format/input"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/pipefile"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// databaseRows reads a table or a query in the order of its times.
type databaseRows struct {
	*inputFlags
	io.Closer
	rows *sqlsource.Sorted
}

func (in *inputFlags) openDatabase(ctx context.Context, url string) (rowSource, error) {
	source, pool, err := pipefile.OpenRows(url, in.table, in.query)
	if err != nil {
		return nil, err
	}
	f := &databaseRows{inputFlags: in, Closer: pool}
	if f.rows, err = sqlsource.Sort(ctx, source, in.time); err == nil {
		err = f.check()
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return f, nil
}

// check finds rows with no time before any is stored. A server may sort them last, and
// by then the topic would have passed the times that they are to be given.
func (f *databaseRows) check() error {
	if f.rows.Nulls > 0 {
		return fmt.Errorf("the time is missing: column %q is NULL in %s: fill it in, or leave such rows out with a --query that has WHERE %s IS NOT NULL",
			f.time, console.Plural(f.rows.Nulls, "row"), f.time)
	}
	if f.key == "" {
		return nil
	}
	fields := make([]jsonrow.Field, len(f.rows.Columns))
	for i, name := range f.rows.Columns {
		fields[i].Name = []byte(name)
	}
	if _, err := input.Field(fields, f.key); err != nil {
		return fmt.Errorf("--key: %w", err)
	}
	return nil
}

func (f *databaseRows) each(ctx context.Context, _ *slog.Logger, done *progress, visit visitor) error {
	stamper, err := f.newStamper()
	if err != nil {
		return err
	}
	prefix := "query, row "
	if f.table != "" {
		prefix = "table " + f.table + ", row "
	}
	var parser jsonrow.Parser
	return f.rows.Each(ctx, func(row []byte, number, total int64) error {
		done.total.Store(total)
		done.part.Store(number)
		at := place{prefix, number}
		fields, err := parser.Object(row)
		if err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
		record, err := stamper.record(row, fields)
		if err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
		return visit(record, at)
	})
}
