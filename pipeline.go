package reel

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reel/reel/internal/pulse"
)

// A Pipeline moves records from a source to a sink in numbered steps, and
// writes each step down in a ledger.
//
// Set its fields before the first call. Its other methods may be called while it
// runs, here or in another process; two pipelines never share a Source or a Sink.
type Pipeline struct {
	// Name identifies the pipeline in the ledger: at most 128 characters.
	Name   string
	Ledger *Ledger
	Source Source
	// Transform is optional.
	Transform Transform
	Sink      Sink
	Limits    Limits

	// UntilEmpty makes Run return once all that was committed to the source
	// before it started is delivered.
	UntilEmpty bool
	// Takeover makes Run take the pipeline from a live worker at once, instead
	// of standing by.
	Takeover bool
	// KeepRejects sets records that cannot be transformed or stored aside in the
	// ledger. Otherwise the first one ends the run.
	KeepRejects bool
	// Keep is how long the ledger keeps steps and their rejects, and a
	// [MarkerKeeper] their markers. Zero is for ever.
	Keep time.Duration
	// AcceptLoss lets a redo, or a rewind with undo, remove output that will not
	// come back. Otherwise they refuse, with an error that matches [ErrLoss].
	AcceptLoss bool
	// Revision, if set, names the version of whatever shapes the output, such as the
	// transform. A rewind is refused while a worker with another one is running,
	// since that worker would read the records again.
	Revision string
	// KfkOffsetGroup, if set, is the consumer group of a job that keeps its Kafka
	// offsets in the table kfk_offset of the ledger's MySQL database. The pipeline
	// imports that job's steps, writes its own there, and takes a DELETE as a rewind.
	KfkOffsetGroup string

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// OnStep, if set, is called after each data or redo step that this pipeline
	// has written. The next step waits for it.
	OnStep func(Step)

	// reading and writing keep the promise that a source's Read, and a transform's
	// and a sink's methods, are not called twice at once.
	reading, writing sync.Mutex
}

const longestName = 128

func (p *Pipeline) validate() error {
	switch {
	case p.Name == "" || utf8.RuneCountInString(p.Name) > longestName || !utf8.ValidString(p.Name) ||
		strings.ContainsFunc(p.Name, unicode.IsControl) || strings.TrimSpace(p.Name) != p.Name:
		return Permanentf("a pipeline needs a name of 1 to %d printable characters, with no space at either end", longestName)
	case p.Ledger == nil || p.Source == nil:
		return Permanentf("pipeline %s needs a Ledger and a Source", p.Name)
	case p.Limits.Records < 0 || p.Limits.Bytes < 0 || p.Limits.Interval < 0 || p.Limits.Rate < 0 || p.Keep < 0:
		return Permanentf("pipeline %s: Limits and Keep cannot be negative", p.Name)
	}
	return nil
}

// A session is one call on a pipeline, with what it has learnt of both ends.
type session struct {
	*Pipeline
	book book
	log  *slog.Logger
	// name stands in the ledger as the worker of the session's steps.
	name  string
	pulse *pulse.Pulse

	identity identity
	source   SourceInfo
	sink     SinkInfo
	// id is the random ID of the pipeline's entry in the ledger.
	id string
	// marked is the newest marker that the session has seen committed.
	marked Mark
	// reported is the last step that OnStep was told of.
	reported int64
	// transformed is reused for the output of the transform.
	transformed Batch
}

// open starts a session. A source or sink that cannot be reached now is more
// likely misspelt than down, so that is not retried.
func (p *Pipeline) open(ctx context.Context) (context.Context, *session, error) {
	if p.Sink == nil {
		return ctx, nil, Permanentf("pipeline %s needs a Sink", p.Name)
	}
	ctx, s, err := p.openSource(ctx)
	if err == nil {
		err = s.describeSink(ctx)
	}
	if err == nil {
		err = s.openOffsetTable(ctx)
	}
	return ctx, s, err
}

// openSource starts a session that leaves the sink alone.
func (p *Pipeline) openSource(ctx context.Context) (context.Context, *session, error) {
	if err := p.validate(); err != nil {
		return ctx, nil, err
	}
	s := &session{Pipeline: p, book: book{Ledger: p.Ledger, pipeline: p.Name}, name: workerName(), pulse: pulse.From(ctx)}
	s.log = cmp.Or(p.Logger, slog.Default()).With("pipeline", p.Name)
	ctx = context.WithValue(ctx, sessionKey{}, s)
	return ctx, s, s.describeSource(ctx)
}

func (s *session) describeSource(ctx context.Context) (err error) {
	s.source, err = s.Source.Describe(ctx)
	if err == nil && s.Limits.RangesOnly && !s.source.RangesOnly {
		err = Permanentf("%s can only be read by reel itself: steps that have ranges and no records need a Kafka topic, "+
			"a Spark query with a cursor, or a SQL table or query with a cursor and no setup", s.source.Identity)
	}
	s.identity.source, s.identity.offsets, s.identity.mayMiss = s.source.Identity, s.source.Offsets, s.source.MayMiss
	s.identity.promised = !s.source.MayMiss
	if err == nil {
		s.pulse.Unreachable.Store(s.source.Unreachable)
	}
	return fromSource(err)
}

// unfollowable says why going on from a position would leave the sink short, or is nil.
func (s *session) unfollowable() error {
	cause := s.source.Unfollowable
	if cause == nil && s.sink.Upserts {
		cause = s.source.MissesUpdates
	}
	return Permanent(fromSource(cause))
}

func (s *session) describeSink(ctx context.Context) error {
	s.sink = SinkInfo{Identity: "the program's own sink"}
	if describer, ok := s.Sink.(Describer); ok {
		given := s.source
		if s.Transform != nil {
			given.Columns = nil
		}
		if err := s.useSink(func() (err error) {
			s.sink, err = describer.Describe(ctx, given)
			return err
		}); err != nil {
			return err
		}
	}
	s.identity.sink, s.identity.guarantee = s.sink.Identity, "at least once"
	if _, s.identity.exactlyOnce = s.Sink.(Resolver); s.identity.exactlyOnce {
		s.identity.guarantee = "exactly once"
	}
	if s.source.Guarantee != "" {
		s.identity.guarantee += "; " + s.source.Guarantee
	}
	return nil
}

func (p *Pipeline) useSink(call func() error) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	return from("sink", call())
}
