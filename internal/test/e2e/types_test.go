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

// TestRareTypesFitEachServer holds that no created column refuses its source's value, nor a table its defaults.
func TestRareTypesFitEachServer(t *testing.T) {
	definitions := map[string]string{
		"postgres": `a real DEFAULT 'NaN', b numeric DEFAULT 'NaN', c text NOT NULL DEFAULT 'it''s \', d text[] DEFAULT '{a,"b c"}', e jsonb NOT NULL DEFAULT 'null',
			f uuid DEFAULT 'e0b7c5d2-6c1f-4f0e-9a53-2f1d3c4b5a69', g time DEFAULT '9:30', h timestamptz DEFAULT '2050-01-01 00:00+00', i bytea DEFAULT '\x00ff',
			j boolean NOT NULL DEFAULT true, k interval DEFAULT '1 day', l bit(3) DEFAULT '101', m char(3) DEFAULT 'a', n numeric(78,0) DEFAULT 0,
			o bytea[] DEFAULT '{"\\x00"}', p real DEFAULT 0.1, q numeric DEFAULT 1e-40, r int[] NOT NULL DEFAULT '{}', s money DEFAULT '1.5'`,
		"mysql": `a bit(3) DEFAULT b'101', b boolean NOT NULL DEFAULT true, c set('a','b') DEFAULT 'a,b', d enum('1','0') DEFAULT '0', e time DEFAULT '-838:59:59',
			f year DEFAULT 0, g timestamp NULL DEFAULT '2021-01-31 09:30:00', h bigint unsigned DEFAULT 18446744073709551615, i float(7,2) DEFAULT 0.1,
			j char(3) NOT NULL DEFAULT '', k varchar(9) DEFAULT 'a\0b', l int(5) zerofill DEFAULT 7, m bit(64) DEFAULT b'11'`,
		"sqlite": `a DEFAULT 'x', b DEFAULT 7, c BOOLEAN NOT NULL DEFAULT 1, d DATETIME DEFAULT '2021-01-31 09:30', e NUMERIC(10,2) DEFAULT 0, f BLOB DEFAULT x'', g JSON DEFAULT '[]'`,
	}
	// The row itself leaves out what some server lacks.
	rows := map[string]string{"postgres": "(id, a, b, q) VALUES (1, 0, 0, 0)", "mysql": "(id, k) VALUES (1, '')", "sqlite": "(id) VALUES (1)"}
	onEachDatabase(t, func(t *testing.T, from *database) {
		from.exec("CREATE TABLE t (id int PRIMARY KEY, " + definitions[from.dialect] + "); INSERT INTO t " + rows[from.dialect])
		for _, kind := range testenv.Databases {
			t.Run("into "+kind.Name, func(t *testing.T) {
				to := open(t, kind.URL(t))
				newPipeline(t, settings{"source": from.table("t"), "sink": to.table("t")}).drain()
				expectIDs(t, "the created table", to.ids("t"), []int{1})
			})
		}
	})
}
