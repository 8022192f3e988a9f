package ledger

import (
	"context"
	"fmt"
	"slices"
)

// Intend adds a data step as pending and numbers it, provided that its epoch
// still holds, no pending step touches its partitions, and each range starts at
// its partition's position. It returns what the step's marker must say: see
// [Marker] for spread.
func (c *Client) Intend(ctx context.Context, s *Step, spread int) (marker Marker, err error) {
	err = c.update(ctx, func(tx *Tx) error {
		names := partitionsOf(s.Ranges)
		wanted := names
		if spread == 0 {
			wanted = nil // the marker needs them all
		}
		known, err := tx.partitions(wanted...)
		if err != nil {
			return err
		}
		if err := checkEpoch(known, names, s.Epoch); err != nil {
			return err
		}
		pending, err := tx.PendingSteps()
		if err != nil {
			return err
		}
		for _, other := range pending {
			// Only a claim settles a redo that was left behind, and until then it holds up pruning.
			abandoned, err := tx.abandoned(&other)
			if err != nil {
				return err
			}
			if abandoned || other.blocks(names) {
				return fmt.Errorf("%w: step %d is pending", ErrStale, other.Number)
			}
		}
		for _, r := range s.Ranges {
			if at := known[r.Partition].Position; at != r.From {
				return fmt.Errorf("%w: partition %s stands at %s, not %s", ErrStale, r.Partition, at, r.From)
			}
		}
		if err := tx.addPending(s, pending); err != nil {
			return err
		}
		marker, err = tx.marker(s, pending, spread, known)
		return err
	})
	return marker, err
}

// Unsettled returns, oldest first, the pending steps that stand in the way of work
// on the partitions: those that touch them, any rewind with all that comes before
// it, and any redo that no other live worker is busy with.
func (c *Client) Unsettled(ctx context.Context, partitions []string) ([]Step, error) {
	return view(ctx, c, func(tx *Tx) (steps []Step, _ error) {
		pending, err := tx.PendingSteps()
		for i := 0; err == nil && i < len(pending); i++ {
			var abandoned bool
			abandoned, err = tx.abandoned(&pending[i])
			if Rewinds(pending[i:]) || abandoned || pending[i].blocks(partitions) {
				steps = append(steps, pending[i])
			}
		}
		return steps, err
	})
}

// Rewinds reports whether one of the steps is a rewind.
func Rewinds(steps []Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Kind == KindRewind })
}

// blocks reports whether a pending step may yet move one of the partitions.
func (s *Step) blocks(partitions []string) bool {
	return s.Kind == KindRewind || s.Kind == KindData &&
		slices.ContainsFunc(s.Ranges, func(r Range) bool { return slices.Contains(partitions, r.Partition) })
}

// abandoned reports whether a pending step is a redo that no live worker, other
// than this one, is busy with.
func (tx *Tx) abandoned(s *Step) (bool, error) {
	if s.Kind != KindRedo {
		return false, nil
	}
	alive, err := tx.liveWorkers()
	return s.Worker == tx.client.Worker || !alive[s.Worker], err
}

// addPending numbers the step and adds it beside those that are pending already.
func (tx *Tx) addPending(s *Step, pending []Step) error {
	s.oldestPending = nil
	if len(pending) > 0 {
		s.oldestPending = &pending[0].Number
	}
	tx.Entry.LastStep++
	s.Number, s.State = tx.Entry.LastStep, StatePending
	return tx.insertStep(s)
}

// Finish gives a step its outcome, done or aborted, and brings s up to date.
// It changes the step only while it is pending: a worker that wakes long after
// another has settled its step must not move the positions back. Rejects, if any
// are given, are stored with a step that becomes done.
func (c *Client) Finish(ctx context.Context, s *Step, outcome string, rejects ...Reject) error {
	return c.update(ctx, func(tx *Tx) error {
		found, err := tx.One(`SELECT state, rejected, @now FROM reel_steps
			WHERE pipeline = @pipeline AND step = ? AND epoch = ?`, list(s.Number, s.Epoch), &s.State, &s.Rejected, &s.Time)
		switch {
		case err != nil:
			return err
		case !found:
			return fmt.Errorf("%w: step %d is no longer in it", ErrStale, s.Number)
		case s.State != StatePending:
			return nil
		case outcome == StateDone:
			if len(rejects) > 0 {
				s.Rejected, err = int64(len(rejects)), tx.storeRejects(s, rejects)
			}
			if err == nil {
				err = tx.applyStep(s)
			}
		default:
			s.Written, s.Rejected = 0, 0
			if tx.Entry.checkpoint == s.Number {
				tx.Entry.checkpoint = 0
			}
			err = tx.Exec("DELETE FROM reel_rejects WHERE pipeline = @pipeline AND step = ?", s.Number)
		}
		if err != nil {
			return err
		}
		s.State = outcome
		return tx.Exec(`UPDATE reel_steps SET state = ?, committed_at = ?, written = ?, rejected = ?, behind_ms = ?
			WHERE pipeline = @pipeline AND step = ?`, s.State, s.Time, s.Written, s.Rejected, s.Behind, s.Number)
	})
}

// applyStep makes the changes that follow from a step being done.
func (tx *Tx) applyStep(s *Step) error {
	leavesMarker := tx.Entry.ExactlyOnce && (s.Kind != KindRewind || s.Undo)
	if leavesMarker && s.Number > tx.Entry.MarkerStep {
		tx.Entry.MarkerID, tx.Entry.MarkerStep = tx.Entry.ID, s.Number
	}
	if s.Kind == KindRedo {
		return tx.applyRedo(s)
	}
	if err := tx.reconcile(); err != nil {
		return err
	}
	if s.Kind == KindRewind {
		if err := tx.applyRewind(s); err != nil {
			return err
		}
	}
	const ofStep = ` FROM reel_ranges r WHERE r.pipeline = @pipeline AND r.step = ?
		AND r.partition_name = reel_positions.partition_name)`
	among, names := amongPartitions(partitionsOf(s.Ranges))
	if err := tx.Exec("UPDATE reel_positions SET position_int = (SELECT until_int"+ofStep+
		", position_json = (SELECT until_json"+ofStep+", witness = (SELECT witness"+ofStep+
		" WHERE pipeline = @pipeline"+among, append(list(s.Number, s.Number, s.Number), names...)...); err != nil {
		return err
	}
	return tx.stepDone(s)
}
