package mysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

const errDatabaseDenied, errTableDenied = 1044, 1142

var _ sqlsink.Grants = (*sinkDialect)(nil)

func (*sinkDialect) MayCreate(ctx context.Context, conn *sql.Conn, name sqldb.TableName) (bool, error) {
	return mayRun(ctx, conn, "CREATE TABLE "+server.QuoteTable(name)+" (id INT PRIMARY KEY)")
}

func (*sinkDialect) MayWrite(ctx context.Context, conn *sql.Conn, verb string, name sqldb.TableName, column string) (bool, error) {
	return mayRun(ctx, conn, fmt.Sprintf("%s %s SET %s = NULL", verb, server.QuoteTable(name), server.Quote(column)))
}

// mayRun prepares a statement and never runs it. That checks the user's rights,
// those from roles too, which the catalog does not list.
func mayRun(ctx context.Context, conn *sql.Conn, statement string) (bool, error) {
	prepared, err := conn.PrepareContext(ctx, statement)
	if number := errorNumber(err); number != 0 {
		return number != errDatabaseDenied && number != errTableDenied, nil
	} else if err != nil {
		return false, err
	}
	return true, prepared.Close()
}
