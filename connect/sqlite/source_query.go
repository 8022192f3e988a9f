package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"

	"modernc.org/sqlite"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/sql/sqlvars"
)

var (
	syntax = sqlsource.Syntax{
		Comment: `--[^\n]*|/\*.*?(?:\*/|$)`, Literal: `'[^']*'|"(?:[^"]|"")*"|\[[^\]]*\]|` + "`(?:[^`]|``)*`", Parameter: `\?\d*|[:@$]\w+`,
		Vars: sqlvars.SQLite,
	}
	sorting = regexp.MustCompile(`USE TEMP B-TREE FOR ORDER BY`)

	// renumbered matches the name that a subquery gives to a second column "id": "id:1".
	renumbered = regexp.MustCompile(`^(.*):\d+$`)
)

func describeQuery(_ context.Context, conn *sql.Conn, relation string, t *sqldb.Table) error {
	return conn.Raw(func(raw any) error {
		describer, ok := raw.(interface {
			ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
		})
		if !ok {
			return sqlsource.WrongDriver(raw)
		}
		columns, err := describer.ColumnInfo("SELECT * FROM " + relation)
		for _, column := range columns {
			name := renumbered.FindStringSubmatch(column.Name)
			if name != nil && slices.ContainsFunc(t.Columns, func(c sqldb.Column) bool { return strings.EqualFold(c.Name, name[1]) }) {
				return sqlsource.RepeatedColumn(name[1])
			}
			c := sqldb.Column{Column: reel.Column{Name: column.Name}, Declared: column.DeclType, Nullable: true}
			setCatalogType(&c)
			t.Columns = append(t.Columns, c)
		}
		return err
	})
}

// isolate gives the connection up afterwards, since nothing undoes a setup.
func isolate(ctx context.Context, conn *sql.Conn, work func() error) error {
	var file string
	if err := conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file); err != nil {
		return err
	} else if file == "" {
		return reel.Permanent(errors.New("setup closes its connection after each read, which would erase a database in memory: " +
			"run those statements on the pool yourself"))
	}
	defer sqlerr.Discard(conn)
	return work()
}
