package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// SinkOptions say how a [Sink] writes.
type SinkOptions struct {
	// Partitions and Replicas apply if the sink creates the topic. Zero takes the
	// broker's default, but at least three replicas if the cluster has the brokers.
	Partitions, Replicas int
	// Compression is "snappy" (the default), "none", "gzip", "lz4" or "zstd".
	Compression string
	// CommitsTopic takes the steps' markers and the schemas' definitions. The default is _reel_commits.
	CommitsTopic string
	// Columns give fields their types, in the place of the records' own. A record
	// with a value that does not fit is a reject.
	Columns reel.Columns
}

var codecs = map[string]kgo.Opt{
	"snappy": kgo.WithCompressor(framedSnappy{}),
	"none":   kgo.ProducerBatchCompression(kgo.NoCompression()),
	"gzip":   kgo.ProducerBatchCompression(kgo.GzipCompression()),
	"lz4":    kgo.ProducerBatchCompression(kgo.Lz4Compression()),
	"zstd":   kgo.ProducerBatchCompression(kgo.ZstdCompression()),
}

// A Sink writes each step in one transaction, together with the step's marker in
// the commits topic. A record goes to the URL's topic, with {table} and {schema}
// filled in. It is a [reel.Sink], [reel.Describer],
// [reel.Resolver], [reel.MarkerKeeper] and [reel.Trier], and serves one pipeline
// at a time.
//
// A key goes to the partition that Java's producer would choose.
type Sink struct {
	client  *kafkaconn.Client
	layout  kafkaconn.Layout
	codec   kgo.Opt
	commits string // the topic of the markers
	fixed   string // the URL's topic, unless it has a placeholder
	columns reel.Columns

	mu sync.Mutex
	// producer is nil before Begin and after any unknown outcome: used again, its
	// client would initialise itself anew, and might fence a successor.
	producer *producer
	topicID  string          // as in a marker
	source   reel.SourceInfo // as last described
	widest   int             // the largest limit of a record's size that has been needed
}

// NewSink checks the options and returns a sink. It does not connect.
func NewSink(c Connection, o SinkOptions) (*Sink, error) {
	codec, known := codecs[cmp.Or(strings.ToLower(o.Compression), "snappy")]
	switch {
	case !known:
		return nil, fmt.Errorf("compression is %q, but must be snappy, none, gzip, lz4 or zstd", o.Compression)
	case o.Partitions < 0 || o.Partitions > math.MaxInt32:
		return nil, fmt.Errorf("partitions is %d: give a count from 1, or leave it out for the broker's default", o.Partitions)
	case o.Replicas < 0 || o.Replicas > math.MaxInt16:
		return nil, fmt.Errorf("replicas is %d: give a count from 1, or leave it out for up to three", o.Replicas)
	}
	commits := cmp.Or(o.CommitsTopic, defaultCommitsTopic)
	if err := kafkaconn.CheckTopicName(commits); err != nil {
		return nil, blame.Setting("commits_topic", "%w", err)
	}
	client, err := kafkaconn.OpenPattern(kafkaconn.Options(c))
	if err != nil {
		return nil, err
	}
	if client.Topic == "" || client.Topic == commits {
		client.Close()
		return nil, errors.New("the Kafka sink needs a topic of its own: write the URL as kafka://host:port/topic")
	}
	layout := kafkaconn.Layout{Partitions: o.Partitions, Replicas: o.Replicas, Config: kafkaconn.KeepAnyTime()}
	s := &Sink{client: client, codec: codec, commits: commits, layout: layout, columns: slices.Clone(o.Columns)}
	if !route.Varies(client.Topic) {
		s.fixed = client.Topic
	}
	return s, nil
}

// Close disconnects.
func (s *Sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropProducer()
	s.client.Close()
	return nil
}

func (s *Sink) dropProducer() {
	if s.producer != nil {
		s.producer.Close()
		s.producer = nil
	}
}

// Describe implements [reel.Describer].
func (s *Sink) Describe(ctx context.Context, source reel.SourceInfo) (reel.SinkInfo, error) {
	s.mu.Lock()
	s.source = source
	s.mu.Unlock()
	names := s.foreseen(source.Schemas)
	topics, err := s.client.Topics(ctx, append(slices.Clip(names), s.commits)...)
	if err != nil {
		return reel.SinkInfo{}, err
	}
	for name, topic := range topics {
		if topic.ID != [16]byte{} && slices.Contains(source.Reads, topicID(topic)) {
			return reel.SinkInfo{}, reel.Permanentf("topic %s is also the source, so it would feed itself for ever: name another", name)
		}
	}
	info := reel.SinkInfo{Identity: "Kafka topic " + s.client.Topic}
	for _, name := range names {
		if size := topics[name].Size(); size == 0 {
			info.Setup = append(info.Setup, "create topic "+name)
		} else if s.layout.Partitions != 0 && s.layout.Partitions != size {
			info.Warnings = append(info.Warnings, fmt.Sprintf("partitions: %d has no effect, as topic %s exists and has %d", s.layout.Partitions, name, size))
		}
	}
	if topics[s.commits].Size() == 0 {
		info.Setup = append(info.Setup, "create the compacted topic "+s.commits)
		return info, nil
	}
	if lack, err := s.client.Shortfall(ctx, s.commits, mostReplicated(topics, names, s.commits)); err != nil {
		return info, err
	} else if lack != nil {
		info.Setup = append(info.Setup, lack.String())
	}
	return info, s.checkCommitsTopic(ctx)
}

// foreseen returns the topics that are known before any record is.
func (s *Sink) foreseen(schemas []*reel.Schema) (names []string) {
	for _, schema := range append(slices.Clip(schemas), nil) {
		if name, err := s.topicFor(schema); err == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Begin implements [reel.Resolver]. It creates the commits topic and a fixed one, if
// they are missing. Markers do not count if a topic that they were left for has been deleted since.
func (s *Sink) Begin(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropProducer()
	r := s.newRouter()
	if s.fixed != "" { // it comes first, as a new commits topic is made to match it
		fixed := &topic{name: s.fixed, reinforced: true}
		if err := r.create(ctx, []*topic{fixed}); err != nil {
			return reel.Mark{}, err
		}
		r.topics[s.fixed], s.topicID, s.widest = fixed, topicID(fixed.Topic), fixed.limits.MaxBytes
	}
	log, err := s.openMarkerLog(ctx)
	if err != nil {
		return reel.Mark{}, err
	}
	found, err := log.find(ctx, func(other marker) bool { return other.Pipeline == m.Pipeline && other.Topic == s.client.Topic })
	if err != nil {
		return reel.Mark{}, err
	}
	if found, err = r.resume(ctx, log, m.Pipeline, found); err != nil {
		return reel.Mark{}, err
	}
	id := transactionalID(m)
	p, err := s.client.Initialise(ctx, id, append(r.sizes(), s.codec, kgo.RecordPartitioner(partitioner{}))...)
	if err != nil {
		return reel.Mark{}, err
	}
	s.producer = &producer{Producer: p, id: id, router: r}
	var newest reel.Mark
	for _, stored := range found {
		if newest = stored.Mark; stored.ID == m.ID && stored.key == stepKey(stored.Mark) {
			stored.Detail = ""
			s.producer.trail.kept = append(s.producer.trail.kept, stored.Mark)
		}
	}
	return newest, nil
}

// Resolve implements [reel.Resolver]. It ends the whole epoch m.Epoch. Only the
// epoch's last marker is read, so an earlier step comes back without its Detail.
func (s *Sink) Resolve(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	if err := s.fence(ctx, transactionalID(m)); err != nil {
		return reel.Mark{}, err
	}
	log, err := s.openMarkerLog(ctx)
	if err != nil {
		return reel.Mark{}, err
	}
	last, err := log.last(ctx, transactionalID(m))
	switch {
	case err != nil || last.ID == "" || last.Step < m.Step:
		return reel.Mark{}, err
	case last.Step > m.Step: // an epoch goes on to another step only after a commit
		return m, nil
	}
	return last, nil
}

// fence aborts the open transaction of an ID, and shuts its writer out.
func (s *Sink) fence(ctx context.Context, id string) error {
	p, err := s.client.Initialise(ctx, id)
	if err == nil {
		p.Close()
	}
	return err
}

// Write implements [reel.Sink].
func (s *Sink) Write(ctx context.Context, b *reel.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.producer == nil || s.producer.id != transactionalID(b.Mark) {
		return fmt.Errorf("the Kafka sink cannot write step %d: epoch %d has ended or was never begun", b.Mark.Step, b.Mark.Epoch)
	}
	if err := s.producer.router.prepare(ctx, b.Records); errors.As(err, new(reel.Rejects)) {
		return s.unlessRulesChanged(ctx, s.producer.router, err)
	} else if err != nil {
		s.dropProducer()
		return err
	}
	began, timeout, r := time.Now(), s.producer.Timeout, s.producer.router
	err := s.commit(ctx, b.Records, marker{b.Mark, s.client.Topic, s.topicID})
	if err == nil {
		return nil
	}
	s.dropProducer()
	err = s.client.Explain(ctx, fmt.Sprintf("write step %d to topic %s", b.Mark.Step, s.client.Topic), err)
	if kafkaconn.IsRefusedRecord(err) {
		return s.unlessRulesChanged(ctx, r, reel.Permanentf(
			"%w; check the topic's limits and the broker's clock, and grant DescribeConfigs so that reel can name the record", err))
	}
	// An outage looks the same, so the step is tried again.
	if ctx.Err() == nil && time.Since(began) >= timeout {
		return fmt.Errorf("%w; a step must be written within %s, and this one has %d bytes: if the broker is well, lower step.bytes", err, timeout, b.Size())
	}
	return err
}

// unlessRulesChanged returns a refusal if the rules behind it still hold.
// Otherwise it ends the epoch, and the next one writes under the new rules.
func (s *Sink) unlessRulesChanged(ctx context.Context, r *router, refusal error) error {
	if err := r.checkLimitsHold(ctx); err != nil {
		s.dropProducer()
		return err
	}
	return refusal
}
