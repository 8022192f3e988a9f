package reel

import (
	"context"
	"iter"
	"slices"
	"time"
)

// A Bucket sums up the steps that became done in one stretch of time.
type Bucket struct {
	Start time.Time `json:"start"`
	// First and Last are the lowest and the highest of its steps.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Count is the number of records that its data steps read. Written and
	// Rejected are as redos have left them, and leave out steps that were undone.
	Count    int64 `json:"count"`
	Written  int64 `json:"written"`
	Rejected int64 `json:"rejected"`
	// BehindSeconds is the furthest that a worker was behind as it finished one.
	BehindSeconds float64 `json:"behind_seconds"`
	// Rewinds and Redos count the steps of those kinds.
	Rewinds int64 `json:"rewinds"`
	Redos   int64 `json:"redos"`
}

// Timeline cuts the time [since, until) into buckets of the given width, from
// since on, and returns those that have steps, newest first. The sums are exact,
// so a bucket costs as much as it has steps; nothing is read ahead of the caller.
// An error ends the sequence.
func (l *Ledger) Timeline(ctx context.Context, pipeline string, since, until time.Time, width time.Duration) iter.Seq2[Bucket, error] {
	b := book{Ledger: l, pipeline: pipeline}
	return func(yield func(Bucket, error) bool) {
		// Stored times are whole milliseconds.
		since, until := since.Truncate(time.Millisecond), until.Truncate(time.Millisecond)
		if width <= 0 || width%time.Millisecond != 0 || !since.Add(until.Sub(since)).Equal(until) {
			yield(Bucket{}, Permanentf("a time line needs a width in whole milliseconds, and ends less than 292 years apart"))
			return
		}
		for until.After(since) {
			var bucket Bucket
			if err := b.view(ctx, func(tx *bookTx) (err error) {
				bucket, err = tx.newestBucket(since, until, width)
				return err
			}); err != nil {
				yield(Bucket{}, err)
				return
			}
			if until = bucket.Start; bucket.Last > 0 && !yield(bucket, nil) {
				return
			}
		}
	}
}

// newestBucket sums up the last bucket that has a step of any sort. If none has,
// it returns an empty one that starts at since.
func (tx *bookTx) newestBucket(since, until time.Time, width time.Duration) (b Bucket, _ error) {
	var newest time.Time
	if found, err := tx.one("SELECT committed_at FROM "+tx.stepsBy("time")+
		" WHERE pipeline = @pipeline AND committed_at >= ? AND committed_at < ? ORDER BY committed_at DESC LIMIT 1",
		list(since, until), &newest); err != nil || !found {
		return Bucket{Start: since}, err
	}
	b.Start = since.Add(newest.Sub(since).Truncate(width)).UTC()
	chosen, err := tx.choose(StepFilter{Since: b.Start, Until: newest})
	if err != nil {
		return b, err
	}
	output, err := tx.withOutput(selection{first: chosen.first})
	if err != nil {
		return b, err
	}
	sum := func(column, condition string) string {
		return ", COALESCE(SUM(CASE WHEN " + condition + " THEN " + column + " END), 0)"
	}
	where, args := chosen.and("kind <> 'start' AND state NOT IN ('pending', 'aborted')").where()
	var behind int64
	_, err = tx.one("SELECT COALESCE(MIN(step + 0), 0), COALESCE(MAX(step + 0), 0), COALESCE(MAX(behind_ms), 0)"+
		sum("records", "kind = 'data'")+sum("1", "kind = 'rewind'")+sum("1", "kind = 'redo'")+
		sum("written", "written > 0"+output.condition)+sum("rejected", "rejected > 0"+output.condition)+
		" FROM reel_steps WHERE "+where, slices.Concat(output.args, output.args, args),
		&b.First, &b.Last, &behind, &b.Count, &b.Rewinds, &b.Redos, &b.Written, &b.Rejected)
	b.BehindSeconds = float64(behind) / 1000
	return b, err
}
