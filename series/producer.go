package series

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A producer sends records in their stored form. It is of no use after an
// error, when its client may still read the memory that it reuses.
type producer struct {
	*kafkaconn.Producer

	records []kgo.Record
	headers []kgo.RecordHeader
	text    []byte
}

// initialise fences whoever had the slot's ID, and settles their transaction.
func (s *session) initialise(ctx context.Context, of slot) (*producer, error) {
	p, err := s.client.Initialise(ctx, s.transactionalID(of), kgo.ProducerBatchMaxBytes(s.batchBytes), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return &producer{Producer: p}, err
}

func (p *producer) close() {
	if p != nil {
		p.Close()
	}
}

// encode returns the stored form of records, which lasts until the next call.
// To park them, after is the place before the first.
func (p *producer) encode(topic string, records []reel.Record, after *place) []kgo.Record {
	p.records, p.headers, p.text = slices.Grow(p.records[:0], len(records)), p.headers[:0], p.text[:0]
	addHeader := func(key string, text []byte) {
		p.headers, p.text = append(p.headers, kgo.RecordHeader{Key: key, Value: text[len(p.text):]}), text
	}
	for i := range records {
		r, first := &records[i], len(p.headers)
		for _, h := range r.Headers {
			p.headers = append(p.headers, kgo.RecordHeader(h))
		}
		if nanos := r.Time.Nanosecond() % int(time.Millisecond); nanos > 0 {
			addHeader(nanosHeader, strconv.AppendInt(p.text, int64(nanos), 10))
		}
		if after != nil {
			addHeader(segmentHeader, place{after.segment, after.number + int64(i) + 1}.appendTo(p.text))
		}
		p.records = append(p.records, kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Timestamp: r.Time, Headers: slices.Clip(p.headers[first:])})
	}
	return p.records
}

// send returns once the broker has all the records, and their offsets are set.
func (p *producer) send(ctx context.Context, records []kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	topic := records[0].Topic
	for i := range records {
		p.Produce(ctx, &records[i])
	}
	err := p.Flush(ctx)
	if kafkaconn.IsRefusedRecord(err) {
		return reel.Permanentf("topic %s refused a record: check its max.message.bytes and message.timestamp.* settings: %w", topic, err)
	}
	return err
}

func isFenced(err error) bool {
	return kafkaconn.IsAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch)
}
