package sqlsource

import (
	"context"

	"github.com/reel/reel"
)

// A repeater gives a source's whole result again and again.
type repeater struct {
	reel.Source
	source *source
}

// wholeResult is the [repeat.Result] of a table or a query.
type wholeResult struct{ source *source }

func (w wholeResult) Describe(ctx context.Context) (reel.SourceInfo, error) {
	r, err := w.source.lookUp(ctx)
	if err != nil {
		return reel.SourceInfo{}, err
	}
	if err := r.checkReadable(ctx); err != nil {
		return reel.SourceInfo{}, w.source.explain(ctx, r, err)
	}
	return reel.SourceInfo{Identity: r.identity(), Schemas: []*reel.Schema{r.schema}, Guarantee: "each pass gives the whole result as it stood at one moment"}, nil
}

func (w wholeResult) Partition(ctx context.Context) (string, error) {
	r, err := w.source.rows(ctx)
	if err != nil {
		return "", err
	}
	return r.table.Name, nil
}

func (w wholeResult) Each(ctx context.Context, keep func(*reel.Record) error) (*reel.Schema, error) {
	r, err := w.source.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	s, err := r.selectRows(span{}, true)
	if err == nil {
		recorder, number := newRecorder(r.layout), 0
		err = r.query(ctx, &s.Statement, func(cells [][]byte) error {
			number++
			record, err := recorder.make(cells)
			if err != nil {
				return reel.Permanentf("row %d, %w: correct the row and run again", number, err)
			}
			return keep(record)
		})
	}
	if err != nil {
		return nil, w.source.explain(ctx, r, err)
	}
	return r.schema, nil
}
