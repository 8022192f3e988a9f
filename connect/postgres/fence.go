package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// fenceMargin covers a transaction that has its time and not yet its first lock.
const fenceMargin = 100 * time.Millisecond

// withFamily starts a query with the relations that $1 names and all their
// partitions. They are found anew each time, as partitions come and go.
const withFamily = `WITH RECURSIVE named AS (
	SELECT c.oid FROM json_to_recordset($1::text::json) AS given("Schema" name, "Name" name)
	JOIN pg_namespace n ON n.nspname = given."Schema" JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = given."Name"),
family AS (SELECT oid FROM named UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)`

const writerColumns = ` SELECT DISTINCT l.virtualtransaction, coalesce(l.pid, 0), coalesce(a.usename::text, ''), coalesce(a.application_name, '')
	FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid) WHERE `

// openTransactions matter for a time, as now() is a transaction's start, before
// any lock on the table. Vacuums write no rows.
const openTransactions = writerColumns + `l.locktype = 'virtualxid' AND l.granted AND a.datname = current_database()
	AND a.usesysid IS NOT NULL AND l.pid <> pg_backend_pid() AND l.pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)`

// lockHolders has the writers of the tables and those who drew from their sequences.
const lockHolders = withFamily + writerColumns + `l.locktype = 'relation' AND l.mode = 'RowExclusiveLock'
	AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND l.relation IN (SELECT oid FROM family)`

// preparedHolders outlive a restart of the server, under new keys. A restart can
// go unnoticed behind a pool, so they are always listed once more.
const preparedHolders = lockHolders + ` AND l.pid IS NULL`

func sourceFence(ctx context.Context, s *sqlsource.Subject) (*sqlsource.Fence, error) {
	f := &sqlsource.Fence{Method: "reel waits for the open transactions that could write below its bound", Margin: fenceMargin}
	standby, err := surveyServer(ctx, s, f)
	if err != nil {
		return nil, err
	}
	if f.Origin, err = s.Trace(ctx, catalog); err != nil || standby {
		return f, err
	}
	tables, err := s.Probe(ctx, probedTables)
	if err != nil {
		return nil, err
	}
	tables = append(tables, s.Tables(f.Origin)...)
	if err := surveyTables(ctx, s, f, tables); err != nil {
		return nil, err
	}
	if s.Timed {
		f.Lists = append(f.Lists, listWriters(s, openTransactions, nil))
	}
	for _, setter := range f.Origin.Setters {
		tables = append(tables, setter.Sequence) // an empty name matches nothing
	}
	locked := namesArgument(tables)
	f.Lists = append(f.Lists, listWriters(s, lockHolders, locked), listWriters(s, preparedHolders, locked), stillPrimary(s))
	return f, nil
}

func namesArgument(names []sqldb.TableName) []any {
	text, _ := json.Marshal(append([]sqldb.TableName{}, names...)) // strings always marshal
	return []any{string(text)}
}

func listWriters(s *sqlsource.Subject, query string, args []any) sqlsource.List {
	return func(ctx context.Context) (writers []sqlsource.Writer, err error) {
		var key, user, application string
		var pid int
		err = s.Each(ctx, query, args, []any{&key, &pid, &user, &application}, func() {
			name := fmt.Sprintf("the transaction of pid %d (user %q, application %q) to end", pid, user, application)
			if pid == 0 {
				name = "a prepared transaction to end (see pg_prepared_xacts)"
			}
			writers = append(writers, sqlsource.Writer{Key: key, Name: name})
		})
		return writers, err
	}
}

// stillPrimary lists nobody. It fails if the address now leads to a standby.
func stillPrimary(s *sqlsource.Subject) sqlsource.List {
	return func(ctx context.Context) ([]sqlsource.Writer, error) {
		var standby bool
		if err := s.Scan(ctx, "SELECT pg_is_in_recovery()", nil, &standby); err != nil || !standby {
			return nil, err
		}
		return nil, sqlsource.ErrFenceStale
	}
}

func readClock(s *sqlsource.Subject, f *sqlsource.Fence) func(context.Context) (time.Time, error) {
	return func(ctx context.Context) (time.Time, error) {
		var micros int64
		var offset int
		err := s.Scan(ctx, "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, extract(timezone FROM now())::int", nil, &micros, &offset)
		if f.Zone == "" {
			offset = 0
		}
		return time.UnixMicro(micros).In(time.FixedZone("", offset)), err
	}
}
