package compat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// Every fixture's sources hold the records up to storedRecords, and its ledger
// has pruned the steps of those up to prunedRecords.
const (
	prunedRecords = 2
	storedRecords = 10
)

// manyPartitions are enough for partial markers. Records go to the first two.
const manyPartitions = 20

// recordPipelines takes each route through every kind and state of step.
func (w *world) recordPipelines() *txtar.Archive {
	ledger := w.ledger()
	for _, r := range routes {
		w.live(r, ledger)
		w.die(r, ledger)
	}
	w.recordTyped(ledger)
	return w.save(w.seePipelines(ledger, slices.Concat(routes, typedRoutes)))
}

func (w *world) live(r route, ledger *reel.Ledger) {
	t, ctx, p := w.t, w.t.Context(), w.pipeline(r, ledger)
	if p.KfkOffsetGroup != "" {
		w.exec("CREATE TABLE kfk_offset (id INT AUTO_INCREMENT PRIMARY KEY, topic VARCHAR(255), `group` VARCHAR(255), step INT, " +
			"`partition` INT, `from` BIGINT, `until` BIGINT, `count` BIGINT, `datetime` DATETIME, UNIQUE (topic, `group`, step, `partition`))")
	}
	forEver := map[string]string{"retention.ms": "-1"}
	if r.sink == toTopic {
		must(t, w.cluster.CreateTopic(r.name+"_out", 1, forEver))
	}
	if r.query != nil {
		w.exec("CREATE TABLE %s_in (id BIGINT PRIMARY KEY, placed TIMESTAMP NOT NULL)", r.name)
	} else {
		must(t, w.cluster.CreateTopic(r.name+"_in", manyPartitions, forEver))
	}
	w.feed(r, 1, 1)
	must(t, p.Run(ctx))
	w.change(p.Reset(ctx, reel.ToLedger()))
	w.feed(r, 2, prunedRecords)
	must(t, p.Run(ctx))
	pruned := w.lastStep(p)
	p.Keep = time.Nanosecond
	testenv.Eventually(t, "pruning", func() bool {
		must(t, p.Run(ctx))
		return w.steps(p)[0].Number == pruned
	})
	p.Keep = 0

	// The next worker aborts this one's step, which leaves a tombstone.
	w.feed(r, prunedRecords+1, storedRecords-2)
	w.freeze(w.pipeline(r, ledger), beforeWrite, (*reel.Pipeline).Run)
	must(t, p.Run(ctx))

	newest := w.lastStep(p)
	w.change(p.Rewind(ctx, reel.ToStep(pruned).WithOutputKept()))
	w.change(p.Rewind(ctx, reel.ToStep(newest)))
	if r.sink != toTopic {
		w.change(p.Rewind(ctx, reel.ToStep(pruned).WithUndo()))
		must(t, p.Run(ctx))
		w.change(p.Redo(ctx, reel.StepFilter{First: w.lastStep(p)}))
	}
	w.expect(r, "before the crash", storedRecords-2)
}

// A crash is a moment at which a worker stops for good, with a step pending.
type crash int

const (
	beforeWrite  crash = iota
	afterWrite         // the sink has the step, and the ledger does not know
	beforeRename       // a folder has the step's marker, and its file is still staged
	beforeUndo
	inRedo
	twoWorkers // both after their writes, so one's marker names the other's step
)

func (w *world) die(r route, ledger *reel.Ledger) {
	w.feed(r, storedRecords-1, storedRecords)
	p := w.pipeline(r, ledger)
	switch r.crash {
	case beforeUndo:
		w.freeze(p, beforeUndo, func(p *reel.Pipeline, ctx context.Context) error {
			_, err := p.Rewind(ctx, reel.ToStep(w.steps(p)[0].Number).WithUndo())
			return err
		})
	case inRedo:
		must(w.t, p.Run(w.t.Context()))
		last := w.lastStep(p)
		w.freeze(p, afterWrite, func(p *reel.Pipeline, ctx context.Context) error {
			_, err := p.Redo(ctx, reel.StepFilter{First: last})
			return err
		})
	case twoWorkers:
		for i, p := range []*reel.Pipeline{p, w.pipeline(r, ledger)} {
			p.Source = share{p.Source, fmt.Sprintf("%s_in/%d", r.name, i)}
			w.freeze(p, afterWrite, (*reel.Pipeline).Run)
		}
	default:
		w.freeze(p, r.crash, (*reel.Pipeline).Run)
	}
}

// freeze starts a call, and returns once its sink has reached the crash. There
// it stays until the test ends.
func (w *world) freeze(p *reel.Pipeline, at crash, call func(*reel.Pipeline, context.Context) error) {
	sink := &freezingSink{markingSink: p.Sink.(markingSink), world: w, at: at, frozen: make(chan struct{})}
	p.Sink = sink
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = call(p, w.t.Context())
	}()
	w.t.Cleanup(func() { <-ended })
	select {
	case <-sink.frozen:
	case <-ended:
		w.t.Fatalf("pipeline %s ended before its crash: %v", p.Name, err)
	}
}

type markingSink interface {
	reel.Sink
	reel.Describer
	reel.Resolver
	reel.MarkerKeeper
}

type freezingSink struct {
	markingSink
	world  *world
	at     crash
	frozen chan struct{}
}

func (s *freezingSink) freeze() error {
	close(s.frozen)
	<-s.world.t.Context().Done()
	return reel.Permanent(errors.New("the test has ended"))
}

func (s *freezingSink) Write(ctx context.Context, b *reel.Batch) error {
	switch s.at {
	case afterWrite:
		if err := s.markingSink.Write(ctx, b); err != nil {
			return err
		}
	case beforeRename:
		table := b.Records[len(b.Records)-1].Table() // only a routed folder's records have one
		obstacle := filepath.Join(s.world.dir, b.Mark.Pipeline+"_out", table, fmt.Sprintf("%012d-%.8s.jsonl", b.Mark.Step, b.Mark.ID))
		if os.Mkdir(obstacle, 0o777) != nil || s.markingSink.Write(ctx, b) == nil || os.Remove(obstacle) != nil {
			return reel.Permanent(fmt.Errorf("%s did not stop the rename", obstacle))
		}
	}
	return s.freeze()
}

func (s *freezingSink) CanUndo(context.Context, reel.Mark) error       { return nil }
func (s *freezingSink) Undo(context.Context, reel.Mark, []int64) error { return s.freeze() }

// A share is a shared source that is always dealt the same partition.
type share struct {
	reel.Source
	partition string
}

func (s share) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info, err := s.Source.Describe(ctx)
	info.Shared = true
	return info, err
}

func (s share) Assignment(_ context.Context, _ string, after int64) (int64, []string, error) {
	return after + 1, []string{s.partition}, nil
}

func (w *world) change(_ reel.Plan, err error) {
	w.t.Helper()
	must(w.t, err)
}

func (w *world) steps(p *reel.Pipeline) (steps []reel.Step) {
	for step, err := range p.Ledger.Steps(w.t.Context(), p.Name, reel.StepFilter{}) {
		must(w.t, err)
		steps = append(steps, step)
	}
	return steps
}

func (w *world) lastStep(p *reel.Pipeline) int64 {
	steps := w.steps(p)
	return steps[len(steps)-1].Number
}
