package sqlite

import (
	"context"
	"database/sql"
	"regexp"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

var (
	quotedOrComment = regexp.MustCompile(`(?s)` + syntax.Comment + `|` + syntax.Literal)
	autoincrement   = regexp.MustCompile(`(?i)\bautoincrement\b`)
)

// lineage has no hints: emptying a table or copying a file over another leaves no trace.
func lineage(ctx context.Context, conn *sql.Conn, b sqlsource.Base) (l sqlsource.Lineage, err error) {
	if !b.Column.Identity {
		return l, nil
	}
	name := []any{b.Table.Name}
	var definition string
	found, err := sqldb.First(ctx, conn, "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?", name, &definition)
	if err != nil || !found {
		return l, err
	}
	if l.Reissues = !autoincrement.MatchString(quotedOrComment.ReplaceAllString(definition, " ")); l.Reissues {
		return l, nil
	}
	err = conn.QueryRowContext(ctx, "SELECT max(CAST(seq AS INTEGER)) FROM sqlite_sequence WHERE name = ?", name...).Scan(&l.Counter)
	return l, err
}
