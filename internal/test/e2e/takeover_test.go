//go:build unix

package e2e

import (
	"syscall"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// freezeWhile stops a worker at a moment when a condition holds in its ledger, on PostgreSQL.
func (p *pipeline) freezeWhile(worker *process, holds func() bool) {
	p.t.Helper()
	worker.until("a freeze in the middle of a step", func() bool {
		if !holds() {
			return false
		}
		worker.signal(syscall.SIGSTOP)
		worker.until("what it has already sent to take effect", func() bool {
			return len(p.ledger.column(`SELECT pid FROM pg_stat_activity WHERE datname = current_database()
				AND pid <> pg_backend_pid() AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Lock'`)) == 0
		})
		if holds() {
			return true
		}
		worker.signal(syscall.SIGCONT)
		return false
	})
}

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
			p.freezeWhile(old, func() bool { return p.recordsIn(reel.StatePending) > 0 })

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
