package e2e

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// The sources, sinks and ledgers of two pipelines share one server connection.
func TestEverythingBehindPgBouncer(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	pooled := settings{"url": testenv.PgBouncer(t, db.url)}
	db.events()
	db.exec(addEvent)
	workers := map[*pipeline]*process{}
	for copied, source := range map[string]settings{
		"by_id":   {"table": "events"},
		"by_time": {"query": "SELECT id, at FROM events WHERE note IS NOT NULL", "cursor": []string{"at", "id"}},
	} {
		p := newPipeline(t, settings{"ledger": pooled["url"], "source": pooled.with(source), "sink": pooled.with(settings{"table": copied})})
		p.ledger = db
		p.run("check")
		workers[p] = p.start("run")
	}
	for p, worker := range workers {
		p.reaches(worker, 1)
	}

	late, err := db.Begin()
	must(t, err)
	_, err = late.Exec(addEvent)
	must(t, err)
	db.exec("INSERT INTO events (note) SELECT 'more' FROM generate_series(3, 1000)")
	for p, worker := range workers {
		worker.until("status to show the wait", func() bool { return awaits(p.run("status"), "transaction") })
	}
	must(t, late.Commit())

	for p, worker := range workers {
		p.reaches(worker, 1000)
		worker.stop()
		p.run("rewind", "--to-step", "1", "--undo", "--yes")
		p.drain()
	}
	expectIDs(t, "by_id", db.ids("by_id"), span(1, 1000))
	expectIDs(t, "by_time", db.ids("by_time"), span(1, 1000))

	// Whoever gets the connection next must find it as it was.
	left := open(t, pooled["url"].(string)+"?default_query_exec_mode=exec").column(`SELECT name FROM pg_prepared_statements UNION ALL
		SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')`)
	if len(left) > 0 {
		t.Errorf("left on the shared connection: %v", left)
	}
}
