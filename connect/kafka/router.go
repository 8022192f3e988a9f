package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/schema"
)

// A router finds each record's topic and headers. It serves one epoch, or one
// trial, and like a producer it is of no use after a step has failed.
type router struct {
	sink     *Sink
	reads    []string       // the IDs of the source's topics
	expected []*reel.Schema // the source's, until the epoch's first step has defined them
	declared *schema.Declared
	shapes   schema.Cache[*shape]
	topics   map[string]*topic // by name
	roster   roster

	defined     map[string]bool // the keys of the definitions that the commits topic has
	definitions int             // how many the epoch has made

	batchBytes sync.Map // by topic, for the client
	capacity   int      // the largest record that the client takes

	// These describe the step that was last planned.
	step       int64
	shapeOf    []*shape // by record
	usedShapes []*shape
	used       []*topic
	unknown    []*topic // those of them that are yet to be surveyed
	largest    int      // of its records on the wire, or a bound that any client takes
	truncates  bool     // whether it has one
}

func (s *Sink) newRouter() *router {
	r := &router{sink: s, reads: s.source.Reads, expected: s.source.Schemas, declared: schema.Declare(s.columns),
		topics: map[string]*topic{}, roster: roster{}, defined: map[string]bool{}}
	if s.fixed != "" {
		r.roster[s.fixed] = anyID
	}
	return r
}

// resume takes up what the commits topic holds, and returns those of the pipeline's markers that count.
func (r *router) resume(ctx context.Context, log *markerLog, pipeline string, found []storedMark) ([]storedMark, error) {
	s := r.sink
	for key, e := range log.committed {
		if hash, ok := strings.CutPrefix(key, kafkaheader.DefinitionPrefix); ok && hash == kafkaheader.Hash(e.value) {
			r.defined[key] = true
		}
	}
	var deleted []string
	var err error
	if s.fixed != "" {
		err = s.client.Reinforce(ctx, s.commits, s.fixed)
	} else {
		deleted, s.topicID, err = r.roster.read(ctx, s.client, log, pipeline)
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(stored storedMark) bool {
		m, _ := stored.marker()
		return m.TopicID != s.topicID
	})
	if len(found) == 0 && len(deleted) > 0 {
		slog.Warn("the pipeline's markers no longer count, as "+kafkaconn.Named(deleted)+" was deleted", "pipeline", pipeline)
	}
	return found, nil
}

// prepare plans a step and gets its topics ready. With [reel.Rejects] it has most
// often created nothing. After any other error the epoch must end.
func (r *router) prepare(ctx context.Context, records []reel.Record) error {
	if err := r.plan(ctx, records); err != nil {
		return err
	}
	if missing := slices.DeleteFunc(slices.Clone(r.used), func(t *topic) bool { return t.Size() > 0 }); len(missing) > 0 {
		if err := r.create(ctx, missing); err != nil {
			return err
		}
		if err := r.judge(records); err != nil { // the cluster may have chosen other limits than it foretold
			return err
		}
	}
	if r.largest > r.capacity {
		for _, t := range r.used {
			r.sink.widest = max(r.sink.widest, t.limits.MaxBytes)
		}
		return fmt.Errorf("a record of %d bytes needs a new connection to Kafka, with room for it", r.largest)
	}
	if err := r.reinforce(ctx); err != nil {
		return err
	}
	return r.checkSizesHold(ctx)
}

// plan finds the shapes and the topics of a step, and judges its records. It changes nothing.
func (r *router) plan(ctx context.Context, records []reel.Record) error {
	// What kept a topic from being written may have been mended.
	maps.DeleteFunc(r.topics, func(name string, t *topic) bool { return !r.roster.has(name) || t.refusal != nil || t.Size() == 0 })
	r.step++
	r.shapeOf, r.usedShapes, r.used = resized(r.shapeOf, len(records)), r.usedShapes[:0], r.used[:0]
	r.unknown = nil
	if err := r.judge(records); r.unknown == nil {
		return err
	}
	if err := r.survey(ctx, r.unknown); err != nil {
		return err
	}
	r.unknown = nil
	return r.judge(records)
}

// use makes a shape part of the step, together with its topic.
func (r *router) use(sh *shape) {
	if sh.step = r.step; sh.refusal != nil {
		return
	}
	if sh.topic = r.topics[sh.name]; sh.topic == nil {
		sh.topic = &topic{name: sh.name}
		r.topics[sh.name], r.unknown = sh.topic, append(r.unknown, sh.topic)
	}
	if r.usedShapes = append(r.usedShapes, sh); sh.topic.step != r.step {
		sh.topic.step, r.used = r.step, append(r.used, sh.topic)
	}
}

// news returns what the commits topic must gain with the prepared step.
//
// The broker has all of a transaction's records before it commits, and a source takes a
// definition as soon as it is there. So a record cannot be read ahead of its definition.
func (r *router) news(pipeline string) (records []*kgo.Record) {
	// Earlier records may name the source's schemas, from before the commits topic was lost.
	for _, s := range r.expected {
		r.usedShapes = append(r.usedShapes, r.shapes.Get(s, r.newShape))
	}
	r.expected = nil
	for _, sh := range r.usedShapes {
		if sh.definition != nil && !r.defined[sh.key] {
			r.defined[sh.key], records = true, append(records, markerRecord(r.sink.commits, sh.key, sh.definition))
		}
		sh.definition = nil
	}
	for _, t := range r.used {
		if !r.roster.has(t.name) {
			records = append(records, r.roster.add(r.sink, pipeline, t))
		}
	}
	return records
}
