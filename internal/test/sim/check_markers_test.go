package sim

import (
	"context"
	"fmt"
	"strings"

	"github.com/reel/reel"
)

// checkMarkers requires that the sink's markers, as they are at this moment, tell a
// reset where its records end. A rewind without undo leaves no marker and an undo
// takes several calls, so it looks only until the first rewind.
func (w *world) checkMarkers() {
	f := &w.facts
	for _, c := range f.commands {
		if c.verb == "rewind" {
			return
		}
	}
	if !w.partialMarkers || f.deletes > 0 || f.misread != nil {
		return
	}
	ends := map[string]int64{}
	for _, write := range f.writes {
		for _, r := range write.ranges {
			ends[r.Partition] = max(ends[r.Partition], offset(r.Until))
		}
	}
	p := &reel.Pipeline{Name: pipelineName, Ledger: w.ledger.Ledger, Source: w.log, Sink: w.table}
	plan, err := p.PlanReset(context.Background(), reel.ToSink())
	marked := map[string]int64{}
	for _, move := range plan.Moves {
		marked[move.Partition] = offset(move.Until)
	}
	if err != nil || !f.samePositions(marked, ends) {
		f.misread = fmt.Errorf("the markers give %v (error %v), and the sink's records end at %v", marked, err, ends) //nolint:errorlint // it may be nil
	}
	if strings.Contains(f.writes[len(f.writes)-1].mark.Detail, `"partial":true`) {
		w.tally.count(events, "partial marker read back")
	}
}
