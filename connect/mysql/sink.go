package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/typemap"
)

// NewSink returns a sink that writes each step into its tables exactly once. It is
// also a [reel.Describer], a [reel.Resolver] and a [reel.Undoer]. It does not
// connect. db may be any pool of go-sql-driver/mysql's; the sink never closes
// it, and puts back each setting that it changes.
func NewSink(db *sql.DB, o SinkOptions) (reel.Sink, error) {
	return sqlsink.New(db, server, &sinkDialect{statements: sqlsink.Statements{Insert: insertStatement, Literal: appendSinkLiteral}}, sqlsink.Options(o))
}

type sinkDialect struct {
	localInfile, requiresKey, foldsNames bool
	// bulkBroke is true from an [sqlsink.ErrBulkBroke] until a load succeeds without LOAD DATA.
	bulkBroke bool
	// exactCollation tells apart all strings that differ, even in trailing spaces.
	exactCollation string
	statements     sqlsink.Statements
	sender         sqlsink.Sender
	statement      []byte
}

// The two timeouts end the transaction of a worker that froze between
// statements or in the middle of a load.
var sinkSession = setVariables(append(baseSettings(),
	"sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'", "collation_connection = 'utf8mb4_general_ci'",
	"completion_type = 'NO_CHAIN'", "unique_checks = 1", "sql_notes = 0", "sql_safe_updates = 0",
	fmt.Sprintf("wait_timeout = %.0f", sqldb.IdleTransactionTimeout.Seconds()),
	fmt.Sprintf("net_read_timeout = %.0f", sqldb.IdleTransactionTimeout.Seconds()),
	"max_sort_length = 8192", // keys that differ only past it would count as one
)...)

func (*sinkDialect) Session() (enter, leave string) { return sinkSession.Enter, sinkSession.Leave }

func (*sinkDialect) Begin(reel.Mark, bool) string { return "START TRANSACTION" }

func (*sinkDialect) InsertIfAbsent(insert string) string {
	return "INSERT IGNORE" + strings.TrimPrefix(insert, "INSERT")
}

func (d *sinkDialect) Locate(ctx context.Context, conn *sql.Conn) (database, schema string, err error) {
	const driverLimit, framing = 64 << 20, 64
	var packet int
	err = conn.QueryRowContext(ctx, `SELECT COALESCE(DATABASE(), ''), @@local_infile, @@max_allowed_packet, @@lower_case_table_names > 0,
		CASE WHEN VERSION() LIKE '%MariaDB%' THEN 'utf8mb4_nopad_bin' WHEN VERSION() LIKE '5.%' THEN 'utf8mb4_bin' ELSE 'utf8mb4_0900_bin' END`).
		Scan(&database, &d.localInfile, &packet, &d.foldsNames, &d.exactCollation)
	d.statements.Limit = min(packet, driverLimit) - framing
	if err == nil {
		d.requiresKey, err = requiresKey(ctx, conn, d.exactCollation == "utf8mb4_nopad_bin")
	}
	return database, database, err
}

func (*sinkDialect) Inspect(ctx context.Context, conn *sql.Conn, t *sqldb.Table) error {
	if t.Engine == "InnoDB" {
		return nil
	}
	var transactional bool
	err := conn.QueryRowContext(ctx, "SELECT COUNT(*) > 0 FROM information_schema.engines WHERE engine = ? AND transactions = 'YES'", t.Engine).Scan(&transactional)
	if err == nil && !transactional {
		err = reel.Permanentf("table %q uses the engine %s, which has no transactions: run ALTER TABLE %s ENGINE=InnoDB",
			t.String(), t.Engine, server.QuoteTable(t.TableName))
	}
	return err
}

func (d *sinkDialect) ColumnTypes(columns, beside reel.Columns) []string {
	return typemap.SpellRow(columns, beside, d.exactCollation)
}

const createdTableOptions = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"

func (d *sinkDialect) CreateTable(name sqldb.TableName, definitions []string, stepColumn string) []string {
	if d.requiresKey {
		definitions = withKey(definitions)
	}
	if stepColumn != "" {
		definitions = append(definitions, "KEY ("+stepColumn+")")
	}
	return []string{"CREATE TABLE " + server.QuoteTable(name) + " (" + strings.Join(definitions, ", ") + ")" + createdTableOptions}
}

func (*sinkDialect) CreateMarkers(name sqldb.TableName) []string {
	columns := sqlsink.MarkerColumns("VARCHAR(255)", "LONGTEXT", "DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)")
	return []string{"CREATE TABLE " + server.QuoteTable(name) + " (" + columns + ", KEY newest (" + sqlsink.MarkerIndex + "))" + createdTableOptions + " COLLATE=utf8mb4_bin"}
}

const errRowTooLarge = 1118

var (
	// refusalNumbers are the errors of bad data whose SQLSTATE does not say so.
	refusalNumbers = slices.Concat(
		[]uint16{1265, 1300, 1364, 1366, 1367, 1526, 1591, 1748, 3819, 3854, 3988, 6136},
		[]uint16{1117, errRowTooLarge},               // too many columns, or too much in them
		[]uint16{3751, 3752, 3905, 3906, 3907, 3908}, // a value that an index on an expression cannot take
		[]uint16{1643, 1644},                         // SIGNAL, with any SQLSTATE
	)
	// otherClasses are the server's own classes of SQLSTATE that do not blame the data.
	// Any other does, or is one that a trigger has made up.
	otherClasses = []string{"\x00\x00", "01", "02", "08", "0A", "0K", "20", "24", "25", "28", "2F", "35", "3D", "40", "42", "70", "HY", "XA"}
)

func (*sinkDialect) Fault(err error) sqlsink.Fault {
	const lockTimeout, deadlock, unsupported = 1205, 1213, 1235
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case !ok:
	case failure.Number == lockTimeout, failure.Number == deadlock:
		return sqlsink.Locked
	case sqlerr.Of(failure).Passes():
	case failure.Number == unsupported && strings.Contains(failure.Message, "CAST-ing"): // a document that a multi-valued index cannot take
		return sqlsink.Refused
	case slices.Contains(refusalNumbers, failure.Number), !slices.Contains(otherClasses, string(failure.SQLState[:2])):
		return sqlsink.Refused
	}
	return sqlsink.Other
}
