package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel"
)

// strands is how many sequences a job's input has. The ids of one are equal
// modulo strands, and share a partition and a key.
const strands = 4

// checkRecords returns an error unless out has each id of in once, and those of
// each strand in the same order.
func checkRecords(in, out []int) error {
	if len(in) == 0 {
		return errors.New("there was no input")
	}
	var want, got [strands][]int
	for _, id := range in {
		want[id%strands] = append(want[id%strands], id)
	}
	for _, id := range out {
		got[id%strands] = append(got[id%strands], id)
	}
	for s := range strands {
		for i := range min(len(got[s]), len(want[s])) {
			if got[s][i] != want[s][i] {
				return fmt.Errorf("the sink has %d records of %d, and id %d where %d belongs", len(out), len(in), got[s][i], want[s][i])
			}
		}
		if len(got[s]) != len(want[s]) {
			return fmt.Errorf("the sink has %d records of strand %d, not %d", len(got[s]), s, len(want[s]))
		}
	}
	return nil
}

// checkSteps returns an error unless every step has ended, and each done range
// begins where its partition stood. A start step sets the positions.
func checkSteps(steps []reel.Step) error {
	if len(steps) == 0 {
		return errors.New("the ledger has no steps")
	}
	positions := map[string]reel.Position{}
	for _, step := range steps {
		if step.State == reel.StatePending {
			return fmt.Errorf("step %d is still pending", step.Number)
		}
		if step.State != reel.StateDone {
			continue
		}
		for _, r := range step.Ranges {
			if at := positions[r.Partition]; step.Kind != reel.KindStart && r.From != at {
				return fmt.Errorf("step %d reads %s from %s, where it stood at %s", step.Number, r.Partition, r.From, at)
			}
			positions[r.Partition] = r.Until
		}
	}
	return nil
}

func TestFaultChecksCanFail(t *testing.T) {
	t.Parallel()
	expect := func(name string, err error, words string) {
		if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", name, err, words)
		}
	}
	in := []int{4, 5, 8, 9, 12}
	expect("strands interleaved", checkRecords(in, []int{5, 9, 4, 8, 12}), "")
	expect("one lost", checkRecords(in, []int{4, 5, 9, 12}), "12 where 8 belongs")
	expect("the last lost", checkRecords(in, in[:4]), "2 records of strand 0, not 3")
	expect("one doubled", checkRecords(in, []int{4, 5, 8, 9, 9, 12}), "3 records of strand 1, not 2")
	expect("one doubled and one lost", checkRecords(in, []int{4, 5, 4, 9, 12}), "4 where 8 belongs")
	expect("two swapped", checkRecords(in, []int{8, 5, 4, 9, 12}), "8 where 4 belongs")
	expect("one invented", checkRecords(in, []int{4, 5, 6, 8, 9, 12}), "strand 2")
	expect("no input", checkRecords(nil, nil), "no input")

	step := func(kind reel.Kind, state reel.State, from, until reel.Position) reel.Step {
		return reel.Step{Kind: kind, State: state, Ranges: []reel.Range{{Partition: "p", From: from, Until: until}}}
	}
	after := func(more ...reel.Step) error {
		return checkSteps(append([]reel.Step{step(reel.KindStart, reel.StateDone, "0", "0"), step(reel.KindData, reel.StateDone, "0", "5")}, more...))
	}
	expect("an aborted step", after(step(reel.KindData, reel.StateAborted, "5", "7"), step(reel.KindData, reel.StateDone, "5", "9")), "")
	expect("a gap", after(step(reel.KindData, reel.StateDone, "6", "9")), "stood at 5")
	expect("an overlap", after(step(reel.KindData, reel.StateDone, "4", "9")), "stood at 5")
	expect("a pending step", after(step(reel.KindData, reel.StatePending, "5", "9")), "pending")
	expect("no steps", checkSteps(nil), "no steps")
}
