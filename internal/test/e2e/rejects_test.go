package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestPoisonMessages(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.exec(`CREATE TABLE wards (id INTEGER PRIMARY KEY); INSERT INTO wards VALUES (1);
			CREATE TABLE beds (id INTEGER, ward_id INTEGER, _reel_step BIGINT, FOREIGN KEY (ward_id) REFERENCES wards (id))`)
		k := newTopic(t, 1)
		k.produce(0, `{"id":0,"ward_id":1}`, `{"id":1,"ward_id":9}`, `{"id":2,"ward_id":1}`)
		file := settings{"name": testenv.Name(t), "ledger": db.url, "source": k.settings(), "sink": db.table("beds")}
		newPipeline(t, file).start("run", "--until-empty").exits(1).says(k.name+"/0", "offset 1", "on_reject")

		file["on_reject"] = "keep"
		p := newPipeline(t, file)
		k.produce(0, "not \x1b[2J JSON", `{"id":4,"ward_id":1}`)
		p.drain()
		expectIDs(t, "with two set aside", db.ids("beds"), []int{0, 2, 4})
		listed := p.run("rejects")
		expectText(t, listed, `/0:1  step \d+.*\n  reason: (?i:.*foreign key).*\n  record: .*"ward_id":9`)
		expectText(t, listed, `/0:3  step \d+.*\n  reason: .*JSON.*\n  record: .*not \\u001b`)

		db.exec("INSERT INTO wards VALUES (9)")
		p.run("redo", "--step", strings.TrimSpace(listed[strings.LastIndexByte(listed, ' '):]), "--yes")
		expectIDs(t, "after the redo", db.ids("beds"), []int{0, 1, 2, 4})
		expectText(t, p.run("rejects", "--json"), `^\{"step":.*"offset":3,.*\n$`)
	})
}

func TestOutageMakesNoRejects(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.Postgres(t))
	address, err := url.Parse(db.url)
	must(t, err)
	// The test keeps one connection from before the outage, with which to end it.
	db.SetMaxOpenConns(1)
	alter := func(change string) {
		db.exec("ALTER DATABASE " + address.Path[1:] + " " + change)
		db.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity " +
			"WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()")
	}
	p := newPipeline(t, settings{"source": k.settings(), "sink": db.heap("copied"), "on_reject": "keep"})
	worker := p.start("run")
	k.produceIDs(0, 1, 1)
	p.reaches(worker, 1)

	alter("SET default_transaction_read_only = on")
	k.produceIDs(0, 2, 6)
	worker.until("the sink to refuse", func() bool { return mentions(p.run("status", "--json"), "read-only") })
	if done := p.recordsIn(reel.StateDone); done != 1 {
		t.Fatalf("the position moved to %d during the outage", done)
	}
	alter("RESET default_transaction_read_only")
	p.reaches(worker, 6)
	expectIDs(t, "after the outage", db.ids("copied"), span(1, 6))
	expectText(t, p.run("rejects"), `^No record is set aside`)
}

func TestAStepThatCameBeforeTheTableIsRedone(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	file := printing(t, writeFile(t, "a.csv", "id\n1\n2\n"), nil).with(settings{"sink": db.table("t"), "on_reject": "keep", "step": settings{"records": 1}})
	p := newPipeline(t, file.with(settings{"transform": `if .id == 1 then error("no good") end`}))
	p.start("run", "--until-empty").exits(0).says("read 2, written 1, rejected 1")
	newPipeline(t, file).run("redo", "--step", "1..2", "--yes")
	expectIDs(t, "t", db.ids("t"), []int{1, 2})
}
