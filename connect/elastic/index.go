package elastic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/input"
)

// An index is all that the setting of that name matches at any moment. It is a
// [keyset.Store], and its only partition.
type index struct {
	client  *client
	name    string
	options keyset.Options
	// filter selects the user's documents, and placed those with all of the cursor.
	filter, placed object
	// selection is the filter as it was written.
	selection string

	// window is the most hits that a search may ask for, as far as is known.
	window atomic.Int64
	// known is the order by the mappings that were seen last.
	known atomic.Pointer[order]
	// hidden is true if the user may not see the settings.
	hidden atomic.Bool
	// frozen and vectors ask for what some servers leave out.
	frozen, vectors extra
}

const (
	defaultWindow = 10_000
	// likelyTwins spares most searches for the last document a second try.
	likelyTwins = 16
)

func (x *index) path(endpoint string) string { return "/" + url.PathEscape(x.name) + "/" + endpoint }

// search prefers the same copy of each shard every time, since copies refresh apart.
func (x *index) search(ctx context.Context, request object, read func(io.Reader) error) error {
	for sources := request["_source"] == true; ; {
		path, frozen, vectors := "_search?allow_partial_search_results=false&preference=reel", x.frozen.wanted(), sources && x.vectors.wanted()
		if frozen {
			path += "&" + withFrozen + "=false"
		}
		if vectors {
			request["_source"] = object{withVectors: false}
		} else if sources {
			request["_source"] = true
		}
		err := x.client.stream(ctx, x.path(path), request, read)
		if again := frozen && x.frozen.refused(err, withFrozen) || vectors && x.vectors.refused(err, withVectors); !again {
			return x.explain(err)
		}
	}
}

// explain makes it permanent that an index is missing, if the user named it. One
// that a pattern matched may be deleted at any time.
func (x *index) explain(err error) error {
	e, ok := errors.AsType[*serverError](err)
	if ok && e.cause.Type == "index_not_found_exception" && (slices.Contains(strings.Split(x.name, ","), e.cause.Index) || strings.HasPrefix(x.name, "<")) {
		return reel.Permanentf("there is no index %q: check the setting index, or end it with * to wait for one", e.cause.Index)
	}
	return err
}

func (x *index) count(ctx context.Context, query object) (int64, error) {
	var reply struct {
		coverage
		Hits struct {
			Total total `json:"total"`
		} `json:"hits"`
	}
	err := x.search(ctx, object{"size": 0, "query": query, "track_total_hits": true},
		func(in io.Reader) error { return unreadable(json.UnmarshalRead(in, &reply)) })
	if err != nil {
		return 0, err
	}
	return int64(reply.Hits.Total), reply.check()
}

// A total is a bare number up to Elasticsearch 6, and in an object after that.
type total int64

func (t *total) UnmarshalJSON(text []byte) error {
	wrapped := struct {
		Value *int64 `json:"value"`
	}{(*int64)(t)}
	if text[0] == '{' {
		return json.Unmarshal(text, &wrapped)
	}
	return json.Unmarshal(text, wrapped.Value)
}

var _ keyset.Schemaless = (*index)(nil)

// Unreachable counts the documents that lack a field of the cursor.
func (x *index) Unreachable(ctx context.Context) (int64, error) {
	return x.count(ctx, all(x.filter, not(x.placed)))
}

// places takes a range apart. The order is nil if there is neither a mapping nor a document.
func (x *index) places(ctx context.Context, from, until reel.Position) (o *order, first, last *place, err error) {
	if o = x.known.Load(); o == nil {
		if o, err = x.survey(ctx); o == nil {
			return nil, nil, nil, err
		}
	}
	if first, err = o.place(from); err == nil {
		last, err = o.place(until)
	}
	return o, first, last, err
}

func (x *index) Scan(ctx context.Context, from, until reel.Position, limit int, take func(*reel.Record) bool) (reel.Position, error) {
	o, first, last, err := x.places(ctx, from, until)
	if o == nil || err != nil || first != nil && last != nil && o.compare(first, last) >= 0 {
		return "", err
	}
	var (
		at     []value
		taken  hit // has no source
		count  int
		record reel.Record
		now    = time.Now()
		names  = namer{x.schema(), map[string]*reel.Schema{}}
	)
	labels := new(input.Labels)
	labels.Times, _ = input.NewTimes("", cmp.Or(x.options.Timezone, time.UTC), now) // only a format can be wrong
	if !slices.Contains(x.options.Key, "_id") {
		labels.Key = x.options.Key
	}
	queries := []object{x.filter, x.placed, o.around(first, last)}
	if first != nil && first.edge != "" {
		queries = append(queries, o.beyond(first))
	} else if first != nil {
		at = first.values
	}
	w := walk{index: x, order: o, query: all(queries...), visit: func(h *hit) (bool, error) {
		switch {
		case first != nil && o.compareHit(h, first) <= 0:
			return true, nil
		case last != nil && o.compareHit(h, last) > 0:
			return false, nil
		}
		record = reel.Record{Key: h.id, Time: now, Partition: x.name, Offset: reel.NoOffset, Schema: names.schemaOf(h)}
		if err := x.fill(&record, o, h, labels); err != nil || !take(&record) {
			return false, err
		}
		taken = hit{values: append(taken.values[:0], h.values...), index: append(taken.index[:0], h.index...),
			id: append(taken.id[:0], h.id...), routing: append(taken.routing[:0], h.routing...)}
		count++
		return count < limit, nil
	}}
	if err := w.run(ctx, at, limit); err != nil || count == 0 {
		return "", err
	}
	return o.position(taken.place()), nil
}

// compareHit makes the hit's place only if its sort values do not decide.
func (o *order) compareHit(h *hit, p *place) int {
	if slices.Equal(h.values, p.values) {
		return o.compare(h.place(), p)
	}
	return o.compare(&place{values: h.values}, p)
}

// fill gives a record its value, and the key and time that the options choose.
func (x *index) fill(r *reel.Record, o *order, h *hit, labels *input.Labels) error {
	if len(h.source) == 0 {
		return reel.Permanentf("%v has no _source, as its mapping disables that: there is nothing to read", h)
	}
	if bytes.IndexByte(h.source, '\n') >= 0 || bytes.IndexByte(h.source, '\r') >= 0 {
		if err := h.source.Compact(); err != nil {
			return reel.Permanentf("%v: %w", h, err)
		}
	}
	r.Value = withoutInferences(h.source)
	// The server has read a time of the cursor already, in whatever format its mapping has.
	labels.Time = x.options.Time
	if i := slices.Index(x.options.Cursor, x.options.Time); i >= 0 && o.fields[i].isTime() && cmp.Or(x.options.Timezone, time.UTC) == time.UTC {
		r.Time, labels.Time = o.fields[i].time(h.values[i]), ""
	}
	if err := labels.Apply(r); err != nil {
		return reel.Permanentf("%v: %w", h, err)
	}
	return nil
}

// Last looks at the mappings each time, as a new index may have brought another
// type. It does so after the search, to cover every index that had a part in that.
func (x *index) Last(ctx context.Context, before time.Time) (last reel.Position, err error) {
	o, _, _, err := x.places(ctx, "", "")
	if o == nil {
		return "", err
	}
	queries := []object{x.filter, x.placed}
	if lead := o.fields[0]; !before.IsZero() {
		queries = append(queries, lead.is("lt", lead.at(before)), not(lead.is("gte", lead.at(before))))
	}
	w := walk{index: x, order: o, query: all(queries...), reversed: true, visit: func(h *hit) (bool, error) {
		last = o.position(h.place())
		return false, nil
	}}
	err = w.run(ctx, nil, likelyTwins)
	switch now, surveyErr := x.survey(ctx); {
	case surveyErr != nil:
		return "", surveyErr
	case now != nil && !slices.Equal(now.fields, o.fields):
		return "", errors.New("the mapping of the cursor has changed")
	}
	return last, err
}

// Back ends between two values of the cursor, as an update moves a document among its ties.
func (x *index) Back(ctx context.Context, until reel.Position, n int) (from reel.Position, err error) {
	o, _, last, err := x.places(ctx, "", until)
	if o == nil || err != nil {
		return "", err
	}
	w := walk{index: x, order: o, query: all(x.filter, x.placed, o.around(nil, last), not(o.beyond(last))), reversed: true, visit: func(h *hit) (bool, error) {
		if n--; n < 0 {
			from = o.position(&place{values: h.values[:len(h.values)-1], edge: edgeAfter})
		}
		return n >= 0, nil
	}}
	err = w.run(ctx, nil, n+1)
	return from, err
}

func (x *index) TimeOf(position reel.Position) (time.Time, bool) {
	if o := x.known.Load(); o != nil && o.fields[0].isTime() {
		if p, _ := o.place(position); p != nil {
			return o.fields[0].time(p.values[0]), true
		}
	}
	return time.Time{}, false
}

func (x *index) Estimate(ctx context.Context, from, until reel.Position) (int64, error) {
	o, first, last, err := x.places(ctx, from, until)
	if o == nil || err != nil {
		return 0, err
	}
	queries := []object{x.filter, x.placed}
	if first != nil {
		queries = append(queries, o.beyond(first))
	}
	if last != nil {
		queries = append(queries, not(o.beyond(last)))
	}
	return x.count(ctx, all(queries...))
}
