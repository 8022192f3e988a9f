package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A producer owns one transactional ID. It is of no use after an error.
type producer struct {
	*kafkaconn.Producer
	id    string
	trail trail
	ended time.Time // when the last commit was acknowledged
	// These go with the client, which after an error may still read their memory.
	router   *router
	arranger arranger
}

// commit writes the records that the router has prepared, and the marker, in one transaction.
func (s *Sink) commit(ctx context.Context, records []reel.Record, m marker) error {
	p := s.producer
	err := p.Transact(ctx, func(ctx context.Context) error {
		p.awaitLastCommit(ctx, s.client)
		p.arranger.each(records, p.router.shapeOf, p.router.used, func(r *kgo.Record) { p.Produce(ctx, r) })
		// The marker comes last: readers of the commits topic know a transaction by its last record.
		for _, r := range append(p.router.news(m.Pipeline), p.trail.advance(s.commits, m)...) {
			p.Produce(ctx, r)
		}
		return nil
	})
	p.ended = time.Now()
	return err
}

// awaitLastCommit only saves time. A broker finishes a commit just after it has
// acknowledged it, and records that arrive meanwhile cost a far longer back-off.
func (p *producer) awaitLastCommit(ctx context.Context, cluster *kafkaconn.Client) {
	const brokerBackoff = 20 * time.Millisecond
	for time.Since(p.ended) < brokerBackoff && transactionState(ctx, cluster, p.id) == "PrepareCommit" {
		time.Sleep(200 * time.Microsecond)
	}
}

// transactionState returns the coordinator's name for the state of an ID, or ""
// if it cannot tell, as before Kafka 3.0.
func transactionState(ctx context.Context, cluster *kafkaconn.Client, id string) (state string) {
	request := kmsg.NewPtrDescribeTransactionsRequest()
	request.TransactionalIDs = []string{id}
	_ = cluster.Ask(ctx, "describe transaction "+id, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, cluster)
		if err == nil && len(response.TransactionStates) == 1 {
			state = response.TransactionStates[0].State
		}
		return err
	})
	return state
}

// anyPartition is the Partition of a record for which the client chooses one.
const anyPartition = -1

// partitioner leaves a record where it is put, and spreads the others.
type partitioner struct{}

type topicPartitioner struct{ kgo.TopicBackupPartitioner }

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	const stickyBytes = 64 << 10 // of records without a key, before the next partition
	return topicPartitioner{kgo.UniformBytesPartitioner(stickyBytes, false, false, nil).ForTopic(topic).(kgo.TopicBackupPartitioner)}
}

func (topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition
}

func (p topicPartitioner) PartitionByBackup(r *kgo.Record, n int, backup kgo.TopicBackupIter) int {
	if r.Partition != anyPartition {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, n, backup)
}
