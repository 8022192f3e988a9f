package feed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/spark/handoff"
)

// identity stands in ledgers, so it never changes.
const identity = "a job, through reel feed"

// watchEvery is how soon a job hears of a rewind that no step follows.
const watchEvery = time.Second

// A Job is the sink of a pipeline file that names none. The zero Job can
// describe itself, which is all that commands other than feed ask of it.
type Job struct {
	Link *Link
	// Locate, if set, tells the job how to read a step's ranges, as about so many Tasks.
	Locate handoff.Locator
	Tasks  int

	// turn is held by whoever uses the link or the history.
	turn    chan struct{}
	history history
}

// Describe names the sink.
func (j *Job) Describe(context.Context, reel.SourceInfo) (reel.SinkInfo, error) {
	return reel.SinkInfo{Identity: identity}, nil
}

// Serve runs p, whose sink is j, until the job hangs up or [reel.Pipeline.Run] returns.
func (j *Job) Serve(ctx context.Context, p *reel.Pipeline) error {
	j.turn, j.history = make(chan struct{}, 1), history{ledger: p.Ledger, pipeline: p.Name}
	if err := j.Link.send(ctx, hello{Type: "hello", Protocol: version, Pipeline: p.Name}, nil); err != nil {
		return err
	}
	ctx, release := j.Link.whileOpen(ctx)
	defer release()
	err := j.run(ctx, p)
	if missed, ok := errors.AsType[unacknowledged](err); ok {
		return missed
	}
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	switch {
	case !errors.Is(err, errHungUp):
		return err
	case p.UntilEmpty:
		return fmt.Errorf("%w, before the source was empty: run it again to go on", err)
	}
	return nil
}

func (j *Job) run(ctx context.Context, p *reel.Pipeline) error {
	// This comes first, since a run starts by folding old steps away.
	if err := j.announce(ctx); err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	// The watcher outlives a signal, as the step in flight may be waiting for its turn.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stopWatching()
	watcher.Go(func() { stop(j.watch(watching)) })
	switch err := p.Run(running); {
	case err == nil:
		return j.announce(ctx)
	case errors.Is(err, context.Canceled):
		return context.Cause(running)
	default:
		return err
	}
}

// watch announces rewinds between steps. An outage of the ledger is the run's to report.
func (j *Job) watch(ctx context.Context) error {
	for pause.For(ctx, watchEvery) == nil {
		if err := j.announce(ctx); reel.IsPermanent(err) {
			return err
		}
	}
	return nil
}

func (j *Job) inTurn(ctx context.Context, use func() error) error {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
		return use()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *Job) announce(ctx context.Context) error {
	return j.inTurn(ctx, func() error { return j.history.announce(ctx, j.Link) })
}

// Write gives the job the step, after every rewind and reset that precedes it. So
// a done data step proves that those were acknowledged, and nothing else records it.
func (j *Job) Write(ctx context.Context, b *reel.Batch) error {
	message := step{Type: "step", Step: b.Step.Number, Count: b.Step.Count, Ranges: b.Step.Ranges, Records: len(b.Records)}
	if j.Locate != nil {
		reading, err := j.Locate(ctx, b.Step.Ranges, j.Tasks)
		if err != nil {
			return err
		}
		message.Read = &reading
	}
	return j.inTurn(ctx, func() error {
		if !j.history.follows(message.Step) {
			if err := j.history.announce(ctx, j.Link); err != nil {
				return err
			}
		}
		if message.Step < j.history.lastRewind {
			// That rewind has settled the step, and the job has been told to drop it.
			return nil
		}
		return j.Link.exchange(ctx, message.Step, message, b.Records)
	})
}
