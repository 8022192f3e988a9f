package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// NOW() is fixed before a statement is parsed, which takes 200 ms for an INSERT
// of 100,000 rows. The lock lists show such a statement; SHOW OPEN TABLES does not.
const (
	listedMargin   = 100 * time.Millisecond
	unlistedMargin = time.Second
)

const (
	writerColumns  = `, COALESCE(th.PROCESSLIST_ID, 0), COALESCE(th.PROCESSLIST_USER, ''), COALESCE(th.PROCESSLIST_HOST, '') FROM `
	locksOfThreads = `performance_schema.metadata_locks m LEFT JOIN performance_schema.threads th ON th.THREAD_ID = m.OWNER_THREAD_ID
		WHERE m.OBJECT_TYPE = 'TABLE'`

	// startingStatements have their time, and may not have asked for their locks.
	// One that is queued at any table may write another next, as through a trigger.
	startingStatements = `SELECT th.THREAD_ID` + writerColumns + `performance_schema.threads th
		WHERE th.PROCESSLIST_COMMAND IN ('Query', 'Execute') AND th.PROCESSLIST_ID <> CONNECTION_ID()
		AND (LOWER(th.PROCESSLIST_STATE) LIKE 'waiting for % metadata lock'
			OR LOWER(COALESCE(th.PROCESSLIST_STATE, '')) IN ('', 'starting', 'init', 'checking permissions', 'opening tables',
			'executing hook on transaction begin.', 'waiting for global read lock', 'waiting for backup lock', 'waiting for table flush'))`

	// lockHolders includes those that still wait for their lock.
	lockHolders = `SELECT CONCAT_WS('/', m.OWNER_THREAD_ID, m.OWNER_EVENT_ID, m.OBJECT_INSTANCE_BEGIN)` + writerColumns + locksOfThreads + `
		AND m.LOCK_TYPE IN ('SHARED_WRITE', 'SHARED_WRITE_LOW_PRIO', 'SHARED_NO_READ_WRITE') AND (m.OBJECT_SCHEMA, m.OBJECT_NAME) IN `
)

func sourceFence(ctx context.Context, s *sqlsource.Subject) (*sqlsource.Fence, error) {
	f := &sqlsource.Fence{Clock: readClock(s), Margin: listedMargin}
	onlyWriter, err := surveyServer(ctx, s, f)
	if err != nil {
		return nil, err
	}
	if f.Origin, err = s.Trace(ctx, catalog); err != nil {
		return nil, err
	}
	blind, err := whyBlind(ctx, s)
	if err != nil {
		return nil, err
	}
	tables := s.Tables(f.Origin)
	if blind == nil {
		probed, err := s.Probe(ctx, probedTables)
		if err != nil {
			return nil, err
		}
		tables = append(tables, probed...)
	}
	if blind != nil && f.Origin.Filtered {
		// Reading shows a row that is not committed only once it is in the result.
		f.NoteGap(blind.Cause+", and a join or a filter may hide a row until later in its transaction", blind.Remedy)
	}
	switch {
	case len(tables) == 0:
		f.NoteGap("the tables behind the source cannot be seen", "name them in tables")
		return f, nil
	case blind == nil:
		fenceByLocks(s, f, tables)
	default:
		fenceByReading(s, f, tables)
		f.Sight = blind.Remedy
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s, so reel reads new rows three times, cannot name a transaction that it waits for, "+
			"and may have to stop if the table is never idle: %s", blind.Cause, blind.Remedy))
	}
	if onlyWriter != nil {
		f.Lists = append(f.Lists, onlyWriter)
	}
	return f, surveyEngines(ctx, s, f, tables)
}

func fenceByLocks(s *sqlsource.Subject, f *sqlsource.Fence, tables []sqldb.TableName) {
	f.Method = "reel waits for the open transactions that could write below its bound"
	if s.Timed {
		f.Lists = append(f.Lists, listWriters(s, startingStatements, nil))
	}
	var names []any
	for _, t := range tables {
		names = append(names, t.Schema, t.Name)
	}
	holders := listWriters(s, lockHolders+"((?, ?)"+strings.Repeat(", (?, ?)", len(tables)-1)+")", names)
	// XA PREPARE gives a lock a new key, which looks like a commit: hence twice.
	f.Lists = append(f.Lists, holders, holders, recheck(func(ctx context.Context) (*sqlsource.Gap, error) { return whyBlind(ctx, s) }))
	// A prepared transaction can lose its locks with its client, or in a restart.
	f.Hidden = func(ctx context.Context) (bool, error) {
		prepared, err := s.HasRows(ctx, "XA RECOVER")
		if isDenied(err) {
			return false, nil // only MySQL denies it, and there the locks outlast the client
		}
		return prepared, err
	}
}

// fenceByReading needs SELECT alone. Once no statement is running on a table,
// every value taken before is in a row, which a read of uncommitted rows shows.
func fenceByReading(s *sqlsource.Subject, f *sqlsource.Fence, tables []sqldb.TableName) {
	f.Method, f.Margin = "reel waits for the uncommitted rows below its bound", unlistedMargin
	f.Hidden = func(context.Context) (bool, error) { return true, nil }
	f.Users = func(ctx context.Context) (most int, err error) {
		var name string
		var users int
		var unused any
		for _, t := range tables {
			err = s.Each(ctx, "SHOW OPEN TABLES FROM "+server.Quote(t.Schema)+" WHERE In_use > 0", nil, []any{&unused, &name, &users, &unused}, func() {
				if strings.EqualFold(name, t.Name) {
					most = max(most, users)
				}
			})
			if err != nil {
				break
			}
		}
		return most, err
	}
}

func listWriters(s *sqlsource.Subject, query string, args []any) sqlsource.List {
	return func(ctx context.Context) (writers []sqlsource.Writer, err error) {
		var key, user, host string
		var id uint64
		err = s.Each(ctx, query, args, []any{&key, &id, &user, &host}, func() {
			name := fmt.Sprintf("the transaction of connection %d (user %q, host %q) to end", id, user, host)
			if id == 0 {
				name = "a prepared transaction to end (see XA RECOVER)"
			}
			writers = append(writers, sqlsource.Writer{Key: key, Name: name})
		})
		if isDenied(err) {
			err = sqlsource.ErrFenceStale
		}
		return writers, err
	}
}

// recheck lists nobody. It fails if look finds a gap, as the lists before it may then have been incomplete.
func recheck(look func(context.Context) (*sqlsource.Gap, error)) sqlsource.List {
	return func(ctx context.Context) ([]sqlsource.Writer, error) {
		gap, err := look(ctx)
		if gap != nil {
			err = fmt.Errorf("%w: %s", sqlsource.ErrFenceStale, gap.Cause)
		}
		return nil, err
	}
}

func isDenied(err error) bool {
	return slices.Contains([]int{1044, 1142, 1143, 1227, 1401}, errorNumber(err)) // XA RECOVER gives the last
}

func readClock(s *sqlsource.Subject) func(context.Context) (time.Time, error) {
	return func(ctx context.Context) (time.Time, error) {
		var micros int64
		var offset int
		err := s.Scan(ctx, `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
			TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', @@global.time_zone))`, nil, &micros, &offset)
		return time.UnixMicro(micros).In(time.FixedZone("", offset)), err
	}
}
