package kafkaconn

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestReplicasOfCreatedTopics(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		brokers, asked int
		want           durability
	}{
		{1, 0, durability{1, 1}},
		{2, 0, durability{2, 1}},
		{3, 0, durability{3, 2}},
		{5, 0, durability{3, 2}},
		{5, 5, durability{5, 3}},
	} {
		url, _ := testenv.FakeKafka(t, kfake.NumBrokers(test.brokers))
		c := open(t, Options{URL: url})
		for _, topic := range []struct {
			name   string
			layout Layout
		}{{"data", Layout{Replicas: test.asked}}, {"side", Layout{Beside: "data"}}} {
			_, err := c.EnsureTopic(t.Context(), topic.name, topic.layout)
			must(t, err)
			_, got, err := c.durabilityOf(t.Context(), topic.name)
			must(t, err)
			if got != test.want {
				t.Errorf("%+v: topic %s has %+v", test, topic.name, got)
			}
		}
	}
}

func TestTooManyReplicasAreRefused(t *testing.T) {
	url, _ := testenv.FakeKafka(t)
	_, err := open(t, Options{URL: url}).EnsureTopic(t.Context(), "t", Layout{Replicas: 3})
	if !reel.IsPermanent(err) || !strings.Contains(err.Error(), "cannot create topic t") {
		t.Fatalf("got %v, want a refusal", err)
	}
}

// Each broker takes longer than the client's patience with one request.
func TestTopicCreatedOnASlowBroker(t *testing.T) {
	t.Parallel()
	const patience, delay = time.Second, 1200 * time.Millisecond
	for name, slow := range map[string]func(*kfake.Cluster){
		"answers late": func(cluster *kfake.Cluster) {
			cluster.SleepControl(func() { time.Sleep(delay) })
		},
		"lists it late": func(cluster *kfake.Cluster) {
			began := time.Now()
			cluster.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Metadata}, Topic: "t", Err: kerr.UnknownTopicOrPartition, Count: -1,
				When: func(kmsg.Request) bool { return time.Since(began) < delay },
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, cluster := testenv.FakeKafka(t)
			slowed := false
			cluster.ControlKey(kmsg.CreateTopics.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
				if !slowed && !r.(*kmsg.CreateTopicsRequest).ValidateOnly {
					slowed = true
					slow(cluster)
				}
				return nil, nil, false
			})
			c := open(t, Options{URL: url, Client: []kgo.Opt{kgo.RequestTimeoutOverhead(patience)}})
			topic, err := c.EnsureTopic(t.Context(), "t", Layout{Partitions: 2})
			if err != nil || topic.Size() != 2 {
				t.Fatalf("got %d partitions and error %v", topic.Size(), err)
			}
		})
	}
}
