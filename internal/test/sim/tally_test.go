package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/reel/reel"
)

// A tally counts what the schedules really did: faults by boundary, and events.
type tally map[string]map[string]int

const events = "events"

func (t tally) count(row, column string) {
	if t[row] == nil {
		t[row] = map[string]int{}
	}
	t[row][column]++
}

// Every fault that fits must occur at each of these boundaries. The ledger's are
// named after the function that begins the transaction.
var requiredBoundaries = []boundary{
	atDescribe, atRead, atAssignment, atBegin, atWrite, atPlainWrite, atResolve, atPrune, atUndo,
	{name: "view Partitions"}, {name: "view Unsettled"},
	{name: "update Create", changes: true}, {name: "update Claim", changes: true},
	{name: "update Intend", changes: true}, {name: "update KeepRejects", changes: true},
	{name: "update Finish", changes: true}, {name: "update IntendRewind", changes: true},
	{name: "update BeginRedo", changes: true}, {name: "update IntendRedo", changes: true},
	{name: "update Prune", changes: true}, {name: "update Heartbeat", changes: true},
	{name: "update Release", changes: true},
}

var requiredEvents = []string{
	"data done", "data aborted", "redo done", "redo aborted", "rewind done", "undo done", "pruning", "reject kept",
	"worker taken over", "standby promoted", "worker stopped", "source emptied", "rebalance", "new partition",
	"write stopped by a tombstone", "step repeated without a marker", "partial marker read back",
}

// With kfk_offset, these are required instead.
var (
	requiredKfkBoundaries = []boundary{{name: "update Reconcile", changes: true}, {name: "update Finish", changes: true},
		{name: "update Heartbeat", changes: true}, {name: "update IntendRewind", changes: true}}
	requiredKfkEvents = []string{"rewind by a DELETE", "delete under a pending data step", "delete under a pending rewind step",
		"undo done", "redo done", "pruning", "worker taken over", "new partition"}
)

func (t tally) countOutcomes(f *facts) {
	when := func(happened bool, event string) {
		if happened {
			t.count(events, event)
		}
	}
	for _, s := range f.steps {
		when(s.Undo, "undo "+string(s.State))
		when(!s.Undo && s.Kind != reel.KindStart, string(s.Kind)+" "+string(s.State))
		when(s.Kind == reel.KindRewind && s.Target == nil, "rewind by a DELETE")
		when(len(f.writesOf(s.Number)) > 1, "step repeated without a marker")
	}
	when(len(f.starts) > 0, "pruning")
	when(len(f.kept) > 0, "reject kept")
	for _, c := range f.commands {
		if c.verb == "run" {
			when(errors.Is(c.err, reel.ErrTakenOver), "worker taken over")
			when(!f.shared && !c.takeover && slices.Index(f.claims, c) > 0, "standby promoted")
			when(c.stopped && !errors.Is(c.err, errCrashed), "worker stopped")
			when(c.err == nil, "source emptied")
		}
	}
}

func (t tally) missing(requiredBoundaries []boundary, requiredEvents []string) (never []string) {
	for _, b := range requiredBoundaries {
		for _, f := range faults {
			if f.fits(b) && t[b.name][f.name] == 0 {
				never = append(never, fmt.Sprintf("%q at %s", f.name, b.name))
			}
		}
	}
	for _, event := range requiredEvents {
		if t[events][event] == 0 {
			never = append(never, event)
		}
	}
	return never
}

func (t tally) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\tserved\t")
	for _, f := range faults {
		fmt.Fprint(table, f.name, "\t")
	}
	total := 0
	for _, row := range slices.Sorted(maps.Keys(t)) {
		if row == events {
			continue
		}
		fmt.Fprint(table, "\n", row, "\t", t[row]["served"], "\t")
		for _, f := range faults {
			fmt.Fprint(table, t[row][f.name], "\t")
			total += t[row][f.name]
		}
	}
	fmt.Fprintln(table)
	must(table.Flush())
	fmt.Fprintf(&text, "%9d faults\n", total)
	for _, event := range slices.Sorted(maps.Keys(t[events])) {
		fmt.Fprintf(&text, "%9d %s\n", t[events][event], event)
	}
	return text.String()
}
