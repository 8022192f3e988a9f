package reel

import (
	"time"

	"github.com/reel/reel/internal/ledger"
)

// A Step is one entry of a pipeline's ledger.
type Step struct {
	Number int64 `json:"step"`
	Kind   Kind  `json:"kind"`
	State  State `json:"state"`
	// Time is when the step took its state, by the ledger server's clock.
	Time time.Time `json:"time"`
	// Count is the number of records read, Written the number the sink took
	// after the transform, and Rejected the number set aside.
	Count    int64 `json:"count"`
	Written  int64 `json:"written"`
	Rejected int64 `json:"rejected"`
	// Earliest and Latest span the times of the records read.
	Earliest time.Time `json:"earliest,omitzero"`
	Latest   time.Time `json:"latest,omitzero"`
	Worker   string    `json:"worker,omitempty"`
	// Target is the step that a redo replaces or that a rewind goes back to. It
	// is nil for other steps, and for a rewind to positions that no step had.
	Target *int64 `json:"target,omitempty"`
	// Replaced, in the step that a sink is given for a redo, is the number of records
	// in the output whose place it takes. It is nil if that is not known.
	Replaced *int64 `json:"-"`
	// Undo is set on a rewind that removes the output of the steps after Target.
	Undo bool `json:"undo,omitempty"`
	// UndoneBy is the rewind that undid this step, or 0.
	UndoneBy int64 `json:"undone_by,omitempty"`
	// Ranges has one entry for each partition that the step moved or read.
	Ranges []Range `json:"ranges"`
}

// Kind says what a step does.
type Kind string

// The kinds of step.
const (
	KindStart  Kind = "start"  // holds the positions at which the ledger's history begins
	KindData   Kind = "data"   // moves records from the source to the sink
	KindRewind Kind = "rewind" // moves the positions and no records
	KindRedo   Kind = "redo"   // replaces a data step's output and moves no position
)

// State says how far a step has come. A step leaves StatePending once, for good.
type State string

// The states of a step.
const (
	StatePending State = "pending"
	StateDone    State = "done"
	StateAborted State = "aborted"
)

// A Position is a place in one partition of a source, as a JSON value with no
// space between its tokens: an integer for a Kafka offset or an integer cursor,
// anything else for other cursors. Only the source orders positions; the ledger
// tests them for equality, so a source spells each in one way.
//
// The empty Position is an open end: as a From it lies before every record,
// and as an Until it follows the source for ever.
type Position string

// IntPosition returns the position n.
func IntPosition(n int64) Position { return Position(ledger.Offset(n)) }

// Int returns the position as an integer, if it is one.
func (p Position) Int() (int64, bool) { return ledger.Position(p).Int() }

// MarshalJSON writes the position as it stands, and an open end as null.
func (p Position) MarshalJSON() ([]byte, error) {
	if p == "" {
		return []byte("null"), nil
	}
	return []byte(p), nil
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (p *Position) UnmarshalJSON(text []byte) error {
	if *p = Position(text); *p == "null" {
		*p = ""
	}
	return nil
}

// A Range is a stretch of one partition: offsets [From, Until), or cursor
// values (From, Until]. Either way the next range starts at this one's Until.
type Range struct {
	Partition string   `json:"partition"`
	From      Position `json:"from"`
	Until     Position `json:"until"`
	// Count is the number of records in the range. Offsets can have gaps, so it
	// may be less than Until - From.
	Count int64 `json:"count"`
	// Witness lets a source notice that it is no longer the one that was read, as
	// when a table is made again or a log is cut back and grows anew. It is a short
	// text of the source's own, or empty. In a range that Read returns it describes
	// the source up to Until, and the ledger stores it with that position. In a
	// range that Read or Measure is given, it is the one stored with From. A source
	// that contradicts it returns an error that matches [ErrChanged].
	Witness string `json:"-"`
}

func untils(ranges []Range) map[string]Position {
	positions := make(map[string]Position, len(ranges))
	for _, r := range ranges {
		positions[r.Partition] = r.Until
	}
	return positions
}

// The rest of this file converts between these types and the ledger's rows.

func stepOf(s ledger.Step) Step {
	return Step{Number: s.Number, Kind: Kind(s.Kind), State: State(s.State), Time: s.Time,
		Count: s.Count, Written: s.Written, Rejected: s.Rejected, Earliest: s.Earliest, Latest: s.Latest, Worker: s.Worker,
		Target: s.Target, Replaced: s.Replaced, Undo: s.Undo, UndoneBy: s.UndoneBy, Ranges: rangesOf(s.Ranges)}
}

// stepRow returns the row of a data step that has read the batch.
func stepRow(b *Batch) ledger.Step {
	return ledger.Step{Kind: ledger.KindData, Count: b.Step.Count, Earliest: b.Step.Earliest, Latest: b.Step.Latest,
		Ranges: rangeRows(b.Step.Ranges), Tally: b.tally}
}

func rangesOf(rows []ledger.Range) (ranges []Range) {
	for _, r := range rows {
		ranges = append(ranges, Range{r.Partition, Position(r.From), Position(r.Until), r.Count, r.Witness})
	}
	return ranges
}

func rangeRows(ranges []Range) []ledger.Range {
	rows := make([]ledger.Range, len(ranges))
	for i, r := range ranges {
		rows[i] = ledger.Range{Partition: r.Partition, From: ledger.Position(r.From), Until: ledger.Position(r.Until), Count: r.Count, Witness: r.Witness}
	}
	return rows
}

// recast converts positions to the ledger's type, or back. Nil stays nil.
func recast[To, From ~string](positions map[string]From) map[string]To {
	if positions == nil {
		return nil
	}
	converted := make(map[string]To, len(positions))
	for name, at := range positions {
		converted[name] = To(at)
	}
	return converted
}
