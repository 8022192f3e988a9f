package kafka

import (
	"context"
	"math"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// fetches reports whether a Read must fetch records. Offsets stand in for a count of records,
// but not on a compacted topic: there a redo must be able to tell that some are gone.
func (s *Source) fetches(ctx context.Context, limits reel.Limits) (bool, error) {
	if limits.RangesOnly && s.compacted == nil {
		compacted := false
		for _, name := range s.names {
			config, err := s.client.Config(ctx, name)
			if err != nil {
				return false, err
			}
			compacted = compacted || config.Compacted()
		}
		s.compacted = &compacted
	}
	return !limits.RangesOnly || *s.compacted, nil
}

// outline is like fetch, but fetches nothing. Each partition gets a share of the
// step in proportion to what it has left, so that they end together.
func (s *Source) outline(ctx context.Context, _ []reel.Range, spans []kafkaconn.Span, b *reel.Batch) ([]reach, error) {
	ends, err := s.settledEnds(ctx, spans)
	if err != nil {
		return nil, err
	}
	epochs, err := s.client.LeaderEpochs(ctx, partitionsOf(spans))
	if err != nil {
		return nil, err
	}
	var left int64
	counts := make([]int64, len(spans))
	for i, span := range spans {
		counts[i] = max(0, min(span.Until, ends[span.Partition])-span.From)
		left += counts[i]
	}
	share := min(1, float64(int64(b.Limits().Records)-b.Count())/float64(max(left, 1)))
	reached := make([]reach, len(spans))
	for i, span := range spans {
		counts[i] = min(counts[i], int64(math.Ceil(share*float64(counts[i]))))
		reached[i] = reach{offset: span.From + counts[i], count: counts[i], epoch: epochs[span.Partition]}
		b.AddUnread(counts[i])
	}
	return reached, nil
}

// settledEnds returns the offsets before which every transaction has ended. They
// reach the end of each closed span, and the log holds the start of each.
func (s *Source) settledEnds(ctx context.Context, spans []kafkaconn.Span) (kafkaconn.Offsets, error) {
	if _, err := s.heldEnds(ctx, spans); err != nil {
		return nil, err
	}
	ends, err := s.client.StableEnds(ctx, partitionsOf(spans))
	short := func(span kafkaconn.Span) bool {
		return span.From < span.Until && span.Until != kafkaconn.Follow && ends[span.Partition] < span.Until
	}
	if err == nil && slices.ContainsFunc(spans, short) {
		ends, err = s.client.SafeEnds(ctx, partitionsOf(spans))
	}
	if i := slices.IndexFunc(spans, short); err == nil && i >= 0 {
		err = kafkaconn.CheckHeld(spans[i].Partition, spans[i].Until, 0, ends[spans[i].Partition])
	}
	return ends, err
}

// heldEnds returns the high watermarks, unless the log lacks the start of a span.
func (s *Source) heldEnds(ctx context.Context, spans []kafkaconn.Span) (kafkaconn.Offsets, error) {
	if _, err := s.current(ctx); err != nil {
		return nil, err
	}
	starts, err := s.client.Starts(ctx, partitionsOf(spans))
	if err != nil {
		return nil, err
	}
	ends, err := s.client.Ends(ctx, partitionsOf(spans))
	for _, span := range spans {
		if err == nil && span.From < span.Until {
			err = kafkaconn.CheckHeld(span.Partition, span.From, starts[span.Partition], ends[span.Partition])
		}
	}
	return ends, err
}

func partitionsOf(spans []kafkaconn.Span) []kafkaconn.Partition {
	partitions := make([]kafkaconn.Partition, len(spans))
	for i, span := range spans {
		partitions[i] = span.Partition
	}
	return partitions
}
