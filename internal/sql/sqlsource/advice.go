package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// advise adds to info what the settings and the server say of the cursor.
func (s *source) advise(ctx context.Context, r rows, info *reel.SourceInfo) (err error) {
	if info.Start[r.table.Name], info.StartSetting, err = r.start(ctx, s.options); err != nil {
		return err
	}
	cursor := strings.Join(r.cursorNames(), ", ")
	if info.Unreachable > 0 {
		info.Warnings = append(info.Warnings, r.leftOut(info.Unreachable))
	}
	sorts, err := r.sorts(ctx)
	switch {
	case sorts && r.table.View:
		info.Warnings = append(info.Warnings, fmt.Sprintf("the server sorts %s for every page and poll, since no index gives its rows by cursor %s: "+
			"index the column behind it, and keep it clear of expressions, GROUP BY, DISTINCT and UNION", r.table.Label(), cursor))
	case sorts:
		info.Warnings = append(info.Warnings, fmt.Sprintf("no index starts with cursor %q, so every page and poll reads the whole table: run %s", r.lead().Name, r.createIndex()))
	}
	return err
}

// sorts reports whether the server has to sort to find the cursor's first row.
// Of a view or a query only its plan tells, and not every user may see that.
func (r rows) sorts(ctx context.Context) (sorts bool, err error) {
	if !r.table.View {
		return !r.indexed(), nil
	}
	const widestPlan = 16
	s := &Statement{SQL: r.dialect.Explain + " SELECT * FROM " + r.relation + " ORDER BY " + r.fields[r.cursor[0]].Order + " LIMIT 1"}
	for range widestPlan {
		s.Columns = append(s.Columns, &sqldb.Column{Base: "text"})
	}
	err = r.query(ctx, s, func(cells [][]byte) error {
		for _, cell := range cells {
			sorts = sorts || r.dialect.Sorting.Match(cell)
		}
		return nil
	})
	if err != nil {
		return false, ctx.Err()
	}
	return sorts, nil
}

func (l *layout) createIndex() string {
	const longestName = 60
	names, table := l.cursorNames(), l.table.TableName
	index := l.table.Name + "_" + strings.Join(names, "_")
	index = strings.ToValidUTF8(index[:min(len(index), longestName-len("_idx"))], "") + "_idx"
	for i, name := range names {
		names[i] = l.dialect.Quote(name)
	}
	if l.table.Database == "" {
		table.Schema = "" // SQLite takes none here
	}
	return "CREATE INDEX " + l.dialect.Quote(index) + " ON " + l.dialect.QuoteTable(table) + " (" + strings.Join(names, ", ") + ")"
}

// withGrant adds to a refusal the GRANT that mends it, if one would.
func (s *source) withGrant(ctx context.Context, err error) error {
	if s.dialect.Grant == nil || !reel.IsPermanent(err) {
		return err
	}
	var grant string
	// Without the advice, the refusal still stands.
	_ = s.dialect.connected(ctx, s.db, func(ctx context.Context, conn *sql.Conn) error {
		denial, table := err, sqldb.SplitName(s.options.Table)
		if l := s.layout.Load(); l != nil && s.query == nil {
			table = l.table.TableName
		}
		if errors.Is(err, sqldb.ErrNoTable) { // a catalog may hide what the user cannot read
			_, denial = conn.ExecContext(ctx, "SELECT 1 FROM "+s.dialect.QuoteTable(table)+" LIMIT 0")
		}
		grant = s.dialect.Grant(ctx, conn, denial, table)
		return nil
	})
	switch {
	case grant == "":
		return err
	case errors.Is(err, sqldb.ErrNoTable):
		return fmt.Errorf("%w; if it exists, have its owner run %s", err, grant)
	}
	return fmt.Errorf("%w: have its owner run %s", err, grant)
}

// countUnreachable counts the rows with a NULL in their cursor, if that is due.
func (s *source) countUnreachable(ctx context.Context, r rows) (int64, error) {
	count := func(ctx context.Context) (int64, error) { return r.countNulls(ctx, r.cursor) }
	return s.unreachable.Count(ctx, count, func(_, all int64) string { return r.leftOut(all) })
}

func (l *layout) leftOut(n int64) string {
	count := fmt.Sprintf("%d rows have", n)
	if n == 1 {
		count = "1 row has"
	}
	return count + " a NULL in cursor " + strings.Join(l.cursorNames(), ", ") + ", and such rows are never read: fill it in, or choose another cursor"
}
