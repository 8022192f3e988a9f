package reel

import (
	"context"
	"time"
)

// A Target is where a rewind or a reset goes. The zero Target is no target.
type Target struct {
	kind targetKind
	step int64
	time time.Time
	// At most one of these is set, and says what becomes of later steps' output.
	undo, keepOutput bool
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

// mayRepeat reports whether a rewind could go back without saying what becomes of the output.
func (t Target) mayRepeat() bool {
	return !t.undo && !t.keepOutput && t.kind != toLatest && t.kind != pastLost
}

// needsLedger reports whether the target rests on the pipeline's recorded positions.
func (t Target) needsLedger() bool { return t.kind == toStep || t.kind == toTime || t.kind == toLedger }

// stepOf returns the step that a target names, or nil if it names positions.
func (s *session) stepOf(ctx context.Context, tx *bookTx, t Target) (*int64, error) {
	var number int64
	var err error
	switch {
	case t.kind == toStep:
		number = t.step
	case t.kind == toTime:
		number, err = tx.stepAt(t.time)
	case t.kind == toRecordTime && t.undo:
		number, err = tx.stepBeforeRecordTime(t.time, func() (map[string]Position, error) { return s.locate(ctx, t, nil) })
	case t.undo:
		return nil, Permanentf("--undo goes back to one step: use it with --to-step (%d is the start), --to-time or --to-record-time",
			tx.entry.startStep)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &number, tx.checkTarget(number)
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
