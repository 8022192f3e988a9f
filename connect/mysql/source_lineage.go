package mysql

import (
	"context"
	"database/sql"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// lineage counts the statements of the whole server, as a TRUNCATE leaves no trace
// on its table that a reader may see. UUID_SHORT begins with when the server started.
func lineage(ctx context.Context, conn *sql.Conn, b sqlsource.Base) (l sqlsource.Lineage, err error) {
	var counter sql.NullInt64
	err = sqldb.Each(ctx, conn, `SELECT COALESCE(CAST(create_time AS CHAR), ''), UUID_SHORT() >> 24,
		IF(auto_increment BETWEEN 1 AND 9223372036854775807, auto_increment, NULL)
		FROM information_schema.tables WHERE table_schema = ? AND table_name = ?`,
		[]any{b.Table.Schema, b.Table.Name}, []any{&l.Storage, &l.Wipes, &counter}, func() {
			l.Counter = sql.NullInt64{Int64: counter.Int64 - 1, Valid: counter.Valid && b.Column.Identity}
		})
	if err != nil {
		return l, err
	}
	var name, count string
	err = sqldb.Each(ctx, conn, "SHOW GLOBAL STATUS WHERE variable_name IN ('Com_truncate', 'Com_drop_table', 'Com_rename_table')",
		nil, []any{&name, &count}, func() { l.Wipes += " " + count })
	return l, err
}
