package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// onEachServer runs a parallel subtest on PostgreSQL and on MySQL.
func onEachServer(t *testing.T, test func(t *testing.T, db *database)) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) string{"postgres": testenv.Postgres, "mysql": testenv.MySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, url(t)))
		})
	}
}

func TestSilentServer(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *database) {
		db.fill("original", 1)
		proxy, target := testenv.Proxy(t, db.url), open(t, testenv.SQLite(t))
		p := newPipeline(t, settings{"source": settings{"url": proxy.URL, "table": "original"}, "sink": target.heap("copied")})
		worker := p.start("run")
		p.reaches(worker, 1)

		warnings := func() int { return strings.Count(worker.stderr.String(), "WARN") }
		atStart := warnings()
		proxy.Silence()
		db.exec("INSERT INTO original (note) VALUES ('more')")
		worker.until("a warning", func() bool { return warnings() > atStart })
		// The ledger learns of it with the worker's next heartbeat.
		worker.until("status to show the stall", func() bool { return mentions(p.run("status"), "waiting") })
		proxy.Restore()
		p.reaches(worker, 2)
		worker.stop()
		expectIDs(t, "the table", target.ids("copied"), span(1, 2))
	})
}

func TestSourceTableRenamed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.fill("original", 1)
		p := newPipeline(t, settings{"source": db.table("original"), "sink": stdout})
		worker := p.start("run")
		p.reaches(worker, 1)
		db.exec("ALTER TABLE original RENAME TO moved")
		worker.exits(1).says("original")
	})
}

// The server closes the connections as wait_timeout would; that setting itself
// is global, and the server is shared.
func TestIdleConnectionsDropped(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.MySQL(t))
	db.SetMaxOpenConns(1)
	p := newPipeline(t, settings{"ledger": db.url, "source": k.settings(), "sink": db.heap("copied")})
	p.ledger = db
	worker := p.start("run")
	k.produceIDs(0, 1, 1)
	p.reaches(worker, 1)

	idle := testenv.MySQLSessions(t, db.DB, "db = DATABASE() AND id <> CONNECTION_ID()")
	if len(idle) == 0 {
		t.Fatal("the worker has no connection to drop")
	}
	for _, id := range idle {
		_, _ = db.Exec("KILL " + id) // it may have closed by itself
	}
	k.produceIDs(0, 2, 2)
	p.reaches(worker, 2)
	worker.stop()
	expectIDs(t, "the table", db.ids("copied"), span(1, 2))
}

func TestPasswordWithSpecialCharacters(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *database) {
		const password = "t@s/t#1?%:!"
		db.fill("original", 3)
		user := testenv.Name(t)
		create, drop := "CREATE USER %[1]s IDENTIFIED BY '%[2]s'", "DROP USER %[1]s"
		if db.dialect == "postgres" {
			create, drop = "CREATE USER %[1]s PASSWORD '%[2]s'", "REVOKE ALL ON original FROM %[1]s; DROP USER %[1]s"
		}
		db.exec(fmt.Sprintf(create+"; GRANT SELECT ON original TO %[1]s", user, password))
		t.Cleanup(func() { db.exec(fmt.Sprintf(drop, user)) })

		login := url.UserPassword(user, password)
		encoded := editURL(t, db.url, func(u *url.URL) { u.User = login })
		p := newPipeline(t, settings{"source": settings{"url": encoded, "table": "original"}, "sink": stdout})
		copying := p.start("run", "--until-empty").exits(0)
		if rows := copying.stdout.String(); strings.Count(rows, "\n") != 3 {
			t.Errorf("want 3 rows, got %q", rows)
		}
		raw := strings.Replace(encoded, login.String(), user+":"+password, 1)
		refusal := refuses(t, newPipeline(t, settings{"source": settings{"url": raw, "table": "original"}, "sink": stdout}).file, 2, "encode")
		for _, process := range []*process{copying, refusal, p.start("status").exits(0), p.start("steps", "--json").exits(0)} {
			process.hides("s/t#1").hides("s%2Ft")
		}
	})
}
