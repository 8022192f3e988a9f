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

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// SinkOptions say how a [Sink] writes.
type SinkOptions struct {
	// Partitions and Replicas apply if the sink creates the topic. Zero takes the
	// broker's default, but at least three replicas if the cluster has the brokers.
	Partitions, Replicas int
	// Compression is "snappy" (the default), "none", "gzip", "lz4" or "zstd".
	Compression string
	// CommitsTopic takes the steps' markers. The default is _reel_commits.
	CommitsTopic string
}

var codecs = map[string]kgo.Opt{
	"snappy": kgo.WithCompressor(framedSnappy{}),
	"none":   kgo.ProducerBatchCompression(kgo.NoCompression()),
	"gzip":   kgo.ProducerBatchCompression(kgo.GzipCompression()),
	"lz4":    kgo.ProducerBatchCompression(kgo.Lz4Compression()),
	"zstd":   kgo.ProducerBatchCompression(kgo.ZstdCompression()),
}

// A Sink writes each step to the URL's topic in one transaction, together with
// the step's marker in the commits topic. It is a [reel.Sink], [reel.Describer],
// [reel.Resolver], [reel.MarkerKeeper] and [reel.Trier], and serves one pipeline
// at a time.
//
// A key goes to the partition that Java's producer would choose.
type Sink struct {
	client  *kafkaconn.Client
	layout  kafkaconn.Layout
	codec   kgo.Opt
	commits string // the topic of the markers

	mu sync.Mutex
	// producer is nil before Begin and after any unknown outcome: used again, its
	// client would initialise itself anew, and might fence a successor.
	producer *producer
	rules    kafkaconn.Limits
	topicID  string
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
	client, err := kafkaconn.Open(kafkaconn.Options(c))
	if err != nil {
		return nil, err
	}
	if client.Topic == "" || client.Topic == commits {
		client.Close()
		return nil, errors.New("the Kafka sink needs a topic of its own: write the URL as kafka://host:port/topic")
	}
	layout := kafkaconn.Layout{Partitions: o.Partitions, Replicas: o.Replicas, Config: kafkaconn.KeepAnyTime()}
	return &Sink{client: client, codec: codec, commits: commits, layout: layout}, nil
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
	name := s.client.Topic
	topics, err := s.client.Topics(ctx, name, s.commits)
	if err != nil {
		return reel.SinkInfo{}, err
	}
	for name, topic := range topics {
		if topic.ID != [16]byte{} && slices.Contains(source.Reads, topicID(topic)) {
			return reel.SinkInfo{}, reel.Permanentf("topic %s is also the source, so it would feed itself for ever: name another", name)
		}
	}
	info := reel.SinkInfo{Identity: "Kafka topic " + name}
	if size := topics[name].Size(); size == 0 {
		info.Setup = append(info.Setup, "create topic "+name)
	} else if s.layout.Partitions != 0 && s.layout.Partitions != size {
		info.Warnings = append(info.Warnings, fmt.Sprintf("partitions: %d has no effect, as topic %s exists and has %d", s.layout.Partitions, name, size))
	}
	if topics[s.commits].Size() == 0 {
		info.Setup = append(info.Setup, "create the compacted topic "+s.commits)
		return info, nil
	}
	if lack, err := s.client.Shortfall(ctx, s.commits, name); err != nil {
		return info, err
	} else if lack != nil {
		info.Setup = append(info.Setup, lack.String())
	}
	return info, s.checkCommitsTopic(ctx)
}

// Begin implements [reel.Resolver]. It creates the topics that are missing.
// Markers left for an earlier topic of the same name do not count.
func (s *Sink) Begin(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropProducer()
	topic, err := s.client.EnsureTopic(ctx, s.client.Topic, s.layout)
	if kafkaconn.IsAny(err, kerr.PolicyViolation, kerr.InvalidConfig) {
		// A managed service may cap retention. The rules then refuse what it would delete.
		topic, err = s.client.EnsureTopic(ctx, s.client.Topic, kafkaconn.Layout{Partitions: s.layout.Partitions, Replicas: s.layout.Replicas})
	}
	if err != nil {
		return reel.Mark{}, err
	}
	s.topicID = topicID(topic)
	if s.rules, err = s.loadRules(ctx); err != nil {
		return reel.Mark{}, err
	}
	log, err := s.openMarkerLog(ctx)
	if err != nil {
		return reel.Mark{}, err
	}
	if err := s.client.Reinforce(ctx, s.commits, s.client.Topic); err != nil {
		return reel.Mark{}, err
	}
	found, err := log.find(ctx, func(other marker) bool {
		return other.Pipeline == m.Pipeline && other.Topic == s.client.Topic && other.TopicID == s.topicID
	})
	if err != nil {
		return reel.Mark{}, err
	}
	id := transactionalID(m)
	p, err := s.client.Initialise(ctx, id, append(sizes(s.rules), s.codec, kgo.RecordPartitioner(partitioner{s.commits}))...)
	if err != nil {
		return reel.Mark{}, err
	}
	s.producer = &producer{Producer: p, id: id, arranger: newArranger(s.client.Topic, topic.Size())}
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
	if rejects := rejectsOf(&s.rules, b.Records); len(rejects) > 0 {
		return s.unlessRulesChanged(ctx, rejects)
	}
	began, timeout := time.Now(), s.producer.Timeout
	err := s.commit(ctx, b.Records, marker{b.Mark, s.client.Topic, s.topicID})
	if err == nil {
		return nil
	}
	s.dropProducer()
	err = s.client.Explain(ctx, fmt.Sprintf("write step %d to topic %s", b.Mark.Step, s.client.Topic), err)
	if kafkaconn.IsRefusedRecord(err) {
		return s.unlessRulesChanged(ctx, reel.Permanentf(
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
func (s *Sink) unlessRulesChanged(ctx context.Context, refusal error) error {
	now, err := s.loadRules(ctx)
	if err == nil && now == s.rules {
		return refusal
	}
	s.dropProducer()
	return cmp.Or(err, fmt.Errorf("the configuration of topic %s has changed", s.client.Topic))
}
