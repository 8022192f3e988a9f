package e2e

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func newNotes(t *testing.T, cursor string) (source, sink *database, p *pipeline) {
	source, sink = open(t, testenv.Postgres(t)), open(t, testenv.SQLite(t))
	source.exec("CREATE TABLE note (id serial PRIMARY KEY, words text, at timestamptz DEFAULT now())")
	from := source.table("note")
	from["cursor"] = cursor
	return source, sink, newPipeline(t, settings{"source": from, "sink": sink.table("copied")})
}

func (d *database) expectCount(where, want string) {
	d.t.Helper()
	expectText(d.t, d.column("SELECT count(*) FROM " + where)[0], "^"+want+"$")
}

func TestATruncatedTableStopsTheRunAndTheRedo(t *testing.T) {
	t.Parallel()
	source, sink, p := newNotes(t, "id")
	source.exec("INSERT INTO note (words) SELECT 'old ' || generate_series(1, 100)")
	p.drain()
	source.exec("TRUNCATE note RESTART IDENTITY; INSERT INTO note (words) SELECT 'new ' || generate_series(1, 120)")
	p.start("run").exits(1).says("truncated", "reel reset --to-earliest")
	p.start("redo", "--step", "1", "--yes").exits(1).says("--accept-loss")
	expectText(t, p.run("status"), `Backlog +unknown: .*truncated`)
	sink.expectCount("copied", "100")

	p.run("reset", "--to-earliest", "--yes")
	p.drain()
	sink.expectCount("copied WHERE words LIKE 'old%'", "100")
	sink.expectCount("copied WHERE words LIKE 'new%'", "120")

	source.exec("TRUNCATE note RESTART IDENTITY; INSERT INTO note (words) SELECT 'unwanted ' || generate_series(1, 60)")
	p.start("run", "--until-empty").exits(1).says("reel reset --to-latest")
	p.run("reset", "--to-latest", "--yes")
	source.exec("INSERT INTO note (words) VALUES ('wanted')")
	p.drain()
	sink.expectCount("copied", "221")
}

func TestRowsBehindThePositionAreFetchedAsAdvised(t *testing.T) {
	t.Parallel()
	source, sink, p := newNotes(t, "id")
	source.exec("INSERT INTO note (words) SELECT generate_series(1, 100)")
	p.drain()
	source.exec("INSERT INTO note (id) VALUES (1000000)")
	p.drain()
	source.exec("INSERT INTO note (words) SELECT generate_series(1, 500)")
	p.start("run", "--until-empty").exits(1).says("between 100 and 1000000", "reel rewind --to-step N", "ends at or before 100")
	source.exec("SELECT setval('note_id_seq', 1000000)")
	p.run("rewind", "--to-step", "1", "--undo", "--yes")
	p.drain()
	sink.expectCount("copied", "601")

	source.exec("INSERT INTO note (id) VALUES (999999)")
	p.start("run", "--until-empty").exits(1).says("reel reset --to-ledger")
	p.run("reset", "--to-ledger", "--yes")
	source.exec("INSERT INTO note DEFAULT VALUES")
	p.drain()
	sink.expectCount("copied", "602")
}

func TestANullCursorShowsInStatusAndMetrics(t *testing.T) {
	t.Parallel()
	source, _, p := newNotes(t, "at")
	source.exec("INSERT INTO note DEFAULT VALUES")
	worker := p.start("run", "--http", "0")
	p.reaches(worker, 1)
	source.exec("INSERT INTO note (at) VALUES (NULL)")
	worker.until("the row to be counted", func() bool { return worker.metric("reel_unreachable_records") == 1 })
	expectText(t, p.run("status"), `Left out +1 record`)
	expectText(t, worker.stop().stderr.String(), "1 row has a NULL in cursor")
}
