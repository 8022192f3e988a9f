//go:build unix

package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// A crew is a pipeline that shares a topic, and writes to the table "copied".
type crew struct {
	*pipeline
	topic      *topic
	partitions int
	db         *database
	settings   settings
}

func newCrew(t *testing.T, ledger string, partitions int, step settings) *crew {
	c := &crew{topic: newTopic(t, partitions), partitions: partitions, db: open(t, testenv.Postgres(t))}
	c.db.exec("CREATE TABLE copied (id INTEGER, note VARCHAR(40), _reel_step BIGINT)")
	source := c.topic.settings()
	source["shared"] = true
	c.settings = settings{"name": testenv.Name(t), "ledger": ledger, "source": source, "sink": c.db.table("copied"), "step": step}
	c.pipeline = newPipeline(t, c.settings)
	c.ledger = open(t, ledger)
	return c
}

// produce spreads the ids from first to last over the partitions.
func (c *crew) produce(first, last int) {
	n := last - first + 1
	for p := range c.partitions {
		c.topic.produceIDs(int32(p), first+n*p/c.partitions, first+n*(p+1)/c.partitions-1)
	}
}

// count counts rows of the ledger; before a run has made its tables, there are none.
func (c *crew) count(table, condition string) (n int) {
	_ = c.ledger.QueryRow("SELECT COUNT(*) FROM " + table + " WHERE " + condition).Scan(&n)
	return n
}

// names matches a column that holds the worker's name, which has its process ID.
func names(column string, worker *process) string {
	return fmt.Sprintf("%s LIKE '%%-%d-______'", column, worker.cmd.Process.Pid)
}

// splitAmong waits until the workers own equal shares of all partitions.
func (c *crew) splitAmong(workers ...*process) {
	c.t.Helper()
	began := time.Now()
	for _, w := range workers {
		w.until("its share of the partitions", func() bool { return c.count("reel_positions", names("owner", w)) == c.partitions/len(workers) })
	}
	c.t.Logf("split among %d after %v", len(workers), time.Since(began).Round(time.Millisecond))
}

// freezeInStep stops a worker while a step of its own is pending.
func (c *crew) freezeInStep(worker *process) {
	c.t.Helper()
	c.freezeWhile(worker, func() bool { return c.count("reel_steps", "state = 'pending' AND "+names("worker", worker)) > 0 })
}

// groupOffsets adds up the offsets of the pipeline's consumer group.
func (c *crew) groupOffsets() (sum int) {
	c.topic.with(func(ctx context.Context, client *kgo.Client) {
		offsets, err := kadm.NewClient(client).FetchOffsets(ctx, "reel."+c.name)
		must(c.t, err)
		offsets.Each(func(o kadm.OffsetResponse) { sum += int(o.At) })
	})
	return sum
}

func TestSharedWorkersComeAndGo(t *testing.T) {
	t.Parallel()
	const records = 1_000_000
	// The rate keeps records flowing until the last worker has come and gone.
	c := newCrew(t, testenv.Postgres(t), 12, settings{"records": 2000, "rate": 15000, "interval": "50ms"})
	c.produce(1, records)

	killed, stopped := c.start("run"), c.start("run")
	c.splitAmong(killed, stopped)
	frozen := c.start("run")
	c.splitAmong(killed, stopped, frozen)

	stopped.signal(syscall.SIGTERM)
	stopped.exits(0)
	c.splitAmong(killed, frozen)

	c.freezeInStep(killed)
	killed.kill()
	c.splitAmong(frozen)

	late := c.start("run")
	c.splitAmong(frozen, late)
	c.freezeInStep(frozen)
	c.splitAmong(late)
	frozen.signal(syscall.SIGCONT)
	c.splitAmong(frozen, late)
	done := c.recordsIn(reel.StateDone)
	if t.Logf("%d records were delivered by then", done); done >= records {
		t.Fatal("the records ran out before the workers had come and gone")
	}

	unlimited := maps.Clone(c.settings)
	unlimited["step"] = settings{"interval": "50ms"}
	fast := newPipeline(t, unlimited).start("run")
	c.splitAmong(frozen, late, fast)
	frozen.stop()
	late.stop()
	c.reaches(fast, records)
	fast.stop()
	expectIDs(t, "the table", c.db.ids("copied"), span(1, records))
	if done, offsets := c.recordsIn(reel.StateDone), c.groupOffsets(); done != records || offsets != records {
		t.Errorf("the ledger counts %d records and the group %d, want %d", done, offsets, records)
	}
}

func TestUndoUnderSharedWorkers(t *testing.T) {
	t.Parallel()
	const good, all = 2000, 20_000
	c := newCrew(t, testenv.MySQL(t), 4, settings{"records": 500, "rate": 5000, "interval": "50ms"})
	first, second := c.start("run"), c.start("run")
	c.splitAmong(first, second)
	c.produce(1, good)
	c.reaches(first, good)
	target := fmt.Sprint(c.lastStep().Number)
	c.produce(good+1, all)
	newPipeline(t, settings{"source": c.topic.settings(), "sink": c.db.heap("clean")}).drain()

	spoil := func() { c.db.exec("UPDATE copied SET note = 'spoilt' WHERE _reel_step > " + target) }
	pending := func() bool { return c.count("reel_steps", "kind = 'rewind' AND state = 'pending'") > 0 }
	expectMended := func() {
		t.Helper()
		first.until("the rewind's end", func() bool { return !pending() })
		first.until("the records to come again", func() bool { return c.count("reel_positions", fmt.Sprint("position_int = ", all/4)) == 4 })
		c.db.expectCopy("clean", "copied", nil)
		c.splitAmong(first, second)
	}
	c.reaches(first, all)
	spoil()
	c.run("rewind", "--to-step", target, "--undo", "--yes")
	// The second rewind meets steps in flight.
	c.reaches(first, all+1)
	c.run("rewind", "--to-step", target, "--undo", "--yes")
	expectMended()

	spoil()
	lock, err := c.db.Begin()
	must(t, err)
	defer func() { _ = lock.Rollback() }()
	// A lock on the whole table would stop the rewind's plan, before it is pending.
	_, err = lock.Exec(fmt.Sprintf("SELECT id FROM copied WHERE id = %d FOR UPDATE", all))
	must(t, err)
	rewind := c.start("rewind", "--to-step", target, "--undo", "--yes")
	rewind.until("the undo to meet the lock", func() bool {
		return pending() && len(c.db.column(
			"SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")) > 0
	})
	rewind.kill()
	if rewind.cmd.ProcessState.Exited() || !pending() {
		t.Fatalf("the rewind was not killed in its middle: %v", rewind.cmd.ProcessState)
	}
	must(t, lock.Rollback())
	expectMended()
	first.until("the group's offsets", func() bool { return c.groupOffsets() == all })
	first.stop()
	second.stop()
}

func TestSharedUntilEmpty(t *testing.T) {
	t.Parallel()
	const records = 60_000
	c := newCrew(t, testenv.Postgres(t), 5, settings{"records": 1000, "rate": 5000})
	c.produce(1, records)
	workers := []*process{c.start("run", "--until-empty"), c.start("run", "--until-empty")}
	select {
	case <-workers[0].ended:
	case <-workers[1].ended:
	case <-time.After(patience):
	}
	expectIDs(t, "the table, when the first worker ends", c.db.ids("copied"), span(1, records))
	for _, w := range workers {
		if w.exits(0); c.count("reel_steps", "kind = 'data' AND state = 'done' AND "+names("worker", w)) == 0 {
			w.fatalf("made no step, so nothing was shared")
		}
	}
	if done, offsets := c.recordsIn(reel.StateDone), c.groupOffsets(); done != records || offsets != records {
		t.Errorf("the ledger counts %d records and the group %d, want %d", done, offsets, records)
	}
}

// The page's example runs. A copy with a ledger of its own has the same name and
// group, and would take half of the partitions from it.
func TestSharingPage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/guides/scale.md")
	must(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	k, name := newTopic(t, 2), testenv.Name(t)
	startOn := func(db *database) *process {
		db.heap("orders")
		return start(t, "run", writeFile(t, "reel.yaml", strings.NewReplacer("name: orders", "name: "+name,
			"postgres://reel@db/reel", db.url, "postgres://reel@db/shop", db.url, "broker:9092/orders", k.broker+"/"+k.name).Replace(example)))
	}
	db := open(t, testenv.Postgres(t))
	ours := startOn(db)
	k.produceIDs(0, 1, 10)
	ours.until("the first records", func() bool { return len(db.ids("orders")) == 10 })
	startOn(open(t, testenv.Postgres(t))).exits(1).says(name, "another pipeline")
	k.produceIDs(1, 11, 20)
	ours.until("the other partition's records", func() bool { return len(db.ids("orders")) == 20 })
	ours.stop()
}
