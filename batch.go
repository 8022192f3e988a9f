package reel

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/limit"
)

// Limits size a pipeline's steps. A zero field takes its default.
type Limits struct {
	// Records and Bytes end a step when it reaches either: 50,000 and 16 MiB.
	// A pipeline's memory is a small multiple of one step.
	Records, Bytes int
	// Interval is how often a pipeline that has caught up makes a step: 1 s.
	Interval time.Duration
	// Rate caps the records read in a second: no cap.
	Rate float64
	// RangesOnly makes steps that have ranges and no records, for a Transform or a
	// Sink that reads b.Step.Ranges itself. The source, and then the transform,
	// call [Batch.AddUnread] in the place of Add, so Bytes limits nothing.
	RangesOnly bool
}

func (l Limits) withDefaults() Limits {
	l.Records = cmp.Or(l.Records, 50_000)
	l.Bytes = cmp.Or(l.Bytes, 16<<20)
	l.Interval = cmp.Or(l.Interval, time.Second)
	if l.Rate > 0 {
		// A step is a burst, so it holds no more than one interval's share.
		l.Records = max(1, int(min(float64(l.Records), l.Rate*l.Interval.Seconds())))
	}
	return l
}

// A Batch holds the records of one step. The pipeline owns its memory and
// reuses it: whoever keeps a record past the call that got the batch copies it.
// The zero Batch is empty and has the default limits.
type Batch struct {
	// Step and Mark are set for a Transform and a Sink, not for a Source.
	Step    Step
	Mark    Mark
	Records []Record
	// Unread describes the rows that [Batch.AddUnread] counts, if their types are known.
	Unread *Schema
	// Typed is set on its output by a [Transform] that answers for each record's
	// Schema, Op and Before. The pipeline then leaves them as they are.
	Typed bool
	// KeepBefore is set on its output by a Transform that has removed from the old rows
	// whatever it removes from the values. Otherwise they are dropped, unless it is Typed.
	KeepBefore bool

	limits  Limits
	bytes   int
	unread  int64
	chunks  [][]byte // chunks[:filling] are spent, the rest have room
	filling int
	headers []Header
	rejects Rejects // the source's
	tally   string  // of the records as they were read
}

// chunkSize bounds the memory that a nearly empty batch holds.
const chunkSize = 256 << 10

// Reset empties the batch, keeping its memory, and gives it new limits.
func (b *Batch) Reset(limits Limits) {
	clear(b.Records)
	clear(b.headers)
	for i := range b.chunks {
		b.chunks[i] = b.chunks[i][:0]
	}
	*b = Batch{Records: b.Records[:0], limits: limits.withDefaults(), chunks: b.chunks, headers: b.headers[:0]}
}

// Limits returns the batch's limits, with the defaults filled in.
func (b *Batch) Limits() Limits {
	if b.limits.Records == 0 {
		b.limits = b.limits.withDefaults()
	}
	return b.limits
}

// Full reports whether the batch has reached a limit. Add still works on a full
// batch, for a source that cannot end a step just anywhere.
func (b *Batch) Full() bool {
	limits := b.Limits()
	return b.Count() >= int64(limits.Records) || b.bytes >= limits.Bytes
}

// Count returns the number of records that were added, the unread ones too.
func (b *Batch) Count() int64 { return int64(len(b.Records)) + b.unread }

// AddUnread counts n records that the step covers and the batch does not hold.
// Where only reading would tell their number, as with offsets, n is the most.
func (b *Batch) AddUnread(n int64) { b.unread += n }

// Size returns the bytes of the keys, values, old rows and headers that were added.
func (b *Batch) Size() int { return b.bytes }

// Add appends a copy of r, so the caller may reuse r's bytes at once.
func (b *Batch) Add(r Record) {
	r.Key, r.Value, r.Before = b.keep(r.Key), b.keep(r.Value), b.keep(r.Before)
	if len(r.Headers) > 0 {
		first := len(b.headers)
		for _, h := range r.Headers {
			b.bytes += len(h.Key)
			b.headers = append(b.headers, Header{Key: h.Key, Value: b.keep(h.Value)})
		}
		r.Headers = b.headers[first:len(b.headers):len(b.headers)]
	}
	if len(b.Records) == cap(b.Records) {
		// Left to append, a large slice grows by a quarter, and is copied many times over.
		b.Records = slices.Grow(b.Records, min(7*len(b.Records), max(1, b.Limits().Records-len(b.Records))))
	}
	b.Records = append(b.Records, r)
}

// AddReject is how a [Source] adds what it cannot make a record of, with its
// text as r's Value. It counts as one of the range's records, and is a [Reject]:
// no transform and no sink sees it.
func (b *Batch) AddReject(r Record, cause error) {
	b.rejects = append(b.rejects, Reject{Index: len(b.Records), Cause: cause})
	b.Add(r)
}

// keep copies data into the batch's memory; nil stays nil and empty stays empty.
func (b *Batch) keep(data []byte) []byte {
	if data == nil {
		return nil
	}
	b.bytes += len(data)
	if len(data) > chunkSize {
		return append([]byte(nil), data...)
	}
	if b.filling < len(b.chunks) && len(b.chunks[b.filling])+len(data) > chunkSize {
		b.filling++
	}
	if b.filling == len(b.chunks) {
		b.chunks = append(b.chunks, make([]byte, 0, chunkSize))
	}
	chunk := append(b.chunks[b.filling], data...)
	b.chunks[b.filling] = chunk
	return chunk[len(chunk)-len(data) : len(chunk) : len(chunk)]
}

// unfit returns, in order, the rejects of a batch as it was read: the source's
// own, and the records that are past the limit.
func (b *Batch) unfit() Rejects {
	rejects := slices.Clone(b.rejects)
	for i := range b.Records {
		if size := b.Records[i].size(); size > limit.Record {
			rejects = append(rejects, Reject{Index: i, Cause: fmt.Errorf(
				"it has %d bytes, and the limit for a record is %s (make it smaller at the source)", size, limit.Size(limit.Record))})
		}
	}
	slices.SortStableFunc(rejects, func(a, b Reject) int { return cmp.Compare(a.Index, b.Index) })
	return rejects
}

// inOrder sorts rejects in place, and returns the first for each record.
func (b *Batch) inOrder(rejects Rejects) (Rejects, error) {
	slices.SortStableFunc(rejects, func(a, b Reject) int { return cmp.Compare(a.Index, b.Index) })
	if len(rejects) == 0 || rejects[0].Index < 0 || rejects[len(rejects)-1].Index >= len(b.Records) {
		return nil, Permanentf("Rejects must name records of the batch that was given: %w", rejects)
	}
	return slices.CompactFunc(slices.Clone(rejects), func(a, b Reject) bool { return a.Index == b.Index }), nil
}

// drop removes the rejected records, which are in order. Their bytes stay valid.
func (b *Batch) drop(rejects Rejects) {
	rest := b.Records[:0]
	for i, r := range b.Records {
		if len(rejects) == 0 || rejects[0].Index != i {
			rest = append(rest, r)
		}
		for len(rejects) > 0 && rejects[0].Index == i {
			rejects = rejects[1:]
		}
	}
	b.Records = rest
}

// tallyOf sums up which records a batch has, by their offsets or else their keys.
func tallyOf(b *Batch) ledger.Tally {
	tally := ledger.NewTally(b.Count(), !b.Limits().RangesOnly)
	var offset [8]byte
	for i := 0; i < len(b.Records) && !b.limits.RangesOnly; i++ {
		name := b.Records[i].Key
		if at := b.Records[i].Offset; at != NoOffset {
			name = binary.LittleEndian.AppendUint64(offset[:0], uint64(at))
		}
		tally.Add(name)
	}
	return tally
}
