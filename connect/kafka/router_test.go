package kafka

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/test/testenv"
)

// prefix returns a start for the names of topics that are deleted with the test.
func (b broker) prefix() string {
	prefix, admin := testenv.Name(b.TB)+"-", b.admin()
	b.Cleanup(func() {
		topics, err := admin.ListTopics(context.Background())
		must(b, err)
		var ours []string
		for name := range topics {
			if strings.HasPrefix(name, prefix) {
				ours = append(ours, name)
			}
		}
		_, _ = admin.DeleteTopics(context.Background(), ours...)
	})
	return prefix
}

func named(tables ...string) (records []reel.Record) {
	for i, table := range tables {
		records = append(records, row(reel.Schema{Table: table}.Shared(), i))
	}
	return records
}

func TestPatternWritesManyTopicsInOneTransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		prefix := b.prefix()
		s, m := b.begun(prefix+"{schema}.{table}", SinkOptions{Partitions: 2})
		first := m
		write(t, s, &m, row(typed("a"), 1), row(typed("b"), 2), row(typed("a"), 1))
		inA, inB := b.consume(prefix+"shop.a", 2), b.consume(prefix+"shop.b", 1)
		if len(inA) != 2 || string(inB[0].Value) != `{"id":2}` || inA[0].ProducerID != inB[0].ProducerID || inA[0].ProducerEpoch != inB[0].ProducerEpoch {
			t.Errorf("the topics hold %+v and %+v", inA[0], inB[0])
		}
		if got := b.all(prefix + "shop.b")[0].Schema; got != typed("b") {
			t.Errorf("the schema is %+v", got)
		}
		next := b.sink(prefix+"{schema}.{table}", SinkOptions{})
		info, err := next.Describe(t.Context(), reel.SourceInfo{Schemas: []*reel.Schema{typed("a"), typed("c")}})
		if must(t, err); info.Identity != "Kafka topic "+prefix+"{schema}.{table}" || fmt.Sprint(info.Setup) != "[create topic "+prefix+"shop.c]" {
			t.Errorf("Describe gives %+v", info)
		}
		m.Epoch++
		if newest, err := next.Begin(t.Context(), m); err != nil || newest != first {
			t.Errorf("Begin gives %v, %v; want %v", newest, err, first)
		}
	})
}

func TestHundredNewTopicsTakeFewRequests(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	s, m := b.begun("shop.{table}", SinkOptions{})
	var requests atomic.Int64
	for _, key := range []kmsg.Key{kmsg.CreateTopics, kmsg.DescribeConfigs, kmsg.Metadata} {
		cluster.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			requests.Add(1)
			return nil, nil, false
		})
	}
	var tables []string
	for i := range 100 {
		tables = append(tables, fmt.Sprint("t", i))
	}
	if write(t, s, &m, named(tables...)...); requests.Load() > 25 {
		t.Errorf("it took %d requests", requests.Load())
	}
	wantValues(t, b.all("shop.t99"), `{"id":99}`)
}

func TestNamesThatCannotBeTopics(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		p := b.prefix()
		other, n := b.begun(p+"taken_name", SinkOptions{CommitsTopic: p + "theirs"})
		write(t, other, &n, row(nil, 1))
		source, err := b.source(p+"taken_name", SourceOptions{}).Describe(t.Context())
		must(t, err)
		_, err = b.admin().CreateTopic(t.Context(), 3, 1, map[string]*string{"cleanup.policy": new("compact")}, p+"ticks-state")
		must(t, err)
		b.produce(&kgo.Record{Topic: p + "ticks-state", Partition: 1, Key: []byte("backfill"), Value: []byte(`{"reel_series":1}`)})

		s := b.sink("{table}", SinkOptions{CommitsTopic: p + "ours"})
		_, err = s.Describe(t.Context(), source)
		must(t, err)
		m := n
		m.Epoch++
		_, err = s.Begin(t.Context(), m)
		must(t, err)
		const own = "reel's or Kafka's own"
		records, causes := named(p+"a.b"), map[int]string{}
		for name, cause := range map[string]string{
			"": "names no table", "a b": "not a topic's name", "..": "not a topic's name", strings.Repeat("x", 250): "not a topic's name",
			p + "a_b": "collides", p + "taken.name": "the cluster refuses", p + "taken_name": "the pipeline reads",
			"_reel_commits": own, "_reel.commits": own, "__consumer_offsets": own, p + "ours": own, p + "theirs": own, p + "ticks-state": own, p + "ticks-head": own,
		} {
			causes[len(records)], records = cause, append(records, named(name)...)
		}
		wantRejects(t, s, m, records, causes)
		if topics, err := s.client.Topics(t.Context(), p+"a.b"); err != nil || len(topics) > 0 {
			t.Errorf("a rejected step has left %v, %v", topics, err)
		}
		write(t, s, &m, records[0])
		wantRejects(t, s, m, named(p+"a_b"), map[int]string{0: "the cluster refuses"})
	})
}

func TestLimitOfTopicsCountsEarlierEpochs(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	s, m := b.begun("{table}", SinkOptions{})
	write(t, s, &m, named("a")...)
	m.Epoch++
	_, err := s.Begin(t.Context(), m)
	must(t, err)
	var tables []string
	for i := range limit.Tables {
		tables = append(tables, fmt.Sprint("t", i))
	}
	wantRejects(t, s, m, named(append(tables, "a")...), map[int]string{limit.Tables - 1: "one more than the limit"})
}

func TestEachTopicJudgesItsRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		small, large, compacted := b.configured("max.message.bytes", "2000"), b.configured("max.message.bytes", "3000000"), b.configured("cleanup.policy", "compact")
		s, m := b.begun("{table}", SinkOptions{})
		records := named(small, large, compacted, small)
		records[0].Value, records[1].Value, records[2].Key, records[3].Key = noise(3000), noise(2<<20), nil, nil
		wantRejects(t, s, m, records, map[int]string{0: "limit of topic " + small, 2: "no key"})
		wantError(t, s.Write(t.Context(), &reel.Batch{Mark: m, Records: records[1:2]}), false, "new connection")
		m.Epoch++
		_, err := s.Begin(t.Context(), m)
		must(t, err)
		write(t, s, &m, records[1], records[3])
		if got := b.all(large); len(got) != 1 || len(got[0].Value) != 2<<20 {
			t.Errorf("the large record became %d", len(got))
		}
	})
}

func TestDeletedTopicOfAPatternEndsItsMarkers(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		prefix := b.prefix()
		s, m := b.begun(prefix+"{table}", SinkOptions{})
		write(t, s, &m, named("a", "b")...)
		b.recreate(prefix + "b")
		begin := func() int64 {
			m.Epoch++
			newest, err := s.Begin(t.Context(), m)
			must(t, err)
			return newest.Step
		}
		if step := begin(); step != 0 {
			t.Errorf("step %d still counts", step)
		}
		if write(t, s, &m, named("b")...); begin() != 2 {
			t.Error("a step after the deletion does not count")
		}
	})
}

func TestPlaceholdersAreForSinksAlone(t *testing.T) {
	if _, err := NewSource(Connection{URL: "kafka://127.0.0.1:1/shop.{table}"}, SourceOptions{}); err == nil {
		t.Error("a source takes a pattern")
	}
	for _, pattern := range []string{"shop.{tabel}", "a b{table}"} {
		if _, err := NewSink(Connection{URL: "kafka://127.0.0.1:1/" + pattern}, SinkOptions{}); err == nil {
			t.Errorf("a sink takes %s", pattern)
		}
	}
}
