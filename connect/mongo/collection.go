package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

// A collection is a store as it was when it was opened. It implements [keyset.Partition].
type collection struct {
	*store
	documents *mongo.Collection
	// These are set by describe, and only read afterwards.
	entry   entry
	indexed bool
	schema  *reel.Schema
}

var _ keyset.Schemaless = (*collection)(nil)

func newCollection(s *store, db *mongo.Database) *collection {
	lasting := options.Collection().SetReadConcern(readconcern.Majority()).SetReadPreference(readpref.Primary())
	// A document comes again only if its cursor moves, and _id cannot.
	distinct := len(s.order.fields) == 1 && (len(s.options.Key) == 0 || slices.Equal(s.options.Key, []string{idField}))
	return &collection{
		store: s, documents: db.Collection(s.options.Collection, lasting),
		schema: reel.Schema{Namespace: db.Name(), Table: s.options.Collection, Distinct: distinct}.Shared(),
	}
}

// unfiltered returns the collection without its filter, if it has one and an index serves it so too.
func (c *collection) unfiltered(ctx context.Context) (keyset.Partition, error) {
	if c.filter == nil {
		return nil, nil
	}
	whole := *c
	whole.store = &store{options: c.options, order: c.order}
	if indexed, err := whole.isIndexed(ctx); !indexed {
		return nil, err
	}
	return &whole, nil
}

// matching returns the filter for q and the user's filter.
func (c *collection) matching(q query) bson.D { return slices.Concat(q, c.filter).filter() }

func (c *collection) places(from, until reel.Position) (start, end place, err error) {
	start, startErr := c.order.place(from)
	end, err = c.order.place(until)
	return start, end, cmp.Or(startErr, err)
}

func (c *collection) Scan(ctx context.Context, from, until reel.Position, limit int, take func(*reel.Record) bool) (_ reel.Position, err error) {
	defer func() { err = c.explain(err) }()
	start, end, err := c.places(from, until)
	if err != nil {
		return "", err
	}
	if len(start.values) > 0 && len(end.values) > 0 {
		if was, is := kindOf(start.values[0]), kindOf(end.values[0]); was != is && (is < was) != c.order.descending {
			return "", reel.Permanentf("the position %s is of type %s, and cursor %q now ends in the type %s, all of which sorts before that: "+
				"mend the documents, or go back with `reel rewind --to-earliest`", from, was, c.order.fields[0], is)
		}
	}
	p := c.newPage(take)
	p.record.Schema = c.schema
	for _, part := range c.order.between(start, end) {
		if p.taken < limit && !p.declined {
			if err := c.find(ctx, part, limit-p.taken, p); err != nil {
				return "", err
			}
		}
	}
	if p.taken > 0 && (p.taken == limit || p.declined) {
		if err := c.checkAlone(ctx, p.last); err != nil {
			return "", err
		}
	}
	// A collection that is gone answers as an empty one does.
	if err := c.checkSame(ctx); err != nil || p.taken == 0 {
		return "", err
	}
	return c.order.position(place{values: p.last})
}

func (c *collection) find(ctx context.Context, q query, limit int, p *page) error {
	found, err := c.documents.Find(ctx, c.matching(q), options.Find().SetSort(c.order.sort()).SetLimit(int64(limit)).SetBatchSize(int32(min(limit, 1<<30))))
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = found.Close(ctx) // the server drops an idle cursor by itself
	}()
	for !p.declined && found.Next(ctx) {
		if err := p.offer(found.Current); err != nil {
			return err
		}
	}
	return found.Err()
}

// checkAlone fails if the next page, which starts after these cursor values,
// would pass over a document that has them too. Only a plain collection rules that out.
func (c *collection) checkAlone(ctx context.Context, values []value) error {
	if c.entry.plain() {
		return nil
	}
	n, err := c.count(ctx, c.order.at(values), 2)
	if err != nil || n < 2 {
		return err
	}
	position, err := c.order.position(place{values: values})
	return cmp.Or(err, reel.Permanentf("several documents of %s are at the position %s, as its _id is not unique: add a field that tells them apart to cursor", c, position))
}

// count counts the documents that match, up to most unless that is 0.
func (c *collection) count(ctx context.Context, q query, most int64) (int64, error) {
	o := options.Count()
	if most > 0 {
		o.SetLimit(most)
	}
	return c.documents.CountDocuments(ctx, c.matching(q), o)
}

// first returns the cursor values of the first document in an order, or nil.
func (c *collection) first(ctx context.Context, o order, q query) ([]value, error) {
	doc, err := c.findOne(ctx, c.matching(append(q, o.reachable()...)), options.FindOne().SetSort(o.sort()))
	if doc == nil {
		return nil, err
	}
	return o.valuesOf(nil, doc)
}

// findOne returns nil if no document matches.
func (c *collection) findOne(ctx context.Context, filter bson.D, o *options.FindOneOptionsBuilder) (bson.Raw, error) {
	doc, err := c.documents.FindOne(ctx, filter, o).Raw()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, nil
	}
	return doc, err
}

// A tail is the cursor values of the last document, if there is one, and of the
// first whose leading value is of another kind, if there is one.
type tail struct{ last, stray []value }

// readTail looks for a stray only among the other kinds, which in an index are
// mostly empty: the first document of all can lie behind many that the filter leaves out.
func (c *collection) readTail(ctx context.Context) (e tail, err error) {
	if e.last, err = c.first(ctx, c.order.reversed(), nil); e.last != nil {
		e.stray, err = c.first(ctx, c.order, query{where(c.order.fields[0], where("$not", kinds[kindOf(e.last[0])].all))})
	}
	return e, err
}

func (c *collection) Last(ctx context.Context, before time.Time) (_ reel.Position, err error) {
	defer func() { err = c.explain(err) }()
	e, err := c.readTail(ctx)
	last := e.last
	if err == nil && c.followable {
		err = reel.Permanent(c.unfollowable(e))
	}
	if err == nil && before.IsZero() {
		err = c.checkSame(ctx)
	}
	if err == nil && last != nil && !before.IsZero() {
		if _, timed := timeOf(last[0]); timed {
			last, err = c.first(ctx, c.order.reversed(), comparison{down: true}.across(c.order.fields[0], firstAt(kindOf(last[0]), before)))
		}
	}
	if err != nil {
		return "", err
	}
	return c.order.position(place{values: last})
}

func (c *collection) Back(ctx context.Context, until reel.Position, n int) (_ reel.Position, err error) {
	defer func() { err = c.explain(err) }()
	end, err := c.order.place(until)
	if err != nil {
		return "", err
	}
	// Read backwards, each part of what lies behind is one stretch of an index.
	backwards := c.order.reversed()
	for _, part := range backwards.between(end, place{}) {
		found, err := c.documents.Find(ctx, c.matching(part), options.Find().SetSort(backwards.sort()).SetLimit(int64(n)))
		var docs []bson.Raw
		if err == nil {
			err = found.All(ctx, &docs)
		}
		if err != nil {
			return "", err
		}
		if n -= len(docs); n == 0 {
			values, err := c.order.valuesOf(nil, docs[len(docs)-1])
			if err != nil {
				return "", err
			}
			return c.order.position(place{values: values})
		}
	}
	return "", nil
}

func (c *collection) TimeOf(position reel.Position) (time.Time, bool) {
	if p, err := c.order.place(position); err == nil && len(p.values) > 0 {
		return timeOf(p.values[0])
	}
	return time.Time{}, false
}

// mostCounted bounds the documents that an estimate has the server go through.
const mostCounted = 20_000

func (c *collection) Estimate(ctx context.Context, from, until reel.Position) (total int64, err error) {
	defer func() { err = c.explain(err) }()
	start, end, err := c.places(from, until)
	if err != nil {
		return 0, err
	}
	var size int64
	if c.entry.plain() {
		if size, err = c.documents.EstimatedDocumentCount(ctx); err != nil {
			return 0, err
		}
	}
	switch {
	case size > mostCounted && from == "" && c.filter == nil:
		return size, nil
	case !c.indexed && (size > mostCounted || !c.entry.plain()):
		return -1, nil
	}
	for _, part := range c.order.between(start, end) {
		n, err := c.count(ctx, part, mostCounted+1-total)
		if total += n; err != nil || total > mostCounted {
			return -1, err
		}
	}
	return total, nil
}

func (c *collection) String() string {
	return fmt.Sprintf("%s.%s", c.documents.Database().Name(), c.documents.Name())
}
