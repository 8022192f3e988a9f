package sqlite

import (
	"context"
	"database/sql"

	"modernc.org/sqlite"

	"github.com/reel/reel/internal/sql/sqlsink"
)

var _ interface {
	sqlsink.Deferrals
	sqlsink.Files
} = sinkDialect{}

func (sinkDialect) Scratch() (*sql.DB, error) { return sql.Open("sqlite", ":memory:") }

func (sinkDialect) CheckDeferred(_ context.Context, conn *sql.Conn) error {
	return conn.Raw(func(driverConn any) error {
		status, ok := driverConn.(sqlite.DBStatus)
		if !ok {
			return nil
		}
		broken, _, err := status.Status(sqlite.DBStatusDeferredFKs, false)
		if err == nil && broken > 0 {
			return sqlsink.ErrAltered
		}
		return err
	})
}
