package sqlsource_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv"
)

// The statement has its time, and has not asked for the lock of the table that its trigger writes.
func TestWriterQueuedAtAnotherTable(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		d.createEvents()
		d.native("CREATE TABLE orders (id int); CREATE TABLE gate (id int); INSERT INTO gate VALUES (1); CREATE TRIGGER audit AFTER INSERT ON orders FOR EACH ROW " + addEvent)
		f := d.startAt(d.source(by("events", "micro")))
		locker := d.session("LOCK TABLES gate WRITE")
		done := make(chan error, 1)
		go func() {
			_, err := d.admin.ExecContext(d.Context(), "INSERT INTO orders SELECT id FROM gate")
			done <- err
		}()
		testenv.Eventually(d, "the statement to queue", func() bool {
			return len(testenv.MySQLSessions(d, d.admin, "db = DATABASE() AND state LIKE '%metadata lock'")) > 0
		})
		d.native(addEvent)
		d.heldUp(map[string]*follower{"locks": f}, 2, func() {
			locker.run("UNLOCK TABLES")
			d.must(<-done)
		})
	})
}

func TestRewindAfterIdsStartAgain(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		d.createEvents()
		d.native(addEvent + strings.Repeat(", (1)", 4))
		f := d.startAt(d.sourceOn(d.selectOnly(), by("events")))
		d.count(f.drain(), 5)
		d.native("TRUNCATE events")
		f.at.From = ""
		late := d.session("BEGIN; " + addEvent)
		d.native(addEvent)
		committed := make(chan error, 1)
		time.AfterFunc(2*time.Second, func() {
			_, err := late.conn.ExecContext(d.Context(), "COMMIT")
			committed <- err
		})
		got := f.step()
		d.must(<-committed)
		d.count(append(got, f.drain()...), 2)
	})
}

// A row joins a long tie, beyond the bound, just after the pager has looked for such rows.
func TestLongTieEndsAtTheBound(t *testing.T) {
	on(t, "postgres sqlite", func(d *database) {
		const rows = 10_000
		d.exec("CREATE TABLE t (id int PRIMARY KEY, batch int NOT NULL)")
		d.insert("t", rows, func(i int) string { return fmt.Sprint(i, ", 1") })
		added := 0
		f := d.startAt(sqlsource.AfterStatements(d.source(by("t", "batch")), func(statement string) {
			if added == 0 && strings.HasSuffix(statement, "LIMIT 1 OFFSET 0) counted") {
				added++
				d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 1)", rows+1))
			}
		}))
		f.limits.Records = 1500
		if got := len(f.drain()); got != rows+1 {
			d.Errorf("got %d of %d rows", got, rows+added)
		}
	})
}

// A read of uncommitted rows misses one that its own transaction has yet to bring into the result.
func TestJoinsNeedTheLocks(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		d.createEvents()
		d.native("CREATE TABLE notes (event int); CREATE VIEW noted AS SELECT e.id FROM events e JOIN notes n ON n.event = e.id")
		for way, db := range d.ways() {
			cause := map[string]string{"locks": promised, "reading": "grant SELECT on performance_schema"}[way]
			d.expectOriginOf(d.opener(db), options{Table: "noted", Cursor: []string{"id"}, Tables: []string{"events", "notes"}}, cause)
			d.expectOriginOf(d.opener(db), options{Query: "SELECT * FROM events WHERE v = 1", Cursor: []string{"id"}}, cause)
			d.expectOriginOf(d.opener(db), options{Query: "SELECT id AS n, v FROM events", Cursor: []string{"n"}}, promised)
		}
	})
}

func TestNegativeLag(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		if _, err := d.newSource(d.admin, options{Table: "t", Lag: new(-time.Second)}); err == nil || !strings.Contains(err.Error(), "lag") {
			d.Errorf("got %v", err)
		}
	})
}
