package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/reel/reel/internal/test/testenv"
)

// What docs/connectors/kafka.md promises while one of three brokers is out.
const (
	flowsAgainWithin = 20 * time.Second
	startsWithin     = 5 * time.Second
	// followsWithin counts from the end of a wait that is Kafka's own: see [outage].
	followsWithin = 5 * time.Second
	// forwardingTimeout is how long a broker waits for a controller that hangs: its request.timeout.ms.
	forwardingTimeout = 30 * time.Second
)

// urlBroker is the only broker that the URLs of these tests name.
const urlBroker = 1

type cluster struct {
	*testenv.Cluster
	t *testing.T
}

func newCluster(t *testing.T) cluster { return cluster{testenv.KafkaCluster(t), t} }

// topic names a topic, and leaves it to reel to create.
func (c cluster) topic() *topic {
	return &topic{t: c.t, name: testenv.Name(c.t), broker: c.Address(urlBroker)}
}

func (c cluster) timeline() *timeline {
	k := c.topic()
	return &timeline{topic: k, url: k.settings()["url"].(string)}
}

// pipeline has the default settings.
func (c cluster) pipeline(source, sink settings) *pipeline {
	return newPipeline(c.t, settings{"source": source, "sink": sink, "step": settings{}})
}

func (c cluster) partition(topic string) (p kadm.PartitionDetail) {
	c.t.Helper()
	c.Admin(func(ctx context.Context, admin *kadm.Client) {
		topics, err := admin.ListTopics(ctx, topic)
		must(c.t, err)
		must(c.t, topics.Error())
		p = topics[topic].Partitions[0]
	})
	return p
}

// coordinator returns the broker that coordinates the pipeline's present transactions.
func (c cluster) coordinator(p *pipeline) (broker int32) {
	c.t.Helper()
	id := open(c.t, p.ledgerURL).column("SELECT 'reel-' || id || '-' || last_epoch FROM reel_pipelines")[0]
	c.Admin(func(ctx context.Context, admin *kadm.Client) {
		described, err := admin.DescribeTransactions(ctx, id)
		must(c.t, err)
		must(c.t, described[id].Err)
		broker = described[id].Coordinator
	})
	return broker
}

// expectDurable checks that each topic has three replicas, two of which must have a record.
func (c cluster) expectDurable(topics ...string) {
	c.t.Helper()
	for _, topic := range topics {
		inSync := "?"
		c.Admin(func(ctx context.Context, admin *kadm.Client) {
			configs, err := admin.DescribeTopicConfigs(ctx, topic)
			must(c.t, err)
			for _, setting := range configs[0].Configs {
				if setting.Key == "min.insync.replicas" {
					inSync = setting.MaybeValue()
				}
			}
		})
		if replicas := c.partition(topic).Replicas; len(replicas) != 3 || inSync != "2" {
			c.t.Errorf("topic %s has the replicas %v and min.insync.replicas=%s, want three and 2", topic, replicas, inSync)
		}
	}
}

// createWeak makes a topic anew with one replica, which is a stock cluster's default.
func (c cluster) createWeak(name string, partitions int32, config map[string]*string) {
	c.t.Helper()
	c.Admin(func(ctx context.Context, admin *kadm.Client) {
		_, _ = admin.DeleteTopic(ctx, name) // it may not exist
		testenv.Eventually(c.t, "topic "+name, func() bool {
			_, err := admin.CreateTopic(ctx, partitions, 1, config, name)
			return err == nil
		})
	})
}

func TestClusterReinforcesSideTopics(t *testing.T) {
	c, db := newCluster(t), open(t, testenv.Postgres(t))
	compacted := map[string]*string{"cleanup.policy": new("compact")}
	c.createWeak("_reel_commits", 1, compacted)
	source := db.events()
	db.exec(addEvent)

	// Beside a topic that is no safer, it stays as it is.
	weak := c.topic()
	old := c.pipeline(source, weak.settings().with(settings{"replicas": 1}))
	old.drain()
	if replicas := c.partition("_reel_commits").Replicas; len(replicas) != 1 {
		t.Errorf("_reel_commits has the replicas %v beside a topic of one", replicas)
	}

	safe := c.topic()
	c.pipeline(source, safe.settings()).drain()
	c.expectDurable(safe.name, "_reel_commits")
	db.exec(addEvent)
	old.drain() // its marker has moved with the topic
	expectIDs(t, "the first topic", weak.ids(), span(1, 2))

	s := c.timeline()
	c.createWeak(s.name+"-state", 3, compacted)
	s.load("backfill", []string{seriesRow(0)}).exits(0)
	c.expectDurable(s.name, s.name+"-state")
}

func seriesRow(n int) string {
	return fmt.Sprintf("%s,%d", time.Date(2024, 1, 1, 0, n, 0, 0, time.UTC).Format(time.DateTime), n)
}

// A table goes to a topic and on to two tables, one of them by a shared source,
// and a series is recorded and followed. Nothing is restarted.
func TestClusterFailover(t *testing.T) {
	c, db := newCluster(t), open(t, testenv.Postgres(t))
	k, s := c.topic(), c.timeline()
	toTopic := c.pipeline(db.events(), k.settings())
	db.exec(addEvent)
	writer := toTopic.start("run")
	toTopic.reaches(writer, 1)
	readers := map[string]*process{
		"copied": c.pipeline(k.settings(), db.table("copied")).start("run"),
		"shared": c.pipeline(k.settings().with(settings{"shared": true}), db.table("shared")).start("run"),
	}
	rows := []string{seriesRow(0)}
	recorder := s.pipe("record", "--no-history").send(rows)
	c.await(s.name + "-head")
	follower := s.follow()
	stopInput := keepInserting(db)

	// flows adds a row to the table and the series, and returns when each path delivered it.
	flows := func(since time.Time, meanwhile func()) map[string]time.Duration {
		id := db.column(addEvent + " RETURNING id")[0]
		rows = append(rows, seriesRow(len(rows)))
		recorder.send(rows[len(rows)-1:])
		took := map[string]time.Duration{}
		note := func(path string, arrived bool) {
			if arrived && took[path] == 0 {
				took[path] = time.Since(since).Round(100 * time.Millisecond)
			}
		}
		writer.until("records to flow again", func() bool {
			meanwhile()
			for table, reader := range readers {
				reader.runs()
				note(table, db.QueryRow("SELECT 1 FROM "+table+" WHERE id = "+id).Scan(new(int)) == nil)
			}
			recorder.runs()
			follower.runs()
			note("series", strings.Count(follower.stdout.String(), "\n") >= len(rows))
			return len(took) == len(readers)+1
		})
		return took
	}
	logs := map[string]*process{"writer": writer, "copied": readers["copied"], "shared": readers["shared"], "recorder": recorder.process}
	strike := func(what string, fault func(int32), broker int32) {
		before := map[string]int{}
		for name, p := range logs {
			before[name] = len(p.stderr.String())
		}
		o := outage{cluster: c, began: time.Now()}
		fault(broker)
		o.struck = time.Now()
		took := flows(o.began, o.observe)
		t.Logf("%s (broker %d): the cluster drops it after %v, and records flow again after %v", what, broker, o.dropped, took)
		if o.held > 0 {
			t.Logf("Kafka itself could not finish a transaction for %v", o.held)
		}
		if limit := max(flowsAgainWithin, o.held+followsWithin); slices.Max(slices.Collect(maps.Values(took))) > limit {
			c.t.Errorf("%s: that is more than %v", what, limit)
			for name, p := range logs {
				t.Logf("%s logged:\n%s", name, p.stderr.String()[before[name]:])
			}
		}
	}
	flows(time.Now(), func() {})
	c.expectDurable(k.name, "_reel_commits", s.name, s.name+"-head", s.name+"-state")

	for _, fault := range []struct {
		name   string
		inject func(int32)
	}{{"killed", c.Kill}, {"frozen", c.Freeze}} {
		for _, role := range []struct {
			name   string
			broker func() int32
		}{
			{"the partition's leader", func() int32 { return c.partition(k.name).Leader }},
			{"the transaction coordinator", func() int32 { return c.coordinator(toTopic) }},
			{"the broker in the URL", func() int32 { return urlBroker }},
		} {
			c.Restore()
			strike(role.name+" is "+fault.name, fault.inject, role.broker())
		}
	}
	strike("the frozen broker in the URL dies", c.Kill, urlBroker)

	stopInput()
	flows(time.Now(), func() {})
	for table, reader := range readers {
		reader.stop()
		expectIDs(t, table, db.ids(table), db.ids("events"))
	}
	writer.stop()
	recorder.finish()
	expectSeen(follower, rows)
}

// An outage is the cluster's own part in the delay after a fault.
type outage struct {
	cluster
	began, struck time.Time // the fault came between them
	observed      time.Time
	// dropped is when a live broker first listed only two.
	dropped time.Duration
	// held is when a transaction from before the fault was last seen decided but not
	// finished, if that was past the limit. A coordinator that was sending the outcome
	// to a broker as that froze waits out its request.timeout.ms, and no client can hurry it.
	held time.Duration
}

func (o *outage) observe() {
	if time.Since(o.observed) < 500*time.Millisecond {
		return
	}
	o.observed = time.Now()
	elapsed := time.Since(o.began).Round(100 * time.Millisecond)
	o.Admin(func(ctx context.Context, admin *kadm.Client) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if o.dropped == 0 {
			if metadata, err := admin.BrokerMetadata(ctx); err == nil && len(metadata.Brokers) < 3 {
				o.dropped = elapsed
			}
		} else if elapsed >= flowsAgainWithin {
			all, _ := admin.DescribeTransactions(ctx) // what is not seen excuses nothing
			all.Each(func(txn kadm.DescribedTransaction) {
				if strings.HasPrefix(txn.State, "Prepare") && txn.StartTimestamp <= o.struck.UnixMilli() {
					o.held = elapsed
				}
			})
		}
	})
}

func TestClusterStartsBesideFrozenBroker(t *testing.T) {
	c := newCluster(t)
	c.startBesideFrozen(c.Controller()%3+1, startsWithin)
}

// Kafka's own kafka-topics also waits out the timeout, once for each broker that it happens to ask.
func TestClusterCreatesBesideFrozenController(t *testing.T) {
	c := newCluster(t)
	c.startBesideFrozen(c.Controller(), forwardingTimeout+startsWithin)
}

// startBesideFrozen freezes a broker, and runs two pipelines that name all three,
// the frozen one in the URL. The first has to create its topic.
func (c cluster) startBesideFrozen(frozen int32, createsWithin time.Duration) {
	db := open(c.t, testenv.Postgres(c.t))
	db.fill("few", 3)
	c.pipeline(db.table("few"), c.topic().settings()).drain() // so that the cluster's own topics exist
	c.Freeze(frozen)
	c.AwaitDropped()
	k := c.topic()
	k.broker = c.Address(frozen)
	ends := k.settings().with(settings{"brokers": []string{c.Address(frozen%3 + 1), c.Address((frozen+1)%3 + 1)}})
	run := func(p *pipeline, limit time.Duration) {
		began := time.Now()
		p.drain()
		took := time.Since(began).Round(100 * time.Millisecond)
		if c.t.Logf("beside a frozen broker, a whole run takes %v", took); took > limit {
			c.t.Errorf("that is more than %v", limit)
		}
	}
	run(c.pipeline(db.table("few"), ends), createsWithin)
	run(c.pipeline(ends, db.table("few_copied")), startsWithin)
	expectIDs(c.t, "few_copied", db.ids("few_copied"), span(1, 3))
	c.expectDurable(k.name)
}

func (c cluster) await(topic string) {
	testenv.Eventually(c.t, "topic "+topic, func() (exists bool) {
		c.Admin(func(ctx context.Context, admin *kadm.Client) {
			topics, err := admin.ListTopics(ctx, topic)
			exists = err == nil && topics.Error() == nil
		})
		return exists
	})
}

// keepInserting adds 20 events a second until it is stopped.
func keepInserting(db *database) (stop func()) {
	ctx, cancel := context.WithCancel(db.t.Context())
	var inserting sync.WaitGroup
	inserting.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			if _, err := db.Exec(addEvent); err != nil {
				db.t.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); inserting.Wait() }
	db.t.Cleanup(stop)
	return stop
}
