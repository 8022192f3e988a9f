package postgres

import (
	"context"
	"fmt"
	"regexp"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

var utcZone = regexp.MustCompile(`(?i)^(Etc/)?(UTC|UCT|GMT|Universal|Zulu)[-+]?0?$`)

const serverState = `SELECT pg_is_in_recovery(), current_setting('TimeZone'),
	(SELECT count(DISTINCT extract(timezone FROM now() + n * interval '1 month')) > 1 FROM generate_series(0, 11) n)`

func surveyServer(ctx context.Context, s *sqlsource.Subject, f *sqlsource.Fence) (standby bool, err error) {
	f.Clock = readClock(s, f)
	err = s.Scan(ctx, serverState, nil, &standby, &f.Zone, &f.ZoneShifts)
	if utcZone.MatchString(f.Zone) {
		f.Zone = ""
	}
	if standby {
		f.NoteGap("the server is a standby, which does not see the primary's transactions", "connect to the primary")
	}
	return standby, err
}

// probedTables sees through views, but not into functions.
const probedTables = `SELECT DISTINCT n.nspname, c.relname FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND c.relkind IN ('r', 'p', 'f', 'm') AND c.relpersistence <> 't'
	AND n.nspname NOT IN ('pg_catalog', 'information_schema')`

const tableHazards = withFamily + `
SELECT c.relname, c.relkind::text, row_security_active(c.oid), EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = c.oid)
FROM pg_class c JOIN family USING (oid) ORDER BY 1`

func surveyTables(ctx context.Context, s *sqlsource.Subject, f *sqlsource.Fence, tables []sqldb.TableName) error {
	if len(tables) == 0 {
		f.NoteGap("the tables behind the source cannot be seen", "name them in tables")
	}
	var name, kind string
	var secured, subscribed bool
	return s.Each(ctx, tableHazards, namesArgument(tables), []any{&name, &kind, &secured, &subscribed}, func() {
		switch {
		case kind == "f":
			f.NoteGap(fmt.Sprintf("%q is a foreign table, whose writers cannot be seen", name), "read it from its own server")
		case kind == "m":
			f.NoteGap(fmt.Sprintf("%q is a materialized view, which a refresh can give rows below the cursor", name), "read the tables behind it")
		case subscribed:
			f.NoteGap(fmt.Sprintf("%q is filled by logical replication, which does not show the publisher's transactions", name), "connect to the publisher")
		}
		if secured {
			f.Origin.Filtered = true
			f.Warnings = append(f.Warnings, fmt.Sprintf("row security is active on %q: rows that it hides from this user are not read, not even once they become visible", name))
		}
	})
}
