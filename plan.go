package reel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/reel/reel/internal/ledger"
)

// A Plan says what a rewind, a redo or a reset will do, or did. Under a running
// pipeline its figures are those of the moment it was made.
type Plan struct {
	// Step is the step that carried out a rewind or a reset. It is 0 in a plan
	// that has not been carried out, and for a redo, which adds many.
	Step int64 `json:"step,omitempty"`
	// Target is the step that it goes back to, if it goes to a step.
	Target *int64 `json:"target,omitempty"`
	// Moves has for each partition the position it has and the one it gets.
	Moves []Range `json:"moves,omitempty"`
	// Steps is the number of data steps that are superseded or done again, and
	// First and Last are the lowest and the highest of them.
	Steps int64 `json:"steps"`
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
	// Records estimates how many records are read again, or is -1 if unknown.
	Records int64 `json:"records"`
	// Undo is set if those steps' output is removed, which is Removed records.
	Undo    bool  `json:"undo"`
	Removed int64 `json:"removed"`
	// Lost counts the records that went into that output and do not come back, as
	// the source no longer has them or they are now rejected. Where others have
	// taken their place, more may be lost.
	Lost int64 `json:"lost"`
	// Estimated is set if the steps are too many to add up at once (over 50,000),
	// so that Steps, Records and Removed are scaled up from the first of them.
	Estimated bool `json:"estimated,omitempty"`
	// Changes lists what a reset accepts.
	Changes []string `json:"changes,omitempty"`

	// surveyed is what would be lost of the steps First to Last, if they were read again.
	surveyed *loss
	// entry is the ID of the pipeline's entry in the ledger that a rewind was planned from.
	entry string
}

func (p *Plan) count(s ledger.Selection) {
	p.Steps, p.First, p.Last, p.Records, p.Estimated = s.Steps, s.First, s.Last, s.Read, s.Estimated
	if p.Undo {
		p.Removed = s.Written
	}
}

// A Target is where a rewind or a reset goes. The zero Target is no target.
type Target struct {
	kind targetKind
	step int64
	time time.Time
	// At most one of these is set, and says what becomes of later steps' output.
	undo, keepOutput bool
	plan             *Plan
}

type targetKind int

const (
	toStep targetKind = iota + 1
	toTime
	toRecordTime
	toEarliest
	toLatest
	toSink
	toLedger
	pastLost
)

// ToStep goes to the positions just after step n; 0 is the start.
func ToStep(n int64) Target { return Target{kind: toStep, step: n} }

// ToTime goes to just after the last step that was committed at or before t.
func ToTime(t time.Time) Target { return Target{kind: toTime, time: t} }

// ToRecordTime goes, in each partition, to the first record stamped t or later.
// With undo it goes to just before the first step that holds such a record.
func ToRecordTime(t time.Time) Target { return Target{kind: toRecordTime, time: t} }

// ToEarliest goes to the start of what the source holds now.
func ToEarliest() Target { return Target{kind: toEarliest} }

// ToLatest goes to the end of what the source holds now, skipping what is unread.
func ToLatest() Target { return Target{kind: toLatest} }

// SkipLost accepts that retention has removed records that were never read. It
// moves only those partitions, to the earliest offset that is left.
func SkipLost() Target { return Target{kind: pastLost} }

// ToSink goes to the positions in the sink's newest marker. It is for a reset.
func ToSink() Target { return Target{kind: toSink} }

// ToLedger stays at the ledger's positions. It is for a reset, after the sink has
// lost its markers and not its records.
func ToLedger() Target { return Target{kind: toLedger} }

// WithUndo returns the target of a rewind that also removes what the steps
// after it wrote. The sink must be an [Undoer], and the target one step.
func (t Target) WithUndo() Target {
	t.undo, t.keepOutput = true, false
	return t
}

// WithOutputKept returns the target of a rewind that leaves the sink as it is,
// which then gets records a second time. A sink that can undo needs either this
// or WithUndo.
func (t Target) WithOutputKept() Target {
	t.undo, t.keepOutput = false, true
	return t
}

// WithPlan returns the target of a rewind that follows its plan at once. An undo then
// reads again only the steps that were made since, to look for a loss. After a pause,
// such as a question to the user, leave it out: the source may have lost more.
func (t Target) WithPlan(plan Plan) Target {
	t.plan = &plan
	return t
}

// mayRepeat reports whether a rewind could go back without saying what becomes of the output.
func (t Target) mayRepeat() bool {
	return !t.undo && !t.keepOutput && t.kind != toLatest && t.kind != pastLost
}

// needsLedger reports whether the target rests on the pipeline's recorded positions.
func (t Target) needsLedger() bool { return t.kind == toStep || t.kind == toTime || t.kind == toLedger }

// keepsOutput reports whether a reset goes on from the output that the sink holds.
func (t Target) keepsOutput() bool { return t.kind == toSink || t.kind == toLedger }

// inLedger returns what finds the step that a target names, or nil if it names positions.
func (s *session) inLedger(ctx context.Context, t Target) ledger.Target {
	switch {
	case t.kind == toStep:
		return func(*ledger.Tx) (int64, error) { return t.step, nil }
	case t.kind == toTime:
		return func(tx *ledger.Tx) (int64, error) { return tx.StepAt(t.time) }
	case t.kind == toRecordTime && t.undo:
		seek := func() (ledger.Positions, error) {
			offsets, err := s.locate(ctx, t, nil)
			return recast[ledger.Position](offsets), err
		}
		return func(tx *ledger.Tx) (int64, error) { return tx.StepBeforeRecordTime(t.time, seek) }
	}
	return nil
}

// locate returns the positions that a target names in the source. A partition
// that it leaves out stays where it is now.
func (s *session) locate(ctx context.Context, t Target, now map[string]Position) (map[string]Position, error) {
	switch t.kind {
	case toRecordTime:
		seeker, ok := s.Source.(Seeker)
		if !ok {
			return nil, Permanentf("the source cannot find records by their time: use --to-time or --to-step")
		}
		to, err := seeker.SeekTime(ctx, t.time)
		return to, fromSource(err)
	case toSink, toLedger:
		return nil, Permanentf("--to-sink and --to-ledger belong to `reel reset`")
	case pastLost:
		if !s.source.Offsets {
			return nil, Permanentf("only a source with offsets loses records to retention")
		}
	case toEarliest, toLatest:
	default:
		return nil, Permanentf("choose where to go: a step, a time, the earliest or the latest position")
	}
	bounds, err := s.Source.Bounds(ctx)
	if err != nil {
		return nil, fromSource(err)
	}
	to := make(map[string]Position, len(bounds))
	for _, r := range bounds {
		to[r.Partition] = r.From
		if t.kind == toLatest && r.Until != "" {
			to[r.Partition] = r.Until
		}
	}
	if t.kind != pastLost {
		return to, nil
	}
	if to = offsetsBefore(now, to); len(to) == 0 {
		return nil, Permanentf("no partition has lost records, so there is nothing to skip")
	}
	return to, nil
}

// moves returns a range for each partition of from; one that is not in to stays.
func moves(from, to map[string]Position) []Range {
	return rangesOf(ledger.Moves(recast[ledger.Position](from), recast[ledger.Position](to)))
}

// withOrigins returns a position for each of the source's partitions: the given
// one, or else its very beginning.
func (s *session) withOrigins(positions map[string]Position) map[string]Position {
	all := map[string]Position{}
	for name := range s.source.Start {
		all[name] = Position(s.identity.Origin())
	}
	maps.Copy(all, positions)
	return all
}

// measureAgain estimates the records that the moves bring again, and refuses
// moves to records that the source no longer holds.
func (s *session) measureAgain(ctx context.Context, moves []Range) (int64, error) {
	var again []Range
	for _, move := range moves {
		if move.From != move.Until && move.From != "" {
			again = append(again, Range{Partition: move.Partition, From: move.Until, Until: move.From})
		}
	}
	return s.measure(ctx, again)
}

func (s *session) measure(ctx context.Context, ranges []Range) (int64, error) {
	measurer, ok := s.Source.(Measurer)
	switch {
	case len(ranges) == 0:
		return 0, nil
	case !ok:
		return -1, nil
	}
	measured, err := measurer.Measure(ctx, ranges)
	if errors.Is(err, ErrRecordsGone) {
		return 0, fmt.Errorf("cannot go back that far, so choose later steps or `reel rewind --to-earliest`: %w", err)
	}
	var total int64
	for _, r := range measured {
		if r.Count < 0 {
			return -1, nil
		}
		total += r.Count
	}
	return total, fromSource(err)
}
