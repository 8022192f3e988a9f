package reel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/pulse"
)

// A screen sees a step's rejects before each write, and can refuse it.
type screen func([]KeptReject) error

// deliver takes a pending step through the transform and the sink, and finishes
// it: steps 4 and 5 of the protocol. The transform runs only now because it is
// told the step's number. allow may be nil.
func (s *session) deliver(ctx context.Context, step *ledger.Step, marker ledger.Marker, b *Batch, allow screen) error {
	unstored, err := s.write(ctx, step, marker, b, allow)
	if err != nil {
		if s.identity.ExactlyOnce && IsPermanent(err) {
			// The run ends here. The next claim would settle the step too, but
			// until then it would show as pending.
			tidying, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			_ = s.resolve(tidying, step)
		}
		return err
	}
	if step.Kind == ledger.KindData {
		step.Behind = new(s.pulse.Take().Behind.Milliseconds())
	}
	if err := s.ledger.Finish(ctx, step, ledger.StateDone, rejectRows(unstored)...); err != nil {
		// The sink has committed the step. If Finish has too and only its reply was
		// lost, no claim will settle the step, so this is the last chance to report it.
		s.report(step)
		return err
	}
	if step.State != ledger.StateDone {
		return fmt.Errorf("%w: step %d was aborted", ledger.ErrStale, step.Number)
	}
	s.report(step)
	return nil
}

// write transforms a batch and gives it to the sink.
//
// A step that is done must have its rejects
// stored. With markers it has one writer and anyone may finish it, so they reach
// the ledger before the rest reaches the sink. Without, several may be writing it
// and only a writer finishes it, so they are returned, to be stored then.
func (s *session) write(ctx context.Context, step *ledger.Step, marker ledger.Marker, read *Batch, allow screen) (unstored []KeptReject, err error) {
	read.Step = stepOf(*step)
	var kept []KeptReject
	if unfit := read.unfit(); unfit != nil {
		if kept, err = s.setAside(nil, read, unfit); err != nil {
			return nil, err
		}
		read.drop(unfit)
	}
	b, err := s.transform(ctx, step, read)
	kept, err = s.setAside(kept, read, err)
	for err == nil {
		if allow != nil {
			if err := allow(kept); err != nil {
				return nil, err
			}
		}
		if !s.identity.ExactlyOnce {
			unstored = kept
		} else if len(kept) > 0 {
			if err := s.ledger.KeepRejects(ctx, step, rejectRows(kept)); err != nil {
				return nil, err
			}
		}
		step.Written, step.Rejected = b.Count(), int64(len(kept))
		b.Step, b.Mark = stepOf(*step), s.mark(step, &marker)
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
func (s *session) transform(ctx context.Context, step *ledger.Step, in *Batch) (*Batch, error) {
	if s.Transform == nil {
		return in, nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	out := &s.transformed
	out.Reset(in.limits)
	in.Mark = s.mark(step, nil)
	out.Step = in.Step
	return out, from("transform", s.retyper.run(ctx, s.Transform, in, out))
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

// report tells of a step that the session has written, once.
func (s *session) report(step *ledger.Step) {
	if step.Number == s.reported {
		return
	}
	s.reported = step.Number
	s.log.Debug("step done", "step", step.Number, "read", step.Count, "written", step.Written, "rejected", step.Rejected)
	if s.OnStep != nil {
		done := stepOf(*step)
		done.State = StateDone
		s.OnStep(done)
	}
}
