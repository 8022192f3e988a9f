package series

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/reel/reel"
)

// RecordOptions are the settings of [Topic.Record].
type RecordOptions struct {
	// Reorder sorts a feed that goes back in time by no more than this. It delays
	// each record by about as long.
	Reorder time.Duration
	// MaxGap is the longest gap before the feed that counts as none, once no
	// backfill runs.
	MaxGap time.Duration
	// DropLate counts a record that goes back too far, instead of refusing it.
	DropLate bool
	// NoHistory lets the feed start an empty topic.
	NoHistory bool
	// Logger hears of outages, and of what the recorder waits for. It defaults to
	// [slog.Default].
	Logger *slog.Logger
}

// Record returns a writer for a live feed, in time order. Until the topic has
// reached the feed's first record, the feed is parked on the broker, where it is
// as safe as in the topic. Then the writer joins it and writes straight on.
//
// It takes over from any other recorder of the topic, and creates the topic if
// need be. The context only governs this call.
func (t *Topic) Record(ctx context.Context, o RecordOptions) (*Writer, error) {
	if o.Reorder < 0 || o.MaxGap < 0 {
		return nil, errNegative
	}
	s, err := t.newOrderedSession(ctx, o.Logger)
	if err != nil {
		return nil, err
	}
	head, headRules, err := s.prepareLog(ctx, t.headLog().Topic, &s.rules)
	if err != nil {
		return nil, err
	}
	if head.Size() != 1 {
		return nil, reel.Permanent(foreignError(headRules.Topic))
	}
	s.batchBytes = min(s.batchBytes, headRules.BatchBytes())
	r := &recorder{joiner: newJoiner(s.newRole(recordSlot, waiting), reach{maxGap: o.MaxGap, noHistory: o.NoHistory})}
	if err = r.claim(ctx); err == nil {
		err = r.look(ctx, func(v survey) error {
			r.end.segment = v.ends[t.headLog()]
			return nil
		}, t.headLog())
	}
	if err != nil {
		r.close(ctx)
		return nil, err
	}
	return startWriter(ctx, s, r, &sorter{window: o.Reorder, dropLate: o.DropLate, live: true}, func(record reel.Record, now time.Time) error {
		return checkFits(&headRules, record, now)
	}), nil
}

// A recorder parks its feed as one segment, until it has joined that segment.
// Even a feed that the topic has reached starts so.
type recorder struct {
	joiner
	feed   ties
	end    place  // of the last record that it parked
	reason string // for waiting, as last logged
	told   time.Time
}

func (r *recorder) straight() bool { return r.joined[r.end.segment] }

func (r *recorder) store(ctx context.Context, records []reel.Record) error {
	if r.straight() {
		return r.retry(ctx, func() error {
			if err := r.take(ctx); err != nil {
				return err
			}
			return r.append(ctx, &r.feed, records)
		})
	}
	first := r.end.number == 0
	if err := r.park(ctx, records); err != nil || !first {
		return err
	}
	return r.advance(ctx)
}

func (r *recorder) park(ctx context.Context, records []reel.Record) error {
	count, tried := r.end.number+int64(len(records)), false
	err := r.retry(ctx, func() error {
		if tried {
			if parked, err := r.countParked(ctx); err != nil || parked == count {
				return err
			}
		}
		tried = true
		return r.commit(ctx, records, &r.end)
	})
	if err == nil {
		r.end.number = count
		r.feed.add(records)
	}
	return err
}

// countParked settles a commit of unknown outcome, and counts this run's segment.
func (r *recorder) countParked(ctx context.Context) (count int64, err error) {
	if err := r.regain(ctx); err != nil {
		return 0, err
	}
	err = r.look(ctx, func(v survey) error {
		segments, err := v.segments(ctx)
		if i := slices.IndexFunc(segments, r.owns); i >= 0 {
			count = segments[i].count
		}
		return err
	}, r.headLog())
	return count, err
}

func (r *recorder) owns(g segment) bool { return g.From == r.end.segment }

func (r *recorder) tend(ctx context.Context) error {
	if err := r.keep(ctx, r.state.Phase); err != nil || r.straight() {
		return err
	}
	return r.advance(ctx)
}

// advance joins what the topic has reached, up to this run's own segment: to
// join a later one would pass over the feed's next records.
func (r *recorder) advance(ctx context.Context) error {
	p, err := r.prospect(ctx)
	if err != nil {
		return err
	}
	if own := slices.IndexFunc(p.joinable, r.owns); own >= 0 {
		p.joinable = p.joinable[:own+1]
		err = r.keep(ctx, writing) // at which a backfill yields
	} else {
		r.tell(p)
		// A backfill that has yet to reach the feed is left in peace.
		if p.reach.loading || len(p.joinable) == 0 {
			return nil
		}
	}
	if err == nil {
		err = r.join(ctx, p)
	}
	switch {
	case err != nil && !errors.Is(err, errReplan):
		return err
	case r.straight():
		r.log.Info("writing straight to topic " + r.name)
		return nil
	}
	r.release()
	return r.keep(ctx, waiting)
}

// tell logs what the feed waits for, when that changes and not too often.
func (r *recorder) tell(p prospect) {
	if len(p.stranded) == 0 || time.Since(r.told) < 10*r.beat {
		return
	}
	if why := p.reach.gap(p.stranded[0].first).Why; why != r.reason {
		r.log.Info("the feed is parked in topic " + r.headLog().Topic + ", as " + why)
		r.reason, r.told = why, time.Now()
	}
}

func (r *recorder) finish(ctx context.Context, complete bool) error {
	if err := r.settle(ctx); err != nil || !complete {
		return err
	}
	return r.joinAll(ctx)
}
