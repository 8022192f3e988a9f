package engine

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// A topic is a Kafka sink that Spark writes to directly. Spark's producers have
// no transactions, so there is neither a stage nor a marker.
type topic struct {
	engine *Engine
	client *kafkaconn.Client
	layout kafkaconn.Layout
	write  sparkconn.Write
}

// Topic returns the pipeline's sink for a Kafka sink. It creates the client's
// topic if that is missing, and Spark reaches it by access. Closing the sink closes the client.
func (e *Engine) Topic(plain reel.Sink, client *kafkaconn.Client, layout kafkaconn.Layout, access handoff.Reading, compression string) interface {
	reel.Sink
	io.Closer
} {
	options := map[string]string{"topic": client.Topic, "kafka.acks": "all", "kafka.compression.type": compression}
	maps.Copy(options, access.Options)
	t := &topic{engine: e, client: client, layout: layout, write: sparkconn.Write{Format: handoff.Kafka, Options: options, Secrets: access.Secrets}}
	e.Plain, e.output = plain, t
	return t
}

func (t *topic) Describe(ctx context.Context, source reel.SourceInfo) (info reel.SinkInfo, err error) {
	columns, err := t.engine.columnsFor(ctx)
	if err != nil {
		return info, err
	}
	source.Schemas = []*reel.Schema{{Columns: columns}}
	if info, err = t.engine.Plain.(reel.Describer).Describe(ctx, source); err != nil {
		return info, err
	}
	// The plain sink would also set up a topic for markers.
	topics, err := t.client.Topics(ctx, t.client.Topic)
	if info.Setup = nil; topics[t.client.Topic].Size() == 0 {
		info.Setup = []string{"create topic " + t.client.Topic}
	}
	info.Warnings = append(info.Warnings, "with an engine, a Kafka sink is at least once: a retried task or step writes its records again")
	return info, err
}

func (t *topic) stage(ctx context.Context, _ reel.Mark, q query) (job, error) {
	_, err := t.client.EnsureTopic(ctx, t.client.Topic, t.layout)
	return job{expressions: recordOf(q.columns), write: t.write, publish: func(context.Context, *reel.Batch) error { return nil }}, err
}

// kafkaColumns are those of Spark's Kafka source.
var kafkaColumns = []string{"key", "value", "headers", "topic", "partition", "offset", "timestamp", "timestampType"}

// recordOf takes columns like those of Spark's Kafka source as the parts of a
// record, and any others as the fields of its value.
func recordOf(columns []reel.Column) (expressions []string) {
	if !slices.ContainsFunc(columns, named("value")) ||
		slices.ContainsFunc(columns, func(c reel.Column) bool { return !slices.Contains(kafkaColumns, c.Name) }) {
		return []string{rowAsJSON + " AS value"}
	}
	for _, c := range columns {
		switch part := c.Name == "key" || c.Name == "value"; {
		case c.Name == "headers", part && c.Type == reel.TypeBytes:
			expressions = append(expressions, c.Name)
		case part:
			expressions = append(expressions, asText(c.Name, c.Native)+" AS "+c.Name)
		}
	}
	return expressions
}

func (*topic) Settled(context.Context, reel.Mark) (bool, error) { return false, nil }

func (t *topic) Write(ctx context.Context, b *reel.Batch) error { return t.engine.write(ctx, b) }

func (t *topic) Close() error {
	t.client.Close()
	return nil
}
