package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

func (s *Sink) loadRules(ctx context.Context) (kafkaconn.Limits, error) {
	config, err := s.client.Config(ctx, s.client.Topic)
	return config.Limits(s.client.Topic), err
}

// Try implements [reel.Trier]. A missing topic is taken as the sink would create it.
func (s *Sink) Try(ctx context.Context, b *reel.Batch) error {
	config, err := s.client.ExpectedConfig(ctx, s.client.Topic, s.layout)
	if err != nil {
		return err
	}
	if rejects := rejectsOf(new(config.Limits(s.client.Topic)), b.Records); len(rejects) > 0 {
		return rejects
	}
	return nil
}

// sizes keep the client's batches for the topic within its limit, and a request
// at about one such batch: the client holds a copy of each request, which with
// many partitions would otherwise be the whole step.
func sizes(r kafkaconn.Limits) []kgo.Opt {
	const requestFraming = 4 << 10
	return []kgo.Opt{
		kgo.BrokerMaxWriteBytes(max(r.BatchBytes(), kafkaconn.DefaultMaxBytes) + requestFraming),
		kgo.ProducerBatchMaxBytesFn(func(name string) int32 {
			if name != r.Topic {
				return kafkaconn.DefaultMaxBytes
			}
			return r.BatchBytes()
		}),
	}
}

// rejectsOf returns the records that the topic would refuse.
func rejectsOf(r *kafkaconn.Limits, records []reel.Record) (rejects reel.Rejects) {
	now := time.Now()
	for i := range records {
		if err := checkRecord(r, &records[i], now); err != nil {
			rejects = append(rejects, reel.Reject{Index: i, Cause: err})
		}
	}
	return rejects
}

func checkRecord(r *kafkaconn.Limits, record *reel.Record, now time.Time) error {
	switch size := wireSize(record); {
	case size > r.MaxBytes:
		return fmt.Errorf("the record takes %d bytes before compression, and the topic's limit is %d: raise its max.message.bytes, or make the record smaller", size, r.MaxBytes)
	case r.NeedsKey && record.Key == nil:
		return errors.New("the record has no key, which a compacted topic needs")
	case record.Time.IsZero(): // it is stamped when it is sent
		return nil
	}
	return r.CheckTime(record.Time, now)
}

// wireSize is the size of a batch that holds only this record, as the client counts it.
func wireSize(r *reel.Record) int {
	const batchHeader, attributesAndDeltas = 65, 3
	size := attributesAndDeltas + prefixed(len(r.Key)) + prefixed(len(r.Value)) + kbin.VarlongLen(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += prefixed(len(h.Key)) + prefixed(len(h.Value))
	}
	return batchHeader + prefixed(size)
}

func prefixed(n int) int { return kbin.VarlongLen(int64(n)) + n }
