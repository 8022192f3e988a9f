package ledger

import (
	"database/sql"
	"time"

	"github.com/reel/reel/internal/fault"
)

// standingAfter returns where each partition stood just after the step, as an empty
// range with its witness: at the Until of its latest done range, redo steps aside.
func (tx *Tx) standingAfter(step int64) ([]Range, error) {
	positions, err := tx.Positions()
	if err != nil {
		return nil, err
	}
	ranges := StandingAt(positions)
	for i := range ranges {
		r := &ranges[i]
		var at storedPosition
		if _, err := tx.One(`SELECT until_int, until_json, COALESCE(witness, '') FROM reel_ranges r`+tx.Dialect.ByIndex("reel_ranges_by_partition")+`
			WHERE r.partition_name = ? AND r.pipeline = @pipeline AND r.step <= ? AND 1 = (
				SELECT COUNT(*) FROM reel_steps s WHERE s.pipeline = r.pipeline AND s.step = r.step
				AND s.state = 'done' AND s.kind <> 'redo')
			ORDER BY r.step DESC LIMIT 1`, list(r.Partition, step), &at.integer, &at.text, &r.Witness); err != nil {
			return nil, err
		}
		r.From, r.Until = at.position(), at.position()
	}
	return ranges, nil
}

// PositionsAt returns each partition's position just after the step.
func (tx *Tx) PositionsAt(step int64) (Positions, error) {
	ranges, err := tx.standingAfter(step)
	return Untils(ranges), err
}

// EarliestPositions returns those of the first step that can be gone back to: the start
// step or, if pruning has put that among undone steps, the undo that follows them.
func (tx *Tx) EarliestPositions() (Positions, error) {
	first := tx.Entry.StartStep
	all, err := tx.undos(first)
	if err != nil {
		return nil, err
	}
	for by := all.covering(first); by.step != 0; by = all.covering(first) {
		first = by.step
	}
	return tx.PositionsAt(first)
}

// An undo is a rewind that removes the output of the steps between its target
// and itself. It counts from the moment it is pending, since it always finishes.
type undo struct{ target, step int64 }

type undos []undo

// undos returns those that come after the step.
func (tx *Tx) undos(after int64) (undos, error) {
	var all undos
	var u undo
	err := tx.Each(`SELECT target, step FROM `+tx.stepsBy("kind")+`
		WHERE kind = 'rewind' AND pipeline = @pipeline AND step > ? AND undoes AND state <> 'aborted' ORDER BY step`,
		list(after), list(&u.target, &u.step), func() { all = append(all, u) })
	return all, err
}

// covering returns the rewind that undid the step, or the zero undo.
func (all undos) covering(step int64) undo {
	for _, u := range all {
		if u.target < step && step < u.step {
			return u
		}
	}
	return undo{}
}

// checkTarget refuses a step that cannot be gone back to, and says what can.
func (tx *Tx) checkTarget(number int64) error {
	first, last := tx.Entry.StartStep, tx.Entry.LastStep
	switch {
	case number < 0 || number > last:
		return fault.Permanentf("there is no step %d: choose one from %d to %d", number, first, last)
	case number < first:
		return fault.Permanentf("step %d is no longer a target: `keep` or `reel reset` has started the history anew at step %d; "+
			"choose one from %d to %d", number, first, first, last)
	}
	all, err := tx.undos(number)
	if by := all.covering(number); by.step != 0 {
		return fault.Permanentf("step %d was undone by step %d: choose step %d or an earlier one, or step %d or a later one",
			number, by.step, by.target, by.step)
	}
	return err
}

// checkFilter refuses a filter that reaches outside the history, since whoever
// gave it would take the steps out there for dealt with.
func (tx *Tx) checkFilter(f Filter) error {
	for _, number := range []int64{f.First, f.Last} {
		if number != 0 && (number < tx.Entry.StartStep || number > tx.Entry.LastStep) {
			return tx.checkTarget(number)
		}
	}
	if !f.Since.IsZero() && tx.Entry.StartStep > 0 {
		_, err := tx.StepAt(f.Since)
		return err
	}
	return nil
}

// StepAt returns the last step that was committed at or before t. Where shared
// workers finished out of order, it goes back to before every later one.
func (tx *Tx) StepAt(t time.Time) (int64, error) {
	var before, after sql.NullInt64
	near := " FROM (SELECT step, kind, state FROM " + tx.stepsBy("time") + " WHERE pipeline = @pipeline AND committed_at "
	if _, err := tx.One("SELECT (SELECT MAX(step)"+near+"<= ? ORDER BY committed_at DESC LIMIT 1000) a WHERE state = 'done'), "+
		"(SELECT MIN(step)"+near+"> ? ORDER BY committed_at LIMIT 1000) z WHERE state = 'done' AND kind = 'data')",
		list(t, t), &before, &after); err != nil {
		return 0, err
	}
	if after.Valid {
		before.Int64 = min(before.Int64, after.Int64-1)
	}
	if before.Valid && before.Int64 >= tx.Entry.StartStep {
		return before.Int64, nil
	}
	s, err := tx.step(tx.Entry.StartStep)
	if err != nil || s == nil {
		return 0, orStale(err)
	}
	return 0, fault.Permanentf("%s is before the pipeline's history, which starts with step %d at %s: "+
		"choose a later time, or --to-step %d", showTime(t), s.Number, showTime(s.Time), s.Number)
}

// StepBeforeRecordTime returns the step just before the first one whose output
// holds a record stamped t or later. Steps that had only ranges know no times:
// among them it looks for the offsets that seek finds for t.
func (tx *Tx) StepBeforeRecordTime(t time.Time, seek func() (Positions, error)) (int64, error) {
	chosen, err := tx.withOutput(Selection{First: tx.Entry.StartStep, Last: tx.Entry.LastStep})
	if err != nil {
		return 0, err
	}
	first, err := tx.firstOf(chosen.and("(latest >= ? OR latest IS NULL AND records > 0)", t))
	if err == nil && first != nil && first.Latest.IsZero() {
		var offsets Positions
		if offsets, err = seek(); err == nil {
			first, err = tx.firstPast(chosen, offsets)
		}
	}
	switch {
	case err != nil:
		return 0, err
	case first == nil:
		return 0, fault.Permanentf("no step holds a record stamped %s or later: choose an earlier time", showTime(t))
	}
	return first.Number - 1, nil
}

// firstPast returns the first chosen step that ends past one of the offsets, or nil.
func (tx *Tx) firstPast(chosen Selection, offsets Positions) (first *Step, _ error) {
	for name, at := range offsets {
		offset, _ := at.Int()
		s, err := tx.firstOf(chosen.and(`EXISTS (SELECT 1 FROM reel_ranges r WHERE r.pipeline = @pipeline
			AND r.step = reel_steps.step AND partition_name = ? AND until_int > ?)`, name, offset))
		if err != nil {
			return nil, err
		}
		if s != nil {
			first, chosen.Last = s, s.Number-1
		}
	}
	return first, nil
}

func showTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
