package elastic

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/reel/reel"
)

// A walk goes through the documents of a query in their order, or against it.
type walk struct {
	*index
	order    *order
	query    object
	reversed bool
	// visit gets each document, until it returns false.
	visit func(*hit) (bool, error)

	// twins have the sort values that were read last. They are held until a hit
	// with other values, or the end, shows that none of them is missing.
	twins   []*hit
	spare   []*hit
	stopped bool
}

// run starts at the twins with the given values, or at the beginning if there are
// none. It expects visit to want about so many documents.
func (w *walk) run(ctx context.Context, at []value, wanted int) error {
	// The margin is for the hits at both ends, which are read again.
	margin := min(wanted+1, 8)
	for size, bearable := wanted+margin, defaultWindow; ; {
		size = min(size, bearable, int(w.window.Load()))
		hits, err := w.page(ctx, at, size)
		switch window := windowOf(err); {
		case window > 0 && window < size:
			w.window.Store(int64(window))
		case overloads(err) && size > margin: // the documents have grown, and this page would never fit
			bearable = max(size/8, margin)
		case err != nil || w.stopped:
			return err
		case hits < size:
			return w.release()
		case len(w.twins) < hits:
			at, wanted = slices.Clone(w.twins[0].values), wanted-(hits-len(w.twins))
			size = max(wanted, 2*len(w.twins)) + margin
		case size < min(bearable, int(w.window.Load())):
			size *= 4
		case bearable < int(w.window.Load()):
			return fmt.Errorf("the server lacks the memory to give a document of each shard of %s at once", w.name)
		default:
			return reel.Permanentf("index.max_result_window is %d, which is too small to tell documents apart: "+
				"raise it above the number of shards in %s", size, w.name)
		}
	}
}

// page makes one search, and returns the number of its hits.
func (w *walk) page(ctx context.Context, at []value, size int) (hits int, err error) {
	request := object{"size": size, "query": w.query, "sort": w.order.sort(w.reversed), "track_total_hits": false, "_source": !w.reversed}
	if at != nil {
		request["search_after"] = w.order.searchAfter(at, w.reversed)
	}
	w.spare, w.twins = append(w.spare, w.twins...), w.twins[:0]
	reader := hitReader{fields: w.order.fields}
	err = w.search(ctx, request, func(in io.Reader) error {
		return reader.read(in, func() (bool, error) {
			if hits++; w.stopped {
				return false, nil
			}
			h := w.blank()
			if err := reader.readHit(h); err != nil {
				return true, err
			}
			return true, w.hold(h)
		})
	})
	return hits, err
}

func (w *walk) blank() *hit {
	if len(w.spare) == 0 {
		return &hit{}
	}
	h := w.spare[len(w.spare)-1]
	w.spare = w.spare[:len(w.spare)-1]
	return h
}

func (w *walk) hold(h *hit) (err error) {
	if len(w.twins) > 0 && !slices.Equal(w.twins[0].values, h.values) {
		if (w.order.compare(&place{values: w.twins[0].values}, &place{values: h.values}) > 0) != w.reversed {
			return reel.Unknown(fmt.Errorf("the server gave %v out of order, after %v", h, w.twins[0]))
		}
		err = w.release()
	}
	w.twins = append(w.twins, h)
	return err
}

// release visits the twins.
func (w *walk) release() error {
	slices.SortFunc(w.twins, func(a, b *hit) int {
		return cmp.Or(bytes.Compare(a.index, b.index), bytes.Compare(a.id, b.id), bytes.Compare(a.routing, b.routing))
	})
	if w.reversed {
		slices.Reverse(w.twins)
	}
	for _, h := range w.twins {
		more, err := w.visit(h)
		if w.stopped = !more; w.stopped || err != nil {
			return err
		}
	}
	w.spare, w.twins = append(w.spare, w.twins...), w.twins[:0]
	return nil
}
