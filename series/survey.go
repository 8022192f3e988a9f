package series

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A survey is the extent of a series' logs at one moment, and reads within it.
// A log that does not exist is empty.
type survey struct {
	*Topic
	topics       kafkaconn.Topics
	starts, ends kafkaconn.Offsets
}

// survey never waits for an open transaction, so it can lag behind a commit
// that was acknowledged a moment ago. It does not in the logs that are settled:
// name only those that nobody else can be writing.
func (t *Topic) survey(ctx context.Context, settled ...kafkaconn.Partition) (s survey, err error) {
	s.Topic = t
	if s.topics, err = t.client.Topics(ctx, t.name); err != nil {
		return s, err
	}
	// Whoever may only read the topic sees it without the others, and so does a
	// topic whose name is too long to have them.
	others, err := t.client.Topics(ctx, t.headLog().Topic, t.slotLog(appendSlot).Topic)
	if err != nil && (!reel.IsPermanent(err) || len(settled) > 0) {
		return s, err
	}
	maps.Copy(s.topics, others)
	settled = slices.DeleteFunc(slices.Clone(settled), func(p kafkaconn.Partition) bool { return int(p.Number) >= s.topics[p.Topic].Size() })
	if _, err := t.client.SafeEnds(ctx, settled); err != nil {
		return s, err
	}
	if s.starts, err = t.client.Starts(ctx, s.topics.Partitions()); err != nil {
		return s, err
	}
	s.ends, err = t.client.StableEnds(ctx, s.topics.Partitions())
	return s, err
}

func (s survey) whole(log kafkaconn.Partition) kafkaconn.Span {
	return kafkaconn.Span{Partition: log, From: s.starts[log], Until: s.ends[log]}
}

func (s survey) topicID() string {
	id := s.topics[s.name].ID
	return hex.EncodeToString(id[:])
}

func (s survey) scan(ctx context.Context, span kafkaconn.Span, take func(*kgo.Record) bool) error {
	return s.client.NewReader().Scan(ctx, s.topics, span, take)
}

// scanBack reads a span in ever longer stretches from its end, each of them
// forwards, and stops after the stretch in which visit has reported enough.
func (s survey) scanBack(ctx context.Context, span kafkaconn.Span, visit func(*kgo.Record) (enough bool)) error {
	for width, enough := int64(16), false; !enough && span.From < span.Until; width *= 4 {
		stretch := span
		stretch.From = max(span.From, span.Until-width)
		err := s.scan(ctx, stretch, func(r *kgo.Record) bool {
			enough = visit(r) || enough
			return true
		})
		if err != nil {
			return err
		}
		span.Until = stretch.From
	}
	return nil
}

// firstTime returns the time of a span's first record that has one, or zero.
func (s survey) firstTime(ctx context.Context, span kafkaconn.Span) (first time.Time, err error) {
	err = s.scan(ctx, span, func(r *kgo.Record) bool {
		first = exactTime(r)
		return first.IsZero()
	})
	return first, err
}

// lastTime returns the time of a span's last record that has one, or zero.
func (s survey) lastTime(ctx context.Context, span kafkaconn.Span) (last time.Time, err error) {
	err = s.scanBack(ctx, span, func(r *kgo.Record) bool {
		last = cmp.Or(exactTime(r), last)
		return !last.IsZero()
	})
	return last, err
}

// readSlot fills state from a slot's last record, and returns its offset, or -1.
func (s survey) readSlot(ctx context.Context, of slot, state any) (offset int64, err error) {
	var last *kgo.Record
	err = s.scanBack(ctx, s.whole(s.slotLog(of)), func(r *kgo.Record) bool {
		last = &kgo.Record{Topic: r.Topic, Offset: r.Offset, Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)}
		return true
	})
	if err != nil || last == nil {
		return -1, err
	}
	return last.Offset, reel.Permanent(parseState(last, state))
}

func (s survey) roleState(ctx context.Context, of slot) (state roleState, offset int64, err error) {
	offset, err = s.readSlot(ctx, of, &state)
	return state, offset, err
}

func (s survey) appendState(ctx context.Context) (state appendState, err error) {
	if _, err = s.readSlot(ctx, appendSlot, &state); state.TopicID != s.topicID() {
		state = appendState{}
	}
	state.Version, state.TopicID = formatVersion, s.topicID()
	return state, err
}

// vouches reports whether only ordered writers have written the topic.
func (s survey) vouches(ctx context.Context, state appendState) (bool, error) {
	rest := s.whole(s.mainLog())
	rest.From = max(rest.From, state.OrderedUntil)
	stray := false
	err := s.scan(ctx, rest, func(*kgo.Record) bool {
		stray = true
		return false
	})
	return !stray && s.topics[s.name].Size() == 1, err
}

// segments lists what is parked, in the head's order.
func (s survey) segments(ctx context.Context) (segments []segment, err error) {
	for rest := s.whole(s.headLog()); ; {
		var (
			found      segment
			end        place
			recognised bool
			empty      = true
		)
		err := s.scanBack(ctx, rest, func(r *kgo.Record) bool {
			end, recognised = placeOf(r)
			found.last, empty = exactTime(r), false
			return true
		})
		if err != nil || empty {
			slices.Reverse(segments)
			return segments, err
		}
		if !recognised {
			return nil, reel.Permanent(foreignError(rest.Topic))
		}
		found.Span, found.count = rest, end.number
		found.From = max(rest.From, end.segment)
		if found.first, err = s.firstTime(ctx, found.Span); err != nil {
			return nil, err
		}
		segments, rest.Until = append(segments, found), found.From
	}
}

// look calls read with a survey, and again with a new one if parked records
// were cleaned up under it.
func (t *Topic) look(ctx context.Context, read func(survey) error, settled ...kafkaconn.Partition) error {
	for {
		s, err := t.survey(ctx, settled...)
		if err == nil {
			err = read(s)
		}
		if !errors.Is(err, reel.ErrRecordsGone) {
			return err
		}
	}
}

// ordered reports whether the topic is known to be in time order.
func (t *Topic) ordered(ctx context.Context) (bool, error) {
	// A commit shows in the topic and in its state at slightly different moments.
	const tries = 3
	for try := range kafkaconn.Backoff.Tries(ctx) {
		s, err := t.survey(ctx)
		if err != nil {
			return false, err
		}
		state, err := s.appendState(ctx)
		if err != nil || state.OrderedUntil == 0 {
			return false, unlessPermanent(err)
		}
		if vouches, err := s.vouches(ctx, state); err != nil || vouches || try == tries {
			return vouches && err == nil, err
		}
	}
	return false, ctx.Err()
}

// parked reports whether a live feed has parked records that the topic has not passed.
func (t *Topic) parked(ctx context.Context) (parked bool, err error) {
	err = t.look(ctx, func(s survey) error {
		segments, err := s.segments(ctx)
		if err != nil || len(segments) == 0 {
			return err
		}
		last, err := s.lastTime(ctx, s.whole(t.mainLog()))
		parked = slices.ContainsFunc(segments, func(g segment) bool { return !g.last.Before(last) })
		return err
	})
	return parked, unlessPermanent(err)
}

// unlessPermanent lets a topic be read whatever stands in the topics beside it.
func unlessPermanent(err error) error {
	if reel.IsPermanent(err) {
		return nil
	}
	return err
}
