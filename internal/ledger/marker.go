package ledger

import (
	"context"
	"maps"
	"slices"
)

// A Marker is what the sink's marker of a step must say, so that the pipeline can go
// on from the markers alone.
//
// One with the positions of a thousand partitions would dwarf a small step. So if a
// step is intended with a spread, which is the number of partitions, most markers are
// partial: they hold their step's own positions. A checkpoint holds them all, and
// comes once the partial markers since the last one have grown to about its size.
type Marker struct {
	// Positions are those after this step and the done ones. With a spread, a
	// partition that stands at its beginning is left out.
	Positions Positions
	Partial   bool
	// Since is the first step whose marker this one rests on, or 0 without a spread.
	Since int64
	// Pending are other workers' data steps that are in flight.
	Pending []Step
}

// marker returns what the marker of a step that has just been added must say,
// given the steps that were pending beside it. all has every partition if spread
// is 0, unless it is nil.
func (tx *Tx) marker(s *Step, pending []Step, spread int, all map[string]Partition) (m Marker, err error) {
	for _, other := range pending {
		if other.Kind == KindData {
			m.Pending = append(m.Pending, other)
		}
	}
	var moved Positions
	if s.Kind == KindData {
		moved = Untils(s.Ranges)
	}
	e := &tx.Entry
	switch {
	case spread == 0:
		e.checkpoint = 0
	case slices.ContainsFunc(pending, func(other Step) bool { return other.Number == e.checkpoint }):
		// The checkpoint may yet be aborted, so nothing can rest on it.
	case e.checkpoint != 0 && (s.Number-e.checkpoint)*int64(max(1, len(moved))) < int64(spread):
		m.Partial = true
	default:
		e.checkpoint, e.markersSince = s.Number, s.Number
		if len(pending) > 0 {
			e.markersSince = pending[0].Number
		}
	}
	if spread > 0 {
		m.Since = e.markersSince
	}
	if m.Partial {
		all = nil
	} else if spread > 0 || all == nil {
		all, err = tx.partitions()
	}
	m.Positions = PositionsOf(all)
	if spread > 0 {
		maps.DeleteFunc(m.Positions, func(_ string, at Position) bool { return at == e.Origin() })
	}
	maps.Copy(m.Positions, moved)
	return m, err
}

// HasMarked reports whether the ledger has the step of a sink's marker. It fails
// with ErrStale if the history has been pruned or reset since before was read.
func (c *Client) HasMarked(ctx context.Context, before Entry, id string, number, epoch int64) (bool, error) {
	return view(ctx, c, func(tx *Tx) (bool, error) {
		step, err := tx.step(number)
		has := id == tx.Entry.ID && step != nil && step.Epoch == epoch && step.State != StateAborted
		if err == nil && !has && tx.Entry.StartStep != before.StartStep {
			return false, ErrStale
		}
		return has, err
	})
}
