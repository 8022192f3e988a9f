package e2e

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestKill(t *testing.T) {
	t.Parallel()
	const rows, kills = 300_000, 20
	for seed, c := range []struct {
		name         string
		data, ledger func(testing.TB) string
	}{
		{"postgres, ledger in sqlite", testenv.Postgres, testenv.SQLite},
		{"mysql, ledger in postgres", testenv.MySQL, testenv.Postgres},
		{"sqlite, ledger in mysql", testenv.SQLite, testenv.MySQL},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			k, db, ledger := newTopic(t, 4), open(t, c.data(t)), c.ledger(t)
			db.fill("original", rows)
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			leg := func(source, sink settings) {
				p := newPipeline(t, settings{"ledger": ledger, "source": source, "sink": sink, "step": settings{"records": 2000}})
				pending := 0
				for range kills {
					killInFlow(p, random)
					if p.recordsIn(reel.StatePending) > 0 {
						pending++
					}
				}
				done := p.recordsIn(reel.StateDone)
				t.Logf("%d of %d kills left a pending step; the last came after %d rows", pending, kills, done)
				if pending == 0 || done >= rows {
					t.Error("the kills did not hit the steps, so they prove nothing")
				}
				p.run("run", "--until-empty", "--takeover")
				if done := p.recordsIn(reel.StateDone); done != rows {
					t.Errorf("the ledger counts %d records, want %d", done, rows)
				}
			}
			leg(db.table("original"), k.settings())
			expectIDs(t, "the topic", k.ids(), span(1, rows))
			leg(k.settings(), db.heap("copied"))
			expectIDs(t, "the table", db.ids("copied"), span(1, rows))
		})
	}
}

// killInFlow starts a worker, times one of its steps, and kills it at a random
// moment of the next.
func killInFlow(p *pipeline, random *rand.Rand) {
	p.t.Helper()
	worker := p.start("run", "--until-empty", "--takeover")
	nextStep := func() { p.reaches(worker, p.recordsIn(reel.StateDone)+1) }
	nextStep() // may only settle what the last kill left
	nextStep()
	started := time.Now()
	nextStep()
	// One stalled step must not let the run finish before the kills are dealt.
	took := min(time.Since(started), 100*time.Millisecond)
	time.Sleep(time.Duration(random.Float64() * float64(took)))
	worker.kill()
}

func TestStandby(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.SQLite(t))
	p := newPipeline(t, settings{"source": k.settings(), "sink": db.heap("copied")})
	k.produceIDs(0, 1, 10)
	owner := p.start("run")
	p.reaches(owner, 10)
	first := p.lastStep().Worker

	standby := p.start("run")
	standby.until("a word on what it waits for", func() bool { return mentions(standby.stderr.String(), "standby") })
	k.produceIDs(0, 11, 20)
	p.reaches(owner, 20)
	if worker := p.lastStep().Worker; worker != first {
		t.Fatalf("%s made a step while %s was alive", worker, first)
	}

	owner.kill()
	k.produceIDs(0, 21, 30)
	p.reaches(standby, 30)
	standby.stop()
	expectIDs(t, "the table", db.ids("copied"), span(1, 30))
}
