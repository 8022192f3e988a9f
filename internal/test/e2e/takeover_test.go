//go:build unix

package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestFrozenWorker(t *testing.T) {
	t.Parallel()
	const rows = 50_000
	toTable := func(url func(testing.TB) string) func(t *testing.T) (settings, func() []int) {
		return func(t *testing.T) (settings, func() []int) {
			db := open(t, url(t))
			return db.heap("copied"), func() []int { return db.ids("copied") }
		}
	}
	for name, newSink := range map[string]func(t *testing.T) (sink settings, ids func() []int){
		"postgres": toTable(testenv.Postgres),
		"mysql":    toTable(testenv.MySQL),
		"kafka": func(t *testing.T) (settings, func() []int) {
			k := newTopic(t, 2)
			return k.settings(), k.ids
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := newTopic(t, 1)
			source.produceIDs(0, 1, rows)
			sink, ids := newSink(t)
			// The ledger is on a server: nothing takes a SQLite file's lock from a frozen process.
			p := newPipeline(t, settings{
				"ledger": testenv.Postgres(t), "source": source.settings(), "sink": sink,
				"step": settings{"records": 1000, "interval": "50ms"},
			})
			old := p.start("run")
			p.reaches(old, 1)
			old.until("a freeze in the middle of a step", func() bool {
				old.signal(syscall.SIGSTOP)
				time.Sleep(20 * time.Millisecond) // what it has already sent takes effect
				if p.recordsIn(reel.StatePending) > 0 {
					return true
				}
				old.signal(syscall.SIGCONT)
				return false
			})

			successor := p.start("run", "--takeover")
			p.reaches(successor, rows)
			old.signal(syscall.SIGCONT)
			old.exits(3).says("taken over")

			// The old worker's last acts must not have disturbed the new one.
			source.produceIDs(0, rows+1, rows+10)
			p.reaches(successor, rows+10)
			successor.stop()
			expectIDs(t, "the sink", ids(), span(1, rows+10))
			if done := p.recordsIn(reel.StateDone); done != rows+10 {
				t.Errorf("the ledger counts %d records, want %d", done, rows+10)
			}
		})
	}
}
