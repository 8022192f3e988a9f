package postgres

import (
	"context"
	"database/sql"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// lineageQuery goes by files. TRUNCATE and every rewrite give the table a new one,
// but a sequence gets one only from RESTART IDENTITY and ALTER SEQUENCE.
const lineageQuery = withFamily + `,
cursor AS (SELECT attrelid, attnum FROM named JOIN pg_attribute ON attrelid = named.oid AND attname = $2::text),
counter AS (SELECT seqrelid FROM pg_sequence WHERE seqrelid IN (
	SELECT objid FROM cursor JOIN pg_depend ON classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
		AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i'
	UNION ALL
	SELECT refobjid FROM cursor JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
		JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass) ORDER BY 1 LIMIT 1)
SELECT coalesce((SELECT sum(pg_relation_filenode(oid)::int8) FROM family)::text, ''),
	concat_ws(' ', oid, (SELECT pg_relation_filenode(seqrelid) FROM counter), extract(epoch FROM pg_postmaster_start_time())),
	(SELECT CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END FROM counter)
FROM named`

func lineage(ctx context.Context, conn *sql.Conn, b sqlsource.Base) (l sqlsource.Lineage, err error) {
	args := append(namesArgument([]sqldb.TableName{b.Table.TableName}), b.Column.Name)
	_, err = sqldb.First(ctx, conn, lineageQuery, args, &l.Storage, &l.Wipes, &l.Counter)
	return l, err
}
