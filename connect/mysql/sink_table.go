package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func (*sinkDialect) CheckName(name string, ofColumn bool) error {
	const longest = 64
	switch {
	case utf8.RuneCountInString(name) > longest:
		return fmt.Errorf("MySQL allows a name %d characters", longest)
	case strings.TrimRight(name, " \t\n\v\f\r") != name:
		return errors.New("MySQL allows no space at the end of a name")
	case strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff }):
		return errors.New("MySQL allows no emoji or other character of four bytes in a name")
	case ofColumn && slices.Contains([]string{"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"}, strings.ToLower(name)):
		return errors.New("MySQL keeps that name for a system column")
	}
	return nil
}

// movable matches the types, as the sink spells them, whose values seldom take all the room that they may.
var movable = regexp.MustCompile("(?i)` (?:\\w*text|\\w*blob|var\\w+|json)\\b")

// Define gets past InnoDB's refusal of about 200 text columns, which supposes
// that a row fills them all. A row that is in fact too large is then a reject.
func (*sinkDialect) Define(ctx context.Context, conn *sql.Conn, ddl string) error {
	err := sqldb.Exec(ctx, conn, ddl)
	if errorNumber(err) != errRowTooLarge || !movable.MatchString(ddl) {
		return err
	}
	lenient := setVariables("innodb_strict_mode = OFF")
	if sqldb.Exec(ctx, conn, lenient.Enter) != nil {
		return fmt.Errorf("%w (a user with SESSION_VARIABLES_ADMIN could make it all the same)", err)
	}
	err = sqldb.Exec(ctx, conn, ddl)
	return cmp.Or(sqldb.Exec(ctx, conn, lenient.Leave), err)
}

// requiresKey reports whether the server refuses a table without a primary key.
func requiresKey(ctx context.Context, conn *sql.Conn, mariaDB bool) (required bool, err error) {
	const errUnknownVariable = 1193
	variable := "@@sql_require_primary_key"
	if mariaDB {
		variable = "@@innodb_force_primary_key"
	}
	err = conn.QueryRowContext(ctx, "SELECT "+variable).Scan(&required)
	if errorNumber(err) == errUnknownVariable {
		return false, nil
	}
	return required, err
}

// withKey adds a primary key to a table that has none. SELECT * leaves it out, where the server can.
func withKey(definitions []string) []string {
	starting := func(prefix string) bool {
		return slices.ContainsFunc(definitions, func(d string) bool { return strings.HasPrefix(strings.ToLower(d), prefix) })
	}
	if starting("primary key") {
		return definitions
	}
	name := "_reel_id"
	for starting(server.Quote(name)) {
		name += "_"
	}
	return append(definitions, server.Quote(name)+" BIGINT AUTO_INCREMENT /*!80023 INVISIBLE */ /*M!100303 INVISIBLE */ PRIMARY KEY")
}

// References sees only the keys of tables on which the user has some right, and
// may see a key without its rule.
func (*sinkDialect) References(t *sqlsink.Target) (query string, args []any) {
	return `SELECT k.table_schema, k.table_name, k.constraint_name, COALESCE(r.delete_rule, 'of a kind that this user may not see'),
			k.table_schema = k.referenced_table_schema AND CAST(k.table_name AS BINARY) = CAST(k.referenced_table_name AS BINARY),
			k.ordinal_position, k.column_name, k.referenced_column_name
		FROM information_schema.key_column_usage k LEFT JOIN information_schema.referential_constraints r
			ON r.constraint_schema = k.constraint_schema AND r.table_name = k.table_name AND r.constraint_name = k.constraint_name
		WHERE k.referenced_table_schema = ? AND k.referenced_table_name = ? AND COALESCE(r.delete_rule, '') NOT IN ('RESTRICT', 'NO ACTION')
		ORDER BY k.table_schema, k.table_name, k.constraint_name, k.ordinal_position`, []any{t.Schema, t.Name}
}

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
