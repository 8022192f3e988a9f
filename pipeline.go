package reel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/ledger/kfkoffset"
	"github.com/reel/reel/internal/pulse"
	"github.com/reel/reel/internal/retry"
	"github.com/reel/reel/internal/timing"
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
	ledger *ledger.Client
	log    *slog.Logger
	pulse  *pulse.Pulse

	source SourceInfo
	sink   SinkInfo
	// identity is what the ledger records of the two.
	identity ledger.Identity
	// id is the random ID of the pipeline's entry in the ledger.
	id string
	// marked is the newest marker that the session has seen committed.
	marked Mark
	// reported is the last step that OnStep was told of.
	reported int64
	// transformed is reused for the output of the transform.
	transformed Batch
	retyper     retyper
}

// newSession returns one that has asked nobody yet, and has no ledger if the pipeline has none.
func (p *Pipeline) newSession(ctx context.Context) *session {
	s := &session{Pipeline: p, log: cmp.Or(p.Logger, slog.Default()).With("pipeline", p.Name), pulse: pulse.From(ctx)}
	if p.Ledger != nil {
		host, _ := os.Hostname()
		s.ledger = p.Ledger.client(p.Name)
		s.ledger.Worker, s.ledger.Revision = fmt.Sprintf("%.200s-%d-%s", host, os.Getpid(), ledger.NewID()[:6]), p.Revision
	}
	return s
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
	if err == nil && s.hook() != nil {
		err = s.ledger.Attach(ctx, s.hook())
	}
	return ctx, s, err
}

// openSource starts a session that leaves the sink alone.
func (p *Pipeline) openSource(ctx context.Context) (context.Context, *session, error) {
	if err := p.validate(); err != nil {
		return ctx, nil, err
	}
	s := p.newSession(ctx)
	ctx = context.WithValue(ctx, sessionKey{}, s)
	return ctx, s, s.describeSource(ctx)
}

// hook returns what opens the pipeline's [ledger.Hook], or nil if it has none.
func (s *session) hook() func(*ledger.Tx) (ledger.Hook, error) {
	if s.KfkOffsetGroup == "" {
		return nil
	}
	return kfkoffset.Options{Group: s.KfkOffsetGroup, OwnsOffsets: s.source.Offsets && !s.source.Shared, HasStart: s.source.StartSetting != ""}.Open
}

func (s *session) describeSource(ctx context.Context) (err error) {
	s.source, err = s.Source.Describe(ctx)
	if err == nil && s.Limits.RangesOnly && !s.source.RangesOnly {
		err = Permanentf("%s can only be read by reel itself: steps that have ranges and no records need a Kafka topic, "+
			"a Spark query with a cursor, or a SQL table or query with a cursor and no setup", s.source.Identity)
	}
	s.identify()
	if err == nil {
		s.pulse.Unreachable.Store(s.source.Unreachable)
	}
	return fromSource(err)
}

func (s *session) describeSink(ctx context.Context) (err error) {
	s.sink = SinkInfo{Identity: "the program's own sink"}
	if describer, ok := s.Sink.(Describer); ok {
		given := s.source
		if s.Transform != nil {
			given.Schemas = nil
		}
		s.sink, err = askSink(s, func() (SinkInfo, error) { return describer.Describe(ctx, given) })
	}
	s.identify()
	return err
}

// identify works out the identity from what the two ends have said.
func (s *session) identify() {
	s.identity = ledger.Identity{Source: s.source.Identity, Sink: s.sink.Identity, HasOffsets: s.source.Offsets,
		MayMiss: s.source.MayMiss, Promised: !s.source.MayMiss, Guarantee: "at least once"}
	if _, s.identity.ExactlyOnce = s.Sink.(Resolver); s.identity.ExactlyOnce {
		s.identity.Guarantee = "exactly once"
	}
	if s.source.Guarantee != "" {
		s.identity.Guarantee += "; " + s.source.Guarantee
	}
}

// unfollowable says why going on from a position would leave the sink short, or is nil.
func (s *session) unfollowable() error {
	cause := s.source.Unfollowable
	if cause == nil && s.sink.Upserts {
		cause = s.source.MissesUpdates
	}
	return Permanent(fromSource(cause))
}

func (p *Pipeline) useSink(call func() error) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	return from("sink", call())
}

// askSink is useSink for a call that has an answer.
func askSink[T any](s *session, ask func() (T, error)) (answer T, err error) {
	err = s.useSink(func() (err error) {
		answer, err = ask()
		return err
	})
	return answer, err
}

// newOutage returns what paces and reports the session's retries.
func (s *session) newOutage() *retry.Outage {
	return &retry.Outage{
		// Cap the pause at a second, so that a pipeline recovers within 5 s of its server.
		Backoff:  retry.Backoff{First: 25 * time.Millisecond, Max: 800 * time.Millisecond, Jitter: 0.25},
		Log:      s.log,
		Patience: timing.UnknownLimit,
		Classify: func(err error) retry.Class {
			switch {
			case IsPermanent(err):
				return retry.Final
			case errors.Is(err, ledger.ErrStale):
				return retry.Secondary
			case fault.IsUnknown(err):
				return retry.Unknown
			}
			return retry.Passing
		},
		Routine: func(err error) bool { return errors.Is(err, ledger.ErrStale) || errors.Is(err, ErrPartitionsChanged) },
		Report: func(err error, since time.Time) func() {
			s.pulse.Retry()
			return s.pulse.Add(pulse.Wait{Reason: "a retry to succeed: " + err.Error(), Since: since, Cause: pulse.Failing})
		},
	}
}

// retry is for work whose only progress is its success.
func (s *session) retry(ctx context.Context, attempt func() error) error {
	return retryIn(ctx, s.newOutage(), attempt)
}

// retryIn calls attempt until it succeeds, fails for good, or ctx ends.
func retryIn(ctx context.Context, outage *retry.Outage, attempt func() error) error {
	err := outage.Retry(ctx, attempt)
	if errors.Is(err, retry.ErrGaveUp) && !IsPermanent(err) {
		return Permanentf("%w; mend its cause and run again, which goes on from the last step", err)
	}
	return err
}

// sessionKey finds the session in the context that its source and sink are given.
type sessionKey struct{}

// Waiting tells the pipeline that made ctx what a source or sink is waiting for,
// until done is called: "transaction 4711 to end". A wait that lasts shows in the
// log and in the pipeline's [Status]. With any other context it does nothing.
func Waiting(ctx context.Context, reason string) (done func()) {
	s, ok := ctx.Value(sessionKey{}).(*session)
	if !ok {
		return func() {}
	}
	notice := time.AfterFunc(timing.Lasting, func() { s.log.Info("waiting for " + reason) })
	end := s.pulse.Add(pulse.Wait{Reason: reason, Since: time.Now(), Cause: pulse.CauseIn(ctx)})
	return func() {
		notice.Stop()
		end()
	}
}

// Warn logs what a source or sink has noticed since it was described, in the log
// of the pipeline that made ctx. With any other context it does nothing.
func Warn(ctx context.Context, text string) {
	if s, ok := ctx.Value(sessionKey{}).(*session); ok {
		s.log.Warn(text)
	}
}
