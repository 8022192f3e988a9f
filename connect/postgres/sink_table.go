package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// unfitPart finds the table itself or a partition, at any depth, whose rows could part from their marker.
const unfitPart = `
WITH RECURSIVE tree(oid, within) AS (
	SELECT $1::text::regclass::oid, false
	UNION ALL SELECT inhrelid, true FROM pg_inherits JOIN tree ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition)
SELECT oid::regclass::text, within, relkind = 'f' FROM tree JOIN pg_class USING (oid) WHERE relkind = 'f' OR relkind = 'r' AND relpersistence = 'u' LIMIT 1`

func (d *sinkDialect) Inspect(ctx context.Context, conn *sql.Conn, t *sqldb.Table) error {
	var plain, copyable bool
	err := conn.QueryRowContext(ctx, `SELECT relkind = 'r' AND relpersistence = 'p', NOT relhasrules AND NOT row_security_active(oid)
		FROM pg_class WHERE oid = $1::text::regclass`, server.QuoteTable(t.TableName)).Scan(&plain, &copyable)
	if err == nil {
		err = d.types.learn(ctx, conn, t)
	}
	if err != nil {
		return err
	}
	if d.copyable[t.TableName] = copyable; plain {
		return nil
	}
	return inspectParts(ctx, conn, t)
}

func inspectParts(ctx context.Context, conn *sql.Conn, t *sqldb.Table) error {
	var name string
	var partition, foreign bool
	found, err := sqldb.First(ctx, conn, unfitPart, []any{server.QuoteTable(t.TableName)}, &name, &partition, &foreign)
	if err != nil || !found {
		return err
	}
	part, remedy := fmt.Sprintf("%q", t.String()), "write to its own server"
	if partition {
		part, remedy = fmt.Sprintf("the partition %s of table %s", name, part), "detach it, or name a local partition in table"
	}
	if foreign {
		return reel.Permanentf("%s is a foreign table, whose rows cannot commit together with a marker: %s", part, remedy)
	}
	return reel.Permanentf("%s is unlogged, so a crash would empty it and leave its steps marked as written: run ALTER TABLE %s SET LOGGED", part, name)
}

var _ sqlsink.Deferrals = (*sinkDialect)(nil)

func (*sinkDialect) CheckDeferred(ctx context.Context, conn *sql.Conn) error {
	return sqldb.Exec(ctx, conn, "SET CONSTRAINTS ALL IMMEDIATE")
}

// CheckKey refuses a deferrable constraint on the key, as ON CONFLICT does even beside a plain one.
func (*sinkDialect) CheckKey(ctx context.Context, conn *sql.Conn, t *sqlsink.Target) error {
	var key []string
	for _, c := range t.Key {
		key = append(key, c.Name)
	}
	names, _ := json.Marshal(key) // strings always encode
	var constraint string
	found, err := sqldb.First(ctx, conn, `SELECT conname FROM pg_constraint,
		LATERAL (SELECT jsonb_agg(attname) AS names FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) a
		WHERE conrelid = $1::text::regclass AND contype IN ('p', 'u') AND condeferrable AND names @> $2::text::jsonb AND names <@ $2::text::jsonb`,
		[]any{t.Quoted, string(names)}, &constraint)
	if err != nil || !found {
		return err
	}
	return reel.Permanentf("PostgreSQL cannot upsert on the DEFERRABLE constraint %q of table %q: drop it and add it again as NOT DEFERRABLE, "+
		"or name another unique index in key", constraint, t.Name)
}

func (*sinkDialect) CheckName(name string, ofColumn bool) error {
	const longest = 63
	switch {
	case len(name) > longest:
		return fmt.Errorf("PostgreSQL allows a name %d bytes", longest)
	case ofColumn && slices.Contains([]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}, name):
		return errors.New("PostgreSQL keeps that name for a system column")
	}
	return nil
}

func (*sinkDialect) Define(ctx context.Context, conn *sql.Conn, ddl string) error {
	return sqldb.Exec(ctx, conn, ddl)
}

// References leaves out the copies of a key that its partitions have.
func (*sinkDialect) References(t *sqlsink.Target) (query string, args []any) {
	return `WITH RECURSIVE tree(oid) AS (SELECT $1::text::regclass::oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid),
		onto AS (SELECT * FROM pg_constraint WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND confrelid IN (SELECT oid FROM tree))
		SELECT nspname, relname, quote_ident(conname), CASE confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' ELSE 'SET DEFAULT' END,
			conrelid IN (SELECT oid FROM tree), place, f.attname, p.attname
		FROM onto k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
		CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY pair(referring, referred, place)
		JOIN pg_attribute f ON f.attrelid = conrelid AND f.attnum = referring JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = referred
		WHERE conparentid NOT IN (SELECT oid FROM onto) ORDER BY k.oid, place`, []any{t.Quoted}
}

var _ sqlsink.Grants = (*sinkDialect)(nil)

// MayCreate leaves a missing schema for the DDL to report.
func (*sinkDialect) MayCreate(ctx context.Context, conn *sql.Conn, name sqldb.TableName) (allowed bool, err error) {
	err = conn.QueryRowContext(ctx, "SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1), true)",
		name.Schema).Scan(&allowed)
	return allowed, err
}

func (*sinkDialect) MayWrite(ctx context.Context, conn *sql.Conn, verb string, name sqldb.TableName, _ string) (allowed bool, err error) {
	err = conn.QueryRowContext(ctx, "SELECT has_any_column_privilege($1::text, $2::text)", server.QuoteTable(name), verb).Scan(&allowed)
	return allowed, err
}
