package mysql

import (
	"context"
	"database/sql"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var _ sqlsink.StandIns = (*sinkDialect)(nil)

// StandIn makes a temporary table. One that is like t has its columns, checks and
// indexes, but not its rows, triggers or foreign keys.
func (d *sinkDialect) StandIn(ctx context.Context, conn *sql.Conn, name sqldb.TableName, t *sqlsink.Target, ddl []string) (*sqldb.Table, string, error) {
	table := *t.Table
	table.TableName = name
	quoted := server.QuoteTable(table.TableName)
	shape := " LIKE " + t.Quoted
	if ddl != nil {
		shape = strings.TrimPrefix(ddl[0], "CREATE TABLE "+t.Quoted)
	}
	err := d.Define(ctx, conn, "CREATE TEMPORARY TABLE "+quoted+shape)
	if a, refused := sqlerr.AnswerIn(err); refused && !sqlerr.Of(err).Passes() && (ddl == nil || a.MySQL == errDatabaseDenied || a.MySQL == errTableDenied) {
		return nil, "", nil // not every user may, and not every table has a temporary form
	} else if err != nil {
		return nil, "", err
	}
	if ddl != nil {
		err = describeTemporary(ctx, conn, &table)
	}
	return &table, "DROP TEMPORARY TABLE " + quoted, err
}

// describeTemporary describes a table of the sink's own making, which the catalog does not list.
func describeTemporary(ctx context.Context, conn *sql.Conn, t *sqldb.Table) error {
	var name, declared, nullable, key string
	var collation, unused sql.NullString
	dest := []any{&name, &declared, &collation, &nullable, &key, &unused, &unused, &unused, &unused}
	return sqldb.Each(ctx, conn, "SHOW FULL COLUMNS FROM "+server.QuoteTable(t.TableName), nil, dest, func() {
		c := sqldb.Column{Declared: declared, Nullable: nullable == "YES"}
		base, _, _ := strings.Cut(declared, "(")
		c.Name = name
		c.Base, _, _ = strings.Cut(base, " ")
		if c.Base == "longtext" && collation.String == "utf8mb4_bin" { // the sink gives that only to MariaDB's JSON
			c.Base, c.Declared, c.Verbatim = "json", "json", true
		}
		setCatalogType(&c)
		t.Columns = append(t.Columns, c)
		if key == "PRI" {
			t.PrimaryKey = append(t.PrimaryKey, name)
		}
	})
}
