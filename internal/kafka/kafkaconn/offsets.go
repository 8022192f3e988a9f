package kafkaconn

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Offsets holds one offset for each of some partitions.
type Offsets map[Partition]int64

// The protocol's special times and isolation levels.
const (
	logEnd, logStart       = -1, -2
	uncommitted, committed = 0, 1
)

// Starts returns the earliest offsets that the partitions still hold.
func (c *Client) Starts(ctx context.Context, partitions []Partition) (Offsets, error) {
	return c.list(ctx, partitions, logStart, uncommitted)
}

// Ends returns the high watermarks, which lie past open transactions too.
func (c *Client) Ends(ctx context.Context, partitions []Partition) (Offsets, error) {
	return c.list(ctx, partitions, logEnd, uncommitted)
}

// StableEnds returns the offsets before which every transaction has ended.
func (c *Client) StableEnds(ctx context.Context, partitions []Partition) (Offsets, error) {
	return c.list(ctx, partitions, logEnd, committed)
}

// SafeEnds returns stable ends that cover all that was committed before the
// call. It waits for the open transactions that stand before such records.
func (c *Client) SafeEnds(ctx context.Context, partitions []Partition) (Offsets, error) {
	stable, _, err := c.SafeEndsWithin(ctx, partitions, math.MaxInt64)
	return stable, err
}

// SafeEndsWithin is like [Client.SafeEnds], but stops waiting after patience. It also
// returns the partitions that a transaction then still holds back.
func (c *Client) SafeEndsWithin(ctx context.Context, partitions []Partition, patience time.Duration) (stable Offsets, held []Partition, err error) {
	ends, err := c.Ends(ctx, partitions)
	var wait Wait
	defer wait.End()
	for began := time.Now(); err == nil; err = wait.Pause(ctx, openTransaction(held[0], stable[held[0]])) {
		stable, err = c.StableEnds(ctx, partitions)
		held = slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return stable[p] >= ends[p] })
		if err != nil || len(held) == 0 || time.Since(began) > patience {
			break
		}
	}
	return stable, held, err
}

func openTransaction(p Partition, offset int64) string {
	return fmt.Sprintf("a producer's open transaction at offset %d of partition %s", offset, p)
}

// Indexed returns offsets before which every record is older than a millisecond,
// or -1 where all are. The broker's index also matches aborted records and
// transaction markers, which carry its own clock, so it only tells where to
// begin looking.
func (c *Client) Indexed(ctx context.Context, partitions []Partition, milli int64) (Offsets, error) {
	return c.list(ctx, partitions, max(milli, 0), committed)
}

// Seek returns the offset of each partition's first committed record stamped t
// or later, or its stable end if it has none.
func (c *Client) Seek(ctx context.Context, topics Topics, t time.Time) (Offsets, error) {
	partitions := topics.Partitions()
	found, err := c.StableEnds(ctx, partitions)
	if err != nil {
		return nil, err
	}
	milli := max(t.Add(time.Millisecond-1).UnixMilli(), 0)
	indexed, err := c.Indexed(ctx, partitions, milli)
	if err != nil {
		return nil, err
	}
	reader := c.NewReader()
	reader.NotBefore = milli
	for _, p := range partitions {
		if indexed[p] < 0 {
			continue
		}
		err := reader.Scan(ctx, topics, Span{p, indexed[p], found[p]}, func(r *kgo.Record) bool {
			if r.Timestamp.UnixMilli() < milli {
				return true
			}
			found[p] = r.Offset
			return false
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (c *Client) list(ctx context.Context, partitions []Partition, timestamp int64, isolation int8) (Offsets, error) {
	offsets, _, err := c.listWithEpochs(ctx, partitions, timestamp, isolation)
	return offsets, err
}

func (c *Client) listWithEpochs(ctx context.Context, partitions []Partition, timestamp int64, isolation int8) (Offsets, Epochs, error) {
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, p := range partitions {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = p.Number, timestamp
		byTopic[p.Topic] = append(byTopic[p.Topic], asked)
	}
	offsets, epochs := Offsets{}, Epochs{}
	if len(partitions) == 0 {
		return offsets, epochs, nil
	}
	err := c.Ask(ctx, "list offsets", func(ctx context.Context) error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel = isolation
		for topic, asked := range byTopic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: asked})
		}
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, answer := range t.Partitions {
				p := Partition{t.Topic, answer.Partition}
				if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
					return fmt.Errorf("partition %s: %w", p, err)
				}
				offsets[p], epochs[p] = answer.Offset, answer.LeaderEpoch
			}
		}
		for _, p := range partitions {
			if _, listed := offsets[p]; !listed {
				return fmt.Errorf("partition %s: %w", p, kerr.UnknownTopicOrPartition)
			}
		}
		return nil
	})
	return offsets, epochs, err
}
