package sqlsource_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv"
)

func (d *database) native(statements string) {
	d.Helper()
	_, err := d.admin.ExecContext(d.Context(), statements)
	d.must(err)
}

func (d *database) createEvents() {
	columns := "id bigserial PRIMARY KEY, micro timestamptz NOT NULL DEFAULT now(), whole timestamptz(0) NOT NULL DEFAULT now()"
	if d.isMySQL() {
		columns = "id bigint AUTO_INCREMENT PRIMARY KEY, micro timestamp(6) NOT NULL DEFAULT NOW(6), whole timestamp NOT NULL DEFAULT NOW()"
	}
	if d.kind == "sqlite" {
		columns = "id INTEGER PRIMARY KEY, micro timestamp DEFAULT (datetime('now', 'subsec')), whole timestamp DEFAULT CURRENT_TIMESTAMP"
	}
	d.native("CREATE TABLE events (" + columns + `, writer int, v int NOT NULL DEFAULT 0);
		CREATE INDEX by_micro ON events (micro, id); CREATE INDEX by_whole ON events (whole, id); CREATE INDEX by_writer ON events (writer, id)`)
}

// selectOnly returns a pool for a new user who may only read the tables that exist.
func (d *database) selectOnly() *sql.DB {
	u, err := url.Parse(d.url)
	d.must(err)
	name := testenv.Name(d)
	create := fmt.Sprintf("CREATE USER %s PASSWORD 'test'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO %[1]s", name)
	drop := fmt.Sprintf("DROP OWNED BY %s; DROP USER %[1]s", name)
	if d.isMySQL() {
		create, drop = fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'test'; GRANT SELECT ON %s.* TO %[1]s", name, u.Path[1:]), "DROP USER "+name
	}
	d.native(create)
	d.Cleanup(func() {
		_, err := d.admin.ExecContext(context.Background(), drop)
		d.must(err)
	})
	u.User = url.UserPassword(name, "test")
	return d.pool(u.String())
}

// ways has a pool for each way to fence. On PostgreSQL, SELECT is enough for the locks.
func (d *database) ways() map[string]*sql.DB {
	if d.isMySQL() {
		return map[string]*sql.DB{"locks": d.pool(d.url), "reading": d.selectOnly()}
	}
	return map[string]*sql.DB{"locks": d.selectOnly()}
}

// An opener makes sources on one pool.
type opener func(options) reel.Source

func (d *database) opener(db *sql.DB) opener {
	return func(o options) reel.Source { return d.sourceOn(db, o) }
}

// startAt is follow without taking a bound.
func (d *database) startAt(source reel.Source) *follower {
	d.Helper()
	sqlsource.AcceptRisk(d.Context(), source)
	info, err := source.Describe(d.Context())
	d.must(err)
	d.must(info.Unfollowable)
	f := &follower{database: d, source: source}
	for f.at.Partition, f.at.From = range info.Start {
	}
	return f
}

// catchUp returns the rows up to the source's bound.
func (f *follower) catchUp() ([]string, error) {
	bounds, err := f.source.Bounds(f.Context())
	if err != nil {
		return nil, err
	}
	f.at.Until = bounds[0].Until
	defer func() { f.at.Until = "" }()
	return f.try()
}

// A session is a writer's connection, which closes with the test.
type session struct {
	*database
	conn *sql.Conn
}

func (d *database) session(statements string) session {
	d.Helper()
	conn, err := d.admin.Conn(d.Context())
	d.must(err)
	s := session{d, conn}
	d.Cleanup(s.hangUp)
	s.run(statements)
	return s
}

func (s session) hangUp() { _ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) }

func (s session) run(statements string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 20*time.Second)
	defer cancel()
	_, err := s.conn.ExecContext(ctx, statements)
	s.must(err)
}

// heldUp lets the followers catch up while a transaction is open, which end ends.
// Each must wait for that, and then get the given number of rows.
func (d *database) heldUp(followers map[string]*follower, rows int, end func()) {
	d.Helper()
	results := make(chan string, len(followers))
	for name, f := range followers {
		go func() {
			got, err := f.catchUp()
			results <- fmt.Sprintf("%s: %v, %d rows", name, err, len(got))
		}()
	}
	early := 0
	select {
	case result := <-results:
		early++
		d.Errorf("did not wait: %s", result)
	case <-time.After(2700 * time.Millisecond): // longer than any tick and margin
	}
	end()
	for range len(followers) - early {
		if result := <-results; !strings.HasSuffix(result, fmt.Sprintf("<nil>, %d rows", rows)) {
			d.Errorf("%s; want %d rows", result, rows)
		}
	}
}

func (d *database) followEveryWay(all ...options) map[string]*follower {
	followers := map[string]*follower{}
	for way, db := range d.ways() {
		for _, o := range all {
			if way == "reading" && o.Table != "events" {
				o.Tables = []string{"events"}
			}
			followers[fmt.Sprint(way, " ", o.Table, o.Query, o.Cursor, o.Descending)] = d.startAt(d.sourceOn(db, o))
		}
	}
	return followers
}

func by(table string, cursor ...string) options { return options{Table: table, Cursor: cursor} }

const addEvent = "INSERT INTO events (writer) VALUES (1)"

func TestLateCommit(t *testing.T) {
	on(t, servers, func(d *database) {
		d.createEvents()
		d.native("CREATE VIEW inner_view AS SELECT * FROM events; CREATE VIEW seen AS SELECT id, micro, CURRENT_TIMESTAMP(6) AS read_at FROM inner_view")
		followers := d.followEveryWay(by("events", "id"), by("events", "micro"), by("events", "whole"), by("seen", "id"), by("seen", "micro"),
			options{Query: "SELECT e.id, o.v FROM events e JOIN events o ON o.id = e.id", Cursor: []string{"id"}},
			options{Table: "events", Descending: true})
		late, undone := d.session("BEGIN; "+addEvent), d.session("BEGIN; "+addEvent)
		d.native(addEvent)
		d.heldUp(followers, 2, func() {
			// A waiting fence holds no lock that a writer needs.
			d.session("UPDATE events SET writer = 2 WHERE id = 3; BEGIN; " + addEvent + "; ROLLBACK")
			undone.run("ROLLBACK")
			late.run("COMMIT")
		})
	})
}

func TestLateUpdateWithinATick(t *testing.T) {
	on(t, servers, func(d *database) {
		d.createEvents()
		d.native("CREATE VIEW seen AS SELECT * FROM events; " + addEvent)
		followers := d.followEveryWay(by("events", "whole"), by("seen", "whole"))
		late := d.session("BEGIN; UPDATE events SET v = 1")
		d.heldUp(followers, 1, func() { late.run("COMMIT") })
	})
}

func TestPreparedTransactionWithoutItsClient(t *testing.T) {
	on(t, servers, func(d *database) {
		d.createEvents()
		xid := "'" + testenv.Name(d) + "'"
		prepare, commit := "BEGIN; "+addEvent+"; PREPARE TRANSACTION "+xid, "COMMIT PREPARED "+xid
		if d.isMySQL() {
			prepare, commit = "XA START "+xid+"; "+addEvent+"; XA END "+xid+"; XA PREPARE "+xid, "XA COMMIT "+xid
		}
		followers := d.followEveryWay(by("events", "id"), by("events", "micro"))
		d.session(prepare).hangUp()
		d.Cleanup(func() { _, _ = d.admin.ExecContext(context.Background(), commit) }) // if the test fails first
		d.native(addEvent)
		d.heldUp(followers, 2, func() { d.native(commit) })
	})
}

func TestWritersWithoutATableLock(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.createEvents()
		d.native(`CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE high PARTITION OF parts FOR VALUES FROM (10) TO (20)`)
		followers := d.followEveryWay(by("events", "id"), by("events", "micro"), by("parts"))
		d.native(`CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10)`)
		late := d.session("BEGIN; SELECT nextval('events_id_seq'); INSERT INTO low VALUES (1)")
		d.native(addEvent + "; INSERT INTO parts VALUES (11)")
		d.heldUp(followers, 2, func() { late.run("INSERT INTO events (id) VALUES (1); COMMIT") })
	})
}

// The statement has its time long before it is parsed and takes a lock.
func TestSlowlyParsedInsert(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		const rows = 80_000
		d.native("CREATE TABLE events (at timestamp(6) NOT NULL DEFAULT NOW(6), v int, KEY (at))")
		f := d.startAt(d.source(by("events", "at")))
		f.limits.Interval = time.Millisecond
		done := make(chan error, 1)
		go func() {
			_, err := d.admin.ExecContext(d.Context(), "INSERT INTO events (v) VALUES (1)"+strings.Repeat(",(1+0+0+0+0)", rows-1))
			done <- err
		}()
		got, added := 0, 0
		for ; len(done) == 0; added++ {
			d.native("INSERT INTO events (v) VALUES (2)")
			got += len(f.step())
		}
		d.must(<-done)
		_, err := f.source.Bounds(d.Context())
		d.must(err)
		if got += len(f.drain()); got != rows+added {
			d.Errorf("got %d of %d rows", got, rows+added)
		}
	})
}

func TestBacklogPaysForOneFence(t *testing.T) {
	on(t, servers, func(d *database) {
		d.createEvents()
		d.native(addEvent + strings.Repeat(", (1)", 5))
		f := d.startAt(d.source(by("events")))
		f.limits.Records = 2
		f.step()
		d.session("BEGIN; " + addEvent) // any further fence would wait for ever
		ctx, cancel := context.WithTimeout(d.Context(), 20*time.Second)
		defer cancel()
		for _, want := range []int{2, 2, 0} { // nor does an idle poll take one
			f.batch.Reset(f.limits)
			got, err := f.source.Read(ctx, []reel.Range{f.at}, &f.batch)
			if d.must(err); len(f.batch.Records) != want || len(got) != min(want, 1) {
				d.Fatalf("got %v, want %d rows", got, want)
			} else if want > 0 {
				f.at.From = got[0].Until
			}
		}
	})
}

// The ledger and the source share a pool of one connection, on which the status is read too.
func TestStatusNamesTheTransaction(t *testing.T) {
	on(t, servers, func(d *database) {
		d.createEvents()
		late, query, want := d.session("BEGIN; "+addEvent), "SELECT pg_backend_pid()", "pid %d (user"
		if d.isMySQL() {
			query, want = "SELECT CONNECTION_ID()", "connection %d (user"
		}
		var id int
		d.must(late.conn.QueryRowContext(d.Context(), query).Scan(&id))
		d.native(addEvent)
		db := d.pool(d.url)
		db.SetMaxOpenConns(1)
		ledger, err := reel.OpenLedger(d.Context(), db)
		d.must(err)
		rows, done := 0, make(chan error, 1)
		p := reel.Pipeline{
			Name: "events", Ledger: ledger, Source: d.sourceOn(db, by("events", "micro")), UntilEmpty: true, Logger: slog.New(slog.DiscardHandler),
			Sink: reel.SinkFunc(func(_ context.Context, b *reel.Batch) error { rows += len(b.Records); return nil }),
		}
		go func() { done <- p.Run(d.Context()) }()
		testenv.Eventually(d, "the status to name the transaction", func() bool {
			status, err := ledger.Status(d.Context(), p.Name)
			if !errors.Is(err, reel.ErrNotStarted) {
				d.must(err)
			}
			return len(status.Workers) > 0 && strings.Contains(status.Workers[0].WaitingFor, fmt.Sprintf(want, id)) && !status.Workers[0].WaitingSince.IsZero()
		})
		late.run("COMMIT")
		if d.must(<-done); rows != 2 {
			d.Errorf("got %d rows", rows)
		}
	})
}
