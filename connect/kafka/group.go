package kafka

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// lastChance is how long closing waits for the last commit, and to leave the group.
const lastChance = 2 * time.Second

// A groupCommitter copies positions to a consumer group in the background. Of
// those offered between two commits, the latest win. Without a group it is idle.
type groupCommitter struct {
	client *kafkaconn.Client
	group  string
	member *member // nil unless the source is shared
	close  func()

	mu      sync.Mutex
	pending map[string]reel.Position
	// began has the position at which this worker first took up each partition.
	began map[string]reel.Position
}

func startGroupCommitter(client *kafkaconn.Client, group string, member *member) *groupCommitter {
	g := &groupCommitter{client: client, group: group, member: member, close: func() {},
		pending: map[string]reel.Position{}, began: map[string]reel.Position{}}
	if group == "" {
		return g
	}
	// Closing does not cancel a commit in flight at once: it could still land,
	// and after the last one.
	ctx, cancel := context.WithCancel(context.Background())
	closing := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { g.run(ctx, closing) })
	g.close = sync.OnceFunc(func() {
		defer cancel()
		defer time.AfterFunc(lastChance, cancel).Stop()
		close(closing)
		running.Wait()
	})
	return g
}

func (g *groupCommitter) offer(positions map[string]reel.Position) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, position := range positions {
		g.pending[name] = position
		if _, known := g.began[name]; !known {
			g.began[name] = position
		}
	}
}

func (g *groupCommitter) run(ctx context.Context, closing <-chan struct{}) {
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for last, failing := false, false; !last; {
		select {
		case <-tick.C:
		case <-closing:
			last = true
		}
		err := g.commit(ctx)
		if err != nil && !failing {
			slog.Warn("the consumer group's lag is out of date; the pipeline is not affected", "group", g.group, "error", err)
		}
		failing = err != nil
	}
}

func (g *groupCommitter) commit(ctx context.Context) error {
	g.mu.Lock()
	sent, began := maps.Clone(g.pending), maps.Clone(g.began)
	g.mu.Unlock()
	offsets := kafkaconn.Offsets{}
	for name, position := range sent {
		p, named := kafkaconn.ParsePartition(name)
		if n, ok := position.Int(); ok && named {
			offsets[p] = n
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	if err := g.check(ctx, offsets, began); err != nil {
		return err
	}
	send := committer{client: g.client.Client, group: g.group, generation: -1}.commit
	if g.member != nil {
		send = g.member.commit
	}
	err := send(ctx, g.client, offsets)
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		maps.DeleteFunc(g.pending, func(name string, p reel.Position) bool { return sent[name] == p })
	}
	return err
}

// A committer is who commits to a group. One that is no member has generation
// -1, and the broker heeds it only while the group is empty.
type committer struct {
	client     *kgo.Client
	group      string
	member     string
	generation int32
}

func (c committer) commit(ctx context.Context, cluster *kafkaconn.Client, offsets kafkaconn.Offsets) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = c.group, c.member, c.generation
	byTopic := map[string][]kmsg.OffsetCommitRequestTopicPartition{}
	for p, offset := range offsets {
		byTopic[p.Topic] = append(byTopic[p.Topic], kmsg.OffsetCommitRequestTopicPartition{
			Partition: p.Number, Offset: offset, LeaderEpoch: -1, Metadata: new(signature),
		})
	}
	topics, err := cluster.Topics(ctx, slices.Collect(maps.Keys(byTopic))...) // newer brokers go by a topic's ID
	if err != nil {
		return err
	}
	for name, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: topics[name].ID, Partitions: partitions})
	}
	return cluster.Ask(ctx, "commit offsets", func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, c.client)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
