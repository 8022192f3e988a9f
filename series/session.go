package series

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/retry"
)

// A session is one run of a writer. One goroutine uses it at a time.
type session struct {
	*Topic
	log     *slog.Logger
	rules   kafkaconn.Limits
	created kafkaconn.Topic // the topic as the session found it
	summary Summary
	// batchBytes is the largest batch that every topic it writes will take.
	batchBytes int32
}

func (t *Topic) newSession(ctx context.Context, log *slog.Logger) (s *session, err error) {
	s = &session{Topic: t, log: cmp.Or(log, slog.Default())}
	s.created, s.rules, err = s.prepareLog(ctx, t.name, nil)
	s.batchBytes = s.rules.BatchBytes()
	return s, err
}

// newOrderedSession also prepares the topic that holds the slots.
func (t *Topic) newOrderedSession(ctx context.Context, log *slog.Logger) (*session, error) {
	name := t.slotLog(appendSlot).Topic
	if kafkaconn.CheckTopicName(name) != nil {
		return nil, reel.Permanentf("the series needs a topic %s, and that name is too long: give the series a shorter one", name)
	}
	s, err := t.newSession(ctx, log)
	if err != nil {
		return nil, err
	}
	if n := s.created.Size(); n != 1 {
		return nil, reel.Permanentf("topic %s has %d partitions, and Kafka keeps order only within one: name a new topic, which reel creates, or store the records in any order with `reel series write`", t.name, n)
	}
	states, err := t.client.EnsureTopic(ctx, name, kafkaconn.Layout{Partitions: len(slotNames), Beside: t.name, Config: map[string]string{
		"cleanup.policy": "compact", "segment.bytes": "67108864",
	}})
	if err != nil {
		return nil, err
	}
	if states.Size() != len(slotNames) {
		return nil, reel.Permanent(foreignError(name))
	}
	// Nothing is written to a topic that turns out to be someone else's.
	err = s.look(ctx, func(v survey) error {
		for of := range slot(len(slotNames)) {
			if _, err := v.readSlot(ctx, of, new(struct{})); err != nil {
				return err
			}
		}
		_, err := v.segments(ctx)
		return err
	})
	for _, side := range []string{name, t.headLog().Topic} {
		if err == nil {
			err = t.client.Reinforce(ctx, side, t.name)
		}
	}
	return s, err
}

// look is [Topic.look] for as long as the topic is the one that the session found.
func (s *session) look(ctx context.Context, read func(survey) error, settled ...kafkaconn.Partition) error {
	return s.Topic.look(ctx, func(v survey) error {
		if now := v.topics[s.name]; now.ID != s.created.ID || now.Size() != s.created.Size() {
			return reel.Permanentf("topic %s was deleted, recreated or given more partitions while it was being written: start again", s.name)
		}
		return read(v)
	}, settled...)
}

// retry calls attempt until it succeeds, fails for good, or ctx ends.
func (s *session) retry(ctx context.Context, attempt func() error) error {
	outage := retry.Outage{
		Backoff: kafkaconn.Backoff, Log: s.log, Patience: s.patience, Classify: classify,
		Routine: isFenced, // that is how a hand-over begins
	}
	err := outage.Retry(ctx, attempt)
	if errors.Is(err, retry.ErrGaveUp) {
		return reel.Permanentf("%w; mend its cause and start again", err)
	}
	return err
}

func classify(err error) retry.Class {
	switch {
	case reel.IsPermanent(err):
		return retry.Final
	case fault.IsUnknown(err):
		return retry.Unknown
	}
	return retry.Passing
}

// watch reads a role's state until enough accepts it or patience runs out, and
// returns the last that it read.
func (s *session) watch(ctx context.Context, of slot, patience time.Duration, enough func(roleState, int64) bool, settled ...kafkaconn.Partition) (state roleState, offset int64, err error) {
	deadline := time.Now().Add(patience)
	for range kafkaconn.Backoff.Tries(ctx) {
		err = s.look(ctx, func(v survey) (err error) {
			state, offset, err = v.roleState(ctx, of)
			return err
		}, settled...)
		if err != nil || !time.Now().Before(deadline) || enough(state, offset) {
			return state, offset, err
		}
	}
	return state, offset, ctx.Err()
}

// sumUp notes where the topic ends, and what is still parked.
func (s *session) sumUp(ctx context.Context, leniency reach) error {
	p, err := s.outlook(ctx, leniency)
	if err == nil {
		s.summary.Last = p.reach.last
		s.summary.Parked, s.summary.Gap = p.reach.leftover(p.all)
	}
	return err
}

// outlook returns a prospect that is not planned yet: what is parked, and where the topic stands.
func (s *session) outlook(ctx context.Context, leniency reach, settled ...kafkaconn.Partition) (p prospect, err error) {
	err = s.retry(ctx, func() error {
		return s.look(ctx, func(v survey) (err error) {
			p.survey = v
			if p.all, err = v.segments(ctx); err == nil {
				p.reach, err = v.reach(ctx, leniency)
			}
			return err
		}, settled...)
	})
	return p, err
}
