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

// rules are what a topic asks of the records written to it.
type rules struct {
	kafkaconn.Limits
	topic    string
	needsKey bool
}

func (s *Sink) loadRules(ctx context.Context) (rules, error) {
	config, err := s.client.Config(ctx, s.client.Topic)
	return rulesOf(s.client.Topic, config), err
}

func rulesOf(topic string, config kafkaconn.Config) rules {
	return rules{config.Limits(), topic, config.Compacted()}
}

// Try implements [reel.Trier]. A missing topic is taken as the sink would create it.
func (s *Sink) Try(ctx context.Context, b *reel.Batch) error {
	config, err := s.client.ExpectedConfig(ctx, s.client.Topic, s.layout)
	if err != nil {
		return err
	}
	if rejects := rulesOf(s.client.Topic, config).check(b.Records); len(rejects) > 0 {
		return rejects
	}
	return nil
}

// sizes keep the client's batches for the topic within its limit, and a request
// at about one such batch: the client holds a copy of each request, which with
// many partitions would otherwise be the whole step.
func (r rules) sizes() []kgo.Opt {
	const requestFraming = 4 << 10
	return []kgo.Opt{
		kgo.BrokerMaxWriteBytes(max(r.BatchBytes(), kafkaconn.DefaultMaxBytes) + requestFraming),
		kgo.ProducerBatchMaxBytesFn(func(name string) int32 {
			if name != r.topic {
				return kafkaconn.DefaultMaxBytes
			}
			return r.BatchBytes()
		}),
	}
}

// check returns the records that the topic would refuse.
func (r rules) check(records []reel.Record) (rejects reel.Rejects) {
	now := time.Now()
	for i := range records {
		if err := r.checkRecord(&records[i], now); err != nil {
			rejects = append(rejects, reel.Reject{Index: i, Cause: err})
		}
	}
	return rejects
}

func (r *rules) checkRecord(record *reel.Record, now time.Time) error {
	switch size := wireSize(record); {
	case size > r.MaxBytes:
		return fmt.Errorf("the record takes %d bytes before compression, and the topic's limit is %d: raise its max.message.bytes, or make the record smaller", size, r.MaxBytes)
	case r.needsKey && record.Key == nil:
		return errors.New("the record has no key, which a compacted topic needs")
	case record.Time.IsZero(): // it is stamped when it is sent
		return nil
	}
	return r.CheckTime(r.topic, record.Time, now)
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
