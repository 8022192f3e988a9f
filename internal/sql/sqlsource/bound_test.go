package sqlsource_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func (f *follower) caughtUp() []string {
	f.Helper()
	got, err := f.catchUp()
	f.must(err)
	return got
}

func (d *database) count(got []string, want int) {
	d.Helper()
	if len(got) != want {
		d.Errorf("got %v, want %d rows", got, want)
	}
}

func TestTieAcrossPolls(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP(0))`)
		o := by("t", "at")
		o.Timezone = time.UTC
		f := d.startAt(d.source(o))
		f.limits.Interval = time.Millisecond
		// Falling ids sort before the position, if a poll has entered their second.
		var got []string
		for id := 20; id > 0; id-- {
			d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, current_timestamp)", id))
			got = append(got, f.step()...)
		}
		d.count(append(got, f.caughtUp()...), 20)
		d.count(f.step(), 0)
	})
}

func TestFutureRowsAreHeldBack(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP(6), day date); CREATE INDEX by_at ON t (at);
			INSERT INTO t VALUES (1, '2021-01-01 09:00:00', '2021-01-01'), (2, '2999-01-01 00:00:00', '2999-01-01')`)
		if d.kind == "postgres" {
			d.exec(`UPDATE t SET at = 'infinity' WHERE id = 2`)
		}
		f := d.startAt(d.source(by("t", "at")))
		d.count(f.caughtUp(), 1)
		ahead, err := f.source.(reel.Measurer).Measure(d.Context(), []reel.Range{f.at})
		if d.must(err); ahead[0].Count != 1 {
			d.Errorf("ahead: %v", ahead)
		}
		// Tomorrow's date stands for today's if the test runs across midnight.
		d.exec("INSERT INTO t VALUES (3, '2021-01-02 09:00:00', '" + time.Now().UTC().Add(time.Hour).Format(time.DateOnly) + "')")
		d.count(f.drain(), 1)
		o := by("t", "day")
		o.Timezone = time.UTC
		d.count(d.startAt(d.source(o)).drain(), 1)
	})
}

func TestTimezone(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP(6))`)
		d.insert("t", 3, func(i int) string { // 6 hours before UTC, 1 before and 4 after
			return fmt.Sprintf("%d, '%s'", i, time.Now().UTC().Add(time.Duration(5*i-11)*time.Hour).Format(time.DateTime))
		})
		for hours, want := range map[int]int{-5: 1, 0: 2, 9: 3} {
			o := by("t", "at")
			o.Timezone = time.FixedZone("", hours*3600)
			d.count(d.startAt(d.source(o)).caughtUp(), want)
		}
		if d.kind == "postgres" {
			source := d.sourceOn(d.pool(d.url+"?timezone=Asia/Tokyo"), by("t", "at"))
			d.count(d.startAt(source).caughtUp(), 3)
			d.followable(source, "Asia/Tokyo", "set timezone")
		}
	})
}

func TestLag(t *testing.T) {
	on(t, "", func(d *database) {
		const lag = 1500 * time.Millisecond
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP(6))`)
		for n, cursor := range []string{"id", "at"} {
			o := options{Table: "t", Cursor: []string{cursor}, Lag: new(lag), Timezone: time.UTC}
			f, began := d.startAt(d.source(o)), time.Now()
			f.limits.Interval = time.Millisecond
			add := func(id int, at time.Time) {
				d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, '%s')", id, at.UTC().Format("2006-01-02 15:04:05.000000")))
			}
			d.exec("DELETE FROM t")
			add(2, began)
			got := f.step()
			add(1, began.Add(-time.Millisecond))
			testenv.Eventually(d, "the rows", func() bool { got = append(got, f.step()...); return len(got) > 0 })
			if d.count(got, 2); time.Since(began) < lag {
				d.Errorf("by %s: rows came after %v", cursor, time.Since(began))
			}
			began = time.Now()
			add(3+n, began)
			if d.count(f.caughtUp(), 1); time.Since(began) < lag {
				d.Errorf("by %s: the bound came after %v", cursor, time.Since(began))
			}
		}
	})
}

// followable wants a source that can be followed, with all the words in its warnings.
func (d *database) followable(source reel.Source, words ...string) reel.SourceInfo {
	d.Helper()
	info, err := source.Describe(d.Context())
	d.must(err)
	d.must(info.Unfollowable)
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(info.Warnings), word) {
			d.Errorf("%q lacks %q", info.Warnings, word)
		}
	}
	return info
}

// needsLag wants a source of one row that can be copied, and followed only with a lag.
func (d *database) needsLag(open opener, o options, words ...string) {
	d.Helper()
	source := open(o)
	info, err := source.Describe(d.Context())
	d.must(err)
	d.refused(info.Unfollowable, append(words, "set lag")...)
	f := &follower{database: d, source: source}
	for f.at.Partition = range info.Start {
	}
	_, err = f.try()
	d.refused(err, words...)
	d.count(f.caughtUp(), 1)
	o.Lag = new(time.Duration)
	if info := d.followable(open(o)); !info.MayMiss || !strings.Contains(info.Guarantee, words[0]) {
		d.Errorf("%+v", info)
	}
	d.count(d.startAt(open(o)).drain(), 1)
}

func TestUnsafePostgres(t *testing.T) {
	on(t, "postgres", func(d *database) {
		for i, c := range [][3]string{{"CACHE 20", "20 values", "CACHE 1"}, {"CYCLE", "starts again", "NO CYCLE"}, {"INCREMENT -1", "counts down", "INCREMENT 1"}} {
			table := fmt.Sprint("t", i)
			d.native(fmt.Sprintf(`CREATE TABLE %s (id int GENERATED ALWAYS AS IDENTITY (%s) PRIMARY KEY); INSERT INTO %[1]s DEFAULT VALUES`, table, c[0]))
			d.needsLag(d.source, by(table), c[1], c[2])
		}
		d.native(`CREATE VIEW renamed AS SELECT id AS n FROM t0; CREATE MATERIALIZED VIEW frozen AS SELECT 1 AS id; CREATE VIEW constant AS SELECT 1 AS id;
			CREATE SEQUENCE shared CACHE 5; CREATE TABLE parts (id int DEFAULT nextval('shared')) PARTITION BY RANGE (id);
			CREATE TABLE part (id int); ALTER TABLE parts ATTACH PARTITION part DEFAULT; INSERT INTO parts DEFAULT VALUES;
			CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
			CREATE FOREIGN TABLE far (id int) SERVER files OPTIONS (filename 'PG_VERSION');
			CREATE TABLE secret (id serial PRIMARY KEY); ALTER TABLE secret ENABLE ROW LEVEL SECURITY`)
		d.needsLag(d.source, by("renamed", "n"), "20 values")
		d.needsLag(d.source, by("part", "id"), "5 values")
		d.needsLag(d.source, by("frozen", "id"), "materialized view")
		d.needsLag(d.source, by("far", "id"), "foreign table")
		d.needsLag(d.source, by("constant", "id"), "cannot be seen", "tables")
		d.followable(d.sourceOn(d.selectOnly(), by("secret")), "row security")
	})
}

func TestUnsafeMySQL(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		d.createEvents()
		d.native(addEvent + "; CREATE VIEW seen AS SELECT * FROM events; CREATE TABLE old (id int PRIMARY KEY) ENGINE=MyISAM; INSERT INTO old VALUES (1)")
		reader, striding := d.selectOnly(), d.pool(d.url+"?auto_increment_increment=2")
		d.needsLag(d.source, by("old"), "MyISAM", "ENGINE=InnoDB")
		d.needsLag(d.opener(reader), by("seen", "id"), "may not see the server's locks", "grant SELECT on performance_schema")
		d.needsLag(d.opener(striding), by("events"), "auto_increment_increment is 2")
		if info := d.followable(d.sourceOn(reader, by("events")), "may not see the server's locks"); info.MayMiss {
			d.Errorf("%+v", info)
		}
		_, err := d.source(options{Table: "seen", Cursor: []string{"id"}, Tables: []string{"event"}}).Describe(d.Context())
		d.refused(err, "tables: ", `"event"`)
	})
}

func TestWhoSetsTheCursor(t *testing.T) {
	on(t, servers, func(d *database) {
		d.createEvents()
		d.exec(`CREATE TABLE invoice (id int PRIMARY KEY, day TIMESTAMP); INSERT INTO invoice VALUES (1, '2021-01-01 09:00:00')`)
		d.needsLag(d.source, by("invoice"), `the application sets "id"`, "set cursor")
		d.needsLag(d.source, by("invoice", "day"), `the application sets "day"`)
		d.followable(d.source(by("events")), "inserts only")
		d.followable(d.source(by("events", "micro")), "does not move on UPDATE")
		if d.isMySQL() {
			d.native("ALTER TABLE events MODIFY micro timestamp(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6)")
		} else {
			d.native(`CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.micro = now(); RETURN NEW; END';
				CREATE TRIGGER touch BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION touch()`)
		}
		d.equal(d.describe(by("events", "micro")).Warnings)
	})
}
