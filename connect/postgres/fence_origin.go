package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

var catalog = sqlsource.Catalog{
	ViewQuery: `SELECT pg_get_viewdef(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1::text AND c.relname = $2::text AND c.relkind = 'v'`,
	FoldsNames: true, Setters: setters,
}

// withKin adds the tables that a partition is part of, as it may be written
// through them, with their defaults.
const withKin = withFamily + `,
kin AS (SELECT oid FROM family UNION SELECT relid FROM named, pg_partition_ancestors(named.oid))`

// columnDefaults spells an identity as the default that a serial column has.
// Partitions without a default are left out: their rows get their root's.
const columnDefaults = withKin + `
SELECT DISTINCT expression FROM (
	SELECT coalesce(
		(SELECT format('nextval(%L)', objid::regclass) FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
			AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i' AND a.attidentity <> '' LIMIT 1),
		pg_get_expr(d.adbin, d.adrelid), pg_get_expr(t.typdefaultbin, 0), '') AS expression, c.relispartition OR c.relkind = 'p' AS parted
	FROM kin JOIN pg_class c USING (oid) JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = $2::text JOIN pg_type t ON t.oid = a.atttypid
	LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum) defaults
WHERE expression <> '' OR NOT parted ORDER BY 1`

// rowTriggers are those that run before an insert or an update, and so can change the row.
const rowTriggers = withFamily + `
SELECT DISTINCT g.tgname, g.tgtype & 4 <> 0, g.tgtype & 16 <> 0, l.lanname = 'plpgsql', p.prosrc, encode(g.tgargs, 'escape')
FROM family JOIN pg_trigger g ON g.tgrelid = family.oid JOIN pg_proc p ON p.oid = g.tgfoid JOIN pg_language l ON l.oid = p.prolang
WHERE g.tgenabled IN ('O', 'A') AND g.tgtype & 3 = 3 AND g.tgtype & 20 <> 0 ORDER BY 1`

func setters(ctx context.Context, s *sqlsource.Subject, b sqlsource.Base) (found []sqlsource.Setter, err error) {
	table := namesArgument([]sqldb.TableName{b.Table.TableName})
	var expression string
	everywhere := true // an heir may lack its parent's default
	err = s.Each(ctx, columnDefaults, append(table, b.Column.Name), []any{&expression}, func() {
		if everywhere = everywhere && expression != ""; expression != "" {
			found = append(found, sqlsource.Setter{Expression: expression, OnInsert: everywhere})
		}
	})
	if err != nil {
		return nil, err
	}
	var trigger sqlsource.Setter
	var readable bool
	var body, arguments string
	err = s.Each(ctx, rowTriggers, table, []any{&trigger.Trigger, &trigger.OnInsert, &trigger.OnUpdate, &readable, &body, &arguments}, func() {
		var expressions []string
		switch isArgument := slices.Contains(strings.Split(arguments, `\000`), b.Column.Name); {
		case readable:
			expressions = b.Assignments(syntax, body)
		case isArgument && body == "moddatetime":
			expressions = []string{"now()"}
		case isArgument || slices.Contains(identifier.FindAllString(body, -1), b.Column.Name):
			expressions = []string{"a value that cannot be made out"}
		}
		for _, trigger.Expression = range expressions {
			found = append(found, trigger)
		}
	})
	for i := 0; i < len(found) && err == nil; i++ {
		err = recognise(ctx, s, &found[i])
	}
	return found, err
}

var (
	identifier = regexp.MustCompile(`\w+`)
	// harmlessCasts keep the order of values, or are a literal's.
	harmlessCasts = regexp.MustCompile(`(?i)::(text|regclass|bigint|integer|int[48]?|numeric|timestamptz|timestamp)\b(\(\d\))?( with(out)? time zone)?|\bpg_catalog\.`)
	// presentTime matches squeezed expressions. statement_timestamp() is not among
	// them: in a procedure that commits, it is older than the transaction.
	presentTime = regexp.MustCompile(`(?i)^(?:date_trunc'(?:milli|micro)?seconds?',)?(?:timezone'([^']+)',)?` +
		`(?:now|(?:clock|transaction)_timestamp|(?:current_|local)timestamp\d?|(current_date))(?:attimezone'([^']+)')?(::date)?$`)
	nextValue = regexp.MustCompile(`(?i)^[(\s]*nextval[(\s]+'((?:[^']|'')+)'[)\s]+$`)
)

const sequenceSettings = `SELECT n.nspname, c.relname, q.seqincrement, q.seqcache, q.seqcycle
	FROM pg_sequence q JOIN pg_class c ON c.oid = q.seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE $1::text IN (c.oid::regclass::text, format('%I.%I', n.nspname, c.relname))`

func recognise(ctx context.Context, s *sqlsource.Subject, setter *sqlsource.Setter) error {
	plain := harmlessCasts.ReplaceAllString(setter.Expression, "")
	if parts := presentTime.FindStringSubmatch(sqlsource.Squeeze(plain)); parts != nil {
		setter.Clock, setter.Zone = sqlsource.ClockTime, parts[1]+parts[3]
		if parts[2]+parts[4] != "" {
			setter.Clock = sqlsource.ClockDate
		}
		if utcZone.MatchString(setter.Zone) {
			setter.Zone = "UTC"
		}
	}
	call := nextValue.FindStringSubmatch(plain)
	if call == nil {
		return nil
	}
	sequence := &setter.Sequence
	var increment, cache int64
	var cycles bool
	return s.Each(ctx, sequenceSettings, []any{strings.ReplaceAll(call[1], "''", "'")}, []any{&sequence.Schema, &sequence.Name, &increment, &cache, &cycles}, func() {
		setter.Counter = server.QuoteTable(*sequence)
		if setter.Flaw = sqlsource.SequenceFlaw(setter.Counter, increment, cycles, "NO CYCLE"); setter.Flaw == nil && cache > 1 {
			setter.Flaw = &sqlsource.Gap{
				Cause:  fmt.Sprintf("sequence %s hands each session %d values ahead of time", setter.Counter, cache),
				Remedy: "run ALTER SEQUENCE " + setter.Counter + " CACHE 1",
			}
		}
	})
}
