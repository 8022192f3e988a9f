package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
)

const sequenceExhausted = "2200H"

// A partition's identity column has the sequence of its root.
const sequenceOfColumn = `
WITH RECURSIVE line(oid) AS (SELECT $1::text::regclass::oid UNION ALL SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = line.oid)
SELECT format('%I.%I', nspname, relname), seqmin, seqmax, seqincrement, seqcache > 1,
	has_sequence_privilege(seqrelid, 'SELECT'), has_sequence_privilege(seqrelid, 'USAGE'), has_sequence_privilege(seqrelid, 'UPDATE')
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE seqrelid IN (
	SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid
	JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
	WHERE refclassid = 'pg_class'::regclass AND adrelid = $1::text::regclass AND attname = $2
	UNION ALL
	SELECT objid FROM pg_depend JOIN line ON refobjid = line.oid JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
	WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND deptype = 'i' AND attname = $2)`

// plainDefault is that of an identity column, or one that stores a sequence's numbers as they are.
var plainDefault = regexp.MustCompile(`^(nextval\('([^']|'')*'::regclass\))?$`)

// sequenceRights are the user's on one sequence, and whether a session draws its numbers ahead.
type sequenceRights struct{ selects, uses, updates, cached bool }

func (d *sinkDialect) Counters(ctx context.Context, conn *sql.Conn, t *sqlsink.Target) (counters []sqlsink.Counter, _ error) {
	for _, column := range t.Stored() {
		if !column.Identity || !plainDefault.MatchString(column.DefaultSQL) {
			continue
		}
		c := sqlsink.Counter{Column: column}
		var rights sequenceRights
		err := conn.QueryRowContext(ctx, sequenceOfColumn, t.Quoted, column.Name).
			Scan(&c.Sequence, &c.Min, &c.Max, &c.Increment, &rights.cached, &rights.selects, &rights.uses, &rights.updates)
		if errors.Is(err, sql.ErrNoRows) {
			continue
		} else if err != nil {
			return nil, err
		}
		if !rights.uses && (!rights.selects || !rights.updates) {
			c.Denied = sequenceDenied(&c)
		}
		d.sequences[c.Sequence], counters = rights, append(counters, c)
	}
	return counters, nil
}

func sequenceDenied(c *sqlsink.Counter) error {
	return fmt.Errorf("permission denied: the records bring their own %q, so its sequence must move past them: GRANT USAGE, UPDATE ON SEQUENCE %s to this user",
		c.Column.Name, c.Sequence)
}

// lastNumber is an expression for the last number that a sequence has given.
func (d *sinkDialect) lastNumber(c *sqlsink.Counter) string {
	if d.sequences[c.Sequence].selects {
		return fmt.Sprintf("(SELECT last_value::numeric - CASE WHEN is_called THEN 0 ELSE %d END FROM %s)", c.Increment, c.Sequence)
	}
	return fmt.Sprintf("coalesce(pg_sequence_last_value(%[1]s), nextval(%[1]s))::numeric", appendSinkLiteral(nil, nil, []byte(c.Sequence)))
}

// Advance draws numbers where few are needed, since setval would take back those
// that another session draws after the look. The lock keeps workers from doing
// that to each other.
func (d *sinkDialect) Advance(ctx context.Context, conn *sql.Conn, c *sqlsink.Counter, past int64) error {
	const lockClass = 0x7265656c // "reel"
	name, mostDrawn := appendSinkLiteral(nil, nil, []byte(c.Sequence)), 1000
	leap := fmt.Sprintf("setval(%s, (last + steps * %d)::bigint)", name, c.Increment)
	if !d.sequences[c.Sequence].updates {
		mostDrawn, leap = 1_000_000, "NULL"
	}
	if err := d.dropCache(ctx, conn, c); err != nil {
		return err
	}
	var moved bool
	err := conn.QueryRowContext(ctx, fmt.Sprintf(`
		SELECT CASE WHEN steps <= 0 THEN 0 WHEN steps > %d THEN %s ELSE (SELECT max(nextval(%s)) FROM generate_series(1, steps::int)) END IS NOT NULL
		FROM (SELECT %s AS last FROM pg_advisory_xact_lock(%d, %[3]s::regclass::oid::int) OFFSET 0) s, div(%[6]d - last, %d) steps`,
		mostDrawn, leap, name, d.lastNumber(c), lockClass, past, c.Increment)).Scan(&moved)
	if err != nil {
		return err
	}
	if !moved {
		return reel.Permanent(sequenceDenied(c))
	}
	return d.dropCache(ctx, conn, c)
}

// dropCache forgets the numbers that the session has drawn ahead. Drawing them
// would not move the sequence, and later rows may bring the same.
func (d *sinkDialect) dropCache(ctx context.Context, conn *sql.Conn, c *sqlsink.Counter) error {
	if !d.sequences[c.Sequence].cached {
		return nil
	}
	return sqldb.Exec(ctx, conn, "DISCARD SEQUENCES")
}

// Exhausted also knows a sequence that has outgrown its column.
func (d *sinkDialect) Exhausted(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, c *sqlsink.Counter, cause error) (advice string, err error) {
	widen := fmt.Sprintf("ALTER SEQUENCE %s AS bigint NO MINVALUE NO MAXVALUE", c.Sequence)
	most, narrow := map[string]int{"int2": math.MaxInt16, "int4": math.MaxInt32}[c.Column.Base]
	if narrow {
		widen = fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE bigint; %s", t.Quoted, c.Column.Quoted, widen)
	}
	advice = "run " + widen
	if a, _ := sqlerr.AnswerIn(cause); a.State == sequenceExhausted {
		return advice, nil
	}
	var outgrown bool
	if narrow && c.Denied == nil {
		err = conn.QueryRowContext(ctx, fmt.Sprintf("SELECT abs(%s) > %d", d.lastNumber(c), most)).Scan(&outgrown)
	}
	if !outgrown {
		return "", err
	}
	return advice, nil
}
