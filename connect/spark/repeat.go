package spark

import (
	"context"
	"io"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// A repeater gives a query's whole result again and again.
type repeater struct {
	reel.Source
	io.Closer
}

// wholeResult is the [repeat.Result] of a query.
type wholeResult struct{ *query }

func (w wholeResult) Describe(ctx context.Context) (reel.SourceInfo, error) {
	l, err := w.describe(ctx)
	if err != nil {
		return reel.SourceInfo{}, err
	}
	return reel.SourceInfo{Identity: "Spark query repeated", Schemas: []*reel.Schema{l.schema()}, Guarantee: "each pass gives the whole result of one run of the query"}, nil
}

func (wholeResult) Partition(context.Context) (string, error) { return partitionName, nil }

func (w wholeResult) Each(ctx context.Context, keep func(*reel.Record) error) (*reel.Schema, error) {
	l, err := w.describe(ctx)
	if err == nil {
		err = w.refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	r, number := l.newRecorder(), 0
	// A projection keeps the query's own order, and the columns in the places that l knows.
	err = w.session.Query(ctx, sparkconn.SQL(w.enclosed()).Select(l.quoted...), func(row *sparkconn.Row) error {
		number++
		if err := r.make(row); err != nil {
			return reel.Permanentf("row %d: %w", number, err)
		}
		return keep(&r.record)
	})
	return r.record.Schema, w.blame(err, w.enclosed())
}
