package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/reeltest"
)

var _ interface {
	reel.Source
	reel.Measurer
	reel.Seeker
	reel.Acknowledger
	reel.Sharer
} = (*Source)(nil)

func TestSourceConformance(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, start func(testing.TB) broker) {
		reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
			b := start(t)
			topic := b.topic(3)
			return reeltest.SourceFixture{
				Open: func() reel.Source { return b.source(topic, SourceOptions{}) },
				Append: func(ids ...int64) {
					var records []*kgo.Record
					for _, id := range ids {
						records = append(records, texts(topic, int32(id%3), fmt.Sprintf(`{"id":%d}`, id))...)
					}
					b.produce(records...)
				},
			}
		})
	})
}

// Two producers interleave transactions and abort some. Any range, read in steps
// of any size by one source, gives just the committed records in it.
func TestAnyRangeOfInterleavedTransactions(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		random, topic := rand.New(rand.NewPCG(1, 2)), b.topic(2)
		var committed []int64
		producers := []*kgo.Client{b.client(kgo.TransactionalID(topic + "a")), b.client(kgo.TransactionalID(topic + "b"))}
		for range 8 {
			var sent [2][]*kgo.Record
			for i, p := range producers {
				must(t, p.BeginTransaction())
				sent[i] = texts(topic, 0, slices.Repeat([]string{"x"}, 1+random.IntN(5))...)
				must(t, p.ProduceSync(t.Context(), sent[i]...).FirstErr())
			}
			for i, p := range producers {
				commit := random.IntN(2) == 0
				must(t, p.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
				for _, r := range sent[i] {
					if commit {
						committed = append(committed, r.Offset)
					}
				}
			}
		}
		s := b.source(topic, SourceOptions{})
		if got := readAll(t, s, nil, reel.Limits{}); len(got) != len(committed) {
			t.Fatalf("read %d records, want %d", len(got), len(committed))
		}
		bounds, err := s.Bounds(t.Context())
		must(t, err)
		end, _ := bounds[0].Until.Int()
		for range 200 {
			from := random.Int64N(end)
			until := from + random.Int64N(end-from+1)
			var got []int64
			for _, r := range readAll(t, s, span(topic+"/0", reel.IntPosition(from), reel.IntPosition(until)), reel.Limits{Records: 1 + random.IntN(6)}) {
				got = append(got, r.Offset)
			}
			if want := slices.DeleteFunc(slices.Clone(committed), func(o int64) bool { return o < from || o >= until }); !slices.Equal(got, want) {
				t.Fatalf("[%d, %d) gave offsets %v, want %v", from, until, got, want)
			}
		}
	})
}

func TestCompactedTail(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	topic := b.configured("cleanup.policy", "compact")
	for _, value := range []string{"a1", "b1", "b2", "c1"} {
		b.produce(&kgo.Record{Topic: topic, Key: []byte(value[:1]), Value: []byte(value)})
	}
	cluster.Compact()
	s := b.source(topic, SourceOptions{})
	wantValues(t, readAll(t, s, span(topic+"/0", "0", "2"), reel.Limits{}), "a1")
	wantValues(t, readAll(t, s, nil, reel.Limits{}), "a1 b2 c1")

	sendNothing(cluster, 4)
	got, err := s.Read(t.Context(), span(topic+"/0", "2", "4"), new(reel.Batch))
	if must(t, err); !slices.Equal(got, span(topic+"/0", "2", "4")) {
		t.Errorf("a tail that is gone gave %v", got)
	}
}

// sendNothing answers the next fetch with no records, from a log that ends at end.
func sendNothing(cluster *kfake.Cluster, end int64) {
	cluster.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		asked, response := r.(*kmsg.FetchRequest).Topics[0], r.ResponseKind().(*kmsg.FetchResponse)
		p := kmsg.NewFetchResponseTopicPartition()
		p.HighWatermark, p.LastStableOffset = end, end
		response.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return response, nil, true
	})
}

func TestEmptyResponseSkipsNothing(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	topic := b.topic(1)
	b.produce(texts(topic, 0, "a", "b")...)
	sendNothing(cluster, 2)
	wantValues(t, readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}), "a b")
}

func TestLeadersMoveAmongBrokers(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t, kfake.NumBrokers(3))
	b := broker{t, url, true}
	first, second := b.topic(6), b.topic(1)
	s := b.source(first, SourceOptions{Topics: []string{second, first}})
	for round := 1; round <= 3; round++ {
		for p := range int32(6) {
			b.produce(append(texts(first, p, "x"), texts(second, 0, "y")...)...)
		}
		if got := len(readAll(t, s, nil, reel.Limits{Records: 5})); got != 12*round {
			t.Fatalf("read %d records, want %d", got, 12*round)
		}
		cluster.ShufflePartitionLeaders()
	}
}

func TestGapsMakeFewEmptySteps(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	topic := b.topic(1)
	s, want, steps := b.source(topic, SourceOptions{}), span(topic+"/0", "0", ""), 0
	batch := new(reel.Batch)
	read := func() []reel.Range {
		batch.Reset(reel.Limits{Interval: 10 * time.Millisecond})
		got, err := s.Read(t.Context(), want, batch)
		must(t, err)
		advance(want, got)
		return got
	}
	for range 4 {
		b.transact(kgo.TryAbort, texts(topic, 0, "aborted")...)
		steps += len(read())
	}
	b.produce(texts(topic, 0, "kept")...)
	if got := read(); steps != 1 || len(got) != 1 || got[0].From != "2" || got[0].Until != "9" {
		t.Errorf("%d empty steps and then %v; want 1 and then [2, 9)", steps, got)
	}
	wantValues(t, batch.Records, "kept")
}

func TestBoundsWaitForAnOpenTransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		end := b.begin(topic, texts(topic, 0, "slow")...)
		b.produce(texts(topic, 0, "quick")...)
		s := b.source(topic, SourceOptions{})
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		if got, err := s.Bounds(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Bounds did not wait: %v, %v", got, err)
		}
		end(kgo.TryCommit)
		wantValues(t, readAll(t, s, nil, reel.Limits{}), "slow quick")
	})
}

func TestAddedPartition(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		s := b.source(topic, SourceOptions{Start: StartLatest()})
		_, err := s.Describe(t.Context())
		must(t, err)
		_, err = b.admin().CreatePartitions(t.Context(), 1, topic)
		must(t, err)
		if err := follow(t, s, span(topic+"/0", "0", "")); !errors.Is(err, reel.ErrPartitionsChanged) {
			t.Fatal(err)
		}
		b.produce(texts(topic, 1, "a", "b", "c")...)
		_, err = s.Describe(t.Context())
		must(t, err)
		wantValues(t, readAll(t, s, nil, reel.Limits{}), "a b c")
	})
}

func TestRecreatedTopic(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		b.produce(texts(topic, 0, "a")...)
		s := b.source(topic, SourceOptions{})
		before, err := s.Describe(t.Context())
		must(t, err)
		b.recreate(topic)
		b.produce(texts(topic, 0, "b", "c")...)
		for _, until := range []reel.Position{"2", ""} {
			_, err = s.Read(t.Context(), span(topic+"/0", "1", until), new(reel.Batch))
			if wantError(t, err, true, "recreated", "reel reset"); !errors.Is(err, reel.ErrChanged) {
				t.Errorf("%v is not ErrChanged", err)
			}
		}
		after, err := b.source(topic, SourceOptions{}).Describe(t.Context())
		if must(t, err); after.Identity == before.Identity {
			t.Errorf("the identity is still %s", after.Identity)
		}
	})
}

func TestMissingTopic(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.unusedTopic()
		_, err := b.source(topic, SourceOptions{}).Describe(t.Context())
		wantError(t, err, true, topic+" does not exist")
	})
}

func TestPositionsOutsideTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		b.produce(texts(topic, 0, strings.Split("abcdefghijklmno", "")...)...)
		var cut kadm.Offsets
		cut.AddOffset(topic, 0, 10, -1)
		_, err := b.admin().DeleteRecords(t.Context(), cut)
		must(t, err)
		s, p := b.source(topic, SourceOptions{}), topic+"/0"
		_, measured := s.Measure(t.Context(), span(p, "4", ""))
		for _, err := range []error{measured, follow(t, s, span(p, "4", ""))} {
			if wantError(t, err, true, "4-9 (6 in all)", "reel rewind --skip-lost"); !errors.Is(err, reel.ErrRecordsGone) {
				t.Errorf("%v is not ErrRecordsGone", err)
			}
		}
		wantError(t, follow(t, s, span(p, "16", "")), true, "beyond the log's end at 15")
		wantError(t, follow(t, s, span(p, "12", "20")), true, "beyond the log's end at 15")
		wantValues(t, readAll(t, s, nil, reel.Limits{}), "k l m n o")
	})
}

func TestTruncationUnderTheReader(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	topic := b.topic(1)
	b.produce(texts(topic, 0, "a", "b")...)
	s := b.source(topic, SourceOptions{})
	readAll(t, s, nil, reel.Limits{})
	cluster.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		asked, response := r.(*kmsg.FetchRequest).Topics[0], r.ResponseKind().(*kmsg.FetchResponse)
		p := kmsg.NewFetchResponseTopicPartition()
		p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = 0, 1
		response.Topics = []kmsg.FetchResponseTopic{{TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return response, nil, asked.Partitions[0].LastFetchedEpoch >= 0
	})
	wantError(t, follow(t, s, span(topic+"/0", "2", "")), true, "lost records")
}

func TestSeekPassesMarkersAndAbortedRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.configured("retention.ms", "-1")
		day := func(n int) time.Time { return time.Date(2020, 1, n, 0, 0, 0, 0, time.UTC) }
		for n, how := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
			b.transact(how, &kgo.Record{Topic: topic, Timestamp: day(n + 1), Value: []byte("x")})
		}
		_, err := b.source(topic, SourceOptions{}).Bounds(t.Context())
		must(t, err)
		for at, want := range map[time.Time]reel.Position{day(-30000): "0", day(2): "2", day(2).Add(time.Microsecond): "6"} {
			info, err := b.source(topic, SourceOptions{Start: StartAt(at)}).Describe(t.Context())
			if must(t, err); info.Start[topic+"/0"] != want {
				t.Errorf("%v starts at %v, want %s", at, info.Start, want)
			}
		}
	})
}

func TestOutageWhileFollowing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testenv.TCPProxy){"down": (*testenv.TCPProxy).Cut, "silent": (*testenv.TCPProxy).Silence} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, b broker) {
				topic, proxy := b.topic(1), testenv.Proxy(t, b.url)
				s, err := NewSource(through(proxy, topic), SourceOptions{})
				must(t, err)
				defer s.Close()
				_, err = s.Read(t.Context(), span(topic+"/0", "0", ""), new(reel.Batch))
				must(t, err)
				fault(proxy)
				wantError(t, follow(t, s, span(topic+"/0", "0", "")), false, "Kafka at ")
				proxy.Restore()
				b.produce(texts(topic, 0, "a")...)
				testenv.Eventually(t, "the broker", func() bool { _, err := s.Describe(t.Context()); return err == nil })
				wantValues(t, readAll(t, s, nil, reel.Limits{}), "a")
			})
		})
	}
}

// through keeps every connection on the proxy, and gives up on silence early.
func through(proxy *testenv.TCPProxy, topic string) Connection {
	return Connection{URL: proxy.URL + "/" + topic, Client: []kgo.Opt{
		kgo.RequestTimeoutOverhead(2 * time.Second),
		kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(proxy.URL, "kafka://"))
		}),
	}}
}

func TestCloseCommitsTheLatestAcknowledgement(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		admin := b.admin()
		testenv.Eventually(t, "the group's coordinator", func() bool { return admin.FindGroupCoordinators(t.Context(), topic).Ok() })
		s := b.source(topic, SourceOptions{Group: topic})
		for n := 12; n >= 7; n-- {
			s.Acknowledge(map[string]reel.Position{topic + "/0": reel.Position(strconv.Itoa(n))})
		}
		must(t, s.Close())
		offsets, err := admin.FetchOffsets(t.Context(), topic)
		if must(t, err); offsets[topic][0].At != 7 {
			t.Errorf("the group has %v, want offset 7", offsets)
		}
	})
}

func TestRecordsPassUntouched(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		for codec := range codecs {
			topic, now := b.topic(1), time.Now().UTC().Truncate(time.Millisecond)
			records := []reel.Record{
				{Key: nil, Value: []byte(strings.Repeat("\x00\xff", 500)), Headers: []reel.Header{{Key: "a", Value: []byte("1")}, {Key: "a"}, {Key: "", Value: []byte{}}}},
				{Key: []byte("tombstone"), Value: nil},
				{Key: []byte{}, Value: []byte{}, Headers: []reel.Header{{Key: "b", Value: []byte("2")}}},
			}
			for i := range records {
				records[i].Time, records[i].Partition, records[i].Offset = now, topic+"/0", int64(i)
			}
			sink, m := b.begun(topic, SinkOptions{Compression: codec})
			must(t, sink.Write(t.Context(), &reel.Batch{Mark: m, Records: records}))
			if got := readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}); !reflect.DeepEqual(got, records) {
				t.Errorf("%s: read %+v, want %+v", codec, got, records)
			}
		}
	})
}

func TestFullStepCrossesTheGapsThatFollow(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		b.transact(kgo.TryCommit, texts(topic, 0, "a", "b")...)
		b.transact(kgo.TryAbort, texts(topic, 0, "aborted")...)
		b.transact(kgo.TryCommit, texts(topic, 0, "c", "d")...)
		s := b.source(topic, SourceOptions{})
		bounds, err := s.Bounds(t.Context())
		must(t, err)
		for _, c := range []struct {
			from, until, reached reel.Position
			values               string
		}{
			{"0", bounds[0].Until, "5", "a b"},
			{"5", bounds[0].Until, "8", "c d"},
			{"0", "4", "4", "a b"},
		} {
			batch := new(reel.Batch)
			batch.Reset(reel.Limits{Records: 2})
			got, err := s.Read(t.Context(), span(topic+"/0", c.from, c.until), batch)
			if must(t, err); len(got) != 1 || got[0].Until != c.reached {
				t.Errorf("[%s, %s) gave %v, want it to reach %s", c.from, c.until, got, c.reached)
			}
			wantValues(t, batch.Records, c.values)
		}
	})
}

func TestRecordWithoutATimestampHasNoTime(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.configured("retention.ms", "-1")
		for _, milli := range []int64{-1, 0} {
			b.produce(&kgo.Record{Topic: topic, Timestamp: time.UnixMilli(milli)})
		}
		got := readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{})
		if len(got) != 2 || !got[0].Time.IsZero() || !got[1].Time.Equal(time.Unix(0, 0)) {
			t.Errorf("read %+v, want no time and then the first of 1970", got)
		}
	})
}
