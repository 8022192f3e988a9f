//go:build linux

package e2e

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

var (
	faultCount = flag.String("faults", "", `runs TestFaults with that many faults, or with "each" kind`)
	faultSeed  = flag.Uint64("fault-seed", 1, "chooses the faults of TestFaults")
	faultTime  = flag.Duration("fault-time", 30*time.Minute, "TestFaults fails if it has not dealt its faults by then")
	faultPort  = flag.Int("fault-port", 25700, "TestFaults uses the 100 ports from here")
)

// A job is reel at work on input that keeps arriving.
type job interface {
	// faults lists what can be done to the job alone.
	faults() []fault
	// uses reports whether the job depends on a server.
	uses(server string) bool
	// inDoubt reports whether the ledger shows a pending step.
	inDoubt() bool
	// recovers waits until input that arrives from now on has reached the sink.
	recovers()
	// check ends the job and compares its output with its input.
	check()
	// logs returns what the job's processes have printed last.
	logs() string
}

// A fault is dealt by a call that returns when the job has recovered.
type fault struct {
	kind string
	// weight is the fault's share in the draw. A fault with none takes most of a
	// round, and is drawn only at a round's start.
	weight int
	deal   func() outcome
}

// A lane is the goroutine of a job's subtest, the only one that may fail it.
type lane struct {
	job
	t      *testing.T
	name   string
	random *rand.Rand
	orders chan func()
	failed chan struct{}
}

// A faultRun deals faults to jobs that run side by side on its own servers.
type faultRun struct {
	t     *testing.T
	site  *site
	lanes []*lane
	tally tally
}

// TestFaults is described in docs/contributing/testing.md.
func TestFaults(t *testing.T) {
	if *faultCount == "" {
		t.Skip("-faults is not set: see docs/contributing/testing.md")
	}
	r := &faultRun{t: t, site: newSite(t, *faultPort)}
	defer r.startJobs()()
	began := time.Now()
	if *faultCount == "each" {
		r.dealEachKind()
	} else {
		n, err := strconv.Atoi(*faultCount)
		must(t, err)
		r.dealRounds(n, began.Add(*faultTime))
	}
	r.inEachLane(func(l *lane) { l.check() })
	if late := r.tally.late(); late > 0 && *faultCount != "each" {
		t.Errorf("%d recoveries took longer than their target", late)
	}
	t.Logf("seed %d, %v\n%s", *faultSeed, time.Since(began).Round(time.Second), &r.tally)
}

func (r *faultRun) startJobs() (end func()) {
	var subtests sync.WaitGroup
	for i, plan := range faultJobs {
		l := &lane{name: plan.name(), random: rand.New(rand.NewPCG(*faultSeed, uint64(i))), orders: make(chan func()), failed: make(chan struct{})}
		ready := make(chan struct{})
		subtests.Go(func() {
			defer close(l.failed)
			r.t.Run(l.name, func(t *testing.T) {
				l.t, l.job = t, plan.start(t, r.site, l.random)
				close(ready)
				for order := range l.orders {
					order()
				}
			})
		})
		select {
		case <-ready:
			r.lanes = append(r.lanes, l)
		case <-l.failed: // or left out by -run
		}
	}
	r.inEachLane(func(l *lane) { l.recovers() })
	return func() {
		for _, l := range r.lanes {
			close(l.orders)
		}
		subtests.Wait()
	}
}

// inEachLane has all jobs that have not failed do some work at once, and waits for them.
func (r *faultRun) inEachLane(work func(*lane)) {
	var working sync.WaitGroup
	for _, l := range r.lanes {
		working.Go(func() {
			done := make(chan struct{})
			select {
			case l.orders <- func() { work(l); close(done) }:
			case <-l.failed:
			}
			select {
			case <-done:
			case <-l.failed:
			}
		})
	}
	working.Wait()
}

func (r *faultRun) deal(l *lane, f fault) {
	defer func() {
		if l.t.Failed() {
			l.t.Log("the last fault was:", f.kind)
		}
	}()
	o := f.deal()
	r.tally.add(f.kind+o.variant, o)
	l.tellIfSlow(f.kind, o.took, o.target)
}

func (l *lane) tellIfSlow(kind string, took, target time.Duration) {
	if took > target {
		l.t.Logf("%s: %s: recovered in %v, not %v\n%s", time.Now().Format(time.TimeOnly), kind, took.Round(time.Millisecond), target, l.logs())
	}
}

// dealEachKind gives each kind of fault to the two jobs that have least to do,
// or a slow one to one job.
func (r *faultRun) dealEachKind() {
	hands, load := map[*lane][]fault{}, map[*lane]int{}
	offers := map[string]map[*lane]fault{}
	var kinds []fault
	for _, l := range r.lanes {
		for _, f := range l.faults() {
			if offers[f.kind] == nil {
				offers[f.kind], kinds = map[*lane]fault{}, append(kinds, f)
			}
			offers[f.kind][l] = f
		}
	}
	slices.SortStableFunc(kinds, func(a, b fault) int { return a.weight - b.weight })
	for _, f := range kinds {
		able := slices.DeleteFunc(slices.Clone(r.lanes), func(l *lane) bool { return offers[f.kind][l].deal == nil })
		slices.SortStableFunc(able, func(a, b *lane) int { return load[a] - load[b] })
		copies, cost := 2, 1
		if f.weight == 0 {
			copies, cost = 1, 5
		}
		for _, l := range able[:min(copies, len(able))] {
			hands[l], load[l] = append(hands[l], offers[f.kind][l]), load[l]+cost
		}
	}
	r.inEachLane(func(l *lane) {
		for _, f := range hands[l] {
			r.deal(l, f)
		}
	})
	r.restartServers(0)
}

// dealRounds takes turns between the jobs' own faults and restarts of the
// servers, so that each recovery follows from one fault.
func (r *faultRun) dealRounds(n int, deadline time.Time) {
	const roundTime = 50 * time.Second
	for round := 0; r.tally.count() < n && !r.t.Failed(); round++ {
		if time.Now().After(deadline) {
			r.t.Errorf("-fault-time ran out after %d faults", r.tally.count())
			return
		}
		ends := time.Now().Add(roundTime)
		r.inEachLane(func(l *lane) {
			var quick, slow []fault
			for _, f := range l.faults() {
				if quick = append(quick, slices.Repeat([]fault{f}, f.weight)...); f.weight == 0 {
					slow = append(slow, f)
				}
			}
			if l.random.IntN(3) == 0 {
				r.deal(l, slow[l.random.IntN(len(slow))])
			}
			for time.Now().Before(ends) && r.tally.count() < n {
				r.deal(l, quick[l.random.IntN(len(quick))])
			}
		})
		r.restartServers(round)
		r.t.Logf("%s: %d faults", time.Now().Format(time.TimeOnly), r.tally.count())
	}
}

// restartServers stops or kills each server in turn. That is one fault however
// many jobs it hits, and it lasts until the slowest of them has recovered.
func (r *faultRun) restartServers(round int) {
	for i, server := range r.site.servers {
		command, kind := "kill", server.name+" killed"
		if (round+i)%2 == 1 {
			command, kind = "stop", server.name+" stopped"
		}
		var mu sync.Mutex
		o := outcome{target: afterReturn}
		must(r.t, server.do(command))
		r.inEachLane(func(l *lane) {
			doubt := l.uses(server.name) && l.inDoubt()
			mu.Lock()
			defer mu.Unlock()
			o.inDoubt = o.inDoubt || doubt
		})
		started := make(chan error, 1)
		go func() { started <- server.do("start") }()
		returned := r.site.awaitReturn(server, started)
		r.inEachLane(func(l *lane) {
			if !l.uses(server.name) {
				return
			}
			l.recovers()
			took := time.Since(returned)
			l.tellIfSlow(kind, took, o.target)
			mu.Lock()
			defer mu.Unlock()
			o.took = max(o.took, took)
		})
		r.tally.add(kind, o)
	}
}
