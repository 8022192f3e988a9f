package sqlsource

import (
	"cmp"
	"context"
	"errors"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

// bottom is the safe end in descending order. Late commits happen where such a
// read starts, so it is the top that gets fenced.
func (s *source) bottom(ctx context.Context, r rows, p *plan) (reel.Position, error) {
	ascending := *r.layout
	ascending.descending = false
	up := rows{&ascending, r.db}
	top, err := up.highest(ctx)
	if err == nil {
		top, err = s.fencedEnd(ctx, up, p, top, nil)
	}
	if err != nil || top == "" {
		return "", err
	}
	return r.highest(ctx)
}

// fill is the pager's, except that a descending read starts no higher than the fenced top.
func (s *source) fill(ctx context.Context, r rows, from, until reel.Position, b *reel.Batch) (next reel.Position, drained bool, err error) {
	start, err := s.fencedStart(ctx, r, from)
	if errors.Is(err, errNoRows) {
		return from, true, nil
	} else if err != nil {
		return from, false, err
	}
	if next, drained, err = s.pager.Fill(ctx, r, start, until, b); next == start {
		next = from
	}
	return next, drained, err
}

var errNoRows = errors.New("no row is safe to read yet")

// fencedStart returns from, or where the fenced rows begin if that is later.
func (s *source) fencedStart(ctx context.Context, r rows, from reel.Position) (reel.Position, error) {
	if !r.descending || from != "" && len(s.options.Start)+len(s.options.After) == 0 {
		return from, nil
	}
	if s.bounds.fenced.Load() == nil {
		if end, err := s.safeEnd(ctx, r, nil); err != nil || end == "" {
			return from, cmp.Or(err, errNoRows)
		}
	}
	top := *s.bounds.fenced.Load()
	if above, err := r.countSpan(ctx, span{from: from, until: top, limit: 1}); err != nil || above == 0 {
		return from, err
	}
	return keyset.Before.On(top), nil
}
