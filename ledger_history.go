package reel

import (
	"database/sql"
	"slices"
	"time"
)

// standingAfter returns where each partition stood just after the step, as an empty
// range with its witness: at the Until of its latest done range, redo steps aside.
func (tx *bookTx) standingAfter(step int64) ([]Range, error) {
	positions, err := tx.positions()
	if err != nil {
		return nil, err
	}
	ranges := standingAt(positions)
	for i := range ranges {
		r := &ranges[i]
		var at storedPosition
		if _, err := tx.one(`SELECT until_int, until_json, COALESCE(witness, '') FROM reel_ranges r`+tx.dialect.by("reel_ranges_by_partition")+`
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

// positionsAt returns each partition's position just after the step.
func (tx *bookTx) positionsAt(step int64) (map[string]Position, error) {
	ranges, err := tx.standingAfter(step)
	return untils(ranges), err
}

// An undo is a rewind that removes the output of the steps between its target
// and itself. It counts from the moment it is pending, since it always finishes.
type undo struct{ target, step int64 }

type undos []undo

// undos returns those that come after the step.
func (tx *bookTx) undos(after int64) (undos, error) {
	var all undos
	var u undo
	err := tx.each(`SELECT target, step FROM `+tx.stepsBy("kind")+`
		WHERE kind = 'rewind' AND pipeline = @pipeline AND step > ? AND undoes AND state <> 'aborted' ORDER BY step`,
		list(after), list(&u.target, &u.step), func() { all = append(all, u) })
	return all, err
}

// covering returns the rewind that undid the step, or 0.
func (all undos) covering(step int64) int64 {
	for _, u := range all {
		if u.target < step && step < u.step {
			return u.step
		}
	}
	return 0
}

// withOutput narrows a selection to the data steps whose output is in the sink.
func (tx *bookTx) withOutput(chosen selection) (selection, error) {
	all, err := tx.undos(chosen.first)
	// NOT IN keeps the planner off the indexes by kind and state, where nearly
	// every step would match.
	chosen = chosen.and("kind NOT IN ('start', 'rewind', 'redo') AND state NOT IN ('pending', 'aborted')")
	for _, u := range all {
		chosen = chosen.and("step NOT BETWEEN ? AND ?", u.target+1, u.step)
	}
	return chosen, err
}

// checkTarget refuses a step that cannot be gone back to, and says what can.
func (tx *bookTx) checkTarget(number int64) error {
	first, last := tx.entry.startStep, tx.entry.lastStep
	switch {
	case number < 0 || number > last:
		return Permanentf("there is no step %d: choose one from %d to %d", number, first, last)
	case number < first:
		return Permanentf("step %d is no longer a target: `keep` or `reel reset` has started the history anew at step %d; "+
			"choose one from %d to %d", number, first, first, last)
	}
	all, err := tx.undos(number)
	if by := all.covering(number); by != 0 {
		target := all[slices.IndexFunc(all, func(u undo) bool { return u.step == by })].target
		return Permanentf("step %d was undone by step %d: choose step %d or an earlier one, or step %d or a later one",
			number, by, target, by)
	}
	return err
}

// stepAt returns the last step that was committed at or before t. Where shared
// workers finished out of order, it goes back to before every later one.
func (tx *bookTx) stepAt(t time.Time) (int64, error) {
	var before, after sql.NullInt64
	near := " FROM (SELECT step, kind, state FROM " + tx.stepsBy("time") + " WHERE pipeline = @pipeline AND committed_at "
	if _, err := tx.one("SELECT (SELECT MAX(step)"+near+"<= ? ORDER BY committed_at DESC LIMIT 1000) a WHERE state = 'done'), "+
		"(SELECT MIN(step)"+near+"> ? ORDER BY committed_at LIMIT 1000) z WHERE state = 'done' AND kind = 'data')",
		list(t, t), &before, &after); err != nil {
		return 0, err
	}
	if after.Valid {
		before.Int64 = min(before.Int64, after.Int64-1)
	}
	if before.Valid && before.Int64 >= tx.entry.startStep {
		return before.Int64, nil
	}
	s, err := tx.step(tx.entry.startStep)
	if err != nil || s == nil {
		return 0, orStale(err)
	}
	return 0, Permanentf("%s is before the pipeline's history, which starts with step %d at %s: "+
		"choose a later time, or --to-step %d", showTime(t), s.Number, showTime(s.Time), s.Number)
}

// stepBeforeRecordTime returns the step just before the first one whose output
// holds a record stamped t or later. Steps that had only ranges know no times:
// among them it looks for the offsets that seek finds for t.
func (tx *bookTx) stepBeforeRecordTime(t time.Time, seek func() (map[string]Position, error)) (int64, error) {
	chosen, err := tx.withOutput(selection{first: tx.entry.startStep, last: tx.entry.lastStep})
	if err != nil {
		return 0, err
	}
	first, err := tx.firstOf(chosen.and("(latest >= ? OR latest IS NULL AND records > 0)", t))
	if err == nil && first != nil && first.Latest.IsZero() {
		var offsets map[string]Position
		if offsets, err = seek(); err == nil {
			first, err = tx.firstPast(chosen, offsets)
		}
	}
	switch {
	case err != nil:
		return 0, err
	case first == nil:
		return 0, Permanentf("no step holds a record stamped %s or later: choose an earlier time", showTime(t))
	}
	return first.Number - 1, nil
}

// firstPast returns the first chosen step that ends past one of the offsets, or nil.
func (tx *bookTx) firstPast(chosen selection, offsets map[string]Position) (first *Step, _ error) {
	for name, at := range offsets {
		offset, _ := at.Int()
		s, err := tx.firstOf(chosen.and(`EXISTS (SELECT 1 FROM reel_ranges r WHERE r.pipeline = @pipeline
			AND r.step = reel_steps.step AND partition_name = ? AND until_int > ?)`, name, offset))
		if err != nil {
			return nil, err
		}
		if s != nil {
			first, chosen.last = s, s.Number-1
		}
	}
	return first, nil
}

func (tx *bookTx) firstOf(chosen selection) (*Step, error) {
	where, args := chosen.where()
	return tx.firstStep("reel_steps", where+" ORDER BY step", args...)
}

// totals sums up a selection.
type totals struct {
	steps, first, last, read, written int64
	estimated                         bool
}

// mostSummed keeps a plan quick however long the ledger is.
const mostSummed = 50_000

// head returns as much of the selection as a plan looks at.
func (s selection) head() selection {
	s.last = min(s.last, s.first+mostSummed-1)
	return s
}

// total sums up the head of a selection, and takes the rest to be like it.
func (tx *bookTx) total(chosen selection) (t totals, err error) {
	where, args := chosen.where()
	for order, end := range map[string]*int64{"ASC": &t.first, "DESC": &t.last} {
		if found, err := tx.one("SELECT step FROM reel_steps WHERE "+where+" ORDER BY step "+order+" LIMIT 1", args, end); !found {
			return t, err
		}
	}
	chosen.first, chosen.last = t.first, t.last
	where, args = chosen.head().where()
	_, err = tx.one("SELECT COUNT(*), SUM(records), SUM(written) FROM reel_steps WHERE "+where, args, &t.steps, &t.read, &t.written)
	if span := t.last - t.first + 1; span > mostSummed {
		t.estimated = true
		for _, sum := range []*int64{&t.steps, &t.read, &t.written} {
			*sum = int64(float64(*sum) * float64(span) / mostSummed)
		}
	}
	return t, err
}

func showTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// orStale stands for a row that the entry promises and the ledger lacks.
func orStale(err error) error {
	if err == nil {
		return errStale
	}
	return err
}

// checkFilter refuses a filter that reaches outside the history, since whoever
// gave it would take the steps out there for dealt with.
func (tx *bookTx) checkFilter(f StepFilter) error {
	for _, number := range []int64{f.First, f.Last} {
		if number != 0 && (number < tx.entry.startStep || number > tx.entry.lastStep) {
			return tx.checkTarget(number)
		}
	}
	if !f.Since.IsZero() && tx.entry.startStep > 0 {
		_, err := tx.stepAt(f.Since)
		return err
	}
	return nil
}
