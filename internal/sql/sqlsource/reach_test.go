package sqlsource_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/test/testenv"
)

func TestAParentsKeyIsNotUniqueOverItsHeirs(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.exec(`CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE TABLE heir () INHERITS (t);
			INSERT INTO t VALUES (1, 'a'); INSERT INTO heir VALUES (1, 'b'), (2, 'c')`)
		got := d.follow(d.source(options{Table: "t"}), 1).drain()
		slices.Sort(got)
		d.equal(got, `{"id":1,"v":"a"}`, `{"id":1,"v":"b"}`, `{"id":2,"v":"c"}`)
	})
}

func TestANullDespiteNotNullIsCounted(t *testing.T) {
	on(t, "postgres", func(d *database) {
		var version int
		d.must(d.admin.QueryRowContext(d.Context(), "SELECT current_setting('server_version_num')::int").Scan(&version))
		if version >= 18_0000 {
			d.exec("CREATE TABLE t (n serial); ALTER TABLE t ALTER n DROP NOT NULL; INSERT INTO t VALUES (1), (NULL); ALTER TABLE t ADD NOT NULL n NOT VALID")
		} else {
			d.exec("CREATE TABLE t (n serial); CREATE TABLE heir () INHERITS (t); ALTER TABLE heir ALTER n DROP NOT NULL; INSERT INTO heir VALUES (1), (NULL)")
		}
		o := options{Table: "t", Cursor: []string{"n"}}
		if n := d.describe(o).Unreachable; n != 1 {
			d.Errorf("%d rows count as unreachable", n)
		}
		d.equal(d.follow(d.source(o), 10).drain(), `{"n":1}`)
	})
}

func TestANullCursorIsCountedWhileFollowing(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
		f := d.follow(d.source(options{Table: "t", Cursor: []string{"n"}}), 10)
		f.drain()
		d.exec("INSERT INTO t VALUES (2, NULL)")
		var watched pulse.Pulse
		testenv.Eventually(d, "the row to be counted", func() bool {
			_, err := f.source.Read(pulse.With(d.Context(), &watched), []reel.Range{f.at}, &f.batch)
			d.must(err)
			return watched.Unreachable.Load() == 1
		})
	})
}

func TestLongTextCursorsAreSortedWhole(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		const rows = 200
		for i, c := range []struct {
			declared string
			shared   int
		}{
			{"varchar(700) COLLATE utf8mb4_general_ci", 520}, {"varchar(700)", 690}, {"varbinary(3000)", 2000},
			{"text COLLATE utf8mb4_unicode_ci", 5000}, {"longtext COLLATE utf8mb4_bin", 5000},
		} {
			table := fmt.Sprint("t", i)
			d.exec("CREATE TABLE " + table + " (id int PRIMARY KEY, v " + c.declared + ") CHARSET utf8mb4")
			d.insert(table, rows, func(i int) string { return fmt.Sprintf("%d, '%s%03d'", i, strings.Repeat("x", c.shared), i*77%rows) })
			got := d.follow(d.source(options{Table: table, Cursor: []string{"v"}}), 70).drain()
			if distinct := slices.Compact(slices.Sorted(slices.Values(got))); len(got) != rows || len(distinct) != rows {
				d.Errorf("%s: %d rows, %d distinct", c.declared, len(got), len(distinct))
			}
		}
	})
}

func TestADateOutsideTheCalendarIsNoRecordTime(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, born date); INSERT INTO t VALUES (1, '1975-07-00')")
		d.equal(d.follow(d.source(options{Table: "t", Time: "born"}), 10).drain(), `{"id":1,"born":"1975-07-00"}`)
	})
}
