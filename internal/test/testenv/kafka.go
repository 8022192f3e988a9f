package testenv

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Kafka returns the URL of the real broker, kafka://host:port.
func Kafka(t testing.TB) string {
	t.Helper()
	return Require(t, "REEL_TEST_KAFKA")
}

// FakeKafka runs an in-process cluster until the test ends. It has one broker
// unless the options say otherwise. It cannot prove fencing: use [Kafka].
func FakeKafka(t testing.TB, options ...kfake.Opt) (url string, cluster *kfake.Cluster) {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, options...)...)
	must(t, "start the in-process broker", err)
	t.Cleanup(cluster.Close)
	return "kafka://" + cluster.ListenAddrs()[0], cluster
}

// Topic makes a topic that lasts as long as the test, and returns its name
// once every partition answers. The broker must need neither SASL nor TLS.
func Topic(t testing.TB, brokerURL string, partitions int) string {
	t.Helper()
	name, broker := Name(t), parseURL(t, brokerURL).Host
	withAdmin(t, broker, func(ctx context.Context, admin *kadm.Client) {
		_, err := admin.CreateTopic(ctx, int32(partitions), 1, nil, name)
		must(t, "create topic "+name, err)
	})
	t.Cleanup(func() {
		withAdmin(t, broker, func(ctx context.Context, admin *kadm.Client) {
			if _, err := admin.DeleteTopic(ctx, name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				must(t, "delete topic "+name, err)
			}
		})
	})
	Eventually(t, "the partitions of "+name, func() (ready bool) {
		// A new client each time, as a client remembers that a topic is unknown.
		withAdmin(t, broker, func(ctx context.Context, admin *kadm.Client) {
			ends, err := admin.ListEndOffsets(ctx, name)
			ready = err == nil && ends.Error() == nil && len(ends[name]) == partitions
		})
		return ready
	})
	return name
}

func withAdmin(t testing.TB, broker string, use func(context.Context, *kadm.Client)) {
	t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(broker))
	must(t, "connect to Kafka", err)
	defer admin.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	use(ctx, admin)
}
