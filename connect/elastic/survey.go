package elastic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
)

func (x *index) Open(ctx context.Context) (*keyset.Contents, error) {
	o, err := x.survey(ctx)
	if err != nil {
		return nil, err
	}
	start, err := x.start(o)
	if err != nil {
		return nil, err
	}
	// Ledgers store the identity, so its wording is fixed.
	info := reel.SourceInfo{Identity: "search index " + x.name + " by " + strings.Join(x.options.Cursor, ", "), Start: map[string]reel.Position{x.name: start}}
	if s := x.schema(); s != nil {
		info.Schemas = []*reel.Schema{s}
	}
	if x.options.Descending {
		info.Identity += " descending"
	}
	if info.Unreachable, err = x.Unreachable(ctx); err != nil {
		return nil, err
	}
	refresh, err := x.refresh(ctx)
	if err != nil {
		return nil, err
	}
	warn := func(format string, args ...any) { info.Warnings = append(info.Warnings, fmt.Sprintf(format, args...)) }
	if o == nil {
		warn("%s has no documents yet, nor a mapping for the cursor", x.name)
	} else if lead := o.fields[0]; lead.kind == "keyword" {
		warn("cursor %q is not a number or a time: a new document is read only if its value sorts last", lead.name)
	}
	if info.Unreachable > 0 {
		warn("documents without a value for the cursor (%s) are not read: there are %d", strings.Join(x.options.Cursor, ", "), info.Unreachable)
	}
	if x.hidden.Store(refresh.hidden); refresh.hidden {
		warn("this user may not see the refresh interval, which is taken to be %v: grant view_index_metadata on %s", refresh.interval, x.name)
	}
	if refresh.off != "" {
		warn("index %s does not refresh by itself: a document is read only once something refreshes it, as POST /%[1]s/_refresh does", refresh.off)
	}
	if lag := x.options.Lag; lag != nil && *lag == 0 && refresh.interval > 0 {
		warn("lag (0s) is not longer than the refresh interval (%v), so following can miss documents: raise it", refresh.interval)
	} else if lag != nil && *lag > 0 && *lag <= refresh.interval {
		warn("lag (%v) is not longer than the refresh interval (%v), so reading is held back by both together", *lag, refresh.interval)
	}
	late := fmt.Sprintf("a document shows only at a refresh, so set lag to the refresh interval (%v) plus the longest delay in indexing",
		cmp.Or(refresh.interval, defaultRefresh))
	return &keyset.Contents{Info: info, Partitions: map[string]keyset.Partition{x.name: x}, Late: late,
		Unseen: refresh.interval, Selection: x.selection}, nil
}

func (x *index) start(o *order) (reel.Position, error) {
	setting, texts := keyset.Beginning(x.options)
	if len(texts) == 0 {
		return "", nil
	} else if o == nil {
		return "", reel.Permanentf("%s: needs the type of the cursor, for which %s has no mapping yet: create the index first", setting, x.name)
	}
	p := place{edge: keyset.Mark(setting)}
	for i, text := range texts {
		v, err := o.fields[i].given(text, cmp.Or(x.options.Timezone, time.UTC))
		if err != nil {
			return "", reel.Permanentf("%s: %q does not suit %q, which is a %s: %w", setting, text, o.fields[i].name, o.fields[i].kind, err)
		}
		p.values = append(p.values, v)
	}
	return o.position(&p), nil
}

// mappings tell, for each field, the types that it has.
type mappings map[string]map[string]struct {
	Sortable bool     `json:"aggregatable"`
	Indices  []string `json:"indices"` // if they differ in the type
}

func (x *index) mappings(ctx context.Context, patterns ...string) (mappings, error) {
	var reply struct {
		Fields mappings `json:"fields"`
		Failed int      `json:"failed_indices"`
	}
	switch err := x.client.ask(ctx, x.path("_field_caps?fields="+url.QueryEscape(strings.Join(patterns, ","))), nil, &reply); {
	case err != nil:
		return nil, x.explain(err)
	case reply.Failed > 0:
		return nil, fmt.Errorf("the reply is partial: the mappings of %d indices are missing", reply.Failed)
	}
	return reply.Fields, nil
}

// survey returns the order by today's mappings, or nil if there is neither a
// mapping nor a document: the first document may bring the mapping with it.
func (x *index) survey(ctx context.Context) (*order, error) {
	for counted := false; ; counted = true {
		found, err := x.mappings(ctx, x.options.Cursor...)
		if err != nil {
			return nil, err
		}
		unmapped := slices.IndexFunc(x.options.Cursor, func(name string) bool { return len(found[name]) == 0 })
		if unmapped < 0 {
			return x.orderBy(found)
		} else if counted {
			return nil, reel.Permanentf("cursor: %s has documents, but no field %q in its mapping: name a field that it has", x.name, x.options.Cursor[unmapped])
		}
		if documents, err := x.count(ctx, x.filter); documents == 0 || err != nil {
			return nil, err
		}
	}
}

func (x *index) orderBy(found mappings) (*order, error) {
	o := &order{descending: x.options.Descending}
	for _, name := range x.options.Cursor {
		kinds := slices.Sorted(maps.Keys(found[name]))
		switch kind := kinds[0]; {
		case len(kinds) > 1:
			for i, kind := range kinds {
				indices := found[name][kind].Indices
				kinds[i] += " in " + strings.Join(indices[:min(len(indices), 3)], ", ")
			}
			return nil, reel.Permanentf("cursor: %q has types that do not sort together (%s): narrow index to those of one type, or reindex the others",
				name, strings.Join(kinds, "; "))
		case kind == "text":
			return nil, reel.Permanentf("cursor: %q is text, which cannot be sorted: name a date, a number or a keyword, such as %q if the mapping has it", name, name+".keyword")
		case !slices.Contains(cursorKinds, kind):
			return nil, reel.Permanentf("cursor: %q is of type %s: name a field of one of the types %s", name, kind, strings.Join(cursorKinds, ", "))
		case !found[name][kind].Sortable:
			return nil, reel.Permanentf("cursor: %q cannot be sorted, as its mapping has doc_values: false: name another field, or reindex", name)
		}
		o.fields = append(o.fields, field{name, kinds[0]})
	}
	o.fields = append(o.fields, seqNo)
	x.known.Store(o)
	return o, nil
}

// A refresh says how long documents take to become searchable.
type refresh struct {
	interval time.Duration // the longest
	off      string        // an index that has none
	hidden   bool
}

const defaultRefresh = time.Second

func (x *index) refresh(ctx context.Context) (r refresh, _ error) {
	const name = "index.refresh_interval"
	var reply map[string]struct {
		Settings map[string]string `json:"settings"`
		Defaults map[string]string `json:"defaults"`
	}
	err := x.client.ask(ctx, x.path("_settings/"+name+"?flat_settings=true&include_defaults=true&expand_wildcards=open"), nil, &reply)
	if e, ok := errors.AsType[*serverError](err); ok && e.denies() {
		return refresh{interval: defaultRefresh, hidden: true}, nil
	} else if err != nil {
		return r, x.explain(err)
	}
	for _, index := range slices.Sorted(maps.Keys(reply)) {
		text := cmp.Or(reply[index].Settings[name], reply[index].Defaults[name])
		interval, err := units.ParseDuration(text)
		if strings.HasPrefix(text, "-") || interval == 0 && err == nil {
			r.off = index
			continue
		}
		r.interval = max(r.interval, cmp.Or(interval, defaultRefresh))
	}
	return r, nil
}
