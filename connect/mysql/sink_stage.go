package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var _ sqlsink.Stages = (*sinkDialect)(nil)

// CreateStage adds a primary key for the servers that insist on one.
func (*sinkDialect) CreateStage(quoted string, texts []string) string {
	return "CREATE TABLE " + quoted + " (_reel_place BIGINT AUTO_INCREMENT PRIMARY KEY, " + sqlsink.RowColumn + " BIGINT, " +
		strings.Join(texts, " LONGTEXT, ") + " LONGTEXT)" + createdTableOptions
}

func (*sinkDialect) DropStage(ctx context.Context, conn *sql.Conn, quoted string) error {
	return setVariables("lock_wait_timeout = 1").Around(ctx, conn, func() error { return sqldb.Exec(ctx, conn, "DROP TABLE IF EXISTS "+quoted) })
}

// Unstage leaves the text to the assignment where it can, which is strict.
func (*sinkDialect) Unstage(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, f sqlsink.Field) (string, error) {
	c, to := f.Column, ""
	switch {
	case c.Type == reel.TypeBytes:
		return "UNHEX(" + f.Staged + ")", nil
	case c.Base == "bit":
		return "CAST(CAST(" + f.Staged + " AS DECIMAL(65)) AS UNSIGNED)", nil
	case !c.IsKey:
		return f.Staged, nil
	case c.Type == reel.TypeInteger, c.Type == reel.TypeDecimal:
		to = fmt.Sprintf("DECIMAL(65,%d)", c.Scale)
	case c.Type == reel.TypeTimestamp, c.Type == reel.TypeTimestampTZ:
		sizes, _ := schema.Sizes(c.Declared)
		to = fmt.Sprintf("DATETIME(%d)", sizes[0])
	default:
		var charset, collation sql.NullString
		err := conn.QueryRowContext(ctx, "SELECT character_set_name, collation_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? AND column_name = ?",
			t.Schema, t.Name, c.Name).Scan(&charset, &collation)
		if !collation.Valid {
			return f.Staged, err
		}
		return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", f.Staged, charset.String, collation.String), err
	}
	return "CAST(" + f.Staged + " AS " + to + ")", nil
}

func (*sinkDialect) InsertFrom(t *sqlsink.Target, s *sqlsink.Shape, selection string) string {
	head, tail := insertStatement(t, s)
	return strings.TrimSuffix(head, "VALUES ") + selection + tail
}

func (*sinkDialect) DeleteFrom(t *sqlsink.Target, selection, condition string) string {
	return "DELETE " + t.Quoted + " FROM " + t.Quoted + " JOIN (" + selection + ") s ON " + condition
}

// Latest takes locks, as the SELECT of an INSERT does. Without, it would see the
// transaction's first snapshot.
func (*sinkDialect) Latest(selection string) string { return selection + " LOCK IN SHARE MODE" }
