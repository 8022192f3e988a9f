package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
)

// The model source and sink, as one process reaches them: through gates.

var (
	atDescribe   = boundary{name: "source Describe"}
	atBounds     = boundary{name: "source Bounds"}
	atRead       = boundary{name: "source Read"}
	atAssignment = boundary{name: "source Assignment", changes: true}
	atBegin      = boundary{name: "sink Begin"}
	atWrite      = boundary{name: "sink Write", changes: true}
	atPlainWrite = boundary{name: "sink Write, no marker", changes: true}
	atResolve    = boundary{name: "sink Resolve", changes: true}
	atPrune      = boundary{name: "sink Prune", changes: true}
	atUndo       = boundary{name: "sink Undo", changes: true}
)

type source struct {
	p     *process
	model reel.Source
}

func (w *world) source(p *process) reel.Source {
	if w.shared && isWorker(p) {
		p.member = w.group.NewMember()
		return source{p, p.member}
	}
	return source{p, w.log}
}

func (s source) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info, err := through(ctx, s.p, atDescribe, s.model.Describe)
	s.p.partitions = slices.Sorted(maps.Keys(info.Start))
	return info, err
}

func (s source) Bounds(ctx context.Context) ([]reel.Range, error) {
	return through(ctx, s.p, atBounds, s.model.Bounds)
}

func (s source) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	return through(ctx, s.p, atRead, func(ctx context.Context) ([]reel.Range, error) { return s.model.Read(ctx, want, b) })
}

func (s source) Assignment(ctx context.Context, _ string, after int64) (int64, []string, error) {
	type share struct {
		generation int64
		partitions []string
	}
	got, err := through(ctx, s.p, atAssignment, func(ctx context.Context) (got share, err error) {
		got.generation, got.partitions, err = s.p.member.Ask(ctx, after)
		return got, err
	})
	if err == nil {
		s.p.member.Accept(got.generation)
	}
	s.p.partitions = got.partitions
	return got.generation, got.partitions, err
}

// A plainSink has no markers, and takes whatever comes.
type plainSink struct{ p *process }

// A markedSink is the world's table.
type markedSink struct{ p *process }

func (w *world) sink(p *process) reel.Sink {
	if w.markers {
		return markedSink{p}
	}
	return plainSink{p}
}

func (s plainSink) Write(ctx context.Context, b *reel.Batch) error {
	return s.p.write(ctx, atPlainWrite, b, func(ctx context.Context, b *reel.Batch) error {
		return model.NewTable().Write(ctx, b) // for its rejects alone
	})
}

func (s markedSink) Write(ctx context.Context, b *reel.Batch) error {
	return s.p.write(ctx, atWrite, b, s.p.world.table.Write)
}

// write sends a copy, since the pipeline reuses its batch while a late call is on its way.
func (p *process) write(ctx context.Context, at boundary, b *reel.Batch, store func(context.Context, *reel.Batch) error) error {
	sent := &reel.Batch{Step: b.Step, Mark: b.Mark}
	arrival := write{mark: b.Mark, ranges: slices.Clone(b.Step.Ranges), by: p.command}
	for _, r := range b.Records {
		sent.Records = append(sent.Records, reel.Record{Value: slices.Clone(r.Value)})
		arrival.ids = append(arrival.ids, idOf(r))
	}
	_, err := through(ctx, p, at, func(ctx context.Context) (any, error) {
		w := p.world
		err := store(ctx, sent)
		switch {
		case err == nil:
			w.facts.writes = append(w.facts.writes, arrival)
			w.checkMarkers()
		case errors.Is(err, model.ErrSettled):
			w.tally.count(events, "write stopped by a tombstone")
		}
		w.note("  step %d of epoch %d, %v: error %v", arrival.mark.Step, arrival.mark.Epoch, arrival.ids, err)
		return nil, err
	})
	return err
}

func (s markedSink) Begin(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	w := s.p.world
	return through(ctx, s.p, atBegin, func(ctx context.Context) (reel.Mark, error) {
		if isWorker(s.p) {
			w.look(w.facts.firstOpenStep())
			w.facts.epochs = append(w.facts.epochs, epoch{m.Epoch, s.p.partitions, w.facts.lastStep()})
		}
		return w.table.Begin(ctx, m)
	})
}

func (s markedSink) Resolve(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	return through(ctx, s.p, atResolve, func(ctx context.Context) (reel.Mark, error) { return s.p.world.table.Resolve(ctx, m) })
}

func (s markedSink) Markers(ctx context.Context, first reel.Mark) ([]reel.Mark, error) {
	return s.p.world.table.Markers(ctx, first)
}

func (s markedSink) Prune(ctx context.Context, first reel.Mark) error {
	_, err := through(ctx, s.p, atPrune, func(ctx context.Context) (any, error) {
		defer s.p.world.checkMarkers()
		return nil, s.p.world.table.Prune(ctx, first)
	})
	return err
}

func (markedSink) CanUndo(context.Context, reel.Mark) error { return nil }

func (s markedSink) Undo(ctx context.Context, m reel.Mark, steps []int64) error {
	_, err := through(ctx, s.p, atUndo, func(ctx context.Context) (any, error) { return nil, s.p.world.table.Undo(ctx, m, steps) })
	return err
}

// A transform stamps each id with its version, so that the sink shows which redo
// wrote it. Workers have version 0.
type transform struct {
	rejects bool
	version int64
}

const perVersion = 1000 // more than any id

// Where a schedule has rejects, the sink refuses some records always, and the
// transform refuses others until a redo mends them.
func sinkRejects(id int64) bool               { return id%7 == 3 }
func transformRejects(id, version int64) bool { return id%5 == 1 && version == 0 }

func (t transform) Apply(_ context.Context, in, out *reel.Batch) error {
	var rejects reel.Rejects
	for i, r := range in.Records {
		id := idOf(r)
		if t.rejects && transformRejects(id, t.version) {
			rejects = append(rejects, reel.Reject{Index: i, Cause: errors.New("not yet")})
			continue
		}
		r.Value = fmt.Appendf(nil, `{"id":%d,"bad":%t}`, t.version*perVersion+id, t.rejects && sinkRejects(id))
		out.Add(r)
	}
	if rejects != nil {
		return rejects
	}
	return nil
}

func idOf(r reel.Record) int64 {
	var value struct{ ID int64 }
	must(json.Unmarshal(r.Value, &value))
	return value.ID
}
