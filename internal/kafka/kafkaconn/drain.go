package kafkaconn

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
)

// drain gives take what was fetched for c, and reports whether it wants more.
func (r *Reader) drain(c *cursor, take func(int, *kgo.Record) bool) (more bool, err error) {
	d := r.decoder
	for {
		batch := r.skipHidden(c)
		if batch == nil {
			return true, nil
		}
		if d.owner != c {
			err = d.open(c, batch)
		}
		for more = true; err == nil && more && d.record != nil; err = d.next() {
			switch offset := d.record.Offset; {
			case offset < c.next:
			case offset >= c.until:
				c.next = offset
				return true, nil
			default:
				c.from, c.next = offset+1, offset+1
				more = take(c.span, d.record)
			}
		}
		if err != nil {
			return false, reel.Unknown(fmt.Errorf("cannot decode partition %s at offset %d: %w", c, c.next, err))
		}
		if d.record == nil {
			c.next, c.fetched = max(c.next, d.end), c.fetched[len(batch):]
			d.release()
		}
		if !more {
			return false, nil
		}
	}
}

// skipHidden moves c past the fetched batches that have nothing to give, and
// returns the one after them, or nil if there is none or c is finished.
func (r *Reader) skipHidden(c *cursor) []byte {
	for !c.finished() {
		batch := firstBatch(c.fetched)
		header, ok := headerOf(batch)
		if !ok || r.decoder.owner == c {
			return batch
		}
		if hidden := !r.Uncommitted && c.hides(&header); !hidden && header.MaxTimestamp >= r.NotBefore {
			return batch
		}
		c.next = max(c.next, header.FirstOffset+int64(header.LastOffsetDelta)+1)
		c.epoch, c.fetched = header.PartitionLeaderEpoch, c.fetched[len(batch):]
	}
	return nil
}

// headerOf fails on formats before 2, which have neither it nor transactions.
func headerOf(batch []byte) (header kmsg.RecordBatch, ok bool) {
	err := header.ReadFrom(batch)
	return header, err == nil && header.Magic == 2
}

// firstBatch returns the batch that data starts with, or nil if it is cut short.
func firstBatch(data []byte) []byte {
	const prefix = 12 // the first offset, and the length of the rest
	if len(data) < prefix {
		return nil
	}
	size := prefix + int64(binary.BigEndian.Uint32(data[8:]))
	if size > int64(len(data)) {
		return nil
	}
	return data[:size]
}

// hides reports whether a batch is a transaction's marker or was aborted. It
// must see the batches in order: a marker ends its producer's aborted stretch.
func (c *cursor) hides(batch *kmsg.RecordBatch) bool {
	begun := func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.ProducerID == batch.ProducerID && t.FirstOffset <= batch.FirstOffset
	}
	if batch.Attributes&control != 0 {
		c.aborted = slices.DeleteFunc(c.aborted, begun)
		return true
	}
	return batch.Attributes&transactional != 0 && slices.ContainsFunc(c.aborted, begun)
}
