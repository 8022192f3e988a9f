package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// A broker is a cluster under test, with a client that is not reel's.
type broker struct {
	testing.TB
	url  string
	fake bool
}

func realBroker(t testing.TB) broker { return broker{t, testenv.Kafka(t), false} }

func fakeBroker(t testing.TB) broker {
	url, _ := testenv.FakeKafka(t)
	return broker{t, url, true}
}

func eachKind(t *testing.T, test func(*testing.T, func(testing.TB) broker)) {
	t.Run("fake", func(t *testing.T) { test(t, fakeBroker) })
	t.Run("real", func(t *testing.T) { testenv.Kafka(t); test(t, realBroker) })
}

func onBoth(t *testing.T, test func(*testing.T, broker)) {
	t.Parallel()
	eachKind(t, func(t *testing.T, start func(testing.TB) broker) { test(t, start(t)) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, permanent bool, parts ...string) {
	t.Helper()
	if err == nil || reel.IsPermanent(err) != permanent {
		t.Fatalf("got error %v, want one with permanent = %v", err, permanent)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func (b broker) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.TrimPrefix(b.url, "kafka://")), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics())...)
	must(b, err)
	b.Cleanup(client.Close)
	return client
}

func (b broker) admin() *kadm.Client { return kadm.NewClient(b.client()) }

func (b broker) topic(partitions int) string { return testenv.Topic(b.TB, b.url, partitions) }

// configured makes a topic of one partition with settings given as key, value, ….
func (b broker) configured(settings ...string) string {
	name, config := b.unusedTopic(), map[string]*string{}
	for i := 0; i < len(settings); i += 2 {
		config[settings[i]] = &settings[i+1]
	}
	_, err := b.admin().CreateTopic(b.Context(), 1, 1, config, name)
	must(b, err)
	testenv.Eventually(b, "topic "+name, func() bool {
		ends, err := b.admin().ListEndOffsets(b.Context(), name) // a new client, as one remembers that a topic is unknown
		return err == nil && ends.Error() == nil && len(ends[name]) == 1
	})
	return name
}

func (b broker) unusedTopic() string {
	name, admin := testenv.Name(b.TB), b.admin()
	b.Cleanup(func() { _, _ = admin.DeleteTopic(context.Background(), name) })
	return name
}

func (b broker) recreate(topic string) {
	admin := b.admin()
	_, err := admin.DeleteTopic(b.Context(), topic)
	must(b, err)
	var created kadm.CreateTopicResponse
	testenv.Eventually(b, "the topic's creation", func() bool {
		created, err = admin.CreateTopic(b.Context(), 1, 1, nil, topic)
		return err == nil
	})
	// The controller answers first. Until the broker follows, it serves the old topic.
	testenv.Eventually(b, "the broker to know the new topic", func() bool {
		topics, err := b.admin().ListTopics(b.Context(), topic) // a new client, which has no cache
		return err == nil && topics[topic].ID == created.ID
	})
}

func texts(topic string, partition int32, values ...string) (records []*kgo.Record) {
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	return records
}

func (b broker) produce(records ...*kgo.Record) {
	b.Helper()
	must(b, b.client().ProduceSync(b.Context(), records...).FirstErr())
}

// begin writes the records in a transaction, and leaves it open until end.
func (b broker) begin(id string, records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	b.Helper()
	client := b.client(kgo.TransactionalID(id))
	must(b, client.BeginTransaction())
	must(b, client.ProduceSync(b.Context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) { must(b, client.EndTransaction(b.Context(), how)) }
}

func (b broker) transact(how kgo.TransactionEndTry, records ...*kgo.Record) {
	b.begin(rand.Text(), records...)(how)
}

func (b broker) source(topic string, o SourceOptions) *Source {
	s, err := NewSource(Connection{URL: b.url + "/" + topic}, o)
	must(b, err)
	b.Cleanup(func() { must(b, s.Close()) })
	return s
}

func (b broker) sink(topic string, o SinkOptions) *Sink {
	s, err := NewSink(Connection{URL: b.url + "/" + topic}, o)
	must(b, err)
	b.Cleanup(func() { must(b, s.Close()) })
	return s
}

// begun returns a sink in the first epoch of a new pipeline, and its first step's mark.
func (b broker) begun(topic string, o SinkOptions) (*Sink, reel.Mark) {
	s, m := b.sink(topic, o), reel.Mark{Pipeline: "test", ID: fmt.Sprintf("%x", rand.Text()[:16]), Epoch: 1}
	_, err := s.Begin(b.Context(), m)
	must(b, err)
	m.Step, m.Detail = 1, "{}"
	return s, m
}

func span(partition string, from, until reel.Position) []reel.Range {
	return []reel.Range{{Partition: partition, From: from, Until: until}}
}

// readAll reads closed ranges, or else all that the source holds, in steps.
func readAll(t testing.TB, s *Source, want []reel.Range, limits reel.Limits) (records []reel.Record) {
	t.Helper()
	if want == nil {
		var err error
		want, err = s.Bounds(t.Context())
		must(t, err)
	}
	for {
		b := new(reel.Batch)
		b.Reset(limits)
		got, err := s.Read(t.Context(), want, b)
		must(t, err)
		if len(got) == 0 {
			return records
		}
		records = append(records, b.Records...)
		advance(want, got)
	}
}

func advance(want, got []reel.Range) {
	for _, g := range got {
		for i := range want {
			if want[i].Partition == g.Partition {
				want[i].From = g.Until
			}
		}
	}
}

func wantValues(t testing.TB, records []reel.Record, want string) {
	t.Helper()
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	if got := strings.Join(values, " "); got != want {
		t.Errorf("read %q, want %q", got, want)
	}
}

// follow reads from want until that fails.
func follow(t testing.TB, s *Source, want []reel.Range) (err error) {
	testenv.Eventually(t, "an error from Read", func() bool {
		var got []reel.Range
		got, err = s.Read(t.Context(), want, new(reel.Batch))
		advance(want, got)
		return err != nil
	})
	return err
}
