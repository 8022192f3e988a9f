package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// displayWidth is what some servers add to an integer's name, and limits nothing.
var displayWidth = regexp.MustCompile(`int\(\d+\)`)

// shape lists a table's types, with ! for NOT NULL, and then its primary key. It leaves out the step column.
func (d *database) shape(table string) string {
	d.t.Helper()
	types := `SELECT replace(replace(format_type(atttypid, atttypmod), 'character varying', 'varchar'), ' without time zone', '') ||
		CASE WHEN attnotnull THEN '!' ELSE '' END
		FROM pg_attribute WHERE attrelid = '#'::regclass AND attnum > 0 AND NOT attisdropped AND attname <> '_reel_step' ORDER BY attnum`
	key := `SELECT column_name FROM information_schema.key_column_usage WHERE table_name = '#' AND constraint_name = '#_pkey' ORDER BY ordinal_position`
	if d.dialect == "mysql" {
		// MariaDB's JSON is a LONGTEXT with this collation.
		const ofTable = " WHERE table_schema = DATABASE() AND table_name = '#' AND "
		types = `SELECT CONCAT(IF(data_type = 'longtext' AND collation_name = 'utf8mb4_bin', 'json', column_type), IF(is_nullable = 'NO', '!', ''))
			FROM information_schema.columns` + ofTable + "column_name <> '_reel_step' ORDER BY ordinal_position"
		key = "SELECT column_name FROM information_schema.statistics" + ofTable + "index_name = 'PRIMARY' ORDER BY seq_in_index"
	}
	list := func(query, separator string) string {
		return strings.Join(d.column(strings.ReplaceAll(query, "#", table)), separator)
	}
	return displayWidth.ReplaceAllString(list(types, " "), "int") + " key(" + list(key, ",") + ")"
}

func (d *database) expectShape(table, want string) {
	d.t.Helper()
	if got := d.shape(table); got != want {
		d.t.Errorf("%s in %s:\n got %s\nwant %s", table, d.dialect, got, want)
	}
}

func TestMySQLsOwnTypesIntoPostgres(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			from, to := open(t, url(t)), open(t, testenv.Postgres(t))
			from.exec(`CREATE TABLE t (id int unsigned PRIMARY KEY, ok boolean, made year, tags set('a','b c'), took time, big bigint unsigned, flags bit(9), size enum('s','m'));
				INSERT INTO t VALUES (4294967295, 2, 2155, 'a,b c', '-838:59:59', 18446744073709551615, b'111111111', 'm')`)
			to.exec("CREATE TABLE tagged (id bigint, tags text[])")
			newPipeline(t, settings{"source": from.table("t"), "sink": with(to.table("t"), "mode", "upsert")}).drain()
			to.expectShape("t", "bigint! smallint smallint text interval numeric(20,0) smallint text key(id)")
			testenv.ExpectColumn(t, to.url, "SELECT t::text FROM t", `(4294967295,2,2155,"a,b c",-838:59:59,18446744073709551615,511,m)`)

			newPipeline(t, settings{"source": from.table("t"), "sink": with(to.table("tagged"), "new_fields", "ignore")}).drain()
			newPipeline(t, settings{"source": settings{"url": from.url, "query": "SELECT id, tags FROM t", "cursor": "id"}, "sink": to.table("tagged")}).drain()
			testenv.ExpectColumn(t, to.url, "SELECT tags::text FROM tagged", `{a,"b c"}`, `{a,"b c"}`)
		})
	}
}

func TestSQLitesSizesLimitNothing(t *testing.T) {
	t.Parallel()
	from, to := open(t, testenv.SQLite(t)), open(t, testenv.Postgres(t))
	from.exec(`CREATE TABLE t (id INT PRIMARY KEY, title NVARCHAR(3), price NUMERIC(10,2), small TINYINT, token UUID);
		INSERT INTO t VALUES (1, 'longer', 19.9, 5000000000, 'none')`)
	newPipeline(t, settings{"source": from.table("t"), "sink": with(to.table("t"), "mode", "upsert")}).drain()
	to.expectShape("t", "bigint! text numeric(10,2) bigint text key(id)")
	testenv.ExpectColumn(t, to.url, "SELECT t::text FROM t", "(1,longer,19.90,5000000000,none)")
}
