package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
)

// Markers implements [reel.MarkerKeeper].
func (s *Sink) Markers(ctx context.Context, first reel.Mark) (markers []reel.Mark, _ error) {
	log, err := s.openMarkerLog(ctx)
	if err != nil {
		return nil, err
	}
	found, err := log.find(ctx, func(m marker) bool { return m.ID == first.ID && m.Step >= first.Step })
	for _, m := range found {
		markers = append(markers, m.Mark)
	}
	return markers, err
}

// Prune implements [reel.MarkerKeeper]. The broker does the fencing, so a frozen
// worker stays fenced when its markers are gone.
func (s *Sink) Prune(ctx context.Context, first reel.Mark) error {
	const markersPerTransaction = 5000
	log, err := s.openMarkerLog(ctx)
	if err != nil {
		return err
	}
	old, err := log.find(ctx, func(m marker) bool { return m.ID == first.ID && m.Step < first.Step })
	for err == nil {
		if old = slices.DeleteFunc(old, func(m storedMark) bool { return log.replaced(m.entry) }); len(old) == 0 {
			break
		}
		part := old[:min(len(old), markersPerTransaction)]
		if err = s.remove(ctx, log, part); err == nil {
			old = old[len(part):]
		} else if errors.Is(err, errReplaced) {
			err = nil
		}
	}
	return err
}

var errReplaced = errors.New("a marker was replaced while it was being removed")

// remove removes markers that were found in the log, or none of them.
//
// An idle worker may wake and put a new marker under one of the keys, and a removal
// that landed behind it would have its step written twice. So the removals commit
// only once the log shows that nothing came before them.
func (s *Sink) remove(ctx context.Context, log *markerLog, markers []storedMark) error {
	id := "reel-" + markers[0].ID + "-prune-" + rand.Text()
	p, err := s.client.Initialise(ctx, id, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	err = p.Transact(ctx, func(ctx context.Context) error {
		for _, m := range markers {
			p.Produce(ctx, markerRecord(s.commits, m.key, nil))
		}
		if err := p.Flush(ctx); err != nil {
			return err
		}
		if err := log.catchUp(ctx); err != nil {
			return err
		}
		if slices.ContainsFunc(markers, func(m storedMark) bool { return log.replaced(m.entry) }) {
			return errReplaced
		}
		return nil
	})
	p.Close()
	if errors.Is(err, errReplaced) {
		_ = s.fence(ctx, id) // or else the transaction times out
	}
	return s.client.Explain(ctx, "remove old markers from topic "+s.commits, err)
}
