package sqlsource

import (
	"bytes"
	"context"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

var _ keyset.Tied = rows{}

func (r rows) Shared(a, b reel.Position) (n int) {
	// Without row values the server seeks by all columns, and an equality would only mislead it.
	if a == "" || len(r.cursor) == 1 || !r.dialect.RowValues {
		return 0
	}
	these, _ := r.split(a) // both have been through a statement
	those, _ := r.split(b)
	for n < min(len(these.Values), len(those.Values), len(r.cursor)-1) && bytes.Equal(these.Values[n], those.Values[n]) {
		n++
	}
	return n
}

func (r rows) Sharing(n int) keyset.Keyset {
	tied := *r.layout
	tied.fixed = n
	r.layout = &tied
	return r
}

func (r rows) TieEnd(ctx context.Context, at, until reel.Position, shared, least int) (reel.Position, error) {
	e, err := r.split(at)
	if err != nil {
		return "", err
	}
	all := r.join(e.Values[:shared])
	if n, err := r.countSpan(ctx, span{from: keyset.Before.On(all), until: all, limit: least}); err != nil || n < int64(least) {
		return "", err
	}
	last, err := r.first(ctx, span{from: at, until: all, backwards: true})
	if err != nil {
		return "", err
	}
	// The range may end inside the tie, and then the tie has rows beyond it. This
	// is asked second, so that last is no row that has joined them since.
	if beyond, err := r.countSpan(ctx, span{from: until, until: all, limit: 1}); err != nil || beyond > 0 {
		return until, err
	}
	return last, nil
}
