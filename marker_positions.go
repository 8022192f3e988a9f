package reel

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/reel/reel/internal/limit"
)

// A marker with the positions of a thousand partitions would dwarf a small step.
// So for a [MarkerKeeper] most markers are partial: they hold their step's own
// positions. A checkpoint holds them all, and comes once the partial markers since
// the last one have grown to about its size. This file writes that chain, reads
// it back, and prunes it.

// markerSpread returns the number of partitions over which partial markers are
// spread, or 0 if each marker is to stand alone.
func (s *session) markerSpread() int {
	if _, ok := s.Sink.(MarkerKeeper); !ok || len(s.source.Start) <= limit.WholeMarker {
		return 0
	}
	return len(s.source.Start)
}

// markDetail returns what the marker of a step that has just been added must say,
// given the steps that were pending beside it. all has every partition if spread
// is 0, unless it is nil.
func (tx *bookTx) markDetail(s *Step, pending []Step, spread int, all map[string]partition) (detail markDetail, err error) {
	for _, other := range pending {
		if other.Kind == KindData {
			detail.Pending = append(detail.Pending, markedStep{other.Number, other.epoch, untils(other.Ranges)})
		}
	}
	var moved map[string]Position
	if s.Kind == KindData {
		moved = untils(s.Ranges)
	}
	e := &tx.entry
	switch {
	case spread == 0:
		e.checkpoint = 0
	case slices.ContainsFunc(pending, func(other Step) bool { return other.Number == e.checkpoint }):
		// The checkpoint may yet be aborted, so nothing can rest on it.
	case e.checkpoint != 0 && (s.Number-e.checkpoint)*int64(max(1, len(moved))) < int64(spread):
		detail.Partial = true
	default:
		e.checkpoint, e.markersSince = s.Number, s.Number
		if len(pending) > 0 {
			e.markersSince = pending[0].Number
		}
	}
	if spread > 0 {
		detail.Version, detail.Since = markVersion, e.markersSince
	}
	if detail.Partial {
		all = nil
	} else if spread > 0 || all == nil {
		all, err = tx.partitions()
	}
	detail.Positions = positionsOf(all)
	if spread > 0 {
		maps.DeleteFunc(detail.Positions, func(_ string, at Position) bool { return at == e.origin() })
	}
	maps.Copy(detail.Positions, moved)
	return detail, err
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
	if detail.Source != s.identity.source {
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
	var markers []Mark
	if err := s.useSink(func() (err error) {
		markers, err = keeper.Markers(ctx, Mark{Pipeline: s.Name, ID: newest.ID, Step: since})
		return err
	}); err != nil {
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
