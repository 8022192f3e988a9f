package e2e

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// The server holds source, sink and ledger, and restarts while the workers wait.
func TestServerRestart(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "REEL_TEST_POSTGRES") // without servers, install none
	server := startServer(t, "postgres", portsFor(t, 1))
	url := server.url
	db := open(t, url)
	db.SetMaxIdleConns(0)
	source := db.events()
	db.exec(addEvent)
	workers := map[*pipeline]*process{}
	for _, cursor := range []string{"id", "at"} {
		p := newPipeline(t, settings{"ledger": url, "source": source.with(settings{"cursor": cursor}), "sink": db.table("by_" + cursor)})
		p.ledger = db
		workers[p] = p.start("run")
		p.reaches(workers[p], 1)
	}

	// A prepared transaction outlives the restart, under another name.
	db.exec("BEGIN; " + addEvent + "; PREPARE TRANSACTION 'late'")
	db.exec(addEvent)
	for _, worker := range workers {
		worker.until("the wait to be reported", func() bool { return awaits(worker.stderr.String(), "transaction") })
	}
	logged := map[*process]int{}
	must(t, server.do("restart"))
	for _, worker := range workers {
		logged[worker] = len(worker.stderr.String())
	}
	db.exec(addEvent)
	for _, worker := range workers {
		worker.until("it to wait again", func() bool {
			return awaits(worker.stderr.String()[logged[worker]:], "transaction")
		})
	}
	db.exec("COMMIT PREPARED 'late'")
	for p, worker := range workers {
		p.reaches(worker, 4)
		worker.stop()
	}
	expectIDs(t, "by_id", db.ids("by_id"), db.ids("events"))
	expectIDs(t, "by_at", db.ids("by_at"), db.ids("events"))
}
