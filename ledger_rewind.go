package reel

import (
	"context"
	"fmt"
)

// intendRewind adds a rewind as pending, if its target still is one. Called
// again after a lost reply, it finds the step that it added, unless that is pruned.
func (b book) intendRewind(ctx context.Context, is identity, revision string, s *Step) error {
	return b.update(ctx, func(tx *bookTx) error {
		if added, err := tx.step(s.Number); err != nil || added != nil && added.Worker == s.Worker {
			return err
		}
		if s.Number != 0 && s.Number <= tx.entry.startStep {
			return Permanentf("cannot tell whether the rewind took place as step %d: the ledger's reply was lost, and the history "+
				"now starts at step %d; look at `reel status` before you rewind again", s.Number, tx.entry.startStep)
		}
		if err := tx.entry.sameEnds(is); err != nil {
			return err
		}
		if s.Target != nil {
			if err := tx.checkTarget(*s.Target); err != nil {
				return err
			}
		}
		if err := tx.obeyOffsets(); err != nil {
			return err
		}
		if err := tx.oustOtherRevisions(revision, s.Worker); err != nil {
			return err
		}
		return tx.addRewind(s)
	})
}

// oustOtherRevisions takes the partitions of silent workers that run another
// revision, so that one which was only frozen cannot claim them again. It refuses
// while such a worker is alive.
func (tx *bookTx) oustOtherRevisions(revision, heir string) error {
	workers, err := tx.workers()
	for i := 0; err == nil && i < len(workers); i++ {
		switch w := workers[i]; {
		case w.revision == revision:
		case w.Alive:
			err = otherRevision(w.Name)
		default:
			err = tx.exec("UPDATE reel_positions SET owner = ? WHERE pipeline = @pipeline AND owner = ?", heir, w.Name)
		}
	}
	return err
}

func otherRevision(worker string) error {
	return Permanentf("worker %s runs the pipeline with another transform or other settings than these, and would write "+
		"the records with those again: restart or stop it, then rewind", worker)
}

// addRewind ends every claim and adds the rewind as pending, which keeps any
// new step out until it is finished.
func (tx *bookTx) addRewind(s *Step) error {
	if err := tx.raiseEpochs(); err != nil {
		return err
	}
	pending, err := tx.pendingSteps()
	if err != nil {
		return err
	}
	s.epoch = tx.entry.lastEpoch
	return tx.addPending(s, pending)
}

// rewindRanges returns where a rewind takes each partition from and to. Only
// once the steps before it are settled is that certain.
func (tx *bookTx) rewindRanges(s *Step) ([]Range, error) {
	known, err := tx.partitions()
	if err != nil {
		return nil, err
	}
	from := positionsOf(known)
	if s.Target != nil {
		ranges, err := tx.standingAfter(*s.Target)
		for i, r := range ranges {
			ranges[i].From = from[r.Partition]
		}
		return ranges, err
	}
	to := untils(s.Ranges)
	for _, planned := range s.Ranges {
		// A worker may have passed the target since the plan. A move that was not
		// meant to go back must not, or it would deliver records twice.
		was, _ := planned.From.Int()
		target, _ := planned.Until.Int()
		now, _ := from[planned.Partition].Int()
		passed := planned.From == planned.Until || tx.entry.offsets && was < target && target < now
		if passed && s.Worker != offsetTableWorker {
			delete(to, planned.Partition)
		}
	}
	ranges := moves(from, to)
	for i, r := range ranges {
		if r.From == r.Until {
			ranges[i].Witness = known[r.Partition].witness
		}
	}
	return ranges, nil
}

// moves returns a range for each partition of from; one that is not in to stays.
func moves(from, to map[string]Position) []Range {
	ranges := standingAt(from)
	for i, r := range ranges {
		if at, ok := to[r.Partition]; ok {
			ranges[i].Until = at
		}
	}
	return ranges
}

func untils(ranges []Range) map[string]Position {
	positions := make(map[string]Position, len(ranges))
	for _, r := range ranges {
		positions[r.Partition] = r.Until
	}
	return positions
}

func (tx *bookTx) applyRewind(s *Step) (err error) {
	if s.Ranges, err = tx.rewindRanges(s); err != nil {
		return err
	}
	tx.entry.moved()
	if err := tx.exec("DELETE FROM reel_ranges WHERE pipeline = @pipeline AND step = ?", s.Number); err != nil {
		return err
	}
	if err := tx.insertRanges(s.Number, s.Ranges); err != nil || !s.Undo {
		return err
	}
	return tx.clearRejects(s.Number, *s.Target+1, s.Number)
}

// intendRedo adds a redo as pending and numbers it. A redo moves no position, so
// it waits only for what could touch the same output: a rewind or another redo.
func (b book) intendRedo(ctx context.Context, is identity, s *Step, spread int) (detail markDetail, err error) {
	err = b.update(ctx, func(tx *bookTx) error {
		if err := tx.entry.sameEnds(is); err != nil {
			return err
		}
		if err := tx.checkTarget(*s.Target); err != nil {
			return err
		}
		pending, err := tx.pendingSteps()
		if err != nil {
			return err
		}
		for _, other := range pending {
			if other.Kind != KindData {
				return fmt.Errorf("%w: step %d is pending", errStale, other.Number)
			}
		}
		s.Replaced = new(int64)
		if _, err := tx.one("SELECT written FROM reel_steps WHERE pipeline = @pipeline AND step = ?", list(*s.Target), s.Replaced); err != nil {
			return err
		}
		if err := tx.addPending(s, pending); err != nil {
			return err
		}
		detail, err = tx.markDetail(s, pending, spread, nil)
		return err
	})
	return detail, err
}

// applyRedo makes the data step tell of the output that now carries its number.
func (tx *bookTx) applyRedo(s *Step) error {
	if err := tx.exec("UPDATE reel_steps SET written = ?, rejected = ?, tally = ? WHERE pipeline = @pipeline AND step = ?",
		s.Written, s.Rejected, s.tally, *s.Target); err != nil {
		return err
	}
	return tx.clearRejects(s.Number, *s.Target, *s.Target)
}

// restart makes the pipeline one of the given identity whose history begins at
// the positions, with the sink's newest marker taken as it is. It fails with
// errStale if a step was added since the ledger's last one was lastStep.
func (b book) restart(ctx context.Context, is identity, lastStep int64, newest Mark, to map[string]Position) (number int64, err error) {
	err = b.update(ctx, func(tx *bookTx) error {
		if tx.entry.lastStep != lastStep {
			return errStale
		}
		tx.entry.identity = is
		tx.entry.markerID, tx.entry.markerStep = newest.ID, newest.Step
		// Output in the sink carries step numbers, so none of them is used again.
		mirrored, err := tx.lastOffsetStep(to)
		if err != nil {
			return err
		}
		number = max(lastStep, newest.Step, mirrored) + 1
		tx.entry.lastEpoch = max(tx.entry.lastEpoch, newest.Epoch) + 1
		if err := tx.exec("DELETE FROM reel_positions WHERE pipeline = @pipeline"); err != nil {
			return err
		}
		if err := tx.startAt(number, to); err != nil {
			return err
		}
		return tx.mirrorOffsets(&Step{Number: number, Kind: KindStart})
	})
	return number, err
}
