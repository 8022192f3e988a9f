package reel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/limit"
)

// markDetail is a marker's Detail, a stored format. It says enough to go on from
// the sink's markers alone, should the ledger be lost: see [ledger.Marker].
type markDetail struct {
	// Version is left out of a marker that stands alone, which version 1 can read.
	Version int `json:"version,omitempty"`
	// Source is the identity of the source that the positions refer to.
	Source string `json:"source"`
	// Positions are those of all partitions after this step and the done ones; one
	// that is left out stands at its beginning. If Partial, they are the step's own.
	Positions map[string]Position `json:"positions"`
	Partial   bool                `json:"partial,omitempty"`
	// Since is as in [Mark].
	Since int64 `json:"since,omitempty"`
	// Pending are other workers' steps that were in flight. Each one moves the
	// positions further if it turns out to have committed.
	Pending []markedStep `json:"pending,omitempty"`
	Written int64        `json:"written"`
}

type markedStep struct {
	Step      int64               `json:"step"`
	Epoch     int64               `json:"epoch"`
	Positions map[string]Position `json:"positions"`
}

// markVersion is the newest format of markers that this reel reads. A detail
// without a version is of version 1.
const markVersion = 2

// mark returns the step's marker; without what it must say, only its key.
func (s *session) mark(step *ledger.Step, says *ledger.Marker) Mark {
	m := Mark{Pipeline: s.Name, ID: s.id, Step: step.Number, Epoch: step.Epoch}
	if step.Kind == ledger.KindRedo {
		m.Replaces = *step.Target
	}
	if says == nil {
		return m
	}
	detail := markDetail{Source: s.identity.Source, Positions: recast[Position](says.Positions),
		Partial: says.Partial, Since: says.Since, Written: step.Written}
	if says.Since > 0 {
		detail.Version = markVersion
	}
	for _, other := range says.Pending {
		detail.Pending = append(detail.Pending, markedStep{other.Number, other.Epoch, untils(rangesOf(other.Ranges))})
	}
	// Positions are compared as text, so their <, > and & must stay as they are.
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(detail) // read checks that positions are JSON
	m.Since, m.Detail = says.Since, strings.TrimSuffix(text.String(), "\n")
	return m
}

// markerSpread returns the number of partitions over which partial markers are
// spread, or 0 if each marker is to stand alone.
func (s *session) markerSpread() int {
	if _, ok := s.Sink.(MarkerKeeper); !ok || len(s.source.Start) <= limit.WholeMarker {
		return 0
	}
	return len(s.source.Start)
}

func readMarkDetail(m Mark) (detail markDetail, err error) {
	if err := json.Unmarshal([]byte(m.Detail), &detail); err != nil {
		return detail, Permanentf("sink: the marker of step %d is damaged: %w", m.Step, err)
	}
	return detail, nil
}

// checkMarkVersion refuses a marker that a later release wrote and this one would misread.
func checkMarkVersion(m Mark) error {
	var head struct {
		Version int `json:"version"`
	}
	_ = json.Unmarshal([]byte(m.Detail), &head) // readMarkDetail reports damage
	if head.Version > markVersion {
		return Permanentf("sink: the marker of step %d is in format %d, and this reel knows only up to %d: upgrade reel",
			m.Step, head.Version, markVersion)
	}
	return nil
}

// newestMarker calls Begin. A sink without markers has none.
func (s *session) newestMarker(ctx context.Context, m Mark) (newest Mark, err error) {
	if resolver, ok := s.Sink.(Resolver); ok {
		newest, err = askSink(s, func() (Mark, error) { return resolver.Begin(ctx, m) })
	}
	return newest, cmp.Or(err, checkMarkVersion(newest))
}

// peekMarker reads the sink's newest marker under an ID that nobody writes
// with, so that it fences nobody.
func (s *session) peekMarker(ctx context.Context) (Mark, error) {
	return s.newestMarker(ctx, Mark{Pipeline: s.Name, ID: ledger.NewID(), Epoch: 1})
}

// A resolve tells whether a step committed, as [Resolver.Resolve] does.
type resolve func(context.Context, Mark) (Mark, error)

// committed asks the sink, which must be a [Resolver].
func (s *session) committed(ctx context.Context, m Mark) (Mark, error) {
	stored, err := askSink(s, func() (Mark, error) { return s.Sink.(Resolver).Resolve(ctx, m) })
	return stored, cmp.Or(err, checkMarkVersion(stored))
}

// begin opens the epoch that was just granted, and refuses a ledger and a sink
// that do not belong together.
func (s *session) begin(ctx context.Context, granted ledger.Entry) error {
	s.id = granted.ID
	newest, err := s.newestMarker(ctx, Mark{Pipeline: s.Name, ID: granted.ID, Epoch: granted.LastEpoch, Since: granted.Since()})
	if err != nil {
		return err
	}
	s.marked = newest
	return s.checkMarker(ctx, granted, newest)
}

// checkMarker refuses if the sink lacks the ledger's last step or the ledger the
// sink's. Other workers may add steps meanwhile, so each side is compared with a
// later look at the other: before was read before the marker, the step after it.
func (s *session) checkMarker(ctx context.Context, before ledger.Entry, newest Mark) error {
	if !s.identity.ExactlyOnce || newest.Step == before.MarkerStep && newest.ID == before.MarkerID {
		return nil
	}
	const mend = "`reel reset --to-sink` goes on from where the sink stands, `reel reset --to-earliest` starts again"
	if newest == (Mark{}) {
		return fmt.Errorf("%w: the ledger has step %d and the sink has no marker at all, so the sink was deleted or has lost "+
			"its markers; if it still holds its records, `reel reset --to-ledger` goes on from where the ledger stands, or else "+
			"`reel reset --to-earliest` starts again", ErrChanged, before.MarkerStep)
	}
	if newest.Step < before.MarkerStep {
		return fmt.Errorf("%w: the ledger has step %d and the sink's newest marker is of step %d, so the sink "+
			"(or its markers) was deleted or restored from a backup; %s", ErrChanged, before.MarkerStep, newest.Step, mend)
	}
	if before.ID != "" { // or the ledger does not know the pipeline at all
		if has, err := s.ledger.HasMarked(ctx, before, newest.ID, newest.Step, newest.Epoch); has || err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the sink has step %d of pipeline %q and this ledger does not, so the ledger "+
		"was deleted or restored from a backup, or is another one; %s", ErrChanged, newest.Step, s.Name, mend)
}

// markedPositions returns where the sink's markers say that the pipeline stands.
func (s *session) markedPositions(ctx context.Context, newest Mark, committed resolve) (map[string]Position, error) {
	if newest == (Mark{}) {
		return nil, Permanentf("the sink holds no marker of pipeline %q: use --to-ledger if it still holds its records, "+
			"or else --to-earliest or --to-latest", s.Name)
	}
	detail, err := readMarkDetail(newest)
	if err != nil {
		return nil, err
	}
	if detail.Source != s.identity.Source {
		return nil, Permanentf("the sink's markers are of another source (%s): use --to-earliest or --to-latest", detail.Source)
	}
	// Only the steps that were pending beside the newest can still be in doubt.
	done := map[int64]bool{}
	for _, other := range detail.Pending {
		stored, err := committed(ctx, Mark{Pipeline: s.Name, ID: newest.ID, Step: other.Step, Epoch: other.Epoch})
		if err != nil {
			return nil, err
		}
		done[other.Step] = stored != Mark{}
	}
	chain := []markDetail{detail}
	if detail.Since > 0 {
		if chain, err = s.markerChain(ctx, newest, detail.Since, done); err != nil {
			return nil, err
		}
	}
	var positions map[string]Position
	for _, link := range chain {
		if !link.Partial {
			positions = s.withOrigins(link.Positions)
		} else if positions != nil {
			maps.Copy(positions, link.Positions)
		}
		for _, other := range link.Pending {
			if !link.Partial && done[other.Step] {
				maps.Copy(positions, other.Positions)
			}
		}
	}
	if positions == nil {
		return nil, Permanentf("the sink has lost markers from step %d on, and the rest do not tell where it stands: "+
			"use --to-ledger if the ledger is whole, or else --to-earliest or --to-latest", detail.Since)
	}
	return positions, nil
}

// markerChain returns the details of the markers from step since to the newest,
// and adds their steps to done.
func (s *session) markerChain(ctx context.Context, newest Mark, since int64, done map[int64]bool) (chain []markDetail, _ error) {
	keeper, ok := s.Sink.(MarkerKeeper)
	if !ok {
		return nil, Permanentf("the sink cannot list its markers, which a pipeline of this many partitions needs")
	}
	markers, err := askSink(s, func() ([]Mark, error) { return keeper.Markers(ctx, Mark{Pipeline: s.Name, ID: newest.ID, Step: since}) })
	if err != nil {
		return nil, err
	}
	for _, m := range markers {
		detail, err := readMarkDetail(m)
		if err != nil {
			return nil, err
		}
		chain, done[m.Step] = append(chain, detail), true
	}
	return chain, nil
}

// pruneMarkers removes the markers of the steps before the ledger's start, except
// those that a later marker rests on. No marker after the last one that the worker
// has seen rests on an older one than that does.
func (w *worker) pruneMarkers(ctx context.Context, start int64) error {
	keeper, ok := w.Sink.(MarkerKeeper)
	if !ok || w.marked.ID != w.id {
		return nil
	}
	detail, err := readMarkDetail(w.marked)
	first := min(start, cmp.Or(detail.Since, w.marked.Step))
	if len(detail.Pending) > 0 {
		first = min(first, detail.Pending[0].Step)
	}
	if err != nil || first <= max(1, w.markersFrom) {
		return err
	}
	err = w.useSink(func() error { return keeper.Prune(ctx, Mark{Pipeline: w.Name, ID: w.id, Step: first}) })
	if IsPermanent(err) {
		// Old markers only take up room, which is no reason to hold records up.
		w.log.Warn("`keep` cannot prune the sink's markers", "error", err)
		err = nil
	}
	if err == nil {
		w.markersFrom = first
	}
	return err
}
