package sqlsource

import (
	"context"
	"database/sql"
	"errors"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

var errNotSQL = errors.New("the source is not a SQL table")

// Tables lists the tables and views in a SQL source's database. The source's
// own table need not exist.
func Tables(ctx context.Context, src reel.Source) (tables []sqldb.TableName, err error) {
	s, ok := src.(*source)
	if !ok {
		return nil, errNotSQL
	}
	err = s.dialect.connected(ctx, s.db, func(ctx context.Context, conn *sql.Conn) (err error) {
		tables, err = s.dialect.Tables(ctx, conn, "%")
		return err
	})
	return tables, err
}

// Inspect describes a SQL source's table, even if it has no usable cursor.
func Inspect(ctx context.Context, src reel.Source) (*sqldb.Table, error) {
	s, ok := src.(*source)
	if !ok {
		return nil, errNotSQL
	}
	return s.lookUpTable(ctx)
}
