package series

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/retry"
)

// lookEvery is how often a follower looks for new partitions, and at a parked feed.
const lookEvery = 500 * time.Millisecond

// A follower is the part of a reading that goes on after the first cut.
type follower struct {
	looked   time.Time
	progress progress
	told     string // the hindrance that was logged last
}

// progress is how near a follower is to having caught up.
type progress int

const (
	behind     progress = iota
	lastCutDue          // nothing hinders: the next cut holds all there is
	lastCutTaken
	caughtUp
)

// nextCut is called when all before the cut has been given.
func (r *reading) nextCut(ctx context.Context) error {
	r.surplus = 0 // some is left if records were compacted away after they were counted
	for _, l := range r.lanes {
		l.surplus = 0
	}
	if r.progress == lastCutTaken {
		r.progress = caughtUp
		r.CaughtUp()
		return nil
	}
	if time.Since(r.looked) >= lookEvery {
		if err := r.look(ctx); err != nil {
			return err
		}
		r.looked = time.Now()
	}
	switch {
	case len(r.lanes) == 0:
		r.looked = time.Time{}
		return pause.For(ctx, kafkaconn.PollEvery)
	case r.progress != lastCutDue:
		return r.round(ctx, true, lookEvery)
	}
	err := r.round(ctx, true, 0)
	if err == nil {
		r.progress = lastCutTaken
	}
	return err
}

// look adds a lane for each new partition, and asks whether a feed still hinders catching up.
func (r *reading) look(ctx context.Context) error {
	// An ordered topic can seem not to be in the middle of a commit, which must
	// not keep a follower past To for ever.
	r.orderKnown = r.bounded
	name := r.topic.name
	topics, err := r.topic.client.Topics(ctx, name)
	if err != nil {
		return err
	}
	// A broker that has just restarted may not know the topic yet. Whether it is
	// gone is for a fetch to find out.
	if len(r.lanes) == 0 || topics[name].ID == r.topics[name].ID && topics[name].Size() >= len(r.lanes) {
		r.topics = topics
	}
	// Whoever has only just created the topic is given until the next look to show up.
	known := len(r.lanes) > 0
	for _, p := range r.topics.Partitions()[len(r.lanes):] {
		r.lanes = append(r.lanes, newLane(p, 0, 0))
	}
	if r.CaughtUp == nil || r.progress >= lastCutDue || !known {
		return nil
	}
	hindrance, err := r.topic.hindrance(ctx)
	switch {
	case err != nil:
		return err
	case hindrance == "":
		r.progress = lastCutDue
	case hindrance != r.told:
		r.told = hindrance
		r.Logger.Info(hindrance+"; see `reel series status`", "topic", name)
	}
	return nil
}

// hindrance says why the topic's end is not the present, or nothing if it is.
func (t *Topic) hindrance(ctx context.Context) (string, error) {
	// In this order, or a feed that is parked between the two would escape both.
	if starting, err := t.starting(ctx); starting || err != nil {
		return "the topic is empty, and its recorder waits for the first record", err
	}
	if parked, err := t.parked(ctx); parked || err != nil {
		return "a live feed is parked until history reaches it", err
	}
	return "", nil
}

// starting reports whether a recorder has begun an empty topic, and has yet to
// give its first record. All of its history may still be to come.
func (t *Topic) starting(ctx context.Context) (starting bool, err error) {
	err = t.look(ctx, func(s survey) error {
		if s.ends[t.mainLog()] > 0 || s.ends[t.headLog()] > 0 {
			return nil
		}
		role, offset, err := s.roleState(ctx, recordSlot)
		starting = err == nil && offset >= 0 && s.running(role)
		return err
	})
	return starting, unlessPermanent(err)
}

// persist calls step, and when following does so again until an outage is over.
func (r *reading) persist(ctx context.Context, step func(context.Context) error) error {
	outage := retry.Outage{Backoff: kafkaconn.Backoff, Log: r.Logger, Classify: func(err error) retry.Class {
		if !r.Follow || r.left || reel.IsPermanent(err) || errors.Is(err, kgo.ErrClientClosed) {
			return retry.Final
		}
		return retry.Passing
	}}
	return outage.Retry(ctx, func() error { return step(ctx) })
}
