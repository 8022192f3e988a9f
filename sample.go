package reel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/ledger"
)

// A Sample tells what a run would make of the source's next records.
type Sample struct {
	// Read is the number of records tried, and Rejects are those of them, or of the
	// transform's results, that would be rejected.
	Read    int64
	Rejects []KeptReject
	// Setup is what the sink would create for a transform's results, if they have types.
	Setup []string
	// SourceErr, TransformErr and SinkErr are failures other than rejects.
	SourceErr, TransformErr, SinkErr error
}

// First names the first reject and its cause.
func (s Sample) First() string {
	r := s.Rejects[0]
	return fmt.Sprintf("the record at %s: %s", r.Record.origin(), Reject{Field: r.Field, Cause: errors.New(r.Reason)}.reason())
}

// Sample reads about so many records from the partitions' positions, or where a new
// pipeline begins, and tries them through the transform and a sink that is a [Trier].
// It stores nothing, and the Ledger may be nil. It reads nothing that cannot be read
// again, and nothing that a step may be writing, which would look like duplicates.
func (p *Pipeline) Sample(ctx context.Context, records int) (sample Sample) {
	s := p.newSession(ctx)
	status := ledger.Status{}
	if s.ledger != nil {
		var err error
		if status, err = s.ledger.Status(ctx); err != nil && !errors.Is(err, ErrNotStarted) {
			return Sample{SourceErr: err}
		}
	}
	busy := len(status.Pending) > 0 || slices.ContainsFunc(status.Workers, func(w ledger.Worker) bool { return w.Alive })
	if busy || status.Entry.ID == "" && s.hook() != nil { // only the hook will know where to begin
		return sample
	}
	if sample.SourceErr = s.describeSource(ctx); sample.SourceErr != nil || !s.source.Rereads || p.Limits.RangesOnly {
		return sample
	}
	var read Batch
	read.Reset(Limits{Records: min(records, p.Limits.withDefaults().Records), Bytes: p.Limits.Bytes})
	if sample.SourceErr = s.readSample(ctx, status.Partitions, &read); sample.SourceErr != nil || len(read.Records) == 0 {
		return sample
	}
	sample.Read = read.Count()
	out, rejects, err := s.preview(ctx, new(stepRow(&read)), &read)
	sample.Rejects, sample.TransformErr = rejects, err
	trier, ok := p.Sink.(Trier)
	if !ok || err != nil {
		return sample
	}
	if s.Transform == nil {
		out.drop(out.unfit())
	} else {
		sample.Setup = s.setupFor(ctx, out)
	}
	if sample.SinkErr = s.describeSink(ctx); sample.SinkErr == nil && s.Transform != nil {
		sample.SinkErr = from("sink", checkDeletes(out, s.sink.Key))
	}
	if sample.SinkErr != nil {
		return sample
	}
	var refused Rejects
	if err := s.useSink(func() error { return trier.Try(ctx, out) }); !errors.As(err, &refused) {
		sample.SinkErr = err
	}
	sample.Rejects = append(sample.Rejects, out.asKept(refused)...)
	return sample
}

// setupFor asks the sink what it would create if the source had the batch's schemas.
func (s *session) setupFor(ctx context.Context, b *Batch) []string {
	given := s.source
	given.Schemas = nil
	for _, r := range b.Records {
		if r.Value != nil && r.Schema != nil && len(r.Schema.Columns) > 0 &&
			!slices.ContainsFunc(given.Schemas, func(s *Schema) bool { return s.Table == r.Table() }) {
			given.Schemas = append(given.Schemas, r.Schema)
		}
	}
	describer, ok := s.Sink.(Describer)
	if !ok || given.Schemas == nil {
		return nil
	}
	// A run would not ask this. What it would meet, the records show when they are tried.
	info, _ := askSink(s, func() (SinkInfo, error) { return describer.Describe(ctx, given) })
	return info.Setup
}

// checkDeletes refuses a sink's key by which a delete would miss its row. One without
// an old row keeps the source's key, whatever the transform does to the rows.
func checkDeletes(b *Batch, key []string) error {
	blind := map[string]bool{} // by table
	for _, r := range b.Records {
		blind[r.Table()] = blind[r.Table()] || r.Op == OpDelete && r.Before == nil
	}
	var rows rowPair
	for _, r := range b.Records {
		if len(key) > 0 && blind[r.Table()] && r.Value != nil && r.Key != nil && !rows.keyedBy(&r, key) {
			return Permanentf("its key (%s) is not the source's key, unchanged or renamed, as the record at %s shows, "+
				"so a delete that comes without its old row would miss: pass the source's key through the transform, and name it in key",
				strings.Join(key, ", "), r.origin())
		}
	}
	return nil
}

// keyedBy reports whether the record's key is made of the named fields of its row: one
// value without quotes, or an array of several. What is no row is for the sink to reject.
func (p *rowPair) keyedBy(r *Record, names []string) bool {
	fields, err := p.madeParser.Object(r.Value)
	if err != nil {
		return true
	}
	parts, _ := p.readParser.Array(r.Key)
	for i, name := range names {
		switch value := fieldNamed(fields, name, i); {
		case value == nil: // the sink may know it by another spelling
		case len(names) == 1:
			return bytes.Equal(value.Text, r.Key) || p.values.Digest(value.Raw) == p.values.Digest(r.Key)
		case len(parts) != len(names) || !slices.ContainsFunc(parts, func(part jsonrow.Field) bool { return p.values.Equal(&part.Value, value) }):
			return false
		}
	}
	return true
}

// readSample fills b from the positions on. It need not wait for a safe end, as
// nothing is passed for good.
func (s *session) readSample(ctx context.Context, partitions map[string]ledger.Partition, b *Batch) (err error) {
	from := maps.Clone(s.source.Start)
	for name, p := range partitions {
		if _, ok := from[name]; ok {
			from[name] = Position(p.Position)
		}
	}
	var want, ends []Range
	for _, name := range slices.Sorted(maps.Keys(from)) {
		want = append(want, Range{Partition: name, From: from[name]})
	}
	if measurer, ok := s.Source.(Measurer); ok {
		ends, err = measurer.Measure(ctx, want)
	} else {
		ends, err = s.Source.Bounds(ctx)
	}
	if err != nil {
		return fromSource(err)
	}
	want = want[:0]
	for _, end := range ends {
		if at, ok := from[end.Partition]; ok && end.Until != "" {
			want = append(want, Range{Partition: end.Partition, From: at, Until: end.Until})
		}
	}
	for moved := len(want) > 0; moved && err == nil && !b.Full(); {
		moved, err = s.read(ctx, want, b)
	}
	return err
}

// preview returns what the transform makes of a batch that was read again, and
// the records that the source or the transform rejects.
func (s *session) preview(ctx context.Context, step *ledger.Step, read *Batch) (out *Batch, rejects []KeptReject, err error) {
	read.Step = stepOf(*step)
	unfit := read.unfit()
	if rejects = read.asKept(unfit); s.Transform != nil {
		read.drop(unfit)
	}
	out, err = s.transform(ctx, step, read)
	if refused, ok := errors.AsType[Rejects](err); ok {
		return out, append(rejects, read.asKept(refused)...), nil
	}
	return out, rejects, err
}

// asKept returns the rejects that name a record of the batch, as they would be kept.
func (b *Batch) asKept(rejects Rejects) (kept []KeptReject) {
	for _, r := range rejects {
		if r.Index >= 0 && r.Index < len(b.Records) {
			kept = append(kept, keptReject(b.Step.Number, b.Records[r.Index], r))
		}
	}
	return kept
}

// foreseeRejects returns what would be rejected of a step that was read again. The
// sink is asked only if rejects are kept: otherwise one stops the run, and is not lost.
func (s *session) foreseeRejects(ctx context.Context, step *ledger.Step, read *Batch) ([]KeptReject, error) {
	out, kept, err := s.preview(ctx, step, read)
	trier, ok := s.Sink.(Trier)
	if err != nil || !ok || !s.KeepRejects {
		return kept, err
	}
	out.drop(out.unfit()) // which preview has counted
	out.Mark = s.mark(step, nil)
	out.Mark.Replaces, out.Step.Replaced = out.Step.Number, new(out.Step.Written)
	for {
		err := s.useSink(func() error { return trier.Try(ctx, out) })
		rejects, ok := errors.AsType[Rejects](err)
		if !ok && IsPermanent(err) {
			// It would stop the step, which loses nothing. Nor need it come: an undo
			// removes later steps too, whose rows may refer to this one's.
			return kept, nil
		} else if !ok {
			return kept, err
		}
		if rejects, err = out.inOrder(rejects); err != nil {
			return kept, err
		}
		kept = append(kept, out.asKept(rejects)...)
		out.drop(rejects)
	}
}
