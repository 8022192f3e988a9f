package series

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A joiner moves parked segments into the topic, in the recorder's role.
type joiner struct {
	appender
	leniency reach
	// joined holds the starts of the segments that this run has joined. They stay
	// in the head for as long as one before them does.
	joined map[int64]bool
}

func newJoiner(r *role, leniency reach) joiner {
	return joiner{appender: appender{role: r}, leniency: leniency, joined: map[int64]bool{}}
}

// A prospect is what could be joined at one moment.
type prospect struct {
	survey
	reach              reach     // after the joinable segments
	all                []segment // in the head's order
	joinable, stranded []segment
}

// errReplan means that the topic or the head has changed under a prospect.
var errReplan = reel.Permanent(errors.New("the series changed while parked records were being joined: try again"))

func (j *joiner) prospect(ctx context.Context) (prospect, error) {
	p, err := j.outlook(ctx, j.leniency, j.headLog())
	p.joinable, p.stranded = p.reach.plan(slices.DeleteFunc(slices.Clone(p.all), func(g segment) bool { return j.joined[g.From] }))
	return p, err
}

// join appends the joinable segments, and deletes them from the head. A crash
// leaves them there, and the append rule makes it harmless to join them again.
func (j *joiner) join(ctx context.Context, p prospect) error {
	for _, g := range p.joinable {
		err := j.appendSegment(ctx, p.topics, g, func() error { return j.holdFor(ctx, g) })
		if errors.Is(err, reel.ErrRecordsGone) {
			return errReplan // a displaced recorder has cleaned up what it had joined
		} else if err != nil {
			return err
		}
		j.joined[g.From] = true
		j.log.Info("joined parked records", "records", g.count, "from", show(g.first), "to", show(g.last))
	}
	if err := j.settle(ctx); err != nil {
		return err
	}
	return j.cleanUp(ctx, p.all)
}

// holdFor takes the topic for a segment. A backfill may have started a topic that
// was empty in the prospect, and left a hole.
func (j *joiner) holdFor(ctx context.Context, g segment) error {
	if err := j.take(ctx); err != nil {
		return err
	}
	now := j.leniency
	if now.last = j.tail.time; now.last.Before(g.first) && !now.reaches(g.first) {
		return errReplan
	}
	return nil
}

// appendSegment streams a segment from the head into the topic, which hold takes.
func (a *appender) appendSegment(ctx context.Context, topics kafkaconn.Topics, g segment, hold func() error) error {
	var (
		reader = a.client.NewReader()
		stream ties
		batch  reel.Batch
		record reel.Record
	)
	for rest := g.Span; ; {
		batch.Reset(loadLimits)
		err := a.retry(ctx, func() error {
			return reader.Scan(ctx, topics, rest, func(r *kgo.Record) bool {
				restore(&record, r)
				batch.Add(record)
				rest.From = r.Offset + 1
				return !batch.Full()
			})
		})
		if err != nil || len(batch.Records) == 0 {
			return err
		}
		err = a.retry(ctx, func() error {
			if err := hold(); err != nil {
				return err
			}
			return a.append(ctx, &stream, batch.Records)
		})
		if err != nil || !batch.Full() {
			return err
		}
		if err := a.keep(ctx, a.state.Phase); err != nil {
			return err
		}
	}
}

// cleanUp deletes the joined segments at the head's start.
func (j *joiner) cleanUp(ctx context.Context, all []segment) error {
	var until kadm.Offsets
	for _, g := range all {
		if !j.joined[g.From] {
			break
		}
		until = kadm.Offsets{g.Topic: {g.Number: {Topic: g.Topic, Partition: g.Number, At: g.Until}}}
	}
	if until == nil {
		return nil
	}
	err := j.retry(ctx, func() error {
		return j.client.Ask(ctx, "delete joined records from topic "+j.headLog().Topic, func(ctx context.Context) error {
			deleted, err := kadm.NewClient(j.client.Client).DeleteRecords(ctx, until)
			return errors.Join(err, deleted.Error())
		})
	})
	if reel.IsPermanent(err) {
		j.log.Warn("the joined records stay parked too, which only costs space", "error", err)
		return nil
	}
	return err
}

// joinAll joins whatever can be joined, for a run that has no feed to wait for.
func (j *joiner) joinAll(ctx context.Context) error {
	for {
		p, err := j.prospect(ctx)
		if err == nil { // proves that no segment is a newer recorder's, and still growing
			err = j.retry(ctx, func() error { return j.confirm(ctx) })
		}
		if err == nil {
			err = j.join(ctx, p)
		}
		if err == nil {
			return j.sumUp(ctx, j.leniency)
		}
		if !errors.Is(err, errReplan) {
			return err
		}
	}
}
