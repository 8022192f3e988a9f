package sim

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
)

const pipelineName = "sim"

// A process is one call of Run, Rewind or Redo, on a Pipeline of its own.
type process struct {
	*command
	world  *world
	member *model.Member // if the source is shared
	cancel context.CancelFunc
	exit   chan result
	// partitions are those that the source last named to it.
	partitions    []string
	pausedUntil   int // a turn
	crashed, gone bool
}

type processKey struct{}

func isWorker(p *process) bool   { return p.verb == "run" }
func isFollower(p *process) bool { return isWorker(p) && !p.untilEmpty && !p.stopped }

func (w *world) running(kind func(*process) bool) (found []*process) {
	for _, p := range w.processes {
		if !p.ended && kind(p) {
			found = append(found, p)
		}
	}
	return found
}

// operate does one thing that the pipeline's surroundings may do at any time.
func (w *world) operate() {
	actions := []struct {
		weight int
		do     func()
	}{
		{5, w.feed},
		{1, w.addPartition},
		{2, w.startWorker},
		{1, w.stopProcess},
		{1, w.rebalance},
		{w.rewinds, func() { w.rewind(false) }},
		{w.undos, func() { w.rewind(true) }},
		{w.redos, w.redo},
		{w.deletes, w.deleteRows},
	}
	var lots []func()
	for _, a := range actions {
		lots = append(lots, slices.Repeat([]func(){a.do}, a.weight)...)
	}
	pick(w, lots...)()
}

// feed keeps the source a few steps ahead. A longer backlog would only be worked
// off after the faults have stopped.
func (w *world) feed() {
	if int(w.facts.produced) < (len(w.facts.writes)+4)*w.recordsPerStep {
		w.produce(w.random.IntN(len(w.facts.source)))
	}
}

func (w *world) produce(partition int) {
	name := w.log.Prefix + strconv.Itoa(partition)
	for range 1 + w.random.IntN(2*w.recordsPerStep) {
		w.facts.produced++
		w.log.Append(partition, w.facts.produced)
		w.facts.source[name] = append(w.facts.source[name], w.facts.produced)
	}
	w.note("partition %s holds %v", name, w.facts.source[name])
}

func (w *world) addPartition() {
	if n := len(w.facts.source); n < 4 {
		w.produce(n)
		w.group.Rebalance()
		if w.turn > 0 {
			w.tally.count(events, "new partition")
		}
	}
}

func (w *world) worker(takeover, untilEmpty bool) *command {
	return &command{verb: "run", takeover: takeover, untilEmpty: untilEmpty}
}

func (w *world) startWorker() {
	if len(w.running(isWorker)) < 3 {
		w.start(w.worker(!w.shared && w.chance(0.6), w.chance(0.15)))
	}
}

// replace is what a supervisor or a consumer group does about a silent worker.
func (w *world) replace(p *process) {
	if w.shared {
		w.expel(p)
	}
	w.startWorker()
}

func (w *world) stopProcess() {
	p := pick(w, w.running(func(*process) bool { return true })...)
	w.note("%s is told to stop", p)
	p.stopped = true
	p.cancel()
}

func (w *world) rebalance() {
	if w.shared {
		w.expel(pick(w, w.running(isWorker)...))
		w.expelTheDead()
	}
}

func (w *world) expel(p *process) {
	if p.member.Leave() {
		w.note("the group expels %s", p)
		w.tally.count(events, "rebalance")
	}
}

func (w *world) expelTheDead() {
	for _, p := range w.processes {
		if p.member != nil && p.ended {
			w.expel(p)
		}
	}
}

// recentStep may be of any kind and state, undone or pruned.
func (w *world) recentStep() int64 {
	w.look(w.facts.firstOpenStep())
	return max(0, w.facts.lastStep()-w.random.Int64N(4))
}

func (w *world) rewind(undo bool) {
	if w.adopted() {
		w.start(&command{verb: "rewind", first: w.recentStep(), undo: undo})
	}
}

func (w *world) redo() {
	last := max(1, w.recentStep())
	w.start(&command{verb: "redo", first: max(1, last-w.random.Int64N(3)), last: last})
}

func (w *world) start(c *command) {
	c.number, c.produced = len(w.processes)+1, w.facts.produced
	p := &process{command: c, world: w, exit: make(chan result, 1)}
	w.processes, w.facts.commands = append(w.processes, p), append(w.facts.commands, c)
	w.note("%s starts", p)
	pipeline := &reel.Pipeline{
		Name: pipelineName, Ledger: w.ledger.Ledger, Source: w.source(p), Sink: w.sink(p),
		Limits: reel.Limits{Records: w.recordsPerStep}, Keep: w.keep, KeepRejects: w.rejects,
		Takeover: c.takeover, UntilEmpty: c.untilEmpty, Logger: slog.New(slog.DiscardHandler),
	}
	if w.kfkOffset {
		pipeline.Ledger, pipeline.KfkOffsetGroup = w.ledger.asMySQL, "job"
	}
	if w.rejects || c.verb == "redo" {
		pipeline.Transform = transform{rejects: w.rejects, version: c.version()}
	}
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), processKey{}, p))
	p.cancel = cancel
	go func() {
		var r result
		switch {
		case c.verb == "run":
			r.err = pipeline.Run(ctx)
		case c.verb == "redo":
			r.plan, r.err = pipeline.Redo(ctx, reel.StepFilter{First: c.first, Last: c.last})
		case c.undo:
			r.plan, r.err = pipeline.Rewind(ctx, reel.ToStep(c.first).WithUndo())
		default:
			r.plan, r.err = pipeline.Rewind(ctx, reel.ToStep(c.first).WithOutputKept())
		}
		p.exit <- r
	}()
}

// crash cuts the process off for good. Its goroutines unwind, but none of their
// calls gets through, and nobody hears its result.
func (p *process) crash() {
	if !p.ended {
		p.ended, p.result = true, result{err: errCrashed}
	}
	p.crashed = true
	p.cancel()
}

func (w *world) noticeExit(p *process) {
	select {
	case r := <-p.exit:
		p.gone = true
		p.cancel()
		if !p.ended {
			p.ended, p.result, p.writesAtEnd = true, r, len(w.facts.writes)
			w.note("%s ends: error %v", p, r.err)
		}
	default:
	}
}

func (w *world) printHistory() {
	for _, number := range slices.Sorted(maps.Keys(w.facts.steps)) {
		s := w.facts.steps[number]
		line := fmt.Sprint(s.Kind, " ", s.State, " ", s.Ranges)
		if s.Target != nil {
			line += fmt.Sprint(" target ", *s.Target, " undo ", s.Undo)
		}
		w.note("step %d: %s; the table has %v", number, line, w.facts.table[number])
	}
}
