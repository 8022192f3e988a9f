package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A Query chooses the records that [Topic.Read] gives. The zero Query is all
// that the topic holds.
type Query struct {
	// From and To keep the records of [From, To). A zero time is no bound.
	From, To time.Time
	// Last, if not zero, keeps only that many of the latest among them. Within a
	// partition, later means later in the log.
	Last int
	// Follow carries on into the records that arrive, and waits out outages and
	// a topic that does not exist yet. With To it ends once the topic has passed
	// To, which it can tell only of an ordered topic or with Slack.
	Follow bool
	// Slack, if not zero, promises that no record is older by more than this than
	// one stored before it, so that Read can stop that long past To. Without it
	// Read looks on to the end of the log, unless the topic is ordered: written
	// only by [Topic.Backfill] and [Topic.Record].
	Slack time.Duration
	// CaughtUp is called once when following, after all that the topic held has
	// been given. It is put off while a live feed is parked, or has begun an
	// empty topic and yet to give a record.
	CaughtUp func()
	// Idle is called after some records, before Read turns to the broker for
	// more. It is the moment to flush what was made of them.
	Idle func()
	// Logger hears what Read waits for. Nil is [slog.Default].
	Logger *slog.Logger
}

func (q *Query) check() error {
	switch {
	case q.Last < 0 || q.Slack < 0:
		return reel.Permanentf("a query's Last and Slack cannot be negative")
	case !q.To.IsZero() && q.To.Before(q.From):
		return reel.Permanentf("the query's To (%s) is before its From (%s): swap them", show(q.To), show(q.From))
	}
	return nil
}

func (q *Query) early(at time.Time) bool { return !q.From.IsZero() && at.Before(q.From) }
func (q *Query) late(at time.Time) bool  { return !q.To.IsZero() && !at.Before(q.To) }

// Read gives the committed records of any topic. Each partition keeps its order,
// and partitions are merged by time; one that has nothing to give holds up no other.
//
// A record's Key, Value and Headers last only until the next record: copy what
// you keep, as a [Window] does. The query's functions are called between records,
// on the goroutine of the loop.
//
// An error is the last thing given. It is the context's if that has ended, and
// matches [reel.ErrRecordsGone] if records were deleted before Read came to
// them. Leaving the loop releases everything.
func (t *Topic) Read(ctx context.Context, q Query) iter.Seq2[reel.Record, error] {
	return func(yield func(reel.Record, error) bool) {
		r := &reading{Query: q, topic: t, yield: yield}
		r.Logger = cmp.Or(q.Logger, slog.Default())
		if err := r.run(ctx); err != nil && !r.left {
			yield(reel.Record{}, r.explain(err))
		}
	}
}

// A reading is one call of Read. It moves from cut to cut: a cut is the stable
// ends of all partitions at one moment, and all before it is merged and given
// before the next is taken. So history and live data take the same path.
type reading struct {
	Query
	merge
	follower

	topic   *Topic
	topics  kafkaconn.Topics
	fetcher *kafkaconn.Reader
	yield   func(reel.Record, error) bool

	// bounded says that Slack holds, be it zero. orderKnown says that it is settled.
	bounded, orderKnown bool
	surplus             int  // merged records to drop before the Last ones
	gave                bool // since Idle was called
	left                bool // the caller has left the loop
}

func (r *reading) run(ctx context.Context) (err error) {
	if err := r.check(); err != nil {
		return err
	}
	client := r.topic.client
	if r.Follow {
		if client, err = client.Separate(); err != nil {
			return err
		}
		defer client.Close()
	}
	r.fetcher = r.newFetcher(client)
	r.bounded, r.orderKnown = r.Slack > 0, r.Slack > 0
	if err := r.persist(ctx, r.start); err != nil {
		return err
	}
	for !r.left {
		if err := ctx.Err(); err != nil {
			return err
		}
		step := r.nextCut
		if r.starved > 0 {
			step = r.refill
		} else if !r.Follow || r.passed() {
			return nil
		}
		if r.gave && r.Idle != nil {
			r.Idle()
		}
		r.gave = false
		if err := r.persist(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// The compressed bytes that a fetch asks for of a partition. They start small
// and grow, so that a short read costs little and a first record comes soon.
const (
	firstFetch   = 16 << 10
	largestFetch = 2 << 20
	allLanes     = 4 << 20 // shared by the partitions, since each keeps its last fetch
)

func (r *reading) newFetcher(client *kafkaconn.Client) *kafkaconn.Reader {
	fetcher := client.NewReader()
	fetcher.PartitionBytes = firstFetch
	if !r.From.IsZero() {
		fetcher.NotBefore = r.From.UnixMilli()
	}
	return fetcher
}

func grow(fetcher *kafkaconn.Reader, lanes int) {
	fetcher.PartitionBytes = max(firstFetch, min(2*fetcher.PartitionBytes, largestFetch, int32(allLanes/lanes)))
}

// refill fetches for the lanes that the merge waits for.
func (r *reading) refill(ctx context.Context) error {
	defer grow(r.fetcher, len(r.lanes))
	return r.round(ctx, false, 0)
}

// round fetches once, and gives all that can then be given. With newCut it asks
// every partition, may wait for one to have something, and takes the ends that
// the broker reports as the next cut.
func (r *reading) round(ctx context.Context, newCut bool, wait time.Duration) error {
	spans := make([]kafkaconn.Span, len(r.lanes))
	for i, l := range r.lanes {
		spans[i] = kafkaconn.Span{Partition: l.Partition, From: l.next, Until: l.next}
		if newCut {
			spans[i].Until = kafkaconn.Follow
		} else if l.starved {
			spans[i].Until = l.end
		}
	}
	takeCut := func() {
		for _, l := range r.lanes {
			l.end = max(l.end, r.fetcher.Stable(l.Partition))
		}
		newCut = false
		r.recount()
	}
	reached, err := r.fetcher.Round(ctx, r.topics, spans, wait, func(i int, record *kgo.Record) bool {
		if newCut {
			takeCut()
		}
		r.admit(r.lanes[i], record)
		return r.give(ctx)
	})
	if r.left {
		return nil
	}
	for i, offset := range reached {
		r.lanes[i].next = offset
	}
	if newCut {
		takeCut()
	}
	if err == nil {
		err = r.closePassed(ctx)
	}
	r.recount()
	r.give(ctx)
	return err
}

// admit queues a record if the query wants it.
func (r *reading) admit(l *lane, record *kgo.Record) {
	l.next = record.Offset + 1
	switch at := exactTime(record); {
	case l.closed, r.early(at):
	case r.late(at):
		l.latest = later(l.latest, at)
		l.closed = r.beyondSlack(at)
	case l.surplus > 0:
		l.surplus--
	default:
		r.push(l, record, at)
	}
}

func (r *reading) beyondSlack(at time.Time) bool { return r.bounded && r.late(at.Add(-r.Slack)) }

// give yields records while their order is certain, and reports whether to go on.
func (r *reading) give(ctx context.Context) bool {
	for !r.left && ctx.Err() == nil {
		record := r.pop()
		switch {
		case record == nil:
			return true
		case r.surplus > 0:
			r.surplus--
		default:
			r.gave, r.left = true, !r.yield(*record, nil)
		}
	}
	return false
}

// closePassed closes the lanes that have nothing more before To. Only now does
// the topic's order matter to a read that began before the topic had records.
func (r *reading) closePassed(ctx context.Context) error {
	for _, l := range r.lanes {
		if l.latest.IsZero() {
			continue
		}
		if err := r.learnOrder(ctx); err != nil {
			return err
		}
		l.closed = l.closed || r.beyondSlack(l.latest)
	}
	return nil
}

func (r *reading) learnOrder(ctx context.Context) (err error) {
	if !r.orderKnown && len(r.lanes) == 1 {
		r.bounded, err = r.topic.ordered(ctx)
		r.orderKnown = err == nil
	}
	return err
}

func (r *reading) explain(err error) error {
	switch err = kafkaconn.WithoutPipeline(err); {
	case errors.Is(err, reel.ErrRecordsGone):
		return fmt.Errorf("%w before they were read: raise the topic's retention, or read again for what is left", err)
	case errors.Is(err, reel.ErrChanged):
		return reel.Permanentf("topic %s was deleted or recreated while it was read: read it again", r.topic.name)
	}
	return err
}
