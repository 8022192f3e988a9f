// Package elastic reads the documents of Elasticsearch and OpenSearch in the
// order of a cursor. docs/connectors/elasticsearch.md describes it.
package elastic

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cursor/keyset"
)

// CursorOptions say in which order documents are read, and how they become records.
type CursorOptions struct {
	// Cursor names the fields that order the documents. It is required.
	Cursor []string
	// Descending reads from the highest cursor value down.
	Descending bool
	// Start is where a new pipeline begins, and After is the same without the
	// documents at it. Each has values, as text, for the start of Cursor.
	Start, After []string
	// Lag holds reading back by that long, for documents that show up late.
	// Following needs it; zero accepts that those are missed.
	Lag *time.Duration
	// Timezone is the zone of times that have none, in Start, After and Time. The default is UTC.
	Timezone *time.Location
	// Key names the fields of the record key; by default, _id.
	Key []string
	// Time names the field of the record time; by default, when it was read.
	Time string
	// DecimalsAsStrings is refused: numbers pass as they were indexed.
	DecimalsAsStrings bool
}

// SourceOptions say which documents to read, and in what order.
type SourceOptions struct {
	// Index names an index, alias or data stream, or several with commas and *.
	Index string
	// Filter is a query in the server's JSON, such as {"term":{"kind":"sale"}}.
	Filter string
	CursorOptions
}

// A Source is a [reel.Source], a [reel.Measurer] and a [reel.Witnesser] over an index.
type Source struct {
	paged
	index *index
}

type paged = keyset.Source

// NewSource returns a source that reads documents. It does not connect.
func NewSource(c Connection, o SourceOptions) (*Source, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	x, err := newIndex(c, o.Index)
	if err != nil {
		return nil, err
	}
	if o.Filter != "" {
		if x.filter, err = readFilter(o.Filter); err != nil {
			return nil, err
		}
	}
	var present []object
	for _, name := range o.Cursor {
		present = append(present, object{"exists": object{"field": name}})
	}
	x.options, x.selection, x.placed = keyset.Options(o.CursorOptions), o.Filter, all(present...)
	return &Source{keyset.NewSource(x, x.options), x}, nil
}

func newIndex(c Connection, name string) (*index, error) {
	client, err := newClient(c)
	if err != nil {
		return nil, err
	}
	x := &index{client: client, name: name, filter: all()}
	x.window.Store(defaultWindow)
	return x, nil
}

func (o *SourceOptions) check() error {
	setting, values := keyset.Beginning(keyset.Options(o.CursorOptions))
	switch {
	case o.Index == "":
		return blame.Setting("index", "missing: give an index, or a pattern such as logs-*")
	case len(o.Cursor) == 0:
		return blame.Setting("cursor", "missing: give the field that rises with each new document, such as a time")
	case slices.Contains(o.Cursor, "_id") || slices.Contains(o.Cursor, seqNo.name):
		return blame.Setting("cursor", "must name fields of the documents; reel breaks ties by _seq_no and _id itself")
	case len(slices.Compact(slices.Sorted(slices.Values(o.Cursor)))) < len(o.Cursor):
		return blame.Setting("cursor", "names a field twice")
	case len(values) > len(o.Cursor):
		return blame.Setting(setting, "has more values than the cursor has fields")
	case len(o.Key) > 1 && slices.Contains(o.Key, "_id"):
		return blame.Setting("key", "_id is no part of a document's value, so it can only be the key alone")
	case o.DecimalsAsStrings:
		return blame.Setting("decimals", "has no meaning here: a document's numbers pass as they were indexed, and JSON does not say which are decimals")
	}
	return keyset.Check(keyset.Options(o.CursorOptions))
}

// readFilter keeps the query's text, and so its numbers.
func readFilter(text string) (object, error) {
	var clauses map[string]jsontext.Value
	if err := json.Unmarshal([]byte(text), &clauses); err != nil || len(clauses) != 1 {
		return nil, blame.Setting("filter", `must be one query in JSON, such as '{"term": {"kind": "sale"}}'`)
	}
	kind := slices.Collect(maps.Keys(clauses))[0]
	if kind == "query" {
		return nil, blame.Setting("filter", `must be the query itself: remove the {"query": …} around it`)
	}
	return object{kind: clauses[kind]}, nil
}

// refreshMargin is how long a refresh is given, once it is due.
const refreshMargin = time.Second

// Bounds implements [reel.Source]. It first waits for a refresh, before which the
// latest documents cannot be seen. Asking for one would need a privilege, and
// change the index. A shard that was too idle to refresh does so for the search.
func (s *Source) Bounds(ctx context.Context) ([]reel.Range, error) {
	refresh, err := s.index.refresh(ctx)
	if err == nil && refresh.interval > 0 {
		err = keyset.Await(ctx, fmt.Sprintf("%s to refresh, as it does every %v", s.index.name, refresh.interval), refresh.interval+refreshMargin)
	}
	if err != nil {
		return nil, err
	}
	return s.paged.Bounds(ctx)
}

// Close closes the source's own connections.
func (s *Source) Close() error {
	s.index.client.close()
	return nil
}

// CursorFields returns the fields of an index that can be a cursor, the likeliest
// first: times, then numbers, then keywords.
func CursorFields(ctx context.Context, c Connection, index string) (names []string, _ error) {
	x, err := newIndex(c, index)
	if err != nil {
		return nil, err
	}
	defer x.client.close()
	found, err := x.mappings(ctx, "*")
	for _, kind := range cursorKinds {
		for _, name := range slices.Sorted(maps.Keys(found)) {
			if len(found[name]) == 1 && found[name][kind].Sortable && !strings.HasPrefix(name, "_") {
				names = append(names, name)
			}
		}
	}
	return names, err
}
