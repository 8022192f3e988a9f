package reel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/pulse"
)

// deliver takes a pending step through the transform and the sink, and finishes
// it. The transform runs only now because it is told the step's number.
// screen, if set, sees the rejects before each write, and can refuse it.
func (s *session) deliver(ctx context.Context, b *Batch, detail markDetail, screen func([]KeptReject) error) error {
	step := &b.Step
	unstored, err := s.write(ctx, b, detail, screen)
	if err != nil {
		if s.identity.exactlyOnce && IsPermanent(err) {
			// The run ends here. The next claim would settle the step too, but
			// until then it would show as pending.
			tidying, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			_ = s.resolve(tidying, step)
		}
		return err
	}
	if step.Kind == KindData {
		step.behind = new(s.pulse.Take().Behind.Milliseconds())
	}
	if err := s.book.conclude(ctx, step, StateDone, unstored...); err != nil {
		s.report(*step) // the sink has it, and the ledger may, in which case nobody settles it
		return err
	}
	if step.State != StateDone {
		return fmt.Errorf("%w: step %d was aborted", errStale, step.Number)
	}
	s.report(*step)
	return nil
}

// report tells of a step that the session has written, once.
func (s *session) report(step Step) {
	if step.Number == s.reported {
		return
	}
	s.reported, step.State = step.Number, StateDone
	s.log.Debug("step done", "step", step.Number, "read", step.Count, "written", step.Written, "rejected", step.Rejected)
	if s.OnStep != nil {
		s.OnStep(step)
	}
}

// write is step 4 of the protocol. A step that is done must have its rejects
// stored. With markers it has one writer and anyone may finish it, so they reach
// the ledger before the rest reaches the sink. Without, several may be writing it
// and only a writer finishes it, so they are returned, to be stored then.
func (s *session) write(ctx context.Context, read *Batch, detail markDetail, screen func([]KeptReject) error) (unstored []KeptReject, err error) {
	step := &read.Step
	var kept []KeptReject
	if unfit := read.unfit(); unfit != nil {
		if kept, err = s.setAside(nil, read, unfit); err != nil {
			return nil, err
		}
		read.drop(unfit)
	}
	b, err := s.transform(ctx, read)
	kept, err = s.setAside(kept, read, err)
	for err == nil {
		if screen != nil {
			if err := screen(kept); err != nil {
				return nil, err
			}
		}
		if !s.identity.exactlyOnce {
			unstored = kept
		} else if len(kept) > 0 {
			if err := s.book.keepRejects(ctx, step, kept); err != nil {
				return nil, err
			}
		}
		step.Written, step.Rejected = b.Count(), int64(len(kept))
		detail.Written = step.Written
		b.Step, b.Mark = *step, s.mark(step, &detail)
		// A sink that knows what it waits for says so later, and thereby comes first.
		taken := s.pulse.Add(pulse.Wait{Reason: fmt.Sprintf("the sink to take step %d", step.Number), Since: time.Now()})
		err = s.useSink(func() error { return s.Sink.Write(ctx, b) })
		taken()
		if err == nil {
			s.marked = b.Mark
		}
		var rejects Rejects
		if !errors.As(err, &rejects) {
			break
		}
		if kept, err = s.setAside(kept, b, err); err == nil {
			b.drop(rejects)
		}
	}
	return unstored, err
}

// transform returns the batch to write for one that was read.
func (s *session) transform(ctx context.Context, in *Batch) (*Batch, error) {
	if s.Transform == nil {
		return in, nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	out := &s.transformed
	out.Reset(in.limits)
	in.Mark = s.mark(&in.Step, nil)
	out.Step = in.Step
	return out, from("transform", s.Transform.Apply(ctx, in, out))
}

// setAside adds to kept the records of b that err rejects. It returns any other
// error as it is, and an error that names the first reject unless rejects are kept.
func (s *session) setAside(kept []KeptReject, b *Batch, err error) ([]KeptReject, error) {
	var rejects Rejects
	if !errors.As(err, &rejects) {
		return kept, err
	}
	rejects, flaw := b.inOrder(rejects)
	if flaw != nil {
		return kept, flaw
	}
	if !s.KeepRejects {
		others := ""
		if len(rejects) > 1 {
			others = fmt.Sprintf(" (and %d more in this step)", len(rejects)-1)
		}
		return kept, fmt.Errorf("the record at %s%s is rejected: %w; nothing of its step was written: "+
			"mend the cause and run again, or set `on_reject: keep`", b.Records[rejects[0].Index].origin(), others, err)
	}
	dataStep := b.Step.Number
	if b.Step.Kind == KindRedo {
		dataStep = *b.Step.Target
	}
	for _, r := range rejects {
		record := b.Records[r.Index]
		if tooLongToKeep(record) && !s.source.Rereads {
			return kept, Permanentf("the record at %s is rejected: %s; the ledger can keep only %s of it, and the source cannot give it again, "+
				"so nothing of its step was written: mend the cause and run again", record.origin(), r.reason(), limit.Size(limit.KeptReject))
		}
		kept = append(kept, keptReject(dataStep, record, r))
	}
	s.log.Warn("setting records aside; `reel rejects` lists them", "step", dataStep, "records", len(rejects),
		"first", b.Records[rejects[0].Index].origin(), "cause", rejects[0].reason())
	return kept, nil
}

// inOrder sorts rejects in place, and returns the first for each record.
func (b *Batch) inOrder(rejects Rejects) (Rejects, error) {
	slices.SortStableFunc(rejects, func(a, b Reject) int { return cmp.Compare(a.Index, b.Index) })
	if len(rejects) == 0 || rejects[0].Index < 0 || rejects[len(rejects)-1].Index >= len(b.Records) {
		return nil, Permanentf("Rejects must name records of the batch that was given: %w", rejects)
	}
	return slices.CompactFunc(slices.Clone(rejects), func(a, b Reject) bool { return a.Index == b.Index }), nil
}

// drop removes the rejected records, which are in order. Their bytes stay valid.
func (b *Batch) drop(rejects Rejects) {
	rest := b.Records[:0]
	for i, r := range b.Records {
		if len(rejects) == 0 || rejects[0].Index != i {
			rest = append(rest, r)
		}
		for len(rejects) > 0 && rejects[0].Index == i {
			rejects = rejects[1:]
		}
	}
	b.Records = rest
}
