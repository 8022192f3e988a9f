//go:build linux

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reel/reel"
)

// waveEvery is the pace of the input.
const waveEvery = 100 * time.Millisecond

// A jobPlan names the systems of a job. A series has no source and no ledger.
type jobPlan struct {
	source, sink, ledger string
	shared               bool
}

var faultJobs = []jobPlan{
	{source: "postgres", sink: "kafka", ledger: "mysql"},
	{source: "mysql", sink: "kafka", ledger: "sqlite"},
	{source: "kafka", sink: "postgres", ledger: "postgres"},
	{source: "kafka", sink: "mysql", ledger: "mysql"},
	{source: "kafka", sink: "kafka", ledger: "postgres"},
	{source: "kafka", sink: "file", ledger: "sqlite"},
	{source: "kafka", sink: "mysql", ledger: "postgres", shared: true},
	{source: "kafka", sink: "kafka", ledger: "mysql", shared: true},
	{sink: "series"},
}

func (p jobPlan) name() string {
	name := fmt.Sprintf("%s-%s-%s", p.source, p.sink, p.ledger)
	switch {
	case p.sink == "series":
		return p.sink
	case p.shared:
		return "shared-" + name
	}
	return name
}

// A pipelineJob is a pipeline whose servers are all behind wires.
type pipelineJob struct {
	jobPlan
	*pipeline
	random     *rand.Rand
	in         inlet
	out        outlet
	wires      []*wire
	ledgerDisk *disk // of a SQLite ledger
	workers    []*process

	// begun is the first id of the last wave that was begun, and added of the last
	// that the source acknowledged.
	begun, added atomic.Int64
	stopInput    func()
}

func (p jobPlan) start(t *testing.T, site *site, random *rand.Rand) job {
	if p.sink == "series" {
		return newSeriesJob(t, site, random)
	}
	j := &pipelineJob{jobPlan: p, random: random, in: newInlet(t, p.source), out: newOutlet(t, p.sink)}
	wired := func(role, url string) string {
		w, url := site.wire(t, role, url)
		j.wires = append(j.wires, w)
		return url
	}
	source, sink := j.in.settings, j.out.settings
	source["url"] = wired("source", source["url"].(string))
	if p.shared {
		source["shared"] = true
	}
	if p.sink != "file" {
		sink["url"] = wired("sink", sink["url"].(string))
	}
	var ledger, wiredLedger string
	if p.ledger == "sqlite" {
		j.ledgerDisk = newDisk(t)
		ledger = "sqlite:" + filepath.Join(j.ledgerDisk.dir, "reel.db")
		wiredLedger = ledger
	} else {
		ledger = newDatabase[p.ledger](t)
		wiredLedger = wired("ledger", ledger)
	}
	j.pipeline = newPipeline(t, settings{"ledger": wiredLedger, "source": source, "sink": sink, "step": settings{"interval": "200ms"}})
	j.pipeline.ledger = open(t, ledger)
	j.startInput()
	j.startWorkers()
	return j
}

// startInput gives up a wave that fails. What counts is what the source holds in the end.
func (j *pipelineJob) startInput() {
	var adding sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	adding.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(waveEvery) {
			first := j.begun.Add(strands)
			if j.in.add(j.t.Context(), int(first)) == nil {
				j.added.Store(first)
			}
		}
	})
	j.stopInput = func() { cancel(); adding.Wait() }
	j.t.Cleanup(j.stopInput)
}

func (j *pipelineJob) startWorkers() {
	j.workers = []*process{j.pipeline.start("run", "--takeover")}
	if j.shared {
		j.workers = append(j.workers, j.pipeline.start("run"))
	}
}

func (j *pipelineJob) uses(server string) bool {
	return slices.Contains([]string{j.source, j.sink, j.jobPlan.ledger}, server)
}

func (j *pipelineJob) inDoubt() bool { return j.recordsIn(reel.StatePending) > 0 }

// arrival returns a test of whether a wave that is begun from now on has reached the sink.
func (j *pipelineJob) arrival() func() bool {
	before, wave := j.begun.Load(), int64(0)
	return func() bool {
		time.Sleep(20 * time.Millisecond)
		if wave <= before {
			wave = j.added.Load()
		}
		return wave > before && j.out.has(int(wave))
	}
}

func (j *pipelineJob) recovers() {
	arrived := j.arrival()
	for _, worker := range j.workers {
		worker.until("new records to reach the sink", arrived)
		// A server that is away while a worker starts ends that worker, by design.
		worker.until("it to start", func() bool { return mentions(worker.stderr.String(), "starting") })
		worker.runs()
	}
}

func (j *pipelineJob) check() {
	j.stopInput()
	for _, worker := range j.workers {
		worker.stop()
	}
	j.drain()
	in := j.in.ids()
	must(j.t, checkRecords(in, j.out.ids()))
	steps := j.steps()
	must(j.t, checkSteps(steps))
	aborted := slices.DeleteFunc(slices.Clone(steps), func(s reel.Step) bool { return s.State != reel.StateAborted })
	j.t.Logf("%d records, each once and in order; the ledger has %d steps, %d of them aborted", len(in), len(steps), len(aborted))
}

func (j *pipelineJob) logs() (text string) {
	for _, worker := range j.workers {
		text += worker.lastWords()
	}
	return text
}

func (p *process) lastWords() string {
	lines := slices.Collect(strings.Lines(p.stderr.String()))
	return strings.Join(lines[max(0, len(lines)-8):], "") + "\n"
}
