package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel"
)

// check returns the first broken promise.
func (f *facts) check() error {
	h, err := f.replay()
	if err := cmp.Or(f.rewritten, f.misread, err, f.checkResults(), f.checkRewinds(), f.checkEpochs(), f.checkKfkRows(h)); err != nil {
		return err
	}
	if err := cmp.Or(f.checkWrites(), f.checkOrder()); err != nil || f.unfinished() != nil {
		return err // the rest holds only once the pipeline has caught up
	}
	return cmp.Or(f.checkCopies(), f.checkOutput(h))
}

// unfinished says what a pipeline that has recovered would have done by now.
func (f *facts) unfinished() error {
	if open := f.firstOpenStep(); open <= f.lastStep() {
		return fmt.Errorf("step %d (%s) is pending", open, f.steps[open].Kind)
	}
	h, _ := f.replay()
	for _, name := range slices.Sorted(maps.Keys(f.source)) {
		if h.positions[name] != int64(len(f.source[name])) {
			return fmt.Errorf("partition %s stands at %d of %d", name, h.positions[name], len(f.source[name]))
		}
	}
	for _, c := range f.commands {
		switch {
		case c.ended:
		case c.verb != "run" || c.stopped:
			return fmt.Errorf("%s has not ended", c)
		case f.ousted(c):
			return fmt.Errorf("%s was ousted and runs on", c)
		}
	}
	return f.unobeyed(h)
}

// ousted reports whether another worker has claimed since an owner last did.
// Workers of a shared source do not oust each other.
func (f *facts) ousted(c *command) bool {
	return !f.shared && c.owned && f.claims[len(f.claims)-1] != c
}

// A history is what follows from the done steps by the documented rules.
type history struct {
	positions map[string]int64
	// after has the positions after each step.
	after map[int64]map[string]int64
	// output has, for each data step that is not undone, the step that last wrote its output.
	output map[int64]int64
}

// replay walks the steps. Each range must start where its partition stands, and
// each rewind and each start step must give the positions that its step had.
func (f *facts) replay() (history, error) {
	after := map[int64]map[string]int64{}
	h := history{positions: map[string]int64{}, after: after, output: map[int64]int64{}}
	undone := map[int64]bool{}
	for n := range f.lastStep() + 1 {
		s := f.steps[n]
		switch {
		case s.State == "":
			return h, fmt.Errorf("step %d is missing", n)
		case s.State != reel.StateDone:
		case s.Target != nil && undone[*s.Target]:
			return h, fmt.Errorf("step %d goes to step %d, which was undone", n, *s.Target)
		case s.Kind == reel.KindRedo:
			h.output[*s.Target] = n
		default:
			for _, r := range s.Ranges {
				if at := h.positions[r.Partition]; offset(r.From) != at {
					return h, fmt.Errorf("ranges are not contiguous: step %d has %v, and the partition stood at %d", n, r, at)
				}
				h.positions[r.Partition] = offset(r.Until)
			}
			if s.Kind == reel.KindData {
				h.output[n] = n
			}
			if s.Kind == reel.KindRewind && s.Target != nil && !f.samePositions(h.positions, after[*s.Target]) {
				return h, fmt.Errorf("rewind %d went to %v, and its target had %v", n, h.positions, after[*s.Target])
			}
			for between := n - 1; s.Undo && between > *s.Target; between-- {
				undone[between] = true
				delete(h.output, between)
			}
		}
		after[n] = maps.Clone(h.positions)
		if start, pruned := f.starts[n]; pruned {
			folded := map[string]int64{}
			for _, r := range start.Ranges {
				folded[r.Partition] = offset(r.Until)
			}
			if !f.samePositions(folded, h.positions) {
				return h, fmt.Errorf("pruning left %v as step %d, which had %v", folded, n, h.positions)
			}
		}
	}
	return h, nil
}

// samePositions takes a partition that is left out to stand at 0.
func (f *facts) samePositions(a, b map[string]int64) bool {
	for name := range f.source {
		if a[name] != b[name] {
			return false
		}
	}
	return true
}

// checkResults judges how each process ended.
func (f *facts) checkResults() error {
	for _, c := range f.commands {
		var wrong bool
		switch err := c.err; {
		case !c.ended || errors.Is(err, errCrashed):
		case errors.Is(err, reel.ErrChanged): // nothing was restored or replaced
			wrong = true
		case c.verb == "redo" && err == nil:
			redone := map[int64]bool{}
			for _, w := range f.writes[:c.writesAtEnd] {
				if w.by == c {
					redone[w.mark.Replaces] = true
				}
			}
			if int64(len(redone)) < c.plan.Steps {
				return fmt.Errorf("%s reported %d steps and redid %d", c, c.plan.Steps, len(redone))
			}
		case c.verb != "run": // its target may be refused; checkRewinds holds it to that
		case err == nil:
			if id := f.firstUnwritten(f.writes[:c.writesAtEnd], c.produced); !c.untilEmpty || id != 0 {
				return fmt.Errorf("%s ended well before record %d was delivered", c, id)
			}
		case errors.Is(err, reel.ErrTakenOver):
			wrong = !f.ousted(c)
		case c.stopped && errors.Is(err, context.Canceled):
		default: // only at its start may a worker give up on a server
			wrong = reel.IsPermanent(err) || slices.Contains(f.claims, c)
		}
		if wrong {
			return fmt.Errorf("%s ended without cause: %w", c, c.err)
		}
	}
	return nil
}

func (f *facts) firstUnwritten(writes []write, last int64) int64 {
	for id := int64(1); id <= last; id++ {
		if !f.rejected(id, 0) && !slices.ContainsFunc(writes, func(w write) bool { return slices.Contains(w.ids, id) }) {
			return id
		}
	}
	return 0
}

func (f *facts) rejected(id, version int64) bool {
	return f.rejects && (sinkRejects(id) || transformRejects(id, version))
}

// checkRewinds matches rewind steps with commands: one for a command that ended
// well, none for one that was refused, and at most one for any other. A DELETE from
// kfk_offset may also make one, which has no target.
func (f *facts) checkRewinds() error {
	unclaimed := map[int64]reel.Step{}
	deletes := f.deletes
	for n, s := range f.steps {
		if s.Kind == reel.KindRewind && s.Target == nil && deletes > 0 {
			deletes--
		} else if s.Kind == reel.KindRewind {
			unclaimed[n] = s
		}
	}
	var unsure []*command
	asked := func(c *command, s reel.Step) bool { return s.Target != nil && *s.Target == c.first && s.Undo == c.undo }
	for _, c := range f.commands {
		switch {
		case c.verb != "rewind" || c.refused():
		case !c.ended || c.err != nil:
			unsure = append(unsure, c)
		case !asked(c, unclaimed[c.plan.Step]) || unclaimed[c.plan.Step].State != reel.StateDone:
			return fmt.Errorf("%s reported step %d, which is not its rewind", c, c.plan.Step)
		default:
			delete(unclaimed, c.plan.Step)
		}
	}
	for _, n := range slices.Sorted(maps.Keys(unclaimed)) {
		i := slices.IndexFunc(unsure, func(c *command) bool { return asked(c, unclaimed[n]) })
		if i < 0 {
			return fmt.Errorf("step %d is a rewind that nobody asked for, or that was reported as refused", n)
		}
		unsure = slices.Delete(unsure, i, i+1)
	}
	return nil
}

// checkEpochs requires that no claim adds a step once a newer one has its partition.
func (f *facts) checkEpochs() error {
	for _, w := range f.writes[f.jobSteps:] {
		for _, e := range f.epochs {
			if w.mark.Replaces == 0 && w.mark.Epoch < e.number && w.mark.Step > e.lastStep &&
				slices.ContainsFunc(w.ranges, func(r reel.Range) bool { return slices.Contains(e.partitions, r.Partition) }) {
				return fmt.Errorf("an old claim wrote: epoch %d added step %d after epoch %d began", w.mark.Epoch, w.mark.Step, e.number)
			}
		}
	}
	return nil
}
