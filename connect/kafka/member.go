package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

const (
	// sessionTimeout is how long a silent worker keeps its partitions. By default
	// brokers refuse less than 6 s.
	sessionTimeout = 8 * time.Second
	// groupHeartbeat is how soon a worker hears that the group rebalances.
	groupHeartbeat = 500 * time.Millisecond
)

// A member is a worker's place in a consumer group that only assigns
// partitions. It fetches nothing: the source reads what the ledger tells it to.
type member struct {
	cluster *kafkaconn.Client
	group   string
	topics  []string
	// outwait is how long members of another pipeline are given to time out.
	outwait time.Duration

	joining    sync.Mutex // held to join or leave, which wait for the callbacks that take mu
	client     *kgo.Client
	pipelineID string
	disconnect context.CancelFunc

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each event in the group
	latest  assignment
	settled bool  // the group is not known to be rebalancing
	failure error // why the last try to join failed, until that is told
	// taken lasts as long as the assignment that the worker was last told, and kept has
	// those of its partitions that no other worker can have had since.
	taken context.Context
	kept  []string
}

type assignment struct {
	committer
	number     int64
	partitions []string
	lasts      context.Context // ends at the next assignment, or when membership is lost
	end        context.CancelFunc
}

func newMember(cluster *kafkaconn.Client, group string, topics []string) *member {
	return &member{
		cluster: cluster, group: group, topics: topics, outwait: sessionTimeout + time.Second,
		changed: make(chan struct{}), latest: assignment{end: func() {}}, taken: context.Background(),
	}
}

// pipelineBalancer assigns under a protocol named for one pipeline. A broker
// admits only members that share a protocol, so it turns away another pipeline,
// or any other consumer, before that can be assigned partitions.
//
// The sticky balancer also puts the generation in a member's metadata. Without
// that change, a broker would answer a request for a new assignment with the old one.
type pipelineBalancer struct {
	kgo.GroupBalancer
	pipelineID string
}

func (b pipelineBalancer) ProtocolName() string { return "reel-" + b.pipelineID }

// join returns the client that is, or tries to be, in the group for the pipeline.
func (m *member) join(pipelineID string) (*kgo.Client, error) {
	m.joining.Lock()
	defer m.joining.Unlock()
	if m.client != nil && m.pipelineID == pipelineID {
		return m.client, nil
	}
	m.closeClient()
	type offsets = map[string]map[int32]kgo.Offset
	ctx, disconnect := context.WithCancel(context.Background())
	client, err := m.cluster.Another(
		kgo.WithContext(ctx), kgo.ConsumerGroup(m.group), kgo.ConsumeTopics(m.topics...),
		kgo.Balancers(pipelineBalancer{kgo.StickyBalancer(), pipelineID}),
		kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(sessionTimeout), kgo.HeartbeatInterval(groupHeartbeat),
		kgo.MetadataMaxAge(partitionCheck), kgo.DisableAutoCommit(),
		kgo.AdjustFetchOffsetsFn(func(context.Context, offsets) (offsets, error) { return offsets{}, nil }),
		kgo.OnPartitionsAssigned(m.onAssigned),
		// The worker reads on while the group rebalances, which a dead member can drag out.
		kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { m.update(func() { m.settled = false }) }),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { m.update(m.lose) }),
		kgo.WithHooks(m),
	)
	if err != nil {
		disconnect()
		return nil, reel.Permanent(err)
	}
	m.client, m.pipelineID, m.disconnect = client, pipelineID, disconnect
	return client, nil
}

func (m *member) leave() {
	m.joining.Lock()
	defer m.joining.Unlock()
	m.closeClient()
}

func (m *member) closeClient() {
	if m.client == nil {
		return
	}
	defer m.disconnect()
	defer time.AfterFunc(lastChance, m.disconnect).Stop()
	m.client.Close()
	m.client = nil
	m.update(m.lose)
}

func (m *member) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

// hasPartOf reports whether the worker was last assigned some of a topic's partitions, and not all.
func (m *member) hasPartOf(topic string, size int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	count := 0
	for _, name := range m.latest.partitions {
		if p, _ := kafkaconn.ParsePartition(name); p.Topic == topic {
			count++
		}
	}
	return 0 < count && count < size
}

func (m *member) lose() {
	m.latest.end()
	m.settled, m.kept, m.failure = false, nil, nil
}

func (m *member) onAssigned(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
	next := assignment{committer: committer{client: client, group: m.group}}
	next.member, next.generation = client.GroupMetadata()
	next.lasts, next.end = context.WithCancel(context.Background())
	for topic, numbers := range assigned {
		for _, n := range numbers {
			next.partitions = append(next.partitions, kafkaconn.Partition{Topic: topic, Number: n}.String())
		}
	}
	slices.Sort(next.partitions)
	m.update(func() {
		m.kept = slices.DeleteFunc(slices.Clone(m.kept), func(name string) bool {
			return next.generation != m.latest.generation+1 || !slices.Contains(next.partitions, name)
		})
		m.latest.end()
		next.number = m.latest.number + 1
		m.latest, m.settled, m.failure = next, true, nil
	})
}

// OnGroupManageError implements [kgo.HookGroupManageError].
func (m *member) OnGroupManageError(err error) {
	if !outdated(err) { // the client just joins again
		m.update(func() { m.failure = err })
	}
}

// outdated reports whether err only says that the group has moved on.
func outdated(err error) bool {
	return kafkaconn.IsAny(err, kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID)
}

func (m *member) assignment(ctx context.Context, pipelineID string, after int64) (int64, []string, error) {
	client, err := m.join(pipelineID)
	if err != nil {
		return 0, nil, err
	}
	began, timeout := time.Now(), time.After(3*sessionTimeout)
	for asked := false; ; {
		m.mu.Lock()
		latest, settled, failure, changed := m.latest, m.settled, m.failure, m.changed
		m.failure = nil
		if settled && latest.number > after {
			m.taken, m.kept = latest.lasts, latest.partitions
		}
		m.mu.Unlock()
		switch {
		case settled && latest.number > after:
			return latest.number, slices.Clone(latest.partitions), nil
		case settled && !asked:
			client.ForceRebalance()
			asked = true
		case errors.Is(failure, kerr.InconsistentGroupProtocol) && time.Since(began) < m.outwait:
			// The members in the way may be dead ones that have yet to time out.
		case failure != nil:
			return 0, nil, m.explain(ctx, failure)
		}
		select {
		case <-changed:
		case <-timeout:
			return 0, nil, m.explain(ctx, context.DeadlineExceeded)
		case <-ctx.Done():
			return 0, nil, ctx.Err()
		}
	}
}

func (m *member) explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return reel.Permanentf("the consumer group %s is in use by another pipeline or program: "+
			"give this pipeline a group of its own or, to share the work, the same name and ledger as the other workers", m.group)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return reel.Permanentf("the broker refuses a session timeout of %s, which sharing needs: "+
			"lower its group.min.session.timeout.ms", sessionTimeout)
	}
	return m.cluster.Explain(ctx, "join the consumer group "+m.group, err)
}

func (m *member) takenAssignment() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.taken
}

// commit leaves out the partitions that another worker may have had. The broker
// checks only the generation, and would let any member commit any partition.
func (m *member) commit(ctx context.Context, cluster *kafkaconn.Client, offsets kafkaconn.Offsets) error {
	for range kafkaconn.Backoff.Tries(ctx) {
		m.mu.Lock()
		as, kept := m.latest.committer, m.kept
		m.mu.Unlock()
		maps.DeleteFunc(offsets, func(p kafkaconn.Partition, _ int64) bool { return !slices.Contains(kept, p.String()) })
		if len(offsets) == 0 {
			return nil
		}
		if err := as.commit(ctx, cluster, offsets); !outdated(err) {
			return err
		}
	}
	return ctx.Err()
}
