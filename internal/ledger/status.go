package ledger

import (
	"context"
	"slices"
	"time"
)

// Status is a pipeline at one Time, by the server's clock.
type Status struct {
	Entry Entry
	Time  time.Time
	// Last is the done step with the highest number.
	Last       Step
	Pending    []Step
	Partitions map[string]Partition
	Workers    []Worker
}

// Status returns where the pipeline stands.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return view(ctx, c, func(tx *Tx) (s Status, err error) {
		s.Entry = tx.Entry
		if _, err := tx.One("SELECT @now", nil, &s.Time); err != nil {
			return s, err
		}
		last, err := tx.firstStep(tx.stepsBy("state"), "state = 'done' AND pipeline = @pipeline ORDER BY step DESC")
		if err != nil {
			return s, err
		}
		if last != nil {
			s.Last = *last
		}
		if s.Pending, err = tx.PendingSteps(); err != nil {
			return s, err
		}
		if s.Partitions, err = tx.partitions(); err == nil {
			s.Workers, err = tx.workers()
		}
		return s, err
	})
}

// A Bucket sums up one stretch of time, as the root package's Bucket explains.
type Bucket struct {
	Start                                 time.Time
	First, Last, Count, Written, Rejected int64
	BehindSeconds                         float64
	Rewinds, Redos                        int64
}

// NewestBucket cuts the time [since, until) into buckets of the given width, and sums
// up the last that has a step of any sort. If none has, it returns an empty one that
// starts at since.
func (c *Client) NewestBucket(ctx context.Context, since, until time.Time, width time.Duration) (Bucket, error) {
	return view(ctx, c, func(tx *Tx) (Bucket, error) { return tx.newestBucket(since, until, width) })
}

func (tx *Tx) newestBucket(since, until time.Time, width time.Duration) (b Bucket, _ error) {
	var newest time.Time
	if found, err := tx.One("SELECT committed_at FROM "+tx.stepsBy("time")+
		" WHERE pipeline = @pipeline AND committed_at >= ? AND committed_at < ? ORDER BY committed_at DESC LIMIT 1",
		list(since, until), &newest); err != nil || !found {
		return Bucket{Start: since}, err
	}
	b.Start = since.Add(newest.Sub(since).Truncate(width)).UTC()
	chosen, err := tx.choose(Filter{Since: b.Start, Until: newest})
	if err != nil {
		return b, err
	}
	output, err := tx.withOutput(Selection{First: chosen.First})
	if err != nil {
		return b, err
	}
	sum := func(column, condition string) string {
		return ", COALESCE(SUM(CASE WHEN " + condition + " THEN " + column + " END), 0)"
	}
	where, args := chosen.and("kind <> 'start' AND state NOT IN ('pending', 'aborted')").where()
	var behind int64
	_, err = tx.One("SELECT COALESCE(MIN(step + 0), 0), COALESCE(MAX(step + 0), 0), COALESCE(MAX(behind_ms), 0)"+
		sum("records", "kind = 'data'")+sum("1", "kind = 'rewind'")+sum("1", "kind = 'redo'")+
		sum("written", "written > 0"+output.condition)+sum("rejected", "rejected > 0"+output.condition)+
		" FROM reel_steps WHERE "+where, slices.Concat(output.args, output.args, args),
		&b.First, &b.Last, &behind, &b.Count, &b.Rewinds, &b.Redos, &b.Written, &b.Rejected)
	b.BehindSeconds = float64(behind) / 1000
	return b, err
}
