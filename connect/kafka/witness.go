package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A witness is what a source has seen of a partition before a position. By it the
// source notices a log that was cut back, even if that has grown past the position again.
//
// The leader epoch tells where a new leader's log parts from the old one's. But a
// cluster that is restored from a backup gives out the same epochs a second time, so
// the witness also holds the last record. Retention and compaction may remove that
// record, but never put another at its offset.
type witness struct {
	topic  string // the start of the topic's ID
	epoch  int32  // nothing before the position has a higher one; -1 if unknown
	offset int64  // of the last record that was read; -1 if none was
	sum    uint32 // of that record
}

// witnessFormat is a stored format.
const witnessFormat = "%s %d %d %x"

func (w witness) String() string {
	return fmt.Sprintf(witnessFormat, w.topic, w.epoch, w.offset, w.sum)
}

func parseWitness(text string) witness {
	var w witness
	if _, err := fmt.Sscanf(text, witnessFormat, &w.topic, &w.epoch, &w.offset, &w.sum); err != nil {
		return witness{epoch: -1, offset: -1}
	}
	return w
}

func shortID(t kafkaconn.Topic) string { return topicID(t)[:8] }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(t time.Time, key, value []byte) uint32 {
	sum := crc32.Checksum(binary.BigEndian.AppendUint64(nil, uint64(t.UnixMilli())), castagnoli)
	return crc32.Update(crc32.Update(sum, castagnoli, key), castagnoli, value)
}

// witnessAfter returns the witness of what a Read reached, given the one it started from.
func witnessAfter(before string, topic kafkaconn.Topic, to reach, b *reel.Batch) string {
	var w witness
	if to.records > 0 {
		last := &b.Records[to.records-1]
		w.offset, w.sum = last.Offset, checksum(last.Time, last.Key, last.Value)
	} else {
		w = parseWitness(before)
	}
	if w.topic, w.epoch = shortID(topic), to.epoch; w.epoch < 0 && w.offset < 0 {
		return ""
	}
	return w.String()
}

// A replacedError says that the topic or its log is not the one that was read.
type replacedError struct{ error }

func (e replacedError) Unwrap() error { return e.error }
func (replacedError) Is(target error) bool {
	return target == reel.ErrChanged || target == reel.ErrRecordsGone
}

func recreated(topic string) error { return replacedError{kafkaconn.Recreated(topic)} }

// cutBack is the error for a log that holds what was read of it at most up to kept.
func cutBack(at kafkaconn.Span, kept int64, evidence string) error {
	return replacedError{fmt.Errorf("%w: partition %s was read up to offset %d, but %s, so the broker has lost records or was restored; "+
		"`reel rewind --keep-output --to-step N` reads on from a step that ends at offset %d or before (`reel steps` lists them), "+
		"and `reel reset --to-earliest` reads everything again", reel.ErrChanged, at.Partition, at.From, evidence, kept)}
}

// verify returns an error if a log contradicts the start of one of the ranges, or
// its witness. With records it also fetches one batch of each partition.
func (s *Source) verify(ctx context.Context, ranges []reel.Range, records bool) error {
	if len(ranges) == 0 {
		return nil
	}
	topics, err := s.current(ctx)
	if err != nil {
		return err
	}
	spans, err := s.spans(ctx, ranges)
	if err != nil {
		return err
	}
	witnesses := make([]witness, len(ranges))
	for i, span := range spans {
		witnesses[i] = parseWitness(ranges[i].Witness)
		if id := witnesses[i].topic; id != "" && id != shortID(topics[span.Topic]) {
			return recreated(span.Topic)
		}
	}
	starts, err := s.client.Starts(ctx, partitionsOf(spans))
	if err != nil {
		return err
	}
	if err := s.verifyEpochs(ctx, spans, starts, witnesses); err != nil {
		return err
	}
	ends, err := s.client.Ends(ctx, partitionsOf(spans))
	if err != nil {
		return err
	}
	for _, span := range spans {
		if end := ends[span.Partition]; end < span.From {
			return cutBack(span, end, fmt.Sprint("that lies beyond the log's end at ", end))
		}
	}
	if !records {
		return nil
	}
	return s.verifyRecords(ctx, topics, spans, starts, witnesses)
}

func (s *Source) verifyEpochs(ctx context.Context, spans []kafkaconn.Span, starts kafkaconn.Offsets, witnesses []witness) error {
	epochs := kafkaconn.Epochs{}
	for i, w := range witnesses {
		if w.epoch >= 0 && spans[i].From > starts[spans[i].Partition] { // or else nothing that was read is left
			epochs[spans[i].Partition] = w.epoch
		}
	}
	ends, err := s.client.EpochEnds(ctx, epochs)
	if err != nil {
		return err
	}
	var untold []kafkaconn.Span
	for _, span := range spans {
		_, asked := epochs[span.Partition]
		if end, told := ends[span.Partition]; told && end < span.From {
			return cutBack(span, end, fmt.Sprint("its log has since been cut back to offset ", end))
		} else if asked && !told {
			untold = append(untold, span)
		}
	}
	leaders, err := s.client.LeaderEpochs(ctx, partitionsOf(untold))
	for _, span := range untold {
		if was, now := epochs[span.Partition], leaders[span.Partition]; err == nil && now >= 0 && now < was {
			return cutBack(span, span.From-1, fmt.Sprintf("its leader epoch has gone back from %d to %d", was, now))
		}
	}
	return err
}

func (s *Source) verifyRecords(ctx context.Context, topics kafkaconn.Topics, spans []kafkaconn.Span, starts kafkaconn.Offsets, witnesses []witness) error {
	probes := make([]kafkaconn.Span, len(spans))
	for i, w := range witnesses {
		if probes[i].Partition = spans[i].Partition; w.offset >= starts[spans[i].Partition] {
			probes[i].From, probes[i].Until = w.offset, w.offset+1
		}
	}
	// Whatever stands at the offset counts, be it aborted or a transaction's marker.
	reader := s.client.NewReader()
	reader.Uncommitted, reader.PartitionBytes = true, 32<<10
	for slices.ContainsFunc(probes, func(p kafkaconn.Span) bool { return p.From < p.Until }) {
		other := -1
		reached, err := reader.Read(ctx, topics, probes, 0, func(i int, r *kgo.Record) bool {
			if checksum(kafkaconn.TimeOf(r), r.Key, r.Value) != witnesses[i].sum {
				other = i
			}
			return other < 0
		})
		switch {
		case errors.Is(err, reel.ErrRecordsGone):
			return errors.New("retention has removed a record while it was being looked up") // the next try leaves it out
		case err != nil:
			return err
		case other >= 0:
			offset := witnesses[other].offset
			return cutBack(spans[other], offset, fmt.Sprintf("offset %d holds another record than it did", offset))
		}
		for i := range probes {
			probes[i].From = reached[i]
		}
	}
	return nil
}

// verifyRead checks the wanted ranges that the source cannot vouch for. Coming
// after the reading, it also covers a change that came just before that.
//
// The source vouches for a witness that it gave or checked itself, until a fetch
// fails or the topics are described anew: a log cannot be cut back otherwise, as
// every fetch names the leader's epoch.
func (s *Source) verifyRead(ctx context.Context, want []reel.Range, unbroken, records bool) error {
	if s.redescribed.Swap(false) || !unbroken {
		clear(s.vouched)
	}
	var doubted []reel.Range
	for _, w := range want {
		from, _ := w.From.Int()
		until, closed := w.Until.Int()
		if w.Witness != "" && w.Witness != s.vouched[w.Partition] || w.Witness == "" && closed && from > until {
			doubted = append(doubted, w)
		}
	}
	if err := s.verify(ctx, doubted, records); err != nil {
		return err
	}
	for _, w := range doubted {
		s.vouched[w.Partition] = w.Witness
	}
	return nil
}
