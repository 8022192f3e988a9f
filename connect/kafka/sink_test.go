package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/reeltest"
)

func TestSinkConformance(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, start func(testing.TB) broker) {
		reeltest.Sink(t, func(t *testing.T) reeltest.SinkFixture {
			b := start(t)
			topic := b.topic(3)
			return reeltest.SinkFixture{
				Open: func() reel.Sink { return b.sink(topic, SinkOptions{}) },
				IDs: func() (ids []int64) {
					for _, r := range readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}) {
						var row struct{ ID int64 }
						must(t, json.Unmarshal(r.Value, &row))
						ids = append(ids, row.ID)
					}
					return ids
				},
				Unstorable:  &reel.Record{Value: noise(2 << 20)},
				CannotFence: b.fake,
			}
		})
	})
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func step(m reel.Mark, values ...string) *reel.Batch {
	b := &reel.Batch{Mark: m}
	for _, value := range values {
		b.Add(reel.Record{Value: []byte(value)})
	}
	return b
}

func TestSlowStepNamesItsSize(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		sink, m := b.begun(b.topic(1), SinkOptions{})
		sink.producer.Timeout = time.Nanosecond
		wantError(t, sink.Write(t.Context(), step(m, "one")), false, "within 1ns", "lower step.bytes")
	})
}

func TestMarkerFormat(t *testing.T) {
	r := new(trail).advance(defaultCommitsTopic, marker{reel.Mark{Pipeline: "p", ID: "ab", Step: 3, Epoch: 2, Detail: `{"a":1}`}, "t", "id"})[0]
	const want = `reel-ab-2 {"pipeline":"p","id":"ab","step":3,"epoch":2,"detail":"{\"a\":1}","topic":"t","topic_id":"id"}`
	if got := fmt.Sprintf("%s %s", r.Key, r.Value); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A worker dies with its marker written and its transaction open.
func TestOpenTransactionHoldsNobodyUp(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, otherTopic := b.topic(1), b.topic(1)
		dead, first := b.begun(topic, SinkOptions{})
		must(t, dead.Write(t.Context(), step(first, "one")))
		second := first
		second.Step++
		markers := new(trail).advance(defaultCommitsTopic, marker{second, topic, dead.topicID})
		b.begin(transactionalID(second), append(texts(topic, 0, "two"), markers...)...)

		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // below the transaction's timeout
		defer cancel()
		other, m := b.begun(otherTopic, SinkOptions{})
		must(t, other.Write(ctx, step(m)))
		if got, err := other.Resolve(ctx, m); err != nil || got != m {
			t.Errorf("another pipeline resolved to %v, %v", got, err)
		}
		successor := b.sink(topic, SinkOptions{})
		if got, err := successor.Begin(ctx, reel.Mark{Pipeline: first.Pipeline, ID: first.ID, Epoch: 2}); err != nil || got != first {
			t.Errorf("Begin gave %v, %v; want %v", got, err, first)
		}
		if got, err := successor.Resolve(ctx, second); err != nil || got != (reel.Mark{}) {
			t.Errorf("the open step resolved to %v, %v", got, err)
		}
		wantValues(t, readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}), "one")
	})
}

func TestFencedWriterStaysFenced(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic := b.topic(1)
	stale, m := b.begun(topic, SinkOptions{})
	must(t, stale.Write(t.Context(), step(m, "one")))
	m.Step++
	_, err := b.sink(topic, SinkOptions{}).Resolve(t.Context(), m)
	must(t, err)
	for range 3 {
		wantError(t, stale.Write(t.Context(), step(m, "two")), false)
	}
	wantValues(t, readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}), "one")
}

// Wherever the connection is cut, Resolve agrees with what readers see.
func TestResolveAfterLostAnswers(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic := b.topic(1)
	direct, m := b.begun(topic, SinkOptions{})
	var want []string
	for budget, written := 0, false; !written; budget += 60 {
		proxy := testenv.Proxy(t, b.url)
		s, err := NewSink(through(proxy, topic), SinkOptions{})
		must(t, err)
		m.Epoch++
		_, err = s.Begin(t.Context(), m)
		must(t, err)
		must(t, s.Write(t.Context(), step(m, "warm")))
		want = append(want, "warm")
		m.Step++
		proxy.CutAfter(budget)
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		written = s.Write(ctx, step(m, strconv.Itoa(budget))) == nil
		cancel()
		got, err := direct.Resolve(t.Context(), m)
		if must(t, err); got == m {
			want = append(want, strconv.Itoa(budget))
		}
		m.Step++
		must(t, s.Close())
	}
	wantValues(t, readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}), strings.Join(want, " "))
}

func TestSinkCreatesItsTopicAndForgetsADeletedOne(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.unusedTopic()
		s, m := b.begun(topic, SinkOptions{Partitions: 5, Replicas: 1})
		must(t, s.Write(t.Context(), step(m, "a")))
		bounds, err := b.source(topic, SourceOptions{}).Bounds(t.Context())
		if must(t, err); len(bounds) != 5 {
			t.Errorf("the topic has %d partitions, want 5", len(bounds))
		}
		b.recreate(topic)
		testenv.Eventually(t, "the old topic's markers to stop counting", func() bool {
			m.Epoch++
			newest, err := s.Begin(t.Context(), m)
			return err == nil && newest == reel.Mark{}
		})
		_, err = b.sink(b.unusedTopic(), SinkOptions{Replicas: 9}).Begin(t.Context(), m)
		wantError(t, err, true, "INVALID_REPLICATION_FACTOR")
	})
}

func TestMarkerTopicMustBeCompacted(t *testing.T) {
	b := fakeBroker(t)
	_, err := b.admin().CreateTopic(t.Context(), 1, 1, nil, defaultCommitsTopic)
	must(t, err)
	_, err = b.sink("out", SinkOptions{}).Describe(t.Context(), reel.SourceInfo{})
	wantError(t, err, true, "cleanup.policy=compact")
}

func TestSizeLimit(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		for _, limit := range []int{20_000, 3 << 20} {
			topic := b.configured("max.message.bytes", strconv.Itoa(limit))
			s, m := b.begun(topic, SinkOptions{})
			data := noise(limit)
			fits := limit - (wireSize(&reel.Record{Value: data}, new(shape)) - limit)
			batch := step(m, string(data[:fits]), string(data[:fits+1]), "small")
			var rejects reel.Rejects
			if err := s.Write(t.Context(), batch); !errors.As(err, &rejects) || len(rejects) != 1 || rejects[0].Index != 1 {
				t.Fatalf("got %v, want a reject of record 1", err)
			}
			wantError(t, rejects, true, strconv.Itoa(limit+1), strconv.Itoa(limit))
			must(t, s.Write(t.Context(), step(m, string(data[:fits]), string(data[:fits/2]), string(data[:fits/2+99]), "small")))
			if got := readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}); len(got) != 4 {
				t.Errorf("read %d records, want 4", len(got))
			}
		}
	})
}

func TestLimitLoweredWhileRunning(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic := b.topic(1)
	s, m := b.begun(topic, SinkOptions{})
	_, err := b.admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("2000")}}, topic)
	must(t, err)
	testenv.Eventually(t, "a reject under the new limit", func() bool {
		m.Step++
		err := s.Write(t.Context(), step(m, string(noise(5000))))
		if err != nil && !reel.IsPermanent(err) {
			_, err = s.Resolve(t.Context(), m)
			must(t, err)
			m.Epoch++
			_, err = s.Begin(t.Context(), m)
		}
		if errors.As(err, new(reel.Rejects)) {
			return true
		}
		must(t, err)
		return false
	})
}

func TestRecordsThatTheTopicRefuses(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	s, m := b.begun(b.configured("cleanup.policy", "compact", "message.timestamp.after.max.ms", "3600000"), SinkOptions{})
	key := []byte("k")
	for want, r := range map[string]reel.Record{
		"before 1970":      {Key: key, Time: time.UnixMilli(-1)},
		"after April 2262": {Key: key, Time: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)},
		"1h0m0s ahead":     {Key: key, Time: time.Now().Add(2 * time.Hour)},
		"no key":           {},
	} {
		err := s.Write(t.Context(), &reel.Batch{Mark: m, Records: []reel.Record{r}})
		if wantError(t, err, true, want); !errors.As(err, new(reel.Rejects)) {
			t.Errorf("%v is no reject", err)
		}
	}
	must(t, s.Write(t.Context(), &reel.Batch{Mark: m, Records: []reel.Record{{Key: key, Time: time.Unix(0, 0)}}}))
}

func aged(m reel.Mark, days int) *reel.Batch {
	return &reel.Batch{Mark: m, Records: []reel.Record{{Value: []byte("old"), Time: time.Now().AddDate(0, 0, -days)}}}
}

func TestCreatedTopicKeepsOldRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.unusedTopic()
		s, m := b.begun(topic, SinkOptions{})
		must(t, s.Write(t.Context(), aged(m, 3000)))
		config, err := s.client.Config(t.Context(), topic)
		if must(t, err); config["retention.ms"] != "-1" || config.StampsRecords() {
			t.Errorf("the topic has retention.ms=%s and %s", config["retention.ms"], config["message.timestamp.type"])
		}
	})
}

func TestRecordsThatRetentionWouldDeleteAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		s, m := b.begun(topic, SinkOptions{})
		must(t, s.Write(t.Context(), aged(m, 6)))
		m.Step++
		wantError(t, s.Write(t.Context(), aged(m, 8)), true, "older than the retention", "--topic "+topic+" --add-config retention.ms=-1")
		wantValues(t, readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}), "old")

		_, err := b.admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, topic)
		must(t, err)
		testenv.Eventually(t, "the new retention", func() bool { return s.Try(t.Context(), aged(m, 8)) == nil })
		s, m = b.begun(topic, SinkOptions{})
		must(t, s.Write(t.Context(), aged(m, 8)))
	})
}

func TestClusterThatCapsRetentionStillGetsItsTopic(t *testing.T) {
	url, cluster := testenv.FakeKafka(t)
	cluster.ControlKey(int16(kmsg.CreateTopics), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		asked, response := r.(*kmsg.CreateTopicsRequest).Topics[0], r.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: asked.Topic, ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, slices.ContainsFunc(asked.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == "retention.ms" })
	})
	s, m := broker{t, url, true}.begun("out", SinkOptions{})
	wantError(t, s.Write(t.Context(), aged(m, 8)), true, "older than the retention")
	must(t, s.Write(t.Context(), aged(m, 1)))
}

func TestTryWritesAndCreatesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		missing, compacted, commits := b.unusedTopic(), b.configured("cleanup.policy", "compact"), b.unusedTopic()
		sample := aged(reel.Mark{}, 3000)
		sample.Add(reel.Record{Key: []byte("k"), Value: noise(2 << 20)})
		for topic, want := range map[string][]int{missing: {1}, compacted: {0, 1}} {
			s := b.sink(topic, SinkOptions{CommitsTopic: commits})
			rejects, _ := errors.AsType[reel.Rejects](s.Try(t.Context(), sample))
			if !slices.EqualFunc(rejects, want, func(r reel.Reject, index int) bool { return r.Index == index }) {
				t.Errorf("Try rejects %v, want records %v", []reel.Reject(rejects), want)
			}
			if topics, err := s.client.Topics(t.Context(), missing, commits); err != nil || len(topics) > 0 {
				t.Errorf("after Try there are %v, %v", topics, err)
			}
		}
		wantValues(t, readAll(t, b.source(compacted, SourceOptions{}), nil, reel.Limits{}), "")
	})
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic := b.topic(6)
	s, m := b.begun(topic, SinkOptions{})
	batch, lines := &reel.Batch{Mark: m}, new(bytes.Buffer)
	for i := range 20 {
		key := strings.Repeat("é", i%4) + strconv.Itoa(i*i*i)
		batch.Add(reel.Record{Key: []byte(key), Value: []byte("reel")})
		fmt.Fprintf(lines, "%s\tjava\n", key)
	}
	must(t, s.Write(t.Context(), batch))
	java := exec.CommandContext(t.Context(), "kafka-console-producer", "--bootstrap-server", strings.TrimPrefix(b.url, "kafka://"),
		"--topic", topic, "--property", "parse.key=true")
	java.Stdin = lines
	if out, err := java.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	records, places := readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}), map[string]bool{}
	for _, r := range records {
		places[string(r.Key)+" in "+r.Partition] = true
	}
	if len(records) != 40 || len(places) != 20 {
		t.Errorf("%d records lie at %v; want 40, and one partition for each key", len(records), places)
	}
}

func TestTopicCannotFeedItself(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		source, err := b.source(topic, SourceOptions{}).Describe(t.Context())
		must(t, err)
		_, err = b.sink(topic, SinkOptions{}).Describe(t.Context(), source)
		wantError(t, err, true, "also the source")
	})
}
