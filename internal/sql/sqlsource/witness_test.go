package sqlsource_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// pick returns the text for the database's kind. MariaDB takes MySQL's.
func (d *database) pick(postgres, mysql, sqlite string) string {
	return map[string]string{"postgres": postgres, "mysql": mysql, "mariadb": mysql, "sqlite": sqlite}[d.kind]
}

func (d *database) createNotes() string {
	return "CREATE TABLE t (id " + d.pick("serial PRIMARY KEY", "int AUTO_INCREMENT PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT") +
		", note varchar(40), state varchar(10) DEFAULT 'open');"
}

func notes(word string, n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("('%s %d')", word, i+1)
	}
	return "INSERT INTO t (note) VALUES " + strings.Join(rows, ",") + ";"
}

func (d *database) startOver() string {
	return d.pick("TRUNCATE t RESTART IDENTITY;", "TRUNCATE t;", "DELETE FROM t; DELETE FROM sqlite_sequence;")
}

// copied makes a table of 100 notes, and reads them in three steps.
func (d *database) copied(o options) *follower {
	d.Helper()
	d.exec("DROP TABLE IF EXISTS t;" + d.createNotes() + notes("old", 100))
	f := d.follow(d.source(o), 40)
	f.drain()
	return f
}

// restarted returns a follower with a new source, at the same position.
func (f *follower) restarted(o options) *follower {
	return &follower{database: f.database, source: f.database.source(o), limits: f.limits, at: f.at}
}

func (f *follower) measure(until reel.Position) (reel.Range, error) {
	asked := f.at
	asked.Until = until
	got, err := f.source.(reel.Measurer).Measure(f.Context(), []reel.Range{asked})
	if err != nil {
		return reel.Range{}, err
	}
	return got[0], nil
}

// stops wants a new source and the running one to refuse to go on.
func (f *follower) stops(o options, replaced bool, words ...string) {
	f.Helper()
	fresh := f.restarted(o)
	_, measured := fresh.measure("")
	_, asked := fresh.measure(f.at.From)
	_, read := fresh.try()
	sqlsource.LookNow(f.source)
	_, polled := f.try()
	for _, err := range []error{measured, asked, read, polled} {
		if f.refused(err, words...); !errors.Is(err, reel.ErrChanged) || errors.Is(err, reel.ErrRecordsGone) != replaced {
			f.Errorf("wrong class for replaced = %v: %v", replaced, err)
		}
	}
}

func TestAReplacedTableIsNoticed(t *testing.T) {
	on(t, "", func(d *database) {
		remake := "DROP TABLE t;" + d.createNotes()
		o := options{Table: "t"}
		for _, change := range []string{
			d.startOver() + notes("new", 120),
			d.startOver() + notes("new", 60),
			remake + notes("new", 120),
			remake + notes("old", 50),                    // a backup
			remake + notes("old", 50) + notes("new", 70), // and work since
		} {
			d.Logf("%.200s", change)
			f := d.copied(o)
			d.exec(change)
			f.stops(o, true, "truncated, made again or restored", "reel reset --to-earliest")
		}
		o = options{Query: "SELECT id, note FROM t", Cursor: []string{"id"}}
		f := d.copied(o)
		d.exec(d.startOver() + notes("new", 120))
		f.stops(o, true)
	})
}

// Only the server's hints tell this refill from an update, so they must need no grant.
func TestARefillThatDiffersInOneColumnIsNoticed(t *testing.T) {
	on(t, servers, func(d *database) {
		o := options{Table: "t"}
		d.exec(d.createNotes() + notes("old", 100))
		f := d.follow(d.sourceOn(d.selectOnly(), o), 40)
		f.drain()
		d.exec(d.startOver() + notes("old", 100))
		d.equal(f.restarted(o).drain()) // as after a restore that has lost nothing
		d.exec(notes("old", 20) + "UPDATE t SET state = 'other'")
		f.stops(o, true)
	})
}

func TestUpkeepRaisesNoAlarm(t *testing.T) {
	on(t, "", func(d *database) {
		o := options{Table: "t"}
		f := d.copied(o)
		for _, change := range []string{
			"DELETE FROM t WHERE id < 50",
			"UPDATE t SET state = 'done' WHERE id > 80",
			d.pick("VACUUM FULL t", "OPTIMIZE TABLE t", "VACUUM"),
			d.pick("CLUSTER t USING t_pkey", "ALTER TABLE t FORCE", "REINDEX"),
			"ALTER TABLE t ADD more int DEFAULT 7",
			d.pick("ALTER TABLE t ALTER id TYPE bigint, ALTER more TYPE numeric(9,2); ALTER SEQUENCE t_id_seq AS bigint",
				"ALTER TABLE t MODIFY id bigint AUTO_INCREMENT, MODIFY more decimal(9,2)", "ALTER TABLE t RENAME more TO other"),
			"ALTER TABLE t DROP state",
			"DELETE FROM t WHERE id > 90",
			d.pick("TRUNCATE t", "TRUNCATE t; ALTER TABLE t AUTO_INCREMENT = 500", "DELETE FROM t"),
		} {
			d.Log(change)
			d.exec(change)
			ahead, err := f.restarted(o).measure("")
			if d.must(err); ahead.Count != 0 || ahead.Until != f.at.From && ahead.Until != "" {
				d.Errorf("at %s, %+v lies ahead", f.at.From, ahead)
			}
			sqlsource.LookNow(f.source)
			d.equal(f.drain())
			d.exec(notes("more", 1))
			if after, running := f.restarted(o).drain(), f.drain(); len(after) != 1 || len(running) != 1 {
				d.Fatalf("got %v after a restart, and %v without", after, running)
			}
		}
	})
}

func TestAPositionWithoutAWitnessCarriesOn(t *testing.T) {
	on(t, "", func(d *database) {
		o := options{Table: "t"}
		f := d.copied(o).restarted(o)
		f.at.Witness = ""
		d.exec("DELETE FROM t WHERE id > 60")
		if ahead, err := f.measure(""); err != nil || ahead.Until != "60" || ahead.Count != -1 {
			d.Errorf("past the end, %+v lies ahead: %v", ahead, err)
		}
		d.exec(notes("more", 2))
		if got := f.drain(); len(got) != 2 || f.at.Witness == "" {
			d.Errorf("got %v, and witness %q", got, f.at.Witness)
		}
	})
}

func TestASequenceBehindAnIDThatWasSetByHand(t *testing.T) {
	on(t, "postgres", func(d *database) {
		o := options{Table: "t"}
		for _, byHand := range []int{1, 12_000} {
			f := d.copied(o)
			d.exec(fmt.Sprintf("INSERT INTO t (id) SELECT 999999 + generate_series(1, %d)", byHand))
			f.limits.Records = 1000
			f.drain()
			d.exec(notes("late", 500))
			f.stops(o, false, "turned up behind the position", "set by hand", "reel rewind")
		}
	})
}

func TestAReusedRowID(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		o := options{Table: "t"}
		copied := func() *follower {
			d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id INTEGER PRIMARY KEY /* no AUTOINCREMENT */, note, state DEFAULT 'open');" + notes("old", 100))
			f := d.follow(d.source(o), 40)
			f.drain()
			return f
		}
		f := copied()
		d.exec("UPDATE t SET state = 'done'; DELETE FROM t WHERE id < 50")
		d.equal(f.restarted(o).drain())
		d.exec("DELETE FROM t WHERE id = 100;" + notes("new", 1))
		d.equal(f.restarted(options{Table: "t", Lag: new(time.Duration)}).drain())
		f.stops(o, true, "AUTOINCREMENT", "reel rewind", "lag to 0s")

		f = copied()
		d.exec("DELETE FROM t")
		d.equal(f.restarted(o).drain())
		d.exec(notes("new", 1))
		f.stops(o, true, "AUTOINCREMENT")

		// The new row shares a value with the old one.
		d.exec("DROP TABLE t; CREATE TABLE t (id INTEGER PRIMARY KEY, v, n); INSERT INTO t (v, n) VALUES ('a', 1), ('b', 2), ('c', 3)")
		f = d.follow(d.source(o), 40)
		f.drain()
		d.exec("DELETE FROM t WHERE id = 3; INSERT INTO t (v, n) VALUES ('new', 3)")
		f.stops(o, true, "AUTOINCREMENT", "--accept-loss")
	})
}

func TestARowWithAnOldTimeIsNoticed(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at " +
			d.pick("timestamptz DEFAULT now()", "TIMESTAMP DEFAULT (now())", "TIMESTAMP DEFAULT CURRENT_TIMESTAMP") + "); CREATE INDEX by_at ON t (at)")
		row := func(id, second int) string { return fmt.Sprintf("%d, '2021-01-01 10:00:%02d'", id, second) }
		d.insert("t", 300, func(i int) string { return row(i, i/10) })
		o := options{Table: "t", Cursor: []string{"at"}}
		f := d.follow(d.source(o), 100)
		f.drain()
		d.exec("UPDATE t SET at = '2021-01-01 10:00:31' WHERE id IN (7, 280, 300)")
		if got := f.drain(); len(got) != 3 {
			d.Fatalf("the updates came as %v", got)
		}
		d.exec("INSERT INTO t VALUES (" + row(301, 28) + "), (" + row(302, 28) + ")")
		accepting := o
		accepting.Lag = new(time.Duration)
		d.equal(f.restarted(accepting).drain())
		f.stops(o, false, "turned up behind the position", "set lag")
	})
}
