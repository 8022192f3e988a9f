package postgres

import (
	"context"
	"database/sql"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

var _ sqlsink.Grants = (*sinkDialect)(nil)

// MayCreate leaves a missing schema for the DDL to report.
func (*sinkDialect) MayCreate(ctx context.Context, conn *sql.Conn, name sqldb.TableName) (allowed bool, err error) {
	err = conn.QueryRowContext(ctx, "SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1), true)",
		name.Schema).Scan(&allowed)
	return allowed, err
}

func (*sinkDialect) MayWrite(ctx context.Context, conn *sql.Conn, verb string, name sqldb.TableName, _ string) (allowed bool, err error) {
	err = conn.QueryRowContext(ctx, "SELECT has_any_column_privilege($1::text, $2::text)", server.QuoteTable(name), verb).Scan(&allowed)
	return allowed, err
}
