package testenv

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Cluster is the three real brokers of "scripts/servers up kafka-cluster", whose
// IDs are 1 to 3. Tests that use it must not run in parallel, and run in internal/test/e2e.
type Cluster struct {
	t         testing.TB
	dir       string
	addresses map[int32]string
	out       map[int32]string // the command that brings each broker back
}

// KafkaCluster returns the cluster, and makes it whole again when the test ends.
func KafkaCluster(t testing.TB) *Cluster {
	t.Helper()
	seed := parseURL(t, Require(t, "REEL_TEST_KAFKA_CLUSTER")).Host
	c := &Cluster{t: t, dir: Require(t, "REEL_TEST_KAFKA_CLUSTER_DIR"), addresses: map[int32]string{1: seed}, out: map[int32]string{}}
	c.await("three brokers", func(m kadm.Metadata) bool {
		for _, b := range m.Brokers {
			c.addresses[b.NodeID] = fmt.Sprintf("%s:%d", b.Host, b.Port)
		}
		return len(m.Brokers) == 3
	})
	t.Cleanup(c.Restore)
	return c
}

// Address returns a broker's host:port.
func (c *Cluster) Address(broker int32) string { return c.addresses[broker] }

// Kill ends a broker as kill -9 does.
func (c *Cluster) Kill(broker int32) {
	c.out[broker] = "start"
	c.do("kill", broker)
}

// Freeze stops a broker, whose connections stay open and unanswered.
func (c *Cluster) Freeze(broker int32) {
	c.out[broker] = "thaw"
	c.do("freeze", broker)
}

// Restore brings back the brokers that are out, and waits until every replica is in sync.
func (c *Cluster) Restore() {
	c.t.Helper()
	for broker, command := range c.out {
		c.do(command, broker)
	}
	// They stay out of Admin meanwhile: one that has just woken would say that all is well.
	c.await("every replica to be in sync", func(m kadm.Metadata) bool {
		whole := len(m.Brokers) == len(c.addresses)
		m.Topics.EachPartition(func(p kadm.PartitionDetail) { whole = whole && len(p.ISR) == len(p.Replicas) })
		return whole
	})
	clear(c.out)
}

// Controller returns the node that is the active controller. Every broker is asked,
// and so has a connection to it, as in a cluster that has been in use.
func (c *Cluster) Controller() (node int32) {
	c.t.Helper()
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	for _, address := range c.addresses {
		client, err := kgo.NewClient(kgo.SeedBrokers(address))
		must(c.t, "connect to Kafka", err)
		answer, err := request.RequestWith(c.t.Context(), client.SeedBrokers()[0])
		client.Close()
		if err != nil || len(answer.Topics) == 0 {
			c.t.Fatalf("describe the quorum: got %+v and error %v", answer, err)
		}
		node = answer.Topics[0].Partitions[0].LeaderID
	}
	return node
}

// AwaitDropped waits until the cluster no longer lists the brokers that are out.
func (c *Cluster) AwaitDropped() {
	c.t.Helper()
	c.await("the cluster to drop a broker", func(m kadm.Metadata) bool { return len(m.Brokers) == len(c.addresses)-len(c.out) })
}

// Admin lends a new client that starts from a broker that is not out.
func (c *Cluster) Admin(use func(context.Context, *kadm.Client)) {
	c.t.Helper()
	live := maps.Clone(c.addresses)
	maps.DeleteFunc(live, func(broker int32, _ string) bool { return c.out[broker] != "" })
	withAdmin(c.t, live[slices.Min(slices.Collect(maps.Keys(live)))], use)
}

func (c *Cluster) await(what string, done func(kadm.Metadata) bool) {
	c.t.Helper()
	Eventually(c.t, what, func() (ok bool) {
		time.Sleep(100 * time.Millisecond) // the brokers need the processor more
		c.Admin(func(ctx context.Context, admin *kadm.Client) {
			metadata, err := admin.Metadata(ctx)
			ok = err == nil && done(metadata)
		})
		return ok
	})
}

func (c *Cluster) do(command string, broker int32) {
	c.t.Helper()
	cmd := exec.Command("../../../scripts/servers", command, fmt.Sprint("kafka-cluster-", broker))
	cmd.Env = append(os.Environ(), "REEL_SERVERS_DIR="+c.dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %v\n%s", cmd.Args[1:], err, out)
	}
}
