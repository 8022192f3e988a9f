package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/sql/sqlvars"
)

var (
	syntax = sqlsource.Syntax{
		Comment: `(?:--(?:[ \t\r]|$)|#)[^\n]*|--\n|/\*.*?\*/`, Literal: `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`(?:[^`]|``)*`", Parameter: `\?`,
		Vars: sqlvars.MySQL,
	}
	sorting = regexp.MustCompile(`Using filesort|-> Sort`)

	repeatedName = regexp.MustCompile(`^Duplicate column name '(.*)'$`)
	deniedTable  = regexp.MustCompile("^SELECT command denied .* (?:for|in) table (?:'(.*)'|`(.*)`\\.`(.*)`)$")
)

func describeQuery(ctx context.Context, conn *sql.Conn, relation string, t *sqldb.Table) error {
	return readOnly(ctx, conn, false, func() error { return describeResult(ctx, conn, relation, t) })
}

func describeResult(ctx context.Context, conn *sql.Conn, relation string, t *sqldb.Table) error {
	types, err := resultTypes(ctx, conn, relation)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && repeatedName.MatchString(refusal.Message) {
		return sqlsource.RepeatedColumn(repeatedName.FindStringSubmatch(refusal.Message)[1])
	} else if err != nil {
		return err
	}
	for _, column := range types {
		t.Columns = append(t.Columns, resultColumn(column))
	}
	var version string
	if err := conn.QueryRowContext(ctx, "SELECT COALESCE(DATABASE(), ''), VERSION()").Scan(&t.Database, &version); err != nil {
		return err
	}
	if strings.Contains(version, "MariaDB") {
		return findJSON(ctx, conn, relation, t.Columns)
	}
	return nil
}

func resultTypes(ctx context.Context, conn *sql.Conn, relation string) ([]*sql.ColumnType, error) {
	rows, err := conn.QueryContext(ctx, "SELECT * FROM "+relation+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	return types, errors.Join(err, rows.Err())
}

// unsizedTypes are those whose full declaration a result does not tell. Nor does it
// tell the members of a set, but its bare name says how to read its text.
var unsizedTypes = []string{"char", "varchar", "binary", "varbinary", "text", "blob", "enum", "bit", "null", ""}

func resultColumn(column *sql.ColumnType) sqldb.Column {
	var c sqldb.Column
	var unsigned bool
	c.Name = column.Name()
	c.Nullable, _ = column.Nullable()
	if c.Base, unsigned = strings.CutPrefix(strings.ToLower(column.DatabaseTypeName()), "unsigned "); c.Base == "boolean" {
		c.Base = "tinyint"
	}
	c.Declared = c.Base
	switch precision, scale, _ := column.DecimalSize(); c.Base {
	case "decimal":
		c.Declared = fmt.Sprintf("decimal(%d,%d)", min(precision, 65), scale)
	case "datetime", "timestamp", "time":
		c.Declared = fmt.Sprintf("%s(%d)", c.Base, min(scale, 6))
	}
	if unsigned {
		c.Declared += " unsigned"
	}
	if setCatalogType(&c); slices.Contains(unsizedTypes, c.Base) {
		c.Native, c.Width = "", 0
	}
	return c
}

// findJSON marks MariaDB's JSON columns, which a result calls text. The server
// knows them: JSON_ARRAY embeds their values, and quotes all others.
func findJSON(ctx context.Context, conn *sql.Conn, relation string, columns []sqldb.Column) error {
	var tests []string
	var dest []any
	for i := range columns {
		if c := &columns[i]; strings.HasSuffix(c.Base, "text") || c.Base == "varchar" {
			tests = append(tests, "JSON_ARRAY(COALESCE(t."+server.Quote(c.Name)+", JSON_ARRAY())) = '[[]]'")
			dest = append(dest, &c.Verbatim)
		}
	}
	if tests == nil {
		return nil
	}
	err := conn.QueryRowContext(ctx, "SELECT "+strings.Join(tests, ", ")+" FROM (SELECT 1) one LEFT JOIN (SELECT * FROM "+relation+" LIMIT 0) t ON TRUE").Scan(dest...)
	for i := range columns {
		if c := &columns[i]; c.Verbatim {
			c.Base, c.Declared = "json", "json"
			setCatalogType(c)
		}
	}
	return err
}

// isolate gives the connection up afterwards, since nothing undoes a setup.
func isolate(ctx context.Context, conn *sql.Conn, work func() error) error {
	defer sqlerr.Discard(conn)
	// A variable takes the connection's collation, and compares only with columns that have the same.
	if _, err := conn.ExecContext(ctx, "SET collation_connection = IF(@@character_set_database = 'utf8mb4', @@collation_database, @@collation_connection)"); err != nil {
		return err
	}
	return work()
}

func missingGrant(ctx context.Context, conn *sql.Conn, err error, table sqldb.TableName) string {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return ""
	}
	var account, database string
	denied := deniedTable.FindStringSubmatch(refusal.Message)
	if denied == nil || conn.QueryRowContext(ctx, "SELECT CURRENT_USER(), COALESCE(DATABASE(), '')").Scan(&account, &database) != nil {
		return ""
	}
	if name := denied[1] + denied[3]; name != table.Name {
		table = sqldb.TableName{Schema: denied[2], Name: name}
	}
	if table.Schema == "" {
		table.Schema = database
	}
	at := strings.LastIndexByte(account, '@')
	return "GRANT SELECT ON " + server.QuoteTable(table) + " TO " + server.Quote(account[:max(at, 0)]) + "@" + server.Quote(account[at+1:])
}
