// Package mongo reads a MongoDB collection or view in the order of a cursor,
// through the official driver.
package mongo

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cursor/keyset"
)

// CursorOptions say in which order documents are read, from where, and how far
// behind the present. Cursor, Key and Time name nested fields with dots.
type CursorOptions struct {
	// Cursor names the fields that order the documents. _id breaks ties, and is the default.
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
	// DecimalsAsStrings quotes decimals, for readers that would round them.
	DecimalsAsStrings bool
}

// SourceOptions are the settings that docs/connectors/mongodb.md describes.
type SourceOptions struct {
	// Collection names a collection or a view.
	Collection string
	// Filter is a query in Extended JSON, such as {"paid": true}. Only documents
	// that match it are read.
	Filter string
	CursorOptions
}

// NewSource returns a source that reads documents as JSON objects. It does not
// connect, and never disconnects the client. Whatever the client's settings, it
// reads from the primary, and only what a majority has committed.
func NewSource(db *mongo.Database, o SourceOptions) (reel.Source, error) {
	return newSource(func() (*mongo.Database, error) { return db, nil }, o)
}

const idField = "_id"

// A store implements [keyset.Store].
type store struct {
	database func() (*mongo.Database, error)
	options  SourceOptions
	order    order
	filter   query

	// A run acts on the first description alone, so these stay as they were then:
	// a change for the worse must be noticed even if it comes between two claims.
	mu          sync.Mutex
	surveyed    bool
	followable  bool
	unreachable int64
}

func newSource(database func() (*mongo.Database, error), o SourceOptions) (reel.Source, error) {
	s := &store{database: database, options: o, order: order{slices.Clone(o.Cursor), o.Descending}}
	if !slices.Contains(o.Cursor, idField) {
		s.order.fields = append(s.order.fields, idField)
	}
	if err := cmp.Or(keyset.Check(keyset.Options(o.CursorOptions)), s.checkOptions()); err != nil {
		return nil, err
	}
	if o.Filter != "" {
		filter, err := parseValue(o.Filter)
		if err == nil && filter.Type != bsoncore.TypeEmbeddedDocument {
			err = errors.New("it is not an object")
		}
		if err != nil {
			return nil, blame.Setting("filter", `%w; write Extended JSON, as in '{"at": {"$gte": {"$date": "2021-01-15T00:00:00Z"}}}'`, err)
		}
		s.filter = query{raw(filter)}
	}
	return keyset.NewSource(s, keyset.Options(o.CursorOptions)), nil
}

func (s *store) checkOptions() error {
	if s.options.Collection == "" {
		return blame.Setting("collection", "missing: give the collection or view to read")
	}
	for i, field := range s.order.fields {
		if slices.Contains(s.order.fields[:i], field) {
			return blame.Setting("cursor", "names %q twice", field)
		}
		for name := range strings.SplitSeq(field, ".") {
			if name == "" || name[0] == '$' || strings.Contains(name, "\x00") {
				return blame.Setting("cursor", "%q is no field that MongoDB sorts by: write names with dots between them, as in meta.updated", field)
			}
		}
	}
	if setting, values := keyset.Beginning(keyset.Options(s.options.CursorOptions)); len(values) > len(s.order.fields) {
		return blame.Setting(setting, "has %d values, and the cursor is only %s", len(values), strings.Join(s.order.fields, ", "))
	}
	return nil
}

func (s *store) Open(ctx context.Context) (*keyset.Contents, error) {
	db, err := s.database()
	if err != nil {
		return nil, err
	}
	c := newCollection(s, db)
	info, err := c.describe(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	unfiltered, err := c.unfiltered(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	return &keyset.Contents{
		Info: info, Partitions: map[string]keyset.Partition{s.options.Collection: c},
		Selection: s.options.Filter, Placing: []string{idField}, Unfiltered: unfiltered,
		Late: "a document takes its cursor value, an ObjectId too, before it is written and replicated: " +
			"set lag to longer than that takes, plus the difference between the writers' clocks and this machine's",
	}, nil
}
