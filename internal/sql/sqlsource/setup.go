package sqlsource

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/reel/reel/internal/sql/sqldb"
)

// prepared is connected, with the user's setup in force while work runs.
func (d *Dialect) prepared(ctx context.Context, db *sql.DB, setup []string, work func(context.Context, *sql.Conn) error) error {
	if len(setup) == 0 {
		return d.connected(ctx, db, work)
	}
	return d.connected(ctx, db, func(ctx context.Context, conn *sql.Conn) error {
		return d.Isolate(ctx, conn, func() error {
			for i, statement := range setup {
				if err := sqldb.Exec(ctx, conn, statement); err != nil {
					return fmt.Errorf("setup, statement %d: %w", i+1, err)
				}
			}
			if d.AfterSetup != "" {
				if err := sqldb.Exec(ctx, conn, d.AfterSetup); err != nil {
					return err
				}
			}
			return work(ctx, conn)
		})
	})
}

// checkSetup refuses statements that would end the transaction around a read.
func checkSetup(syntax Syntax, setup []string) error {
	for i, statement := range setup {
		tokens, err := syntax.tokens(statement)
		if err != nil {
			return fmt.Errorf("setup, statement %d: %w", i+1, err)
		} else if len(tokens) == 0 {
			return fmt.Errorf("setup, statement %d is empty: remove it", i+1)
		}
		if end := phrase(tokens, ";"); end >= 0 && end < len(tokens)-1 {
			return fmt.Errorf("setup, statement %d holds several statements: make each an item of the list", i+1)
		}
		switch tokens[0].text {
		case "begin", "start", "commit", "end", "rollback", "abort":
			return fmt.Errorf("setup, statement %d starts or ends a transaction, which reel does itself: remove it", i+1)
		}
	}
	return nil
}
