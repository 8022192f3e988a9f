package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

// A filling is one Read's work of turning fetched records into a batch.
type filling struct {
	source     *Source
	want       []reel.Range
	spans      []kafkaconn.Span // what is left of each wanted range
	reached    []reach
	batch      *reel.Batch
	rangesOnly bool
	headers    []reel.Header
	held       []hold // the partitions that stand at a truncate, all of one topic
}

// fetch adds a prefix of each span to b.
func (s *Source) fetch(ctx context.Context, want []reel.Range, spans []kafkaconn.Span, b *reel.Batch) ([]reach, error) {
	f := &filling{source: s, want: want, spans: slices.Clone(spans), reached: make([]reach, len(spans)), batch: b, rangesOnly: b.Limits().RangesOnly}
	err := f.read(ctx, f.spans, min(b.Limits().Interval, partitionCheck))
	for goOn := true; err == nil && goOn && len(f.held) > 0; {
		if goOn, err = f.passTruncate(ctx); goOn && err == nil && !b.Full() {
			err = f.read(ctx, f.spans, 0)
		}
	}
	for i, span := range f.spans {
		f.reached[i].offset = span.From
	}
	for _, h := range f.held {
		f.reached[h.span].offset = h.record.Offset
	}
	return f.reached, err
}

// read goes on in the spans, which begin where f's do, until the batch is full or it meets a truncate.
func (f *filling) read(ctx context.Context, spans []kafkaconn.Span, wait time.Duration) error {
	var failure error
	reader, held := f.source.reader, len(f.held)
	offsets, err := reader.Read(ctx, f.source.known(), spans, wait, func(i int, r *kgo.Record) bool {
		failure = f.take(ctx, i, r)
		return failure == nil && len(f.held) == held && !f.batch.Full()
	})
	for i, offset := range offsets {
		f.spans[i].From, f.reached[i].epoch = offset, reader.Epoch(spans[i].Partition)
	}
	return cmp.Or(failure, err)
}

// take adds a record to the batch, with the reserved headers in their fields, or holds its partition at it.
func (f *filling) take(ctx context.Context, i int, r *kgo.Record) error {
	if f.rangesOnly {
		f.reached[i].count++
		f.batch.AddUnread(1)
		return nil
	}
	record := reel.Record{Key: r.Key, Value: r.Value, Time: kafkaconn.TimeOf(r), Partition: f.want[i].Partition, Offset: r.Offset}
	var reject error
	if len(r.Headers) > 0 || f.source.catalog.declares {
		var err error
		if reject, err = f.unwrap(ctx, f.spans[i].Topic, r, &record); err != nil {
			return err
		}
	}
	if reject == nil && record.Op == reel.OpTruncate {
		if reject = f.hold(i, r, &record); reject == nil {
			return nil
		}
	}
	if reject != nil {
		f.batch.AddReject(record, reject)
	} else {
		f.batch.Add(record)
	}
	f.reached[i].count++
	f.reached[i].records = len(f.batch.Records)
	return nil
}

// unwrap gives record the stored one's own headers, and what its reserved ones say.
func (f *filling) unwrap(ctx context.Context, topic string, r *kgo.Record, record *reel.Record) (reject, err error) {
	var reserved kafkaheader.Values
	f.headers = f.headers[:0]
	for i := range r.Headers {
		if h := &r.Headers[i]; !reserved.Take(h.Key, h.Value) {
			f.headers = append(f.headers, reel.Header(*h))
			record.Headers = f.headers
		}
	}
	if reserved.Err != nil {
		return reserved.Err, nil
	}
	catalog := f.source.catalog
	if record.Schema, reject, err = catalog.schemaOf(ctx, &reserved, topic, r.Value); reject != nil || err != nil {
		return reject, err
	}
	if reserved.Op != nil {
		if record.Op, reject = kafkaheader.ParseOp(reserved.Op, r.Value); reject != nil || record.Op == reel.OpTruncate {
			return reject, nil
		}
	}
	if record.Before = reserved.Before; record.Op != 0 || record.Before != nil {
		if err := record.Validate(); err != nil {
			record.Op, record.Before = 0, nil
			return fmt.Errorf("the headers %s and %s do not fit the record, so have its producer leave them out: %w", kafkaheader.Op, kafkaheader.Before, err), nil
		}
	}
	if catalog.declares {
		var field string
		if field, reject = checkDeclared(catalog.declared, record); field != "" {
			reject = fmt.Errorf("field %q: %w", field, reject)
		}
	}
	return reject, nil
}
