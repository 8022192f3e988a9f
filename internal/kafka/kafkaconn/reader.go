package kafkaconn

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel/internal/pause"
)

// A Span is the offsets [From, Until) of a partition.
type Span struct {
	Partition
	From, Until int64
}

// Follow is the Until of a span that has no end.
const Follow = math.MaxInt64

// A Reader reads committed records from any offsets, one call at a time.
//
// It sends its own fetch requests, because the client's consumer does not tell
// how far it has come through a gap, hides outages, and decompresses all that
// it fetches at once. A Reader holds one round of compressed responses and one
// decompressed batch, however many partitions it reads.
type Reader struct {
	// Uncommitted makes the reader give open and aborted transactions too, and
	// the control records that end them.
	Uncommitted bool
	// NotBefore, in milliseconds, passes over the batches whose records are all older.
	NotBefore int64
	// PartitionBytes is how much one fetch asks for of each partition, compressed.
	PartitionBytes int32

	client  *Client
	cursors map[Partition]*cursor
	decoder *decoder
	rounds  int64
	failed  int64  // fetches
	routes  Topics // newer leaders than the caller's, after one has moved
}

// A cursor is the state of one partition. No record lies in [from, next).
type cursor struct {
	Partition
	topicID kadm.TopicID
	span    int   // the index among the spans of this Read
	from    int64 // the From that continues the last Read
	next    int64
	until   int64
	epoch   int32 // the leader epoch of the last batch, by which the broker detects truncation
	served  int64 // the last round that brought data

	fetched    []byte // batches from next on, as they came; the last may be cut short
	aborted    []kmsg.FetchResponseTopicPartitionAbortedTransaction
	stable     int64 // how far the last fetch could have read
	gotNothing bool  // the last fetch brought nothing though it had room
}

func (c *cursor) finished() bool { return c.next >= c.until }

// NewReader returns a reader that fetches through c.
func (c *Client) NewReader() *Reader {
	return &Reader{client: c, decoder: newDecoder(), NotBefore: math.MinInt64, PartitionBytes: partitionBytes}
}

// Read gives take the records of a prefix of each span, with the span's index,
// until take returns false. A record is valid only during that call. Read
// returns the offset that it reached in each span.
//
// With a span that follows, Read returns once it has caught up and given a
// record, or after wait. Otherwise it returns no sooner than one span has moved
// or all are finished. What it fetched beyond serves the next call, if that
// continues where this one ended, or where it began if it gave no record.
func (r *Reader) Read(ctx context.Context, topics Topics, spans []Span, wait time.Duration, take func(span int, record *kgo.Record) bool) ([]int64, error) {
	return r.advance(ctx, topics, spans, wait, false, take)
}

// Round is like Read, but fetches afresh and returns after the first fetch that
// moves a span, so it gives no more than one fetch holds.
func (r *Reader) Round(ctx context.Context, topics Topics, spans []Span, wait time.Duration, take func(span int, record *kgo.Record) bool) ([]int64, error) {
	r.dropFetched()
	return r.advance(ctx, topics, spans, wait, true, take)
}

// Stable returns the stable end of a partition that is being read, as of its
// last fetch, or 0. It may be called from take.
func (r *Reader) Stable(p Partition) int64 {
	if c := r.cursors[p]; c != nil {
		return c.stable
	}
	return 0
}

// Rounds counts the reader's fetches. It may be called from take.
func (r *Reader) Rounds() int64 { return r.rounds }

func (r *Reader) advance(ctx context.Context, topics Topics, spans []Span, wait time.Duration, once bool, take func(int, *kgo.Record) bool) ([]int64, error) {
	cursors := r.position(topics, spans)
	if err := r.read(ctx, topics, cursors, wait, once, take); err != nil {
		r.cursors, r.routes = nil, nil
		r.decoder.release()
		return nil, err
	}
	reached := make([]int64, len(spans))
	for _, c := range cursors {
		r.skipHidden(c) // or a marker after the last record would need a call of its own
		reached[c.span] = max(spans[c.span].From, min(c.next, c.until))
	}
	return reached, nil
}

// Scan gives take the records of a closed span until it returns false.
func (r *Reader) Scan(ctx context.Context, topics Topics, span Span, take func(*kgo.Record) bool) error {
	for more := true; more && span.From < span.Until; {
		reached, err := r.Read(ctx, topics, []Span{span}, 0, func(_ int, record *kgo.Record) bool {
			more = take(record)
			return more
		})
		if err != nil {
			return err
		}
		span.From = reached[0]
	}
	return nil
}

// position keeps the cursors that the spans continue, and replaces the others.
func (r *Reader) position(topics Topics, spans []Span) []*cursor {
	cursors := make([]*cursor, len(spans))
	kept := make(map[Partition]*cursor, len(spans))
	for i, s := range spans {
		c, id := r.cursors[s.Partition], topics[s.Topic].ID
		if c == nil || c.topicID != id || s.From < c.from || s.From > c.next {
			c = &cursor{Partition: s.Partition, topicID: id, from: s.From, next: s.From, epoch: -1}
		}
		c.span, c.until = i, s.Until
		cursors[i], kept[s.Partition] = c, c
	}
	r.cursors = kept
	// The batch that is already decompressed goes first.
	if i := slices.Index(cursors, r.decoder.owner); i > 0 {
		cursors[0], cursors[i] = cursors[i], cursors[0]
	}
	return cursors
}

func (r *Reader) read(ctx context.Context, topics Topics, cursors []*cursor, wait time.Duration, once bool, take func(int, *kgo.Record) bool) error {
	// longPoll also bounds how long a quiet broker delays the records of another.
	const longPoll = 250 * time.Millisecond
	var (
		follows  = slices.ContainsFunc(cursors, func(c *cursor) bool { return c.until == Follow })
		deadline = time.Now().Add(wait)
		progress = time.Now()
		gave     bool
		blocked  Wait
	)
	defer blocked.End()
	give := func(span int, record *kgo.Record) bool {
		gave = true
		return take(span, record)
	}
	for round := 0; ; round++ {
		var open []*cursor
		moved, behind := false, false
		for _, c := range cursors {
			before := c.next
			if more, err := r.drain(c, give); errors.Is(err, errPastLimit) && gave {
				r.decoder.release() // the records before the batch make a step, and the next call fails
				return nil
			} else if err != nil || !more {
				return err
			}
			moved = moved || c.next > before
			if !c.finished() {
				open = append(open, c)
				behind = behind || c.next < c.stable
			}
		}
		var poll time.Duration
		switch {
		case len(open) == 0, once && moved:
			return nil
		case round == 0 || moved && (behind || !follows):
			progress = time.Now()
			blocked.End()
		case gave:
			return nil
		case behind:
			if err := r.skipEmptyTails(ctx, open, progress); err != nil {
				return err
			}
		case follows:
			if poll = min(time.Until(deadline), longPoll); poll < time.Millisecond {
				return nil
			}
			progress = time.Now()
		default:
			if err := r.awaitStable(ctx, open[0], &blocked); err != nil {
				return err
			}
			progress = time.Now()
		}
		if err := r.fetch(ctx, topics, open, poll); err != nil {
			return err
		}
	}
}

// awaitStable pauses for a span that ends beyond what can be read yet.
func (r *Reader) awaitStable(ctx context.Context, c *cursor, blocked *Wait) error {
	ends, err := r.client.Ends(ctx, []Partition{c.Partition})
	if err != nil {
		return err
	}
	if end := ends[c.Partition]; c.until > end {
		return truncated(c.Partition, c.until, end)
	}
	return blocked.Pause(ctx, openTransaction(c.Partition, c.stable))
}

// skipEmptyTails handles a broker that sends nothing below its stable end. In
// a compacted topic that proves that the log's tail is gone. Elsewhere it may be
// throttling or slow remote storage, and to move on would skip records.
func (r *Reader) skipEmptyTails(ctx context.Context, open []*cursor, progress time.Time) error {
	for _, c := range open {
		if c.next >= c.stable {
			continue
		}
		config, err := r.client.Config(ctx, c.Topic)
		switch {
		case err != nil:
			return err
		case c.gotNothing && config.Compacted():
			c.next, c.epoch = c.stable, -1
			return nil
		case time.Since(progress) > r.client.roster.patience:
			return r.client.Explain(ctx, "read partition "+c.String(), errNothingSent(c))
		}
	}
	return pause.For(ctx, PollEvery)
}
