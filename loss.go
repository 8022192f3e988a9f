package reel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/pulse"
)

// A loss is what removing some steps' output would destroy: records that went
// into it and do not come back.
type loss struct {
	// gone are no longer in the source's ranges, and rejected are refused today.
	gone, rejected int64
	// passed lie behind an undo's target, and no step that stays has read them.
	passed int64
	// step is the first one with a loss and last the last. cause says why one record is lost.
	step, last int64
	cause      string
}

func (l loss) records() int64 { return l.gone + l.rejected + l.passed }

func (l *loss) add(other loss) {
	if l.records() == 0 {
		l.step, l.cause = other.step, other.cause
	}
	if other.records() > 0 {
		l.last = other.step
	}
	l.gone, l.rejected, l.passed = l.gone+other.gone, l.rejected+other.rejected, l.passed+other.passed
}

func (l loss) Error() string {
	var causes []string
	if l.gone > 0 {
		causes = append(causes, fmt.Sprintf("the source no longer has %d where they were read "+
			"(gone to a delete, an update of the cursor, retention or compaction)", l.gone))
	}
	if l.rejected > 0 {
		causes = append(causes, fmt.Sprintf("%d that were written would now be rejected", l.rejected))
	}
	if l.passed > 0 {
		causes = append(causes, fmt.Sprintf("about %d lie behind the target, and only the steps after it have read them", l.passed))
	}
	first := fmt.Sprintf("the first is in step %d", l.step)
	if l.cause != "" {
		first += " (" + l.cause + ")"
	}
	if l.last > l.step {
		first += fmt.Sprintf(", and the last in step %d", l.last)
	}
	return fmt.Sprintf("%v: %d of the records would not come back, as %s; %s; choose other steps, mend the cause, "+
		"or add --accept-loss to remove their output for good", ErrLoss, l.records(), strings.Join(causes, ", and "), first)
}

func (l loss) Is(target error) bool {
	return target == ErrLoss || target == ErrRecordsGone && l.gone > 0
}

// allow refuses a loss unless it is accepted.
func (s *session) allow(l loss) error {
	if l.records() == 0 || s.AcceptLoss {
		return nil
	}
	return Permanent(l)
}

// loss returns what the step would lose if these were its rejects now.
func (r rereading) loss(rejects []KeptReject) loss {
	l := loss{gone: r.gone, step: r.data.Number, cause: r.cause}
	before := maps.Clone(r.rejected)
	for _, reject := range rejects {
		place := reject.Record.place()
		if before[place]--; before[place] < 0 {
			l.rejected++
			l.cause = cmp.Or(l.cause, "the record at "+reject.Record.origin()+": "+reject.Reason)
		}
	}
	// A record that the transform had dropped left nothing to lose.
	l.gone = min(l.gone, r.data.Written)
	l.rejected = min(l.rejected, r.data.Written-l.gone)
	return l
}

// surveyLoss reads the chosen steps again and runs the transform, to count in the
// plan what would not come back, beside a loss that is known. It changes nothing.
func (s *session) surveyLoss(ctx context.Context, chosen ledger.Selection, total loss, plan *Plan) error {
	defer Waiting(pulse.AsPlanned(ctx), "the source to give the steps again, to count what would not come back")()
	var b Batch
	err := s.eachStep(ctx, chosen, func(data ledger.Step) error {
		return s.retry(ctx, func() error {
			r, err := s.readAgain(ctx, data, &b)
			if err != nil {
				return err
			}
			var rejects []KeptReject
			if !s.Limits.RangesOnly { // else the transform is another system's job, which writes
				if rejects, err = s.foreseeRejects(ctx, &data, &b); err != nil {
					return err
				}
			}
			total.add(r.loss(rejects))
			return nil
		})
	})
	if err != nil {
		return err
	}
	plan.Lost, plan.surveyed = total.records(), &total
	return s.allow(total)
}

// passedOver counts the records in the stretches, of which an undo removes at most removed.
func (s *session) passedOver(ctx context.Context, stretches []ledger.Unread, removed int64) (total loss, _ error) {
	for _, stretch := range stretches {
		from, _ := stretch.From.Int()
		until, _ := stretch.Until.Int()
		if stretch.From == stretch.Until || s.source.Offsets && from > until {
			continue
		}
		n, err := s.measure(ctx, rangesOf([]ledger.Range{stretch.Range}))
		if errors.Is(err, ErrRecordsGone) {
			continue // which the survey counts
		} else if err != nil {
			return total, err
		} else if n < 0 {
			n = removed
		}
		if n = min(n, removed-total.passed); n > 0 {
			total.add(loss{passed: n, step: stretch.Rewind + 1})
		}
	}
	return total, nil
}

// checkCascade adds to a plan what removing the chosen steps' output would take with
// it, and refuses that unless it is accepted. found is the plan's refusal so far.
func (s *session) checkCascade(ctx context.Context, chosen ledger.Selection, stepByStep bool, plan *Plan, found error) error {
	cascader, ok := s.Sink.(Cascader)
	if !ok || found != nil && !errors.Is(found, ErrLoss) {
		return found
	}
	if !stepByStep {
		chosen.Last = math.MaxInt64 // an undo also removes the steps that are made meanwhile
	}
	c, err := askSink(s, func() (Cascade, error) { return cascader.Cascade(ctx, chosen.First, chosen.Last, stepByStep) })
	if err != nil {
		return err
	}
	if plan.Lost += c.Records; c.Cause == "" || s.AcceptLoss {
		return found
	}
	return errors.Join(found, Permanentf("%w: %s; choose other steps, mend the cause, or add --accept-loss to let that happen", ErrLoss, c.Cause))
}
