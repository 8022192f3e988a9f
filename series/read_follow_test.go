package series

import (
	"context"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestFollowHasNoSeam(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		const stored, total = 1000, 1300
		r := readRigOn(t, broker, 1)
		r.put(0, seedRange(0, stored, 1)...)
		f, signals := r.follow(Query{}), 0
		// The follower is held at each record, while more are written.
		for seen, written := 0, stored; seen < total || signals == 0; {
			switch event := f.next(); {
			case event == readCaughtUp && seen >= stored && signals == 0:
				signals++
			case event != strconv.Itoa(seen):
				t.Fatalf("saw %q after %d records and %d signals", event, seen, signals)
			default:
				if seen++; (seen%5 == 0 || seen == written) && written < total {
					r.put(0, written)
					written++
				}
			}
		}
	})
}

func TestFollowPastQuietPartitions(t *testing.T) {
	test := func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 3)
		r.put(0, 0)
		r.put(1, seedRange(1, 21, 1)...)
		f := r.follow(Query{Last: 20})
		for n := 1; n <= 20; n++ {
			f.sees(n)
		}
		f.sees(readCaughtUp)
		r.put(1, 21)
		f.sees(21)
		r.put(2, 5)
		f.sees(5)
	}
	readOnEachBroker(t, test)
	t.Run("three brokers", func(t *testing.T) {
		broker, _ := testenv.FakeKafka(t, kfake.NumBrokers(3))
		test(t, broker)
	})
}

func TestFollowNewTopicAndPartitions(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 0)
		log, await := readLogger(t)
		f := r.follow(Query{From: seedMinute(2), Logger: log})
		await("waiting for the topic")
		r.create(1)
		f.sees(readCaughtUp)
		r.put(0, 1, 2)
		f.sees(2)
		_, err := r.admin.UpdatePartitions(t.Context(), 2, r.name)
		r.ok(err)
		r.awaitPartitions(2)
		r.put(1, 3, 4)
		f.sees(3, 4)
		_, err = r.admin.DeleteTopic(t.Context(), r.name)
		r.ok(err)
		if event := f.next(); !strings.Contains(event, "deleted or recreated") {
			t.Errorf("after the topic was deleted, the follower saw %q", event)
		}
	})
}

func TestFollowEndsPastTo(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 2)
		f := r.follow(Query{To: seedMinute(10), Slack: 5 * time.Minute})
		f.sees(readCaughtUp)
		r.put(0, 8, 14, 9)
		f.sees(8, 9)
		r.put(0, 15)
		f.sees(readEnded)

		r = readRigOn(t, broker, 1)
		f = r.follow(Query{To: seedMinute(10)})
		f.sees(readCaughtUp)
		r.load(10, 8, 9, 10)
		f.sees(8, 9, readEnded)
	})
}

func TestFollowWaitsOutAnOutage(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		proxy := testenv.Proxy(t, broker)
		r := readRigOn(t, broker, 1, kgo.RequestTimeoutOverhead(time.Second), kgo.RetryTimeout(100*time.Millisecond),
			kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(proxy.URL, "kafka://"))
			}))
		r.put(0, 1)
		log, await := readLogger(t)
		f := r.follow(Query{Logger: log})
		f.sees(1, readCaughtUp)
		proxy.Cut()
		await("trying again")
		r.put(0, 2, 3)
		if _, err := r.values(Query{}); err == nil {
			t.Error("a read that does not follow gave no error")
		}
		proxy.Restore()
		f.sees(2, 3)
	})
}

func TestFollowEndsWhenTheTopicIsClosed(t *testing.T) {
	t.Parallel()
	broker, _ := testenv.FakeKafka(t)
	r := readRigOn(t, broker, 1)
	f := r.follow(Query{})
	f.sees(readCaughtUp)
	r.ok(r.Close())
	if event := f.next(); !strings.Contains(event, "closed") {
		t.Errorf("the follower saw %q", event)
	}
}

func TestFollowIsNotCaughtUpWhileAFeedIsParked(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 0)
		r.load(10, 1, 2)
		feed, err := r.Record(t.Context(), RecordOptions{Logger: readQuiet})
		r.ok(err)
		defer feed.Close()
		send := func(minutes ...int) {
			for _, record := range seedRecords(0, minutes...) {
				r.ok(feed.Append(t.Context(), reel.Record{Time: record.Timestamp, Value: record.Value}))
			}
		}
		send(4, 5, 6, 7)
		log, await := readLogger(t)
		f := r.follow(Query{Logger: log})
		f.sees(1, 2)
		await("parked")
		r.load(10, 1, 2, 3, 4, 5)
		f.sees(3, 4, 5, 6, 7, readCaughtUp)
		send(8)
		f.sees(8)
	})
}

func TestFollowIsNotCaughtUpBeforeAFeedStarts(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 0)
		feed, err := r.Record(t.Context(), RecordOptions{Logger: readQuiet})
		r.ok(err)
		defer feed.Close()
		log, await := readLogger(t)
		f := r.follow(Query{Logger: log})
		await("first record")
		r.ok(feed.Append(t.Context(), reel.Record{Time: seedMinute(2), Value: []byte("2")}))
		r.ok(feed.Append(t.Context(), reel.Record{Time: seedMinute(3), Value: []byte("3")}))
		await("parked")
		r.load(10, 1, 2)
		f.sees(1, 2, 3, readCaughtUp)
	})
}

func TestFollowWithAccessToTheTopicAlone(t *testing.T) {
	t.Parallel()
	broker, _ := testenv.FakeKafka(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", "secret"),
		kfake.User("PLAIN", "reader", "secret", kfake.ACL{
			Resource: kmsg.ACLResourceTypeTopic, Name: "taxi", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationRead, Allow: true,
		}))
	as := func(user string) *readRig {
		topic, err := Open(Connection{URL: strings.Replace(broker, "//", "//"+user+":secret@", 1) + "/taxi", SASL: "plain", Unencrypted: true})
		r := &readRig{TB: t, Topic: topic}
		r.ok(err)
		t.Cleanup(topic.client.Close)
		return r
	}
	as("admin").load(10, 1, 2, 3)
	as("reader").follow(Query{From: seedMinute(2), To: seedMinute(3)}).sees(2, readCaughtUp)
}
