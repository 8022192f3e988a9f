package series

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// A readRig is a topic that a test fills as other people's producers would.
type readRig struct {
	testing.TB
	*Topic
	url     string
	admin   *kadm.Client
	plain   *kgo.Client
	fetched readMeter
}

// readMeter counts the answers to fetch requests.
type readMeter struct{ requests, bytes atomic.Int64 }

func (m *readMeter) OnBrokerRead(_ kgo.BrokerMetadata, key int16, n int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		m.requests.Add(1)
		m.bytes.Add(int64(n))
	}
}

// take returns the counts since it was last called.
func (m *readMeter) take() (requests, bytes int64) { return m.requests.Swap(0), m.bytes.Swap(0) }

func readOnEachBroker(t *testing.T, test func(t *testing.T, broker string)) {
	t.Parallel()
	t.Run("kfake", func(t *testing.T) {
		broker, _ := testenv.FakeKafka(t)
		test(t, broker)
	})
	t.Run("kafka", func(t *testing.T) { test(t, testenv.Kafka(t)) })
}

// readRigOn makes no topic if partitions is 0.
func readRigOn(t testing.TB, broker string, partitions int, options ...kgo.Opt) *readRig {
	r := &readRig{TB: t, url: broker + "/" + testenv.Name(t)}
	var err error
	r.Topic, err = Open(Connection{URL: r.url, Client: append(options, kgo.WithHooks(&r.fetched))})
	r.ok(err)
	r.plain = r.producer(kgo.Dialer(nil))
	r.admin = kadm.NewClient(r.plain)
	t.Cleanup(func() {
		_, _ = r.admin.DeleteTopics(context.Background(), r.name, r.headLog().Topic, r.slotLog(appendSlot).Topic) // some were never made
		_ = r.Close()
	})
	if partitions > 0 {
		r.create(partitions)
	}
	return r
}

func (r *readRig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *readRig) create(partitions int) {
	_, err := r.admin.CreateTopic(r.Context(), int32(partitions), 1, map[string]*string{"retention.ms": new("-1")}, r.name)
	r.ok(err)
	r.awaitPartitions(partitions)
}

func (r *readRig) awaitPartitions(n int) {
	testenv.Eventually(r, "the partitions", func() bool {
		topics, err := r.client.Topics(r.Context(), r.name)
		r.ok(err)
		_, err = r.client.Ends(r.Context(), topics.Partitions())
		return err == nil && topics[r.name].Size() == n
	})
	r.plain = r.producer(kgo.Dialer(nil)) // the old one remembers how many there were
}

func (r *readRig) producer(options ...kgo.Opt) *kgo.Client {
	client, err := r.client.Another(append(options, kgo.DefaultProduceTopic(r.name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	r.ok(err)
	r.Cleanup(client.Close)
	return client
}

var seedStart = time.Date(2014, 11, 27, 0, 0, 0, 0, time.UTC)

func seedMinute(n int) time.Time { return seedStart.Add(time.Duration(n) * time.Minute) }

// seedRecords makes a record at each minute, with that minute as its value.
func seedRecords(partition int32, minutes ...int) (records []*kgo.Record) {
	for _, n := range minutes {
		records = append(records, &kgo.Record{Partition: partition, Timestamp: seedMinute(n), Value: []byte(strconv.Itoa(n))})
	}
	return records
}

func seedRange(from, until, step int) (numbers []int) {
	for n := from; n < until; n += step {
		numbers = append(numbers, n)
	}
	return numbers
}

func (r *readRig) put(partition int32, minutes ...int) {
	r.Helper()
	r.ok(r.plain.ProduceSync(r.Context(), seedRecords(partition, minutes...)...).FirstErr())
}

// begin leaves a transaction open.
func (r *readRig) begin(producer *kgo.Client, records []*kgo.Record) (end func(kgo.TransactionEndTry)) {
	r.ok(producer.BeginTransaction())
	r.ok(producer.ProduceSync(r.Context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) { r.ok(producer.EndTransaction(r.Context(), how)) }
}

// load backfills the minutes, in transactions of the given size.
func (r *readRig) load(size int, minutes ...int) {
	w, err := r.Backfill(r.Context(), BackfillOptions{Logger: readQuiet})
	r.ok(err)
	defer w.Close()
	for i, record := range seedRecords(0, minutes...) {
		r.ok(w.AppendAsync(r.Context(), reel.Record{Time: record.Timestamp, Value: record.Value}, func(error) {}))
		if (i+1)%size == 0 {
			r.ok(w.Flush(r.Context()))
		}
	}
	_, err = w.Finish(r.Context())
	r.ok(err)
}

var readQuiet = slog.New(slog.DiscardHandler)

func (r *readRig) values(q Query) (values []string, _ error) {
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	q.Logger = readQuiet
	for record, err := range r.Read(ctx, q) {
		if err != nil {
			return values, err
		}
		values = append(values, string(record.Value))
	}
	return values, nil
}

func (r *readRig) gives(q Query, want ...int) {
	r.Helper()
	got, err := r.values(q)
	if r.ok(err); fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("from %v to %v, last %d: got %v, want %v", q.From, q.To, q.Last, got, want)
	}
}

// The events of a readFollower besides its values.
const readCaughtUp, readEnded = "caught up", "ended"

// A readFollower hands over what it sees, one event at a time.
type readFollower struct {
	testing.TB
	events chan string
}

func (r *readRig) follow(q Query) *readFollower {
	f := &readFollower{r.TB, make(chan string)}
	ctx, done := r.Context(), make(chan struct{})
	r.Cleanup(func() { <-done })
	send := func(event string) {
		select {
		case f.events <- event:
		case <-ctx.Done():
		}
	}
	q.Follow, q.Logger, q.CaughtUp = true, cmp.Or(q.Logger, readQuiet), func() { send(readCaughtUp) }
	go func() {
		defer close(done)
		for record, err := range r.Read(ctx, q) {
			if err != nil {
				send(err.Error())
			} else {
				send(string(record.Value))
			}
		}
		send(readEnded)
	}()
	return f
}

func (f *readFollower) next() string {
	f.Helper()
	select {
	case event := <-f.events:
		return event
	case <-time.After(time.Minute):
		f.Fatal("the follower has seen nothing for a minute")
		return ""
	}
}

func (f *readFollower) sees(events ...any) {
	f.Helper()
	for _, want := range events {
		if got := f.next(); got != fmt.Sprint(want) {
			f.Fatalf("the follower saw %q, want %v of %v", got, want, events)
		}
	}
}

// A readLog lets a test wait for a line of the log.
type readLog chan string

func (l readLog) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func readLogger(t testing.TB) (_ *slog.Logger, await func(text string)) {
	lines := make(readLog, 100)
	return slog.New(slog.NewTextHandler(lines, nil)), func(text string) {
		testenv.Eventually(t, "the log to say "+text, func() bool { return len(lines) > 0 && strings.Contains(<-lines, text) })
	}
}
