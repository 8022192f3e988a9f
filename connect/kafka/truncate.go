package kafka

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

// A hold is a partition that stands at its copy of a truncate.
//
// The truncate must follow all that came before it and precede all that came after,
// in every partition. So a position passes a copy only in the step that passes them all.
// Nothing is remembered between steps: the next one meets the copy again.
type hold struct {
	span     int
	truncate kafkaheader.Truncate
	record   reel.Record
}

// hold stops a partition at a truncate, or says why the record is a reject.
func (f *filling) hold(span int, stored *kgo.Record, record *reel.Record) error {
	truncate, err := kafkaheader.ParseTruncate(stored.Key, stored.Value, stored.Partition)
	if err != nil {
		record.Op = 0
		return err
	}
	if h := (hold{span, truncate, *record}); !f.source.skipsTruncates {
		h.record.Key, h.record.Value, h.record.Headers = nil, nil, nil
		for _, header := range record.Headers {
			h.record.Headers = append(h.record.Headers, reel.Header{Key: header.Key, Value: bytes.Clone(header.Value)})
		}
		f.held = append(f.held, h)
	}
	return nil
}

// passTruncate reads the other partitions up to the truncate at which one is held. Unless
// the batch fills up first, it then adds the truncate. It reports whether the step may go on.
func (f *filling) passTruncate(ctx context.Context) (goOn bool, err error) {
	copies, newer, err := f.partitionsOfTruncate(ctx)
	if err != nil {
		return false, err
	}
	// The truncate has committed, so each copy lies before its partition's end.
	var partitions []kafkaconn.Partition
	for _, i := range copies {
		partitions = append(partitions, f.spans[i].Partition)
	}
	ends, err := f.source.client.Ends(ctx, partitions)
	if err != nil {
		return false, err
	}
	for len(f.held) < len(copies) {
		if f.batch.Full() {
			return false, nil
		}
		spans := slices.Clone(f.spans)
		for i := range spans {
			spans[i].Until = spans[i].From
		}
		for _, i := range copies {
			if slices.ContainsFunc(f.held, func(h hold) bool { return h.span == i }) {
				continue
			}
			if spans[i].Until = min(f.spans[i].Until, ends[spans[i].Partition]); spans[i].From >= spans[i].Until {
				return false, f.missedCopy(i, ends)
			}
		}
		if err := f.read(ctx, spans, 0); err != nil {
			return false, err
		}
		if last := f.held[len(f.held)-1]; last.truncate != f.held[0].truncate {
			return false, f.cannotHold(fmt.Sprintf("partition %s comes to another truncate first, so it began past one or has them in another order", f.want[last.span].Partition), rewindBefore)
		}
	}
	// It is always partition 0's copy, so that a step is the same when it is read again.
	first := f.held[slices.IndexFunc(f.held, func(h hold) bool { return f.spans[h.span].Number == 0 })]
	f.batch.Add(first.record)
	f.reached[first.span].count++
	f.held = f.held[:0]
	// A newer partition in the same step could be read ahead of the truncate next time.
	return !newer, nil
}

// partitionsOfTruncate returns the spans that have copies of the first held truncate, and
// whether the topic has gained partitions since, all of whose records are later.
func (f *filling) partitionsOfTruncate(ctx context.Context) (copies []int, newer bool, _ error) {
	s, topic, size := f.source, f.spans[f.held[0].span].Topic, f.held[0].truncate.Partitions
	if size > s.known()[topic].Size() {
		if err := s.checkPartitions(ctx); err != nil {
			return nil, false, err
		}
	}
	wanted, follows := 0, false
	for i, span := range f.spans {
		if span.Topic != topic {
			continue
		}
		if wanted, follows = wanted+1, follows || span.Until == kafkaconn.Follow; int(span.Number) < size {
			copies = append(copies, i)
		} else if newer = true; span.From > 0 {
			return nil, false, f.cannotHold(fmt.Sprintf("partition %s was added after it, and has been read already", span.Partition), "")
		}
	}
	// A closed range is a worker's too, if it runs until empty. A step that is read again may leave out newer partitions.
	switch all := s.known()[topic].Size(); {
	case s.member != nil && (len(copies) < size || wanted < all && (follows || s.member.hasPartOf(topic, all))):
		return nil, false, f.cannotHold("other workers share the topic's partitions", "run one worker until it has passed the truncate, or ")
	case len(copies) < size:
		return nil, false, f.cannotHold(fmt.Sprintf("only %d of its %d partitions are being read", len(copies), size), readWhole)
	}
	return copies, newer, nil
}

const (
	rewindBefore = "move all partitions to one side of it with `reel rewind`, or "
	readWhole    = "run again, or for an old step use `reel rewind`, which reads it in new steps; or "
)

// missedCopy is the error for a span that has ended without its copy.
func (f *filling) missedCopy(i int, ends kafkaconn.Offsets) error {
	span := f.spans[i]
	if span.From < ends[span.Partition] {
		return f.cannotHold(fmt.Sprintf("the range that is read of partition %s does not have it", span.Partition), readWhole)
	}
	return f.cannotHold(fmt.Sprintf("partition %s began past it, or has lost it to retention", span.Partition), rewindBefore)
}

func (f *filling) cannotHold(cause, wayOn string) error {
	r := &f.held[0].record
	return reel.Permanentf("the truncate of table %.80q at offset %d of partition %s could wipe later rows, as %s: %s"+
		"set `skip_truncates: true` on the source, and remove the table's earlier rows yourself", r.Table(), r.Offset, r.Partition, cause, wayOn)
}
