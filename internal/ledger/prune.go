package ledger

import (
	"context"
	"time"
)

// Prune folds steps older than keep into a start step, a bounded number at a
// time. It returns the start step's number, and whether more are left.
func (c *Client) Prune(ctx context.Context, keep time.Duration) (start int64, more bool, err error) {
	const mostSteps = 5000
	err = c.update(ctx, func(tx *Tx) error {
		defer func() { start = tx.Entry.StartStep }()
		var now time.Time
		var oldest, last, steps int64
		if _, err := tx.One(`SELECT @now, MIN(step), MAX(step), COUNT(*)
			FROM (SELECT step FROM reel_steps WHERE pipeline = @pipeline ORDER BY step LIMIT ?) oldest`,
			list(mostSteps), &now, &oldest, &last, &steps); err != nil {
			return err
		}
		limit := last
		pending, err := tx.PendingSteps()
		if err != nil {
			return err
		}
		for _, s := range pending {
			last = min(last, s.Number-1)
			if s.Target != nil { // it still needs its target's positions and the steps since
				last = min(last, *s.Target-1)
			}
		}
		recent, err := tx.firstStep("reel_steps", "pipeline = @pipeline AND step <= ? AND committed_at >= ? ORDER BY step", last, now.Add(-keep))
		if err != nil {
			return err
		}
		if recent != nil {
			last = recent.Number - 1
		}
		more = steps == mostSteps && last == limit
		// Imported steps and resets leave gaps in the numbers.
		folded, err := tx.firstStep("reel_steps", "pipeline = @pipeline AND step <= ? ORDER BY step DESC", last)
		if err != nil || folded == nil || folded.Number == oldest {
			return err
		}
		return tx.fold(folded)
	})
	return start, more, err
}

// fold replaces the steps up to the given one by one start step. Steps from before a
// reset are simply dropped, as the reset's start step follows them.
func (tx *Tx) fold(folded *Step) error {
	last := folded.Number
	var start *Step
	if last >= tx.Entry.StartStep {
		ranges, err := tx.standingAfter(last)
		if err != nil {
			return err
		}
		start = &Step{Number: last, Kind: KindStart, State: StateDone, Time: folded.Time, Ranges: ranges}
	}
	for _, table := range []string{"reel_steps", "reel_ranges", "reel_rejects"} {
		if err := tx.Exec("DELETE FROM "+table+" WHERE pipeline = @pipeline AND step <= ?", last); err != nil {
			return err
		}
	}
	if start == nil {
		return nil
	}
	tx.Entry.StartStep = last
	return tx.insertStep(start)
}
