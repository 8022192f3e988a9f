package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// events creates a table whose id and time the server gives.
func (d *database) events() settings {
	d.t.Helper()
	d.exec(map[string]string{
		"postgres": "CREATE TABLE events (id bigserial PRIMARY KEY, note text, at timestamptz NOT NULL DEFAULT now())",
		"mysql":    "CREATE TABLE events (id BIGINT AUTO_INCREMENT PRIMARY KEY, note TEXT, at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6))",
		"sqlite":   "CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT, at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP)",
	}[d.dialect])
	return d.table("events")
}

const addEvent = "INSERT INTO events (note) VALUES ('one of many rows')"

// asUser returns the database's URL for a new user, who gets only the grants,
// such as "SELECT ON events".
func (d *database) asUser(grants ...string) string {
	d.t.Helper()
	user := testenv.Name(d.t)
	create, drop := "CREATE USER %[1]s IDENTIFIED BY 'secret'", "DROP USER %[1]s"
	if d.dialect == "postgres" {
		create, drop = "CREATE USER %[1]s PASSWORD 'secret'", "DROP OWNED BY %[1]s; DROP USER %[1]s"
	}
	d.exec(fmt.Sprintf(create, user))
	d.t.Cleanup(func() { d.exec(fmt.Sprintf(drop, user)) })
	for _, grant := range grants {
		d.exec("GRANT " + grant + " TO " + user)
	}
	return editURL(d.t, d.url, func(u *url.URL) { u.User = url.UserPassword(user, "secret") })
}

// commitLate holds row 2 open while row 3 commits, until stalled is true, and
// checks that both arrive in order. stalled gets the id of the late session.
func commitLate(db *database, source settings, stalled func(p *pipeline, worker *process, session string) bool) {
	t := db.t
	db.exec(addEvent)
	p := newPipeline(t, settings{"source": source, "sink": stdout})
	worker := p.start("run")
	p.reaches(worker, 1)

	late, err := db.Begin()
	must(t, err)
	defer func() { _ = late.Rollback() }()
	var session string
	must(t, late.QueryRow(map[string]string{"postgres": "SELECT pg_backend_pid()", "mysql": "SELECT CONNECTION_ID()"}[db.dialect]).Scan(&session))
	_, err = late.Exec(addEvent)
	must(t, err)
	db.exec(addEvent)
	worker.until("the wait to be reported", func() bool { return stalled(p, worker, session) })
	worker.printsIDs(1)

	must(t, late.Commit())
	p.reaches(worker, 3)
	worker.stop().printsIDs(1, 2, 3)
}

// awaits reports whether a line of the text says that it waits, and has the word.
func awaits(text, word string) bool {
	for line := range strings.Lines(text) {
		if _, reason, found := strings.Cut(line, "waiting"); found && mentions(reason, word) {
			return true
		}
	}
	return false
}

func TestLateCommitIsAwaitedByName(t *testing.T) {
	t.Parallel()
	for _, cursor := range []string{"id", "at"} {
		t.Run(cursor, func(t *testing.T) {
			onEachServer(t, func(_ *testing.T, db *database) {
				commitLate(db, db.events().with(settings{"cursor": cursor}), func(p *pipeline, worker *process, session string) bool {
					return awaits(worker.stderr.String(), " "+session) && awaits(p.run("status"), " "+session)
				})
			})
		})
	}
}

func TestReadOnlyUserMissesNoRow(t *testing.T) {
	onEachServer(t, func(_ *testing.T, db *database) {
		source := db.events().with(settings{"url": db.asUser("SELECT ON events")})
		commitLate(db, source, func(_ *pipeline, worker *process, _ string) bool { return awaits(worker.stderr.String(), "") })
	})
}

func TestConnectionCutMidResult(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *database) {
		source := db.events()
		db.fill("numbers", 500)
		db.exec(addEvent)
		proxy := testenv.Proxy(t, db.url)
		p := newPipeline(t, settings{"source": source.with(settings{"url": proxy.URL}), "sink": stdout})
		worker := p.start("run")
		p.reaches(worker, 1)

		// The rows are far larger than the polls that come before them.
		warnings := strings.Count(worker.stderr.String(), "WARN")
		proxy.CutAfter(120 * 4000)
		db.exec("INSERT INTO events (note) SELECT REPEAT('x', 4000) FROM numbers")
		worker.until("a warning", func() bool { return strings.Count(worker.stderr.String(), "WARN") > warnings })
		proxy.Restore()
		p.reaches(worker, 501)
		worker.stop().printsIDs(span(1, 501)...)
	})
}

// The network fails while a row is open that the worker is waiting for.
func TestSilenceDuringAWait(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	proxy := testenv.Proxy(t, db.url)
	commitLate(db, db.events().with(settings{"url": proxy.URL}), func(_ *pipeline, worker *process, session string) bool {
		if !awaits(worker.stderr.String(), " "+session) {
			return false
		}
		proxy.Silence()
		worker.until("the silence to be noticed", func() bool { return mentions(worker.stderr.String(), "answer") })
		proxy.Restore()
		return true
	})
}

func TestNoTransactionBetweenPolls(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *database) {
		source := db.events()
		db.exec(addEvent)
		p := newPipeline(t, settings{"source": source, "sink": stdout, "step": settings{"interval": "1h"}})
		worker := p.start("run")
		p.reaches(worker, 1)
		limit := map[string]string{"postgres": "SET lock_timeout = '20s'", "mysql": "SET lock_wait_timeout = 20"}[db.dialect]
		db.exec(limit + "; ALTER TABLE events ADD shade VARCHAR(10)")
		worker.stop()
	})
}

func TestColumnAddedWhileRunning(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		table := db.events()
		db.exec(addEvent)
		workers := map[*pipeline]*process{}
		for _, source := range []settings{table, {"url": db.url, "query": "SELECT * FROM events", "cursor": "id"}} {
			p := newPipeline(t, settings{"source": source, "sink": stdout})
			workers[p] = p.start("run")
			p.reaches(workers[p], 1)
		}
		db.exec("ALTER TABLE events ADD shade VARCHAR(10)")
		db.exec("INSERT INTO events (shade) VALUES ('teal')")
		for p, worker := range workers {
			p.reaches(worker, 2)
			if got := fmt.Sprint(fields(t, worker.stop().stdout.String(), "id", "shade")); got != "[[1 ] [2 teal]]" {
				worker.fatalf("printed %s", got)
			}
		}
	})
}

func TestProcessZoneDoesNotMoveTheCursor(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		zoneless := "DATETIME"
		if db.dialect == "postgres" {
			zoneless = "timestamp"
		}
		db.exec("CREATE TABLE readings (id INTEGER PRIMARY KEY, at " + zoneless + " NOT NULL)")
		p := newPipeline(t, settings{"source": db.table("readings").with(settings{"cursor": "at", "lag": "0s"}), "sink": stdout})
		for i, zone := range []string{"Asia/Tokyo", "America/Denver", "Pacific/Auckland"} {
			db.exec(fmt.Sprintf("INSERT INTO readings VALUES (%d, '2023-05-01 06:%d0:00')", i, i))
			cmd := exec.Command(binary, "run", p.file, "--until-empty")
			cmd.Env = append(os.Environ(), "TZ="+zone)
			got := fmt.Sprint(fields(t, launch(t, cmd).exits(0).stdout.String(), "id", "at"))
			if want := fmt.Sprintf("[[%d 2023-05-01T06:%d0:00]]", i, i); got != want {
				t.Errorf("in %s: got %s, want %s", zone, got, want)
			}
		}
	})
}
