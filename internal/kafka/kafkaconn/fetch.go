package kafkaconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/reel/reel"
)

// The compressed bytes that one round asks for, of all brokers together and of
// one partition. A broker sends its first batch whatever the size.
const (
	roundBytes     = 4 << 20
	partitionBytes = 2 << 20
)

// fetch gets one round of batches for the open cursors, in the place of all that
// were fetched before. A broker with nothing to send may take poll to say so.
func (r *Reader) fetch(ctx context.Context, topics Topics, open []*cursor, poll time.Duration) error {
	r.rounds++
	// A broker fills its response in the order asked: longest unserved first.
	slices.SortStableFunc(open, func(a, b *cursor) int { return cmp.Compare(a.served, b.served) })
	return r.client.Ask(ctx, "fetch records", func(ctx context.Context) error {
		err := r.fetchOnce(ctx, topics, open, poll)
		if err == nil || reel.IsPermanent(err) || ctx.Err() != nil {
			return err
		}
		r.failed++
		// The topic may be gone, or a leader may have moved or died.
		routes, lookup := r.client.Topics(ctx, slices.Collect(maps.Keys(topics))...)
		if lookup != nil {
			return err
		}
		for name, topic := range topics {
			if now, exists := routes[name]; !exists || now.ID != topic.ID {
				return Recreated(name)
			}
		}
		r.routes = routes
		return r.fetchOnce(ctx, topics, open, 0)
	})
}

func (r *Reader) dropFetched() {
	r.decoder.release()
	for _, c := range r.cursors {
		c.fetched, c.aborted, c.gotNothing = nil, nil, false
	}
}

func (r *Reader) fetchOnce(ctx context.Context, topics Topics, open []*cursor, poll time.Duration) error {
	r.dropFetched()
	requests := map[int32]*kmsg.FetchRequest{}
	for _, c := range open {
		to, known := r.routes[c.Topic].partitions[c.Number]
		if !known || r.routes[c.Topic].ID != c.topicID {
			to, known = topics[c.Topic].partitions[c.Number]
		}
		if !known || to.leader < 0 {
			return fmt.Errorf("partition %s: %w", c, kerr.LeaderNotAvailable)
		}
		if requests[to.leader] == nil {
			requests[to.leader] = kmsg.NewPtrFetchRequest()
		}
		c.addTo(requests[to.leader], to, r.PartitionBytes)
	}
	var group errgroup.Group
	for broker, request := range requests {
		request.MinBytes, request.MaxBytes = 1, int32(roundBytes/len(requests))
		request.MaxWaitMillis = int32(poll.Milliseconds())
		if !r.Uncommitted {
			request.IsolationLevel = committed
		}
		group.Go(func() error { return r.fetchFrom(ctx, broker, request) })
	}
	return group.Wait()
}

func (c *cursor) addTo(request *kmsg.FetchRequest, to placement, bytes int32) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = c.Number, c.next, bytes
	asked.CurrentLeaderEpoch, asked.LastFetchedEpoch = to.epoch, c.epoch
	i := slices.IndexFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == c.Topic })
	if i < 0 {
		i = len(request.Topics)
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: c.Topic, TopicID: c.topicID})
	}
	request.Topics[i].Partitions = append(request.Topics[i].Partitions, asked)
}

func (r *Reader) fetchFrom(ctx context.Context, broker int32, request *kmsg.FetchRequest) error {
	response, err := request.RequestWith(ctx, r.client.Broker(int(broker)))
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	var answered []*cursor
	for _, t := range response.Topics {
		// A response names a topic either by ID or by name.
		for _, asked := range request.Topics {
			if t.Topic != asked.Topic && (t.Topic != "" || t.TopicID != asked.TopicID) {
				continue
			}
			for i := range t.Partitions {
				c := r.cursors[Partition{asked.Topic, t.Partitions[i].Partition}]
				if c == nil {
					continue
				}
				if err := r.accept(ctx, c, &t.Partitions[i]); err != nil {
					return err
				}
				answered = append(answered, c)
			}
		}
	}
	if len(answered) == 0 {
		return kerr.ThrottlingQuotaExceeded // how a broker answers a client that is over its quota
	}
	gotNothing := !slices.ContainsFunc(answered, func(c *cursor) bool { return len(c.fetched) > 0 })
	for _, c := range answered {
		c.gotNothing = gotNothing
	}
	return nil
}

func (r *Reader) accept(ctx context.Context, c *cursor, answer *kmsg.FetchResponseTopicPartition) error {
	if err := kerr.ErrorForCode(answer.ErrorCode); errors.Is(err, kerr.OffsetOutOfRange) {
		return r.outOfRange(ctx, c)
	} else if err != nil {
		return fmt.Errorf("partition %s: %w", c, err)
	}
	if end := answer.DivergingEpoch.EndOffset; end >= 0 {
		if end < c.next {
			return truncated(c.Partition, c.next, end)
		}
		c.epoch = -1
		return kerr.OffsetNotAvailable
	}
	c.fetched, c.aborted, c.stable = answer.RecordBatches, answer.AbortedTransactions, answer.LastStableOffset
	if r.Uncommitted {
		c.stable = answer.HighWatermark
	}
	if firstBatch(c.fetched) != nil {
		c.served = r.rounds
	}
	return nil
}

// outOfRange finds out on which side of the log a cursor stands.
func (r *Reader) outOfRange(ctx context.Context, c *cursor) error {
	starts, err := r.client.Starts(ctx, []Partition{c.Partition})
	if err != nil {
		return err
	}
	ends, err := r.client.Ends(ctx, []Partition{c.Partition})
	if err != nil {
		return err
	}
	c.epoch = -1
	return cmp.Or[error](CheckHeld(c.Partition, c.next, starts[c.Partition], ends[c.Partition]), kerr.OffsetNotAvailable)
}

func errNothingSent(c *cursor) error {
	return passing(fmt.Sprintf("the broker sends nothing at offset %d, though the log goes on to %d", c.next, c.stable))
}
