package sqlite

import (
	"context"
	"database/sql"

	"github.com/reel/reel/internal/sql/sqlsink"
)

var _ interface {
	sqlsink.Deferrals
	sqlsink.Files
} = sinkDialect{}

func (sinkDialect) Scratch() (*sql.DB, error) { return sql.Open("sqlite", ":memory:") }

func (sinkDialect) CheckDeferred(_ context.Context, conn *sql.Conn) error {
	broken, err := breaksKeys(conn)
	if err == nil && broken {
		return sqlsink.ErrAltered
	}
	return err
}
