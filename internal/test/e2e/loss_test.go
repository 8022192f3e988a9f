package e2e

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
)

// refusesLoss checks that a redo of step 1 and an undo of all both count the loss, and refuse.
func (p *pipeline) refusesLoss(records int, cause string) {
	p.t.Helper()
	last := p.lastStep().Number
	for _, command := range [][]string{{"redo", "--step", "1", "--yes"}, {"rewind", "--to-step", "0", "--undo", "--yes"}} {
		refused := p.start(command[0], command[1:]...).exits(1).says("nothing was changed", cause, "--accept-loss")
		expectText(p.t, refused.stdout.String(), fmt.Sprintf(`will not come back: +%d\n`, records))
	}
	if now := p.lastStep().Number; now != last {
		p.t.Fatalf("a refusal made step %d", now)
	}
}

func TestMendingSparesAnArchiveOfPurgedRows(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.fill("original", 1000)
		p := newPipeline(t, settings{"source": db.table("original"), "sink": db.table("archive")})
		p.drain()
		db.exec("DELETE FROM original WHERE id <= 900")
		p.refusesLoss(900, "the source no longer has 900")
		expectIDs(t, "after the refusals", db.ids("archive"), span(1, 1000))
		expectText(t, p.run("redo", "--step", "1", "--accept-loss", "--yes", "--json"), `"lost":900\b`)
		expectIDs(t, "after the loss was accepted", db.ids("archive"), span(901, 1000))

		db.exec("DELETE FROM original")
		p.refusesLoss(100, "the source no longer has 100")
		expectIDs(t, "after the source was emptied", db.ids("archive"), span(901, 1000))
		p.run("rewind", "--to-step", "0", "--undo", "--accept-loss", "--yes")
		expectIDs(t, "after the undo", db.ids("archive"))
	})
}

func TestMendingSparesTheHistoryOfUpdatedRows(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	db.exec(`CREATE TABLE account (id serial PRIMARY KEY, updated_at timestamptz NOT NULL DEFAULT now());
		INSERT INTO account SELECT FROM generate_series(1, 10)`)
	p := newPipeline(t, settings{"source": db.table("account").with(settings{"cursor": "updated_at"}), "sink": db.table("history")})
	p.drain()
	db.exec("UPDATE account SET updated_at = DEFAULT WHERE id <= 4")
	p.drain()
	p.refusesLoss(4, "an update of the cursor")
	expectIDs(t, "the history", db.ids("history"), span(1, 10), span(1, 4))
}

func TestMendingSparesWhatCompactionHasRemoved(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.SQLite(t))
	produce := func(key string, ids ...int) {
		k.with(func(ctx context.Context, client *kgo.Client) {
			for _, id := range ids {
				client.Produce(ctx, &kgo.Record{Topic: k.name, Key: []byte(key), Value: fmt.Appendf(nil, `{"id":%d}`, id)}, nil)
			}
			must(t, client.Flush(ctx))
		})
	}
	produce("one key", span(1, 100)...)
	p := newPipeline(t, settings{"source": k.settings(), "sink": db.table("copied")})
	p.drain()
	k.with(func(ctx context.Context, client *kgo.Client) {
		_, err := kadm.NewClient(client).AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")},
			{Name: "segment.ms", Value: new("1")}, {Name: "min.cleanable.dirty.ratio", Value: new("0")}}, k.name)
		must(t, err)
	})
	testenv.Eventually(t, "compaction", func() bool {
		produce("closes the segment", 0)
		return k.ids()[0] == 100
	})
	p.refusesLoss(99, "compaction")
	expectIDs(t, "the table", db.ids("copied"), span(1, 100))
}

func TestMendingSparesWhatWouldNowBeRejected(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	db.fill("original", 10)
	db.exec("CREATE TABLE copied (id INTEGER CHECK (id > 0), _reel_step INTEGER)")
	p := newPipeline(t, settings{"source": db.table("original"), "transform": "{id}", "sink": db.table("copied"), "on_reject": "keep"})
	p.drain()
	p.edit("{id}", "{id: error(.note)}")
	p.refusesLoss(10, "one of many rows")
	p.edit("error(.note)", "(.id - 3)")
	p.refusesLoss(3, "CHECK")
	expectIDs(t, "the table", db.ids("copied"), span(1, 10))
}

func TestUndoRefusesAWorkerThatStillHasTheBug(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.save(badTransform)
	worker := s.start("run")
	s.orders.exec("INSERT INTO orders VALUES (401, 0)")
	s.reaches(worker, 401)
	s.save(goodTransform)
	s.start("rewind", "--to-step", "15", "--undo", "--yes").exits(1).says("another transform", "restart")
	worker.stop()

	worker = s.start("run")
	s.edit("records: 10", "records: 50") // which does not shape the output
	s.run("rewind", "--to-step", "15", "--undo", "--yes")
	worker.until("the orders to come again", func() bool { return s.wrongRows() == 0 })
}

func TestPlainRewindDoesNotDoubleRows(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	db.fill("original", 10)
	for _, sink := range []settings{db.table("copied"), {"url": "file:out"}} {
		p := newPipeline(t, settings{"source": db.table("original"), "sink": sink})
		p.drain()
		p.start("rewind", "--to-step", "0", "--yes").exits(1).says("--undo", "--keep-output")
		p.start("rewind", "--to-step", "0", "--undo", "--keep-output", "--yes").exits(2).says("only one")
		if last := p.lastStep().Number; last != 1 {
			t.Fatalf("a refusal made step %d", last)
		}
	}
}

func TestBrowserRefusesALossUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), newShop(t)
	s.orders.exec("DELETE FROM orders WHERE id <= 7")
	b.visit(s.start("ui", "--http", "0", "--allow-changes").url() + "?pipeline=orders&steps=1..2")
	b.click("#redo")
	b.sees("#plan", "Refused", "7 of the records would not come back")
	b.photograph("refused")
	if b.count("#apply") > 0 {
		t.Fatal("a plan that loses records has a button")
	}
	b.click("#consent")
	b.sees("#command", "--step 1..2 --accept-loss")
	s.orders.exec("DELETE FROM orders WHERE id = 8")
	b.click("#apply")
	b.sees("#job", "by now 8 records would not come back", "Nothing was changed")

	b.click("#redo")
	b.click("#consent")
	b.click("#apply")
	b.sees("#job", "Done: read 12")
	if lowest, _ := strconv.Atoi(s.warehouse.column("SELECT MIN(id) FROM orders")[0]); lowest != 9 {
		t.Errorf("the lowest order left is %d", lowest)
	}
}

func TestUndoSparesABackfillThatItWouldNotReadAgain(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	db.fill("original", 100)
	p := newPipeline(t, settings{"source": db.table("original"), "sink": db.table("copied")})
	p.run("reset", "--to-latest", "--yes")
	db.exec("INSERT INTO original (note) VALUES ('new')")
	p.drain()
	live := strconv.FormatInt(p.lastStep().Number, 10)

	// To undo a repeat loses nothing.
	p.run("rewind", "--to-step", strconv.FormatInt(p.lastStep().Number-1, 10), "--keep-output", "--yes")
	p.drain()
	p.run("rewind", "--to-step", live, "--undo", "--yes")
	expectIDs(t, "after the repeat was undone", db.ids("copied"), span(101, 101))

	p.run("rewind", "--to-earliest", "--keep-output", "--yes")
	p.drain()
	p.start("rewind", "--to-step", live, "--undo", "--yes").exits(1).says("about 100 lie behind the target", "--accept-loss")
	expectIDs(t, "after the refusal", db.ids("copied"), span(1, 101), span(101, 101))
}

func TestUndoOfRowsThatReferToEachOther(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	db.fill("original", 30)
	db.exec("CREATE TABLE copied (id int PRIMARY KEY, parent int REFERENCES copied, _reel_step bigint)")
	p := newPipeline(t, settings{"source": db.table("original"), "sink": db.table("copied"), "on_reject": "keep",
		"transform": "{id, parent: (.id - 1 | select(. > 0) // null)}", "step": settings{"records": 10}})
	p.drain()
	p.run("rewind", "--to-step", "0", "--undo", "--yes")
	expectIDs(t, "after the undo", db.ids("copied"))
}

// Such are the positions of a reset, and those of a ledger in format 1.
func TestPositionsThatWereNotReadGetAWitness(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.fill("original", 100)
		p := newPipeline(t, settings{"source": db.table("original"), "sink": db.table("archive")})
		p.drain()
		open(t, p.ledgerURL).exec("UPDATE reel_positions SET witness = NULL; UPDATE reel_ranges SET witness = NULL")
		p.drain()
		reset := newPipeline(t, settings{"source": db.table("original"), "sink": db.table("recent")})
		reset.run("reset", "--to-latest", "--yes")

		db.exec("DROP TABLE original")
		db.fill("original", 120)
		db.exec("UPDATE original SET note = 'another row'")
		for _, stopped := range []*pipeline{p, reset} {
			stopped.start("run", "--until-empty").exits(1).says("made again", "reel reset --to-earliest")
		}
		p.refusesLoss(100, "made again")
	})
}
