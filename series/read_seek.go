package series

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// start takes the first cut, and narrows each lane to the offsets that the query needs.
func (r *reading) start(ctx context.Context) (err error) {
	client, name := r.topic.client, r.topic.name
	if r.topics, err = client.Topics(ctx, name); err != nil {
		return err
	}
	partitions := r.topics.Partitions()
	if len(partitions) == 0 && !r.Follow {
		return reel.Permanentf("topic %s does not exist: check its name, or follow it to wait for it", name)
	} else if len(partitions) == 0 {
		r.Logger.Info("waiting for the topic to be created", "topic", name)
	}
	starts, err := client.Starts(ctx, partitions)
	if err != nil {
		return err
	}
	// Stable ends trail an acknowledged commit by a moment. That is waited for, but not a transaction that hangs.
	ends, held, err := client.SafeEndsWithin(ctx, partitions, time.Second)
	if err != nil {
		return err
	}
	for _, p := range held {
		r.Logger.Warn("an open transaction hides all later records until it ends", "partition", p.String(), "offset", ends[p])
	}
	r.lanes = nil
	for _, p := range partitions {
		r.lanes = append(r.lanes, newLane(p, starts[p], ends[p]))
	}
	if !r.From.IsZero() {
		if err := r.seekFrom(ctx); err != nil {
			return err
		}
	}
	if r.Last > 0 {
		if err := r.seekLast(ctx); err != nil {
			return err
		}
	}
	r.recount()
	return nil
}

// seekFrom starts each lane where the broker's time index says. In an old-dated
// topic that is merely the first transaction marker, so it bisects from there.
func (r *reading) seekFrom(ctx context.Context) error {
	indexed, err := r.topic.client.Indexed(ctx, r.topics.Partitions(), r.From.UnixMilli())
	if err != nil {
		return err
	}
	for _, l := range r.lanes {
		if indexed[l.Partition] < 0 {
			l.next = l.end
		} else {
			l.next = min(indexed[l.Partition], l.end)
		}
		if bisects, err := r.canBisect(ctx, l); err != nil {
			return err
		} else if bisects {
			if l.next, err = r.bisect(ctx, l, r.From.Add(-r.Slack)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reading) canBisect(ctx context.Context, l *lane) (bool, error) {
	if l.next >= l.end {
		return false, nil
	}
	err := r.learnOrder(ctx)
	return r.bounded, err
}

// bisect returns an offset of the lane where the times cross target: the record
// before it is older, and the one at or after it is not. So no earlier record
// is past target by Slack or more, and no later one falls short by more than Slack.
func (r *reading) bisect(ctx context.Context, l *lane, target time.Time) (int64, error) {
	probe := r.topic.client.NewReader()
	probe.PartitionBytes = firstFetch
	low, high := l.next, l.end
	// The first probe is at the start, which is the answer if the index was right.
	for middle := low; low < high; middle = low + (high-low)/2 {
		rest := []kafkaconn.Span{{Partition: l.Partition, From: middle, Until: high}}
		for found := false; !found && rest[0].From < high; {
			reached, err := probe.Round(ctx, r.topics, rest, 0, func(_ int, record *kgo.Record) bool {
				found = true
				if exactTime(record).Before(target) {
					low = record.Offset + 1
					return true
				}
				high = max(middle, low)
				return false
			})
			if err != nil {
				return 0, err
			}
			rest[0].From = reached[0]
		}
		if low <= middle { // nothing older lies from the middle on
			high = middle
		}
	}
	return low, nil
}

// seekLast moves each lane up to its last records, and notes how many too many
// that makes. It counts and keeps nothing, so memory does not grow with Last.
func (r *reading) seekLast(ctx context.Context) error {
	total := 0
	for _, l := range r.lanes {
		if err := r.trimToBound(ctx, l); err != nil {
			return err
		}
		// Markers, aborted records and compaction leave offsets with no record.
		stretch, found := kafkaconn.Span{Partition: l.Partition, From: l.end}, 0
		for width := min(int64(r.Last), l.end) + 16; found < r.Last && stretch.From > l.next; width *= 2 {
			stretch.From, stretch.Until = max(l.next, stretch.From-width), stretch.From
			n, err := r.count(ctx, stretch)
			if err != nil {
				return err
			}
			found += n
		}
		l.next, l.surplus = stretch.From, max(found-r.Last, 0)
		total += found - l.surplus
	}
	r.surplus = max(total-r.Last, 0)
	return nil
}

// trimToBound ends a lane where nothing before To can follow, if that can be told.
func (r *reading) trimToBound(ctx context.Context, l *lane) error {
	if r.To.IsZero() {
		return nil
	}
	bisects, err := r.canBisect(ctx, l)
	if err == nil && bisects {
		l.end, err = r.bisect(ctx, l, r.To.Add(r.Slack))
	}
	return err
}

// count returns how many records of a span lie in [From, To).
func (r *reading) count(ctx context.Context, span kafkaconn.Span) (n int, err error) {
	for fetcher := r.newFetcher(r.topic.client); span.From < span.Until; grow(fetcher, 1) {
		reached, err := fetcher.Round(ctx, r.topics, []kafkaconn.Span{span}, 0, func(_ int, record *kgo.Record) bool {
			if at := exactTime(record); !r.early(at) && !r.late(at) {
				n++
			}
			return true
		})
		if err != nil {
			return 0, err
		}
		span.From = reached[0]
	}
	return n, nil
}
