package kafkaconn

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Epochs holds a leader epoch for each of some partitions, or -1 for "not known".
// Each leader of a partition has a higher one, and stamps it on what it writes.
type Epochs map[Partition]int32

// LeaderEpochs asks the leaders for their epochs. No record that the partitions
// held before the call has a higher one.
func (c *Client) LeaderEpochs(ctx context.Context, partitions []Partition) (Epochs, error) {
	_, epochs, err := c.listWithEpochs(ctx, partitions, logEnd, uncommitted)
	return epochs, err
}

// EpochEnds returns where each partition's log goes on to an epoch above the given
// one, or ends. It leaves out those of which the broker cannot tell.
func (c *Client) EpochEnds(ctx context.Context, epochs Epochs) (Offsets, error) {
	byTopic := map[string][]kmsg.OffsetForLeaderEpochRequestTopicPartition{}
	for p, epoch := range epochs {
		asked := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		asked.Partition, asked.LeaderEpoch = p.Number, epoch
		byTopic[p.Topic] = append(byTopic[p.Topic], asked)
	}
	ends := Offsets{}
	if len(epochs) == 0 {
		return ends, nil
	}
	err := c.Ask(ctx, "look up leader epochs", func(ctx context.Context) error {
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.ReplicaID = -1 // a consumer
		for topic, asked := range byTopic {
			request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic, Partitions: asked})
		}
		response, err := request.RequestWith(ctx, c)
		if says(err, textOldBroker) {
			return nil
		} else if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, answer := range t.Partitions {
				p := Partition{t.Topic, answer.Partition}
				// Before Kafka 2.3, only brokers may ask.
				if err := kerr.ErrorForCode(answer.ErrorCode); IsAny(err, kerr.ClusterAuthorizationFailed, kerr.UnsupportedVersion) {
					continue
				} else if err != nil {
					return fmt.Errorf("partition %s: %w", p, err)
				}
				if answer.EndOffset >= 0 {
					ends[p] = answer.EndOffset
				}
			}
		}
		return nil
	})
	return ends, err
}

// Epoch returns a leader epoch that nothing before the offset reached by the last
// Read exceeds, or -1.
func (r *Reader) Epoch(p Partition) int32 {
	if c := r.cursors[p]; c != nil {
		return c.epoch
	}
	return -1
}

// Failures counts the fetches that failed and were tried again. Each fetch names
// the leader's epoch, so no leader changes without one.
func (r *Reader) Failures() int64 { return r.failed }
