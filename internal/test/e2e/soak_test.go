//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reel/reel/internal/test/testenv"
)

var soakTime = flag.Duration("soak", 0, "runs TestSoak for that long, at least two minutes")

const sampleEvery = 10 * time.Second

// A gauge is something that a leak would make grow.
type gauge struct {
	name string
	// slack is the rise that is noise: one pooled connection with its goroutines, or a filled cache.
	slack int
	read  func(*process) int
}

var gauges = []gauge{
	{"goroutines", 4, (*process).goroutines},
	{"sockets", 2, func(p *process) int { return p.descriptors("socket:") }},
	{"files", 2, func(p *process) int { return p.descriptors("/") }},
	{"live heap MiB", 2, func(p *process) int { return p.lastNumber(liveHeap, p.stderr.String()) }},
	{"resident MiB", 5, func(p *process) int { return p.lastNumber(resident, p.procFile("status")) >> 10 }},
}

// TestSoak is described in docs/contributing/testing.md. It keeps each process alive, and
// breaks only its connections: the paths of errors are where leaks hide.
func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("-soak is not set: see docs/contributing/testing.md")
	}
	site := newSite(t, *faultPort)
	// The runtime's own traces tell of the shipped binary, which has no hook for this.
	t.Setenv("GODEBUG", fmt.Sprintf("gctrace=1,scheddetail=1,schedtrace=%d", sampleEvery.Milliseconds()))
	var jobs sync.WaitGroup
	for i, plan := range faultJobs {
		started := make(chan struct{})
		jobs.Go(func() {
			ready := sync.OnceFunc(func() { close(started) })
			defer ready()
			t.Run(plan.name(), func(t *testing.T) {
				random := rand.New(rand.NewPCG(*faultSeed, uint64(i)))
				j, watched, wires := startSoaking(t, plan, site, random)
				ready()
				soak(t, j, watched, wires, random)
			})
		})
		<-started
	}
	jobs.Wait()
}

func startSoaking(t *testing.T, plan jobPlan, site *site, random *rand.Rand) (_ job, watched *process, _ []*wire) {
	if plan.sink != "series" {
		j := plan.start(t, site, random).(*pipelineJob)
		return j, j.workers[0], j.wires
	}
	// One hand-over, at once, and then a feed that lasts.
	j := &seriesJob{t: t, random: random, rows: tiedRows(liveFrom + int((*soakTime+5*patience)/waveEvery))}
	j.wire, j.url = site.wire(t, "sink", testenv.Kafka(t))
	j.begin()
	j.released.Store(true)
	return j, j.writers["record"].process, []*wire{j.wire}
}

func soak(t *testing.T, j job, watched *process, wires []*wire, random *rand.Rand) {
	var breaks []fault
	for _, w := range wires {
		breaks = append(breaks, slices.DeleteFunc(w.faults(j, random), func(f fault) bool { return f.weight == 0 })...)
	}
	j.recovers()
	samples := make([][]int, len(gauges))
	ticks := time.NewTicker(sampleEvery)
	defer ticks.Stop()
	for end := time.Now().Add(*soakTime); time.Now().Before(end); {
		breaks[random.IntN(len(breaks))].deal()
		<-ticks.C
		for i, g := range gauges {
			samples[i] = append(samples[i], g.read(watched))
		}
	}
	for i, g := range gauges {
		medians := quarterMedians(samples[i])
		t.Logf("%s, by quarters of %d samples and broken connections: %v", g.name, len(samples[i]), medians)
		// The first quarter is for warming up.
		if rise := medians[3] - medians[1]; rise > g.slack {
			t.Errorf("%s rose by %d: %v", g.name, rise, samples[i])
		}
	}
	j.check()
}

func quarterMedians(samples []int) (medians [4]int) {
	for q := range medians {
		part := slices.Sorted(slices.Values(samples[q*len(samples)/4 : (q+1)*len(samples)/4]))
		medians[q] = part[len(part)/2]
	}
	return medians
}

var (
	liveHeap = regexp.MustCompile(`\d+->\d+->(\d+) MB`)
	resident = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)
	// Status 6 is a goroutine that has ended.
	living = regexp.MustCompile(`G\d+: status=[^6]`)
)

// goroutines counts those in the scheduler's last trace that is sure to be complete.
func (p *process) goroutines() int {
	traces := strings.Split(p.stderr.String(), "SCHED ")
	n := len(living.FindAllString(traces[max(0, len(traces)-2)], -1))
	if n == 0 {
		p.fatalf("printed no trace of its goroutines")
	}
	return n
}

func (p *process) lastNumber(pattern *regexp.Regexp, text string) int {
	found := pattern.FindAllStringSubmatch(text, -1)
	if len(found) == 0 {
		p.fatalf("shows nothing like %v", pattern)
	}
	n, err := strconv.Atoi(found[len(found)-1][1])
	must(p.t, err)
	return n
}

func (p *process) procFile(name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name))
	must(p.t, err)
	return string(text)
}

// descriptors counts the open ones whose target starts so.
func (p *process) descriptors(prefix string) (n int) {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.cmd.Process.Pid))
	must(p.t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, prefix) { // it may be closed by now
			n++
		}
	}
	return n
}
