package postgres

import (
	"context"
	"database/sql"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var _ sqlsink.Stages = (*sinkDialect)(nil)

// CreateStage spares the log. A crash empties the table, which publishing notices.
func (*sinkDialect) CreateStage(quoted string, texts []string) string {
	return "CREATE UNLOGGED TABLE " + quoted + " (" + sqlsink.RowColumn + " bigint, " + strings.Join(texts, " text, ") + " text) WITH (autovacuum_enabled = false)"
}

// DropStage sends two statements at once, which makes them one transaction.
func (*sinkDialect) DropStage(ctx context.Context, conn *sql.Conn, quoted string) error {
	return sqldb.Exec(ctx, conn, "SET LOCAL lock_timeout = '1s'; DROP TABLE IF EXISTS "+quoted)
}

// Unstage casts to no type with a length: a cast cuts what an assignment refuses.
func (*sinkDialect) Unstage(_ context.Context, _ *sql.Conn, _ *sqlsink.Target, f sqlsink.Field) (string, error) {
	to := f.Column.Declared
	switch base, isArray := strings.CutPrefix(f.Column.Base, "_"); base {
	case "varchar", "bpchar", "varbit", "bit":
		if to = base; base == "bit" {
			to = "varbit"
		}
		if isArray {
			to += "[]"
		}
	}
	return "CAST(" + f.Staged + " AS " + to + ")", nil
}

func (*sinkDialect) InsertFrom(t *sqlsink.Target, s *sqlsink.Shape, selection string) string {
	head, tail := insertStatement(t, s)
	return "SET LOCAL work_mem = '64MB'; " + strings.TrimSuffix(head, "VALUES ") + selection + tail
}

func (*sinkDialect) DeleteFrom(t *sqlsink.Target, selection, condition string) string {
	return "DELETE FROM " + t.Quoted + " USING (" + selection + ") s WHERE " + condition
}

// Latest relies on READ COMMITTED, which Begin sets.
func (*sinkDialect) Latest(selection string) string { return selection }
