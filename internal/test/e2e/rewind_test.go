package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/reel/reel/internal/test/testenv"
)

func TestRewind(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"stopped", "running"} {
		t.Run(mode, func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, db *database) { testRewind(t, db, mode == "running") })
		})
	}
}

func testRewind(t *testing.T, db *database, running bool) {
	k := newTopic(t, 3)
	p := newPipeline(t, settings{"ledger": db.url, "source": k.settings(), "sink": db.heap("copied")})
	deliver := func(int) { p.drain() }
	if running {
		worker := p.start("run")
		deliver = func(total int) { p.reaches(worker, total) }
	}
	k.produceIDs(0, 1, 5)
	k.produceIDs(1, 6, 10)
	deliver(10)
	// In the target step partition 1 is idle, and partition 2 has never had a record.
	k.produceIDs(0, 11, 15)
	deliver(15)
	target := p.lastStep()
	if len(target.Ranges) != 1 {
		t.Fatalf("the target step has the ranges %v, want partition 0 alone", target.Ranges)
	}
	k.produceIDs(0, 16, 20)
	k.produceIDs(1, 21, 25)
	k.produceIDs(2, 26, 30)
	deliver(30)
	expectIDs(t, "before the rewind", db.ids("copied"), span(1, 30))

	p.run("rewind", "--to-step", fmt.Sprint(target.Number), "--keep-output", "--yes")
	deliver(45)
	expectIDs(t, "after --to-step", db.ids("copied"), span(1, 30), span(16, 30))

	p.run("rewind", "--to-time", target.Time.Format(time.RFC3339Nano), "--keep-output", "--yes")
	k.produceIDs(1, 31, 31)
	deliver(61)
	expectIDs(t, "after --to-time", db.ids("copied"), span(1, 31), span(16, 30), span(16, 30))
}

func TestRewindTableSource(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 2), open(t, testenv.Postgres(t))
	db.fill("original", 100)
	p := newPipeline(t, settings{"source": db.table("original"), "sink": k.settings(), "step": settings{"records": 30}})
	p.drain()
	last := p.lastStep().Number

	p.run("rewind", "--to-step", "1", "--dry-run")
	p.start("rewind", "--to-step", "1").exits(2).says("--yes")
	p.start("rewind", "--to-step", "99", "--yes").exits(1).says("99")
	if now := p.lastStep().Number; now != last {
		t.Fatalf("a rewind that was not carried out made step %d", now)
	}

	p.run("rewind", "--to-step", "2", "--yes")
	p.drain()
	expectIDs(t, "the topic", k.ids(), span(1, 100), span(61, 100))
}
