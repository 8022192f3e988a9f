package mysql

import (
	"context"
	"fmt"
	"regexp"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

const (
	ownLocks = locksOfThreads + ` AND th.PROCESSLIST_ID = CONNECTION_ID()`
	// probedTables lists views too, which does no harm.
	probedTables = `SELECT DISTINCT m.OBJECT_SCHEMA, m.OBJECT_NAME FROM ` + ownLocks + `
		AND m.OBJECT_SCHEMA NOT IN ('performance_schema', 'information_schema', 'mysql')`
)

// whyBlind returns nil if the lock list can be trusted. The settings do not tell:
// the query must find its own lock, and the server must never have dropped one.
func whyBlind(ctx context.Context, s *sqlsource.Subject) (*sqlsource.Gap, error) {
	var own int
	err := s.Scan(ctx, "SELECT COUNT(*) FROM "+ownLocks, nil, &own)
	switch {
	case isDenied(err):
		return &sqlsource.Gap{Cause: "the user may not see the server's locks", Remedy: "grant SELECT on performance_schema.metadata_locks and performance_schema.threads"}, nil
	case err == nil && own == 0, errorNumber(err) == 1146: // no such table
		return &sqlsource.Gap{
			Cause:  "the server does not record its locks",
			Remedy: "start it with performance_schema=ON and performance_schema_instrument='wait/lock/metadata/sql/mdl=ON'",
		}, nil
	case err != nil:
		return nil, err
	}
	var blind *sqlsource.Gap
	var name string
	var lost uint64
	err = s.Each(ctx, "SHOW GLOBAL STATUS WHERE Variable_name IN ('Performance_schema_metadata_lock_lost', 'Performance_schema_thread_instances_lost')",
		nil, []any{&name, &lost}, func() {
			if lost > 0 {
				blind = &sqlsource.Gap{
					Cause:  "the server has failed to record some locks (" + name + ")",
					Remedy: "raise performance_schema_max_metadata_locks and performance_schema_max_thread_instances",
				}
			}
		})
	return blind, err
}

var utcZone = regexp.MustCompile(`(?i)^((Etc/)?UTC|\+00:00|Coordinated Universal Time)$`)

// serverZone has the zone that sessions start with, and whether its offset differs between the seasons.
const serverZone = `SELECT IF(@@global.time_zone = 'SYSTEM', @@system_time_zone, @@global.time_zone),
	COUNT(DISTINCT TIMESTAMPDIFF(MINUTE, moment, CONVERT_TZ(moment, '+00:00', @@global.time_zone))) <> 1
	FROM (SELECT UTC_TIMESTAMP() + INTERVAL n MONTH AS moment FROM (SELECT 0 AS n UNION SELECT 3 UNION SELECT 6 UNION SELECT 9) months) seasons`

// surveyServer returns, for a server that takes all writes, a list of nobody
// that fails once it no longer does. A failover can come between any two polls.
func surveyServer(ctx context.Context, s *sqlsource.Subject, f *sqlsource.Fence) (sqlsource.List, error) {
	if err := s.Scan(ctx, serverZone, nil, &f.Zone, &f.ZoneShifts); err != nil {
		return nil, err
	} else if utcZone.MatchString(f.Zone) {
		f.Zone = ""
	}
	_, err := s.HasRows(ctx, replicaStatus)
	statusRefused := errorNumber(err) != 0 // it takes a grant, and a recent server
	if err != nil && !statusRefused {
		return nil, err
	}
	if f.Gap, err = otherWriters(ctx, s, !statusRefused); f.Gap != nil {
		return nil, err
	}
	return recheck(func(ctx context.Context) (*sqlsource.Gap, error) { return otherWriters(ctx, s, !statusRefused) }), err
}

const replicaStatus = "SHOW REPLICA STATUS"

// otherWriters looks for signs of writers on other servers, which hold no lock on this one.
func otherWriters(ctx context.Context, s *sqlsource.Subject, seesStatus bool) (*sqlsource.Gap, error) {
	const toPrimary, toOnlyWriter = "connect to the primary", "read from a server that takes all writes"
	variables := map[string]string{}
	var name, value string
	err := s.Each(ctx, "SHOW VARIABLES WHERE Variable_name IN ('read_only', 'innodb_read_only', 'wsrep_on', 'auto_increment_increment')",
		nil, []any{&name, &value}, func() { variables[name] = value })
	replica := false
	if err == nil && seesStatus {
		replica, err = s.HasRows(ctx, replicaStatus)
	}
	switch step := variables["auto_increment_increment"]; {
	case err != nil:
		return nil, err
	case variables["read_only"] != "OFF":
		return &sqlsource.Gap{Cause: "the server is read-only, like a replica, which does not see the primary's transactions", Remedy: toPrimary}, nil
	case variables["innodb_read_only"] != "OFF":
		return &sqlsource.Gap{Cause: "innodb_read_only is set, as on a reader that does not see the primary's transactions", Remedy: toPrimary}, nil
	case replica:
		return &sqlsource.Gap{Cause: "the server is a replica, which does not see the primary's transactions", Remedy: toPrimary}, nil
	case variables["wsrep_on"] == "ON":
		return &sqlsource.Gap{Cause: "the server is part of a Galera cluster, and does not see the other nodes' transactions", Remedy: toOnlyWriter}, nil
	case step != "1":
		return &sqlsource.Gap{Cause: "auto_increment_increment is " + step + ", which suggests that other servers write too", Remedy: toOnlyWriter}, nil
	}
	return nil, nil
}

func surveyEngines(ctx context.Context, s *sqlsource.Subject, f *sqlsource.Fence, tables []sqldb.TableName) error {
	for _, t := range tables {
		var engine string
		err := s.Scan(ctx, "SELECT COALESCE(engine, '') FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", []any{t.Schema, t.Name}, &engine)
		if err != nil {
			return err
		} else if engine != "" && engine != "InnoDB" {
			f.NoteGap(fmt.Sprintf("table %q uses the engine %s, whose writers cannot be awaited", t.Name, engine),
				"run ALTER TABLE "+server.QuoteTable(t)+" ENGINE=InnoDB")
		}
	}
	return nil
}
