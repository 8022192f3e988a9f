package sim

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/test/model"
)

// tick is the only amount by which time passes. It is longer than any pause
// between retries, so their random lengths cannot change the order of events.
const tick = 5 * time.Second

const (
	stormTurns = 140 // with faults and commands
	calmTicks  = 12  // within which all must be delivered after that
)

// A world is one schedule. Every process stands still at gates or asleep, and
// in each turn the scheduler lets one thing happen and waits until all stand
// still again. So the seed alone decides the order of events.
type world struct {
	settings
	random *rand.Rand
	ledger *ledgerServer
	log    *model.Log
	group  *model.Group
	table  *model.Table
	tally  tally

	turn      int
	processes []*process
	inFlight  []postponed
	facts     facts
	trace     []string

	mu      sync.Mutex // goroutines of one process may reach their gates together
	waiting []*call
}

// settings vary between schedules, so that each has a character of its own.
type settings struct {
	shared, markers, rejects  bool
	partialMarkers, kfkOffset bool
	recordsPerStep            int
	keep                      time.Duration
	faultRate                 float64
	// The weights of the operator's commands.
	rewinds, undos, redos, deletes int
}

// A postponed effect belongs to a call whose caller has had an error.
type postponed struct {
	*call
	effect func() error
	due    int // a turn
}

func newWorld(seed uint64, kfkOffset bool, ledger *ledgerServer, counts tally) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), ledger: ledger, tally: counts, table: model.NewTable()}
	w.settings = settings{
		shared: w.chance(0.4), markers: w.chance(0.8), rejects: w.chance(0.4),
		recordsPerStep: pick(w, 1, 2, 3), keep: pick(w, 0, 0, tick, 4*tick), faultRate: pick(w, 0.1, 0.2, 0.3),
		rewinds: pick(w, 0, 0, 2),
	}
	if w.markers {
		w.undos, w.redos = pick(w, 0, 3), pick(w, 0, 5)
		w.partialMarkers = w.chance(0.5)
	}
	if limit.WholeMarker = 16; w.partialMarkers {
		limit.WholeMarker = 0
	}
	w.log = model.NewLog(0)
	if kfkOffset {
		w.kfkOffset, w.shared, w.deletes, w.log.Prefix = true, false, 5, "t/"
	}
	w.group = &model.Group{Log: w.log}
	w.facts = facts{settings: w.settings, source: map[string][]int64{}}
	w.note("%+v", w.settings)
	return w
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%3d ", w.turn)+fmt.Sprintf(format, args...))
}

// run plays the schedule and returns the first promise that it finds broken.
func (w *world) run() error {
	defer w.shutDown()
	for range pick(w, 1, 2, 3) {
		w.addPartition()
	}
	if w.kfkOffset {
		w.runJob()
	}
	for ; w.turn < stormTurns; w.turn++ {
		w.stormTurn()
		w.standStill()
	}
	stalled := w.calm()
	w.look(0)
	w.facts.table, w.facts.kept = w.table.Rows(), w.ledger.rejects()
	for _, job := range w.facts.writes[:w.facts.jobSteps] {
		w.facts.table[job.mark.Step] = job.ids
	}
	return cmp.Or(w.facts.check(), stalled)
}

func (w *world) stormTurn() {
	ready := w.ready()
	due := slices.IndexFunc(w.inFlight, func(p postponed) bool { return p.due <= w.turn })
	switch {
	case due >= 0:
		w.land(due)
	case len(w.running(isWorker)) == 0:
		w.startWorker()
	case w.chance(0.07) || len(ready) == 0 && w.chance(0.3):
		w.operate()
	case len(ready) == 0 || w.chance(0.02):
		w.passTime()
	default:
		c := pick(w, ready...)
		w.release(c, w.chooseFault(c))
	}
}

// chooseFault mostly spares the calls that are frequent and decide little, so
// that a schedule gets as far as the others.
func (w *world) chooseFault(c *call) fault {
	rate := w.faultRate
	if !c.changes || c.name == "update Heartbeat" || c.name == "update Claim" || c.boundary == atAssignment {
		rate /= 6
	}
	if f := pick(w, faults...); w.chance(rate) && f.fits(c.boundary) {
		return f
	}
	return fault{name: "served"}
}

// calm ends all faults and waits for the pipeline to recover. The only help it
// gets is a supervisor's: a new worker if none is left that follows the source.
func (w *world) calm() error {
	const longestTick = 5000 // turns; more is a loop that never sleeps
	w.note("the faults stop")
	for len(w.inFlight) > 0 {
		w.land(0)
	}
	for _, p := range w.processes {
		p.pausedUntil = 0
	}
	for _, c := range w.waiting {
		c.heldUntil = 0
	}
	var unfinished error
	for range calmTicks {
		if len(w.running(isFollower)) == 0 {
			w.start(w.worker(false, false))
		}
		w.expelTheDead()
		w.standStill()
		for end := w.turn + longestTick; len(w.waiting) > 0; w.turn++ {
			if w.turn == end {
				return fmt.Errorf("no progress: %d calls without a pause", longestTick)
			}
			w.release(pick(w, w.ready()...), fault{name: "served"})
			w.standStill()
		}
		w.look(w.facts.firstOpenStep())
		if unfinished = w.facts.unfinished(); unfinished == nil {
			return nil
		}
		// An idle worker leaves a dead process's redo pending until it has a step to make.
		if w.facts.steps[w.facts.firstOpenStep()].Kind == reel.KindRedo {
			w.produce(0)
		}
		w.passTime()
	}
	return fmt.Errorf("no progress %s after the last fault: %w", calmTicks*tick, unfinished)
}

func (w *world) arrive(c *call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = append(w.waiting, c)
}

// standStill returns once no goroutine can move. Calls whose context has ended,
// and those of dead processes, fail on the way.
func (w *world) standStill() {
	for {
		synctest.Wait()
		slices.SortFunc(w.waiting, func(a, b *call) int {
			return cmp.Or(cmp.Compare(a.process.number, b.process.number), cmp.Compare(a.name, b.name))
		})
		i := slices.IndexFunc(w.waiting, func(c *call) bool { return c.process.crashed || c.ctx.Err() != nil })
		if i < 0 {
			break
		}
		w.open(w.waiting[i], dropped)
	}
	for _, p := range w.processes {
		w.noticeExit(p)
	}
}

// locked reports whether a commit in flight still holds the ledger's lock: others
// can read what was there before it, and cannot write.
func (w *world) locked() bool {
	return slices.ContainsFunc(w.inFlight, func(p postponed) bool { return p.locks })
}

// ready returns the calls that may go next.
func (w *world) ready() (ready []*call) {
	locked := w.locked()
	for _, c := range w.waiting {
		if max(c.heldUntil, c.process.pausedUntil) <= w.turn && (!locked || !c.locks) {
			ready = append(ready, c)
		}
	}
	return ready
}

func (w *world) open(c *call, d delivery) {
	w.waiting = slices.DeleteFunc(w.waiting, func(other *call) bool { return other == c })
	c.gate <- d
	synctest.Wait()
}

func (w *world) release(c *call, f fault) {
	w.note("%s: %s", c, f.name)
	if c.name == "update Prune" { // the checker's last chance to see the oldest steps
		w.look(w.facts.firstOpenStep())
	}
	until := w.turn + 5 + w.random.IntN(50)
	if f.delivery == held {
		c.heldUntil = until
	} else {
		w.open(c, f.delivery)
	}
	if !c.void {
		w.tally.count(c.name, f.name)
	}
	switch {
	case f.crash:
		c.process.crash()
	case f.pause:
		c.process.pausedUntil = until
	}
	// A worker that is out of reach matters most while another one takes its place.
	if (f.pause || f.delivery == held) && isWorker(c.process) && w.chance(0.5) {
		w.replace(c.process)
	}
}

func (w *world) postpone(c *call, effect func() error) {
	longest := 40
	if c.locks { // little else can happen meanwhile
		longest = 8
	}
	w.inFlight = append(w.inFlight, postponed{c, effect, w.turn + 2 + w.random.IntN(longest)})
}

func (w *world) land(i int) {
	p := w.inFlight[i]
	w.inFlight = slices.Delete(w.inFlight, i, i+1)
	if p.name == "update Prune" {
		w.look(w.facts.firstOpenStep())
	}
	w.note("%s arrives late: error %v", p.call, p.effect())
}

func (w *world) passTime() {
	w.note("time passes")
	time.Sleep(tick)
}

// look shows the checker the ledger's steps from first on.
func (w *world) look(first int64) {
	if w.kfkOffset {
		w.facts.seeRows(w.ledger.kfkRows())
		first = 0 // a DELETE of all rows goes to the start step, wherever pruning has put it
	}
	w.facts.see(w.ledger.steps(context.Background(), first))
}

func (w *world) shutDown() {
	for _, p := range w.processes {
		p.crash()
	}
	for w.standStill(); slices.ContainsFunc(w.processes, func(p *process) bool { return !p.gone }); w.standStill() {
		time.Sleep(tick)
	}
}
