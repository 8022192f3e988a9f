package ledger

import (
	"context"
	"fmt"

	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/pulse"
)

// IntendRewind adds a rewind as pending, if its target still is one. Called
// again after a lost reply, it finds the step that it added, unless that is pruned.
func (c *Client) IntendRewind(ctx context.Context, is Identity, s *Step) error {
	return c.update(ctx, func(tx *Tx) error {
		if added, err := tx.step(s.Number); err != nil || added != nil && added.Worker == s.Worker {
			return err
		}
		if s.Number != 0 && s.Number <= tx.Entry.StartStep {
			return fault.Permanentf("cannot tell whether the rewind took place as step %d: the ledger's reply was lost, and the history "+
				"now starts at step %d; look at `reel status` before you rewind again", s.Number, tx.Entry.StartStep)
		}
		if err := tx.Entry.SameEnds(is); err != nil {
			return err
		}
		if s.Target != nil {
			if err := tx.checkTarget(*s.Target); err != nil {
				return err
			}
		}
		if err := tx.reconcile(); err != nil {
			return err
		}
		if err := tx.oustOtherRevisions(); err != nil {
			return err
		}
		return tx.AddRewind(s)
	})
}

// oustOtherRevisions takes the partitions of silent workers that run another
// revision, so that one which was only frozen cannot claim them again. It refuses
// while such a worker is alive.
func (tx *Tx) oustOtherRevisions() error {
	workers, err := tx.workers()
	for i := 0; err == nil && i < len(workers); i++ {
		switch w := workers[i]; {
		case w.Revision == tx.client.Revision:
		case w.Alive:
			err = OtherRevision(w.Name)
		default:
			err = tx.Exec("UPDATE reel_positions SET owner = ? WHERE pipeline = @pipeline AND owner = ?", tx.client.Worker, w.Name)
		}
	}
	return err
}

// OtherRevision is the refusal to rewind under a worker with another revision.
func OtherRevision(worker string) error {
	return fault.Permanentf("worker %s runs the pipeline with another transform or other settings than these, and would write "+
		"the records with those again: restart or stop it, then rewind", worker)
}

// AddRewind ends every claim and adds the rewind as pending, which keeps any
// new step out until it is finished.
func (tx *Tx) AddRewind(s *Step) error {
	if err := tx.raiseEpochs(); err != nil {
		return err
	}
	pending, err := tx.PendingSteps()
	if err != nil {
		return err
	}
	s.Epoch = tx.Entry.LastEpoch
	return tx.addPending(s, pending)
}

// Undone returns up to limit of the data steps after a given one whose output a
// pending rewind removes, and the positions that it goes to. Those are nil if
// another process has finished the rewind.
func (c *Client) Undone(ctx context.Context, rewind *Step, after int64, limit int) (numbers []int64, to Positions, err error) {
	to, err = view(ctx, c, func(tx *Tx) (Positions, error) {
		if stored, err := tx.step(rewind.Number); err != nil || stored == nil || stored.State != StatePending {
			return nil, err
		}
		var number int64
		if err := tx.Each(`SELECT step FROM reel_steps WHERE pipeline = @pipeline AND step > ? AND step < ?
			AND kind = 'data' AND state = 'done' ORDER BY step LIMIT ?`, list(after, rewind.Number, limit),
			list(&number), func() { numbers = append(numbers, number) }); err != nil {
			return nil, err
		}
		return tx.PositionsAt(*rewind.Target)
	})
	return numbers, to, err
}

func (tx *Tx) applyRewind(s *Step) (err error) {
	if s.Ranges, err = tx.rewindRanges(s); err != nil {
		return err
	}
	tx.Entry.Moved()
	if err := tx.Exec("DELETE FROM reel_ranges WHERE pipeline = @pipeline AND step = ?", s.Number); err != nil {
		return err
	}
	if err := tx.insertRanges(s.Number, s.Ranges); err != nil || !s.Undo {
		return err
	}
	return tx.clearRejects(s.Number, *s.Target+1, s.Number)
}

// rewindRanges returns where a rewind takes each partition from and to. Only
// once the steps before it are settled is that certain.
func (tx *Tx) rewindRanges(s *Step) ([]Range, error) {
	known, err := tx.partitions()
	if err != nil {
		return nil, err
	}
	from := PositionsOf(known)
	if s.Target != nil {
		ranges, err := tx.standingAfter(*s.Target)
		for i, r := range ranges {
			ranges[i].From = from[r.Partition]
		}
		return ranges, err
	}
	to := Untils(s.Ranges)
	for _, planned := range s.Ranges {
		// A worker may have passed the target since the plan. A move that was not
		// meant to go back must not, or it would deliver records twice.
		was, _ := planned.From.Int()
		target, _ := planned.Until.Int()
		now, _ := from[planned.Partition].Int()
		passed := planned.From == planned.Until || tx.Entry.HasOffsets && was < target && target < now
		if passed && s.Worker != HookWorker {
			delete(to, planned.Partition)
		}
	}
	ranges := Moves(from, to)
	for i, r := range ranges {
		if r.From == r.Until {
			ranges[i].Witness = known[r.Partition].Witness
		}
	}
	return ranges, nil
}

// BeginRedo is a claim on no partition: it gives an epoch and disturbs no worker.
func (c *Client) BeginRedo(ctx context.Context, state *pulse.Pulse) (granted Entry, err error) {
	err = c.update(ctx, func(tx *Tx) error {
		tx.Entry.LastEpoch++
		granted = tx.Entry
		return tx.beat(state.Take())
	})
	return granted, err
}

// IntendRedo adds a redo as pending and numbers it. A redo moves no position, so
// it waits only for what could touch the same output: a rewind or another redo.
func (c *Client) IntendRedo(ctx context.Context, is Identity, s *Step, spread int) (marker Marker, err error) {
	err = c.update(ctx, func(tx *Tx) error {
		if err := tx.Entry.SameEnds(is); err != nil {
			return err
		}
		if err := tx.checkTarget(*s.Target); err != nil {
			return err
		}
		pending, err := tx.PendingSteps()
		if err != nil {
			return err
		}
		for _, other := range pending {
			if other.Kind != KindData {
				return fmt.Errorf("%w: step %d is pending", ErrStale, other.Number)
			}
		}
		s.Replaced = new(int64)
		if _, err := tx.One("SELECT written FROM reel_steps WHERE pipeline = @pipeline AND step = ?", list(*s.Target), s.Replaced); err != nil {
			return err
		}
		if err := tx.addPending(s, pending); err != nil {
			return err
		}
		marker, err = tx.marker(s, pending, spread, nil)
		return err
	})
	return marker, err
}

// applyRedo makes the data step tell of the output that now carries its number.
func (tx *Tx) applyRedo(s *Step) error {
	if err := tx.Exec("UPDATE reel_steps SET written = ?, rejected = ?, tally = ? WHERE pipeline = @pipeline AND step = ?",
		s.Written, s.Rejected, s.Tally, *s.Target); err != nil {
		return err
	}
	return tx.clearRejects(s.Number, *s.Target, *s.Target)
}

// Fence ends every claim, for a reset, and returns the entry and the pending steps.
// While a worker is alive it fails with an [OwnedError].
func (c *Client) Fence(ctx context.Context) (e Entry, pending []Step, err error) {
	err = c.update(ctx, func(tx *Tx) error {
		alive, err := tx.liveWorkers()
		if err != nil {
			return err
		}
		for name := range alive {
			return OwnedError{name}
		}
		if err := tx.raiseEpochs(); err != nil {
			return err
		}
		e = tx.Entry
		pending, err = tx.PendingSteps()
		return err
	})
	return e, pending, err
}

// Restart makes the pipeline one of the given identity whose history begins at the
// positions, and returns the start step's number. The sink's newest marker, of the ID
// markerID and the step marked, is taken as it is. Restart fails with ErrStale if a
// step was added since the ledger's last one was lastStep.
func (c *Client) Restart(ctx context.Context, is Identity, lastStep int64, markerID string, marked Step, to Positions) (int64, error) {
	// Output in the sink carries step numbers, so none of them is used again.
	start := &Step{Number: max(lastStep, marked.Number) + 1, Kind: KindStart, Ranges: StandingAt(to)}
	err := c.update(ctx, func(tx *Tx) error {
		if tx.Entry.LastStep != lastStep {
			return ErrStale
		}
		if c.hook != nil {
			if err := c.hook.Start(tx, start); err != nil {
				return err
			}
		}
		tx.Entry.Identity = is
		tx.Entry.MarkerID, tx.Entry.MarkerStep = markerID, marked.Number
		tx.Entry.LastEpoch = max(tx.Entry.LastEpoch, marked.Epoch) + 1
		if err := tx.Exec("DELETE FROM reel_positions WHERE pipeline = @pipeline"); err != nil {
			return err
		}
		if err := tx.startAt(start.Number, to); err != nil {
			return err
		}
		return tx.stepDone(start)
	})
	return start.Number, err
}
