package engine

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// A Topic is where a Kafka sink's rows go.
type Topic struct {
	// Client has the topic's name, and creates it with Layout if it is missing.
	Client *kafkaconn.Client
	Layout kafkaconn.Layout
	// Access is how Spark reaches it.
	Access      handoff.Reading
	Compression string
	// Commits is the topic that takes the definition of the rows' schema.
	Commits string
}

// A topic is a Kafka sink that Spark writes to directly. Spark's producers have
// no transactions, so there is neither a stage nor a marker.
type topic struct {
	Topic
	engine *Engine
	// defined is the hash of the last definition that was stored, and commitsID that of its topic then.
	defined   string
	commitsID [16]byte
}

// Topic returns the pipeline's sink for a Kafka sink. Closing it closes the client.
func (e *Engine) Topic(plain reel.Sink, to Topic) interface {
	reel.Sink
	io.Closer
} {
	t := &topic{Topic: to, engine: e}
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
	// The plain sink would always set up the commits topic, for its markers.
	names := []string{t.Client.Topic}
	if recordOf(columns).definition(t.Client.Topic) != nil {
		names = append(names, t.Commits)
	}
	topics, err := t.Client.Topics(ctx, names...)
	info.Setup = nil
	for _, name := range names {
		if topics[name].Size() == 0 {
			info.Setup = append(info.Setup, "create topic "+name)
		}
	}
	info.Warnings = append(info.Warnings, "with an engine, a Kafka sink is at least once: a retried task or step writes its records again")
	return info, err
}

func (t *topic) stage(ctx context.Context, _ reel.Mark, q query) (job, error) {
	if _, err := t.Client.EnsureTopic(ctx, t.Client.Topic, t.Layout); err != nil {
		return job{}, err
	}
	r := recordOf(q.columns)
	var headers []string
	definition := r.definition(t.Client.Topic)
	if r.hasHeaders {
		// A reference leads nowhere in another cluster.
		const brokers = "kafka.bootstrap.servers"
		keepSchema := definition == nil && q.reading.Options[brokers] == t.Access.Options[brokers]
		headers = append(headers, "coalesce("+forwardedHeaders(r.key, r.value, keepSchema)+", array())")
	}
	if definition != nil {
		reference, err := t.define(ctx, definition)
		if err != nil {
			return job{}, err
		}
		headers = append(headers, "array("+header(kafkaheader.Schema, sparkconn.QuoteText(reference.String()))+")")
	}
	options := map[string]string{"topic": t.Client.Topic, "kafka.acks": "all", "kafka.compression.type": t.Compression}
	maps.Copy(options, t.Access.Options)
	j := job{
		sealed: r.hasHeaders, expressions: []string{r.key + " AS key", r.value + " AS value"},
		write:   sparkconn.Write{Format: handoff.Kafka, Options: options, Secrets: t.Access.Secrets},
		publish: func(context.Context, *reel.Batch) error { return nil },
	}
	if headers != nil {
		j.expressions = append(j.expressions, "concat("+strings.Join(headers, ", ")+") AS headers")
	}
	return j, nil
}

// define stores a definition, unless it has, before any record names it.
func (t *topic) define(ctx context.Context, definition []byte) (kafkaheader.Reference, error) {
	reference := kafkaheader.Reference{Hash: kafkaheader.Hash(definition), CommitsTopic: t.Commits}
	commits, err := t.Client.EnsureCommitsTopic(ctx, t.Commits, t.Client.Topic)
	if err != nil || t.defined == reference.Hash && t.commitsID == commits.ID {
		return reference, err
	}
	producer, err := t.Client.NewProducer(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return reference, err
	}
	defer producer.Close()
	if err = t.Client.Ask(ctx, "store the rows' types in topic "+t.Commits, func(ctx context.Context) error {
		producer.Produce(ctx, &kgo.Record{Topic: t.Commits, Key: []byte(kafkaheader.DefinitionPrefix + reference.Hash), Value: definition})
		return producer.Flush(ctx)
	}); err == nil {
		t.defined, t.commitsID = reference.Hash, commits.ID
	}
	return reference, err
}

// A record says what a row of the SQL becomes in a topic.
type record struct {
	key, value string
	hasHeaders bool
	// fields are those of the value, if the engine makes its JSON.
	fields reel.Columns
}

// kafkaColumns are those of [ChangesView].
var kafkaColumns = []string{"key", "value", "headers", "topic", "partition", "offset", "timestamp", "timestampType", tableColumn, schema.OpColumn}

// recordOf takes columns like those of Spark's Kafka source as the parts of a
// record, and any others as the fields of its value.
func recordOf(columns []reel.Column) record {
	r := record{key: cast("NULL", "BINARY"), value: rowAsJSON, fields: columns}
	if !slices.ContainsFunc(columns, named("value")) ||
		slices.ContainsFunc(columns, func(c reel.Column) bool { return !slices.Contains(kafkaColumns, c.Name) }) {
		return r
	}
	for _, c := range columns {
		bytes := c.Name
		if c.Type != reel.TypeBytes {
			bytes = asText(c.Name, c.Native)
		}
		switch c.Name {
		case "key":
			r.key = bytes
		case "value":
			r.value, r.fields = bytes, c.Fields
		case "headers":
			r.hasHeaders = true
		}
	}
	return r
}

// definition returns that of the value's schema, or nil if it has none.
func (r record) definition(topic string) []byte {
	return kafkaheader.Define(topic, &reel.Schema{Columns: r.fields})
}

func (*topic) Settled(context.Context, reel.Mark) (bool, error) { return false, nil }

func (t *topic) Write(ctx context.Context, b *reel.Batch) error { return t.engine.write(ctx, b) }

func (t *topic) Close() error {
	t.Client.Close()
	return nil
}
