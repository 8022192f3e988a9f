package kafka

import (
	"bytes"
	"context"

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
	doubter  schema.Doubter

	known   map[string]map[string]claim // by the headers Schema and Table
	count   int
	shelves map[string]*shelf // by commits topic
	// lost are the known references that had no definition after the fetch lostRound.
	lost      []string
	lostRound int64

	// The last record's headers and claim, if hasLast.
	hasLast          bool
	reference, table []byte
	last             claim
}

// A claim is the schema, which may be nil, that a record's headers name, and the topic for which it was given.
type claim struct {
	schema *reel.Schema
	topic  string
}

func newCatalog(client *kafkaconn.Client, rounds func() int64, columns reel.Columns) *catalog {
	return &catalog{client: client, rounds: rounds, declared: schema.Declare(columns), declares: len(columns) > 0,
		known: map[string]map[string]claim{}, shelves: map[string]*shelf{}}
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

// schemaOf returns the schema, which may be nil, of a record in a topic, or else why the record is a reject, or a failure.
func (c *catalog) schemaOf(ctx context.Context, v *kafkaheader.Values, topic string, value []byte) (_ *reel.Schema, reject, err error) {
	claimed, reject, err := c.claimOf(ctx, v)
	if reject != nil || err != nil {
		return nil, reject, err
	}
	if claimed.topic != topic { // stream processors pass headers on, whatever they do to the value
		claimed.schema = c.doubter.Amend(claimed.schema, value)
	}
	return c.declared.Over(claimed.schema), nil, nil
}

func (c *catalog) claimOf(ctx context.Context, v *kafkaheader.Values) (_ claim, reject, err error) {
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
			return claim{}, reject, err
		}
		if c.known[string(v.Schema)] == nil {
			c.known[string(v.Schema)] = map[string]claim{}
		}
		c.known[string(v.Schema)][string(v.Table)] = s
		c.count++
	}
	c.hasLast, c.reference, c.table, c.last = true, append(c.reference[:0], v.Schema...), append(c.table[:0], v.Table...), s
	return s, nil, nil
}

func (c *catalog) lookUp(ctx context.Context, v *kafkaheader.Values) (_ claim, reject, err error) {
	if v.Schema == nil && v.Table == nil {
		return claim{}, nil, nil
	}
	namespace, table, reject := kafkaheader.ParseTable(v.Table)
	if reject != nil {
		return claim{}, reject, nil
	}
	var d kafkaheader.Definition
	if v.Schema != nil {
		reference, reject := kafkaheader.ParseReference(v.Schema)
		if reject != nil {
			return claim{}, reject, nil
		}
		if d, err = c.definition(ctx, reference); err != nil {
			return claim{}, nil, err
		}
	}
	if d.Namespace, d.Table = namespace, table; d.Lost != "" {
		c.lost, c.lostRound = append(c.lost, string(v.Schema)), c.rounds()
	}
	return claim{d.Shared(), d.Topic}, nil, nil
}

// definition returns the one that a reference names, or one that says why it is lost.
func (c *catalog) definition(ctx context.Context, reference kafkaheader.Reference) (kafkaheader.Definition, error) {
	name := reference.CommitsTopic
	if c.shelves[name] == nil {
		if len(c.shelves) >= mostCommitsTopics && name != defaultCommitsTopic {
			return lostTypes("the records name their types in more than %d topics: %s", mostCommitsTopics, declareColumns), nil
		}
		c.shelves[name] = &shelf{partition: kafkaconn.Partition{Topic: name}}
	}
	return c.shelves[name].find(ctx, c.client, reference.Hash, c.rounds())
}
