package file

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
)

// A scout finds a file's end without parsing it, and is kept to find the next one.
type scout struct {
	*tail
	rows *input.Reader
	skip input.Place // which it checks on the way
}

func (s *source) dropScout() {
	if s.scout != nil {
		s.scout.close()
		s.scout = nil
	}
}

// Bounds counts a last line without a line end, which a Read that follows does not.
func (s *source) Bounds(ctx context.Context) ([]reel.Range, error) {
	end, err := s.findEnd(ctx, position{}, true)
	if err != nil {
		return nil, s.explain(err)
	}
	s.bound.Store(end.Place)
	// Even an empty file has an Until, so that Read gets to see whether it was always empty.
	return []reel.Range{{Partition: partition, Until: end.spell()}}, nil
}

// Measure counts lines. It checks each From, and no Until: a reset measures up to
// a position in the file that was replaced.
func (s *source) Measure(ctx context.Context, ranges []reel.Range) ([]reel.Range, error) {
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		from, until, err := readRange(r)
		if err != nil {
			return nil, err
		}
		end, err := s.findEnd(ctx, from, false)
		if err != nil {
			return nil, s.explain(err)
		}
		if r.Until == "" || end.Before(until.Place) {
			until = end
		}
		if ranges[i].Count = max(0, until.Line-max(from.Line, until.header)); r.Until == "" {
			ranges[i].Until = until.spell()
		}
	}
	return ranges, nil
}

// findEnd returns the end of the last line, or the zero position if there is no
// row. On its way it checks from, unless the scout has passed it before.
func (s *source) findEnd(ctx context.Context, from position, final bool) (position, error) {
	s.scouting.Lock()
	defer s.scouting.Unlock()
	if s.scout != nil && !s.scout.current() {
		s.dropScout()
	}
	if s.scout == nil {
		t, err := openTail(s.path)
		if err != nil {
			return position{}, err
		}
		s.scout = newScout(t, s.input.Encoding, from.Place)
	}
	sc := s.scout
	sc.final = final
	switch err := sc.run(ctx); {
	case errors.Is(err, input.ErrNotYet) && !sc.rows.Reaches(sc.skip):
		s.dropScout()
		return position{}, input.ErrOtherText
	case err != nil && !errors.Is(err, input.ErrNotYet):
		if ctx.Err() == nil || !errors.Is(err, ctx.Err()) { // otherwise it is only paused
			s.dropScout()
		}
		return position{}, err
	}
	end := position{Place: sc.rows.Place()}
	if !from.Before(end.Place) {
		return from, nil
	}
	o, err := input.Survey(sc.again(true), s.input)
	if errors.Is(err, input.ErrNotYet) {
		return from, nil
	} else if errors.As(err, new(*input.LineError)) {
		return end, nil // Read meets the fault too, unless its position holds the header
	} else if o.Format == input.CSV {
		end.header = max(0, o.HeaderLine)
	}
	return end, err
}

func newScout(t *tail, encoding string, skip input.Place) *scout {
	sc := &scout{tail: t, skip: skip, rows: input.NewReader(t, input.Options{Format: input.JSONLines, Encoding: encoding})}
	t.start(func() error {
		if err := sc.rows.SkipTo(skip); err != nil {
			return err
		}
		return sc.rows.SkipAll()
	})
	return sc
}
