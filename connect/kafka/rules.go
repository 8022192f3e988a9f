package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/schema"
)

// Try implements [reel.Trier]. A missing topic is taken as the sink would create it.
func (s *Sink) Try(ctx context.Context, b *reel.Batch) error {
	s.mu.Lock()
	r := s.newRouter()
	s.mu.Unlock()
	return r.plan(ctx, b.Records)
}

func (r *router) loadLimits(ctx context.Context, topics []*topic) error {
	configs, err := r.sink.client.Configs(ctx, namesOf(topics)...)
	for _, t := range topics {
		t.limits = configs[t.name].Limits(t.name)
		r.batchBytes.Store(t.name, t.limits.BatchBytes())
	}
	return err
}

// checkLimitsHold fails if the limits of one of the step's topics are no longer those that it was judged by.
func (r *router) checkLimitsHold(ctx context.Context) error {
	judged := slices.DeleteFunc(slices.Clone(r.used), func(t *topic) bool { return t.Size() == 0 })
	configs, err := r.sink.client.Configs(ctx, namesOf(judged)...)
	for _, t := range judged {
		if err == nil && configs[t.name].Limits(t.name) != t.limits {
			return fmt.Errorf("the configuration of topic %s has changed", t.name)
		}
	}
	return err
}

// sizes keep the client's batches for each topic within its limit, and a request
// at about one such batch: the client holds a copy of each request, which with
// many partitions would otherwise be the whole step.
func (r *router) sizes() []kgo.Opt {
	const requestFraming = 4 << 10
	r.capacity = max(r.sink.widest, kafkaconn.DefaultMaxBytes)
	most := int32(r.capacity)
	return []kgo.Opt{
		kgo.BrokerMaxWriteBytes(most + requestFraming),
		kgo.ProducerBatchMaxBytesFn(func(name string) int32 {
			if size, known := r.batchBytes.Load(name); known {
				return min(size.(int32), most)
			}
			return kafkaconn.DefaultMaxBytes
		}),
	}
}

// judge finds each record's shape, and returns [reel.Rejects] for those that cannot be
// written, or nil. Its verdict does not count if it has come upon unknown topics.
func (r *router) judge(records []reel.Record) error {
	var rejects reel.Rejects
	now, declares, newShape := time.Now(), len(r.sink.columns) > 0, r.newShape
	r.largest, r.truncates = 0, false
	for i := range records {
		sh := r.shapes.Get(records[i].Schema, newShape)
		if r.shapeOf[i] = sh; sh.step != r.step {
			r.use(sh)
		}
		if r.unknown != nil {
			continue
		}
		field, err := "", r.check(&records[i], sh, now)
		if err == nil && declares {
			field, err = checkDeclared(r.declared, &records[i])
		}
		if err != nil {
			rejects = append(rejects, reel.Reject{Index: i, Field: field, Cause: err})
		}
	}
	if rejects != nil {
		return rejects
	}
	return nil
}

// checkDeclared says which field of a record's row, or of its old one, does not fit its declared type.
func checkDeclared(declared *schema.Declared, record *reel.Record) (field string, err error) {
	if field, err = declared.Check(record.Value); err != nil {
		return field, err
	}
	return declared.Check(record.Before)
}

func (r *router) check(record *reel.Record, sh *shape, now time.Time) error {
	if sh.refusal != nil {
		return sh.refusal
	} else if sh.topic.refusal != nil {
		return sh.topic.refusal
	}
	if record.Op != 0 || record.Before != nil || len(record.Headers) > 0 {
		if err := checkForm(record); err != nil {
			return err
		}
	}
	if record.Op == reel.OpTruncate {
		stored := *record
		stored.Key = newTruncateKey(max(sh.topic.Size(), 1))
		record, r.truncates = &stored, true
	}
	// Most records are so far below every limit that a bound of their size will do.
	limits, size := &sh.topic.limits, mostFraming+len(record.Key)+len(record.Value)+len(record.Before)+sh.headerBytes[record.Op]
	if len(record.Headers) > 0 || size > min(limits.MaxBytes, kafkaconn.DefaultMaxBytes) {
		size = wireSize(record, sh)
	}
	switch r.largest = max(r.largest, size); {
	case size > limits.MaxBytes:
		return fmt.Errorf("the record takes %d bytes with its headers, before compression, and the limit of topic %s is %d: "+
			"raise its max.message.bytes, or make the record smaller", size, limits.Topic, limits.MaxBytes)
	case limits.NeedsKey && record.Key == nil:
		return errors.New("the record has no key, which a compacted topic needs")
	case record.Time.IsZero(): // it is stamped when it is sent
		return nil
	}
	return limits.CheckTime(record.Time, now)
}

// checkForm refuses a record that a source would not read as it was written.
func checkForm(record *reel.Record) error {
	for _, h := range record.Headers {
		if kafkaheader.IsReserved(h.Key) {
			return fmt.Errorf("its header %s is reserved for reel: remove or rename it in a record transform", h.Key)
		}
	}
	if len(record.Headers) > limit.Fields-len(kafkaheader.Names()) {
		return fmt.Errorf("it has %d headers, and a source reads at most %d, reel's own included", len(record.Headers), limit.Fields)
	}
	return record.Validate()
}

// mostFraming is more than [wireSize] adds to the bytes of a key, a value, an old row and the shared headers.
const mostFraming = 128

// wireSize is the size of a batch that holds only this record, as the client counts it.
func wireSize(r *reel.Record, sh *shape) int {
	const batchHeader, attributesAndDeltas = 65, 3
	size, headers := sh.headerBytes[r.Op], len(sh.headers[r.Op])+len(r.Headers)
	for _, h := range r.Headers {
		size += headerSize(h.Key, h.Value)
	}
	if r.Before != nil {
		size, headers = size+headerSize(kafkaheader.Before, r.Before), headers+1
	}
	return batchHeader + prefixed(size+attributesAndDeltas+prefixed(len(r.Key))+prefixed(len(r.Value))+kbin.VarlongLen(int64(headers)))
}

func headerSize(name string, value []byte) int { return prefixed(len(name)) + prefixed(len(value)) }

func prefixed(n int) int { return kbin.VarlongLen(int64(n)) + n }
