package kafka

import (
	"bytes"
	"context"
	"fmt"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/schema"
)

// declareColumns is the way on that always mends lost types.
const declareColumns = "give the types with `columns` on the Kafka source"

// Anyone who can write to a topic can make up headers, so what they cause is bounded.
const (
	mostSchemas       = 4 * limit.Tables // that a source remembers
	mostCommitsTopics = 16               // that it looks into
)

// A catalog gives a source the schema for a record's reserved headers.
type catalog struct {
	client   *kafkaconn.Client
	rounds   func() int64 // counts the source's fetches
	declared *schema.Declared
	declares bool

	known   map[string]map[string]*reel.Schema // by the headers Schema and Table
	count   int
	shelves map[string]*shelf // by commits topic
	// lost are the known references that had no definition after the fetch lostRound.
	lost      []string
	lostRound int64

	// The last record's headers and schema, if hasLast.
	hasLast          bool
	reference, table []byte
	last             *reel.Schema
}

func newCatalog(client *kafkaconn.Client, rounds func() int64, columns reel.Columns) *catalog {
	return &catalog{client: client, rounds: rounds, declared: schema.Declare(columns), declares: len(columns) > 0,
		known: map[string]map[string]*reel.Schema{}, shelves: map[string]*shelf{}}
}

func (c *catalog) forget() {
	clear(c.known)
	c.count, c.hasLast, c.lost = 0, false, nil
}

// forgetLost has lost types looked for again. The records of a later fetch may have come with their definition.
func (c *catalog) forgetLost() {
	for _, reference := range c.lost {
		c.count -= len(c.known[reference])
		delete(c.known, reference)
	}
	c.hasLast, c.lost = false, nil
}

// schemaOf returns the schema, which may be nil, or else why the record is a reject, or a failure.
func (c *catalog) schemaOf(ctx context.Context, v *kafkaheader.Values) (_ *reel.Schema, reject, err error) {
	if c.lost != nil && c.lostRound != c.rounds() {
		c.forgetLost()
	}
	if c.hasLast && bytes.Equal(v.Schema, c.reference) && bytes.Equal(v.Table, c.table) {
		return c.last, nil, nil
	}
	s, known := c.known[string(v.Schema)][string(v.Table)]
	if !known {
		if c.count >= mostSchemas {
			c.forget()
		}
		if s, reject, err = c.lookUp(ctx, v); reject != nil || err != nil {
			return nil, reject, err
		}
		if c.known[string(v.Schema)] == nil {
			c.known[string(v.Schema)] = map[string]*reel.Schema{}
		}
		s = c.declared.Over(s)
		c.known[string(v.Schema)][string(v.Table)] = s
		c.count++
	}
	c.hasLast, c.reference, c.table, c.last = true, append(c.reference[:0], v.Schema...), append(c.table[:0], v.Table...), s
	return s, nil, nil
}

func (c *catalog) lookUp(ctx context.Context, v *kafkaheader.Values) (_ *reel.Schema, reject, err error) {
	if v.Schema == nil && v.Table == nil {
		return nil, nil, nil
	}
	namespace, table, reject := kafkaheader.ParseTable(v.Table)
	if reject != nil {
		return nil, reject, nil
	}
	var s reel.Schema
	if v.Schema != nil {
		reference, reject := kafkaheader.ParseReference(v.Schema)
		if reject != nil {
			return nil, reject, nil
		}
		if s, err = c.definition(ctx, reference); err != nil {
			return nil, nil, err
		}
	}
	if s.Namespace, s.Table = namespace, table; s.Lost != "" {
		c.lost, c.lostRound = append(c.lost, string(v.Schema)), c.rounds()
	}
	return s.Shared(), nil, nil
}

// definition returns the schema that a reference names, or one that says why it is lost.
func (c *catalog) definition(ctx context.Context, reference kafkaheader.Reference) (reel.Schema, error) {
	name := reference.CommitsTopic
	if c.shelves[name] == nil {
		if len(c.shelves) >= mostCommitsTopics && name != defaultCommitsTopic {
			return reel.Schema{Lost: fmt.Sprintf("the records name their types in more than %d topics: %s", mostCommitsTopics, declareColumns)}, nil
		}
		c.shelves[name] = &shelf{partition: kafkaconn.Partition{Topic: name}}
	}
	return c.shelves[name].find(ctx, c.client, reference.Hash, c.rounds())
}
