package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel"
)

// expected returns what a version of the transform and the sink make of the
// source's records in the ranges.
func (f *facts) expected(ranges []reel.Range, version int64) (stored, rejected []int64) {
	for _, r := range ranges {
		for _, id := range f.source[r.Partition][offset(r.From):offset(r.Until)] {
			if f.rejected(id, version) {
				rejected = append(rejected, id)
			} else {
				stored = append(stored, version*perVersion+id)
			}
		}
	}
	return stored, rejected
}

func (f *facts) writesOf(step int64) (found []write) {
	for _, w := range f.writes {
		if w.mark.Step == step {
			found = append(found, w)
		}
	}
	return found
}

// checkWrites compares all that the sink ever accepted with the ledger. A step
// that comes again, as it may without markers, has the same ranges and records.
func (f *facts) checkWrites() error {
	for _, w := range f.writes {
		s := f.steps[w.mark.Step]
		want, _ := f.expected(s.Ranges, w.by.version())
		if s.Kind == reel.KindRedo && !slices.Equal(s.Ranges, f.steps[*s.Target].Ranges) {
			return fmt.Errorf("redo %d has other ranges than step %d", s.Number, *s.Target)
		}
		if !slices.Equal(w.ranges, s.Ranges) || !slices.Equal(w.ids, want) {
			return fmt.Errorf("step %d came as %v %v, and the ledger has %v %v", w.mark.Step, w.ranges, w.ids, s.Ranges, want)
		}
	}
	for n := range f.lastStep() + 1 {
		s, times := f.steps[n], len(f.writesOf(n))
		switch {
		case s.Kind != reel.KindData && s.Kind != reel.KindRedo:
		case s.State == reel.StateDone && times == 0:
			return fmt.Errorf("records are lost: step %d is done and never reached the sink", n)
		case f.markers && (times > 1 || times == 1 && s.State == reel.StateAborted):
			return fmt.Errorf("records are doubled: step %d is %s and reached the sink %d times", n, s.State, times)
		case !f.markers && s.State == reel.StateAborted && !f.rewoundAfter(n):
			return fmt.Errorf("step %d was aborted, and should have come again under its number", n)
		}
	}
	return nil
}

func (f *facts) rewoundAfter(step int64) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.steps)),
		func(s reel.Step) bool { return s.Kind == reel.KindRewind && s.Number > step })
}

// checkOrder requires each partition's done steps to arrive first in their order.
// With contiguous ranges, that is the order of the records.
func (f *facts) checkOrder() error {
	latest := map[string]int64{}
	arrived := map[int64]bool{}
	for _, w := range f.writes {
		s := f.steps[w.mark.Step]
		if s.Kind != reel.KindData || s.State != reel.StateDone || arrived[s.Number] {
			continue
		}
		arrived[s.Number] = true
		for _, r := range s.Ranges {
			if latest[r.Partition] > s.Number {
				return fmt.Errorf("out of order: step %d of partition %s arrived after step %d", s.Number, r.Partition, latest[r.Partition])
			}
			latest[r.Partition] = s.Number
		}
	}
	return nil
}

// checkCopies counts records without trusting the ledger. Each is in the sink,
// and with markers only once, plus once for each DELETE and each rewind that undid nothing.
func (f *facts) checkCopies() error {
	if !f.markers {
		if id := f.firstUnwritten(f.writes, f.produced); id != 0 {
			return fmt.Errorf("records are lost: %d never reached the sink", id)
		}
		return nil
	}
	most := 1 + f.deletes
	for _, c := range f.commands {
		if c.verb == "rewind" && !c.undo && !c.refused() {
			most++
		}
	}
	copies := map[int64]int{}
	for _, ids := range f.table {
		for _, id := range ids {
			copies[id%perVersion]++
		}
	}
	for id := int64(1); id <= f.produced; id++ {
		switch n := copies[id]; {
		case n == 0 && !f.rejected(id, 0):
			return fmt.Errorf("records are lost: %d is not in the sink", id)
		case n > most:
			return fmt.Errorf("records are doubled: %d is in the sink %d times", id, n)
		}
	}
	return nil
}

// checkOutput requires the table, and the rejects that are not pruned, to be just
// what the history leaves: nothing of an undone step, and each step's last redo.
func (f *facts) checkOutput(h history) error {
	prunedTo := slices.Max(append(slices.Collect(maps.Keys(f.starts)), 0))
	kept := map[int64][]int64{}
	for _, r := range f.kept {
		kept[r.Step] = append(kept[r.Step], idOf(r.Record)%perVersion)
	}
	for n := range f.lastStep() + 1 {
		var stored, rejected []int64
		if writer, ok := h.output[n]; ok {
			stored, rejected = f.expected(f.steps[n].Ranges, f.writesOf(writer)[0].by.version())
			if writer <= max(prunedTo, f.jobSteps) {
				rejected = nil
			}
		}
		if f.markers && !slices.Equal(f.table[n], stored) {
			return fmt.Errorf("wrong output: the sink has %v for step %d, not %v", f.table[n], n, stored)
		}
		slices.Sort(rejected)
		if slices.Sort(kept[n]); !slices.Equal(kept[n], rejected) {
			return fmt.Errorf("wrong rejects: the ledger has %v for step %d, not %v", kept[n], n, rejected)
		}
	}
	return nil
}
