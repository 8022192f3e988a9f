package reel

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/limit"
)

func (s *session) checkRereads() error {
	if !s.source.Rereads {
		return Permanentf("the source (%s) cannot give its records again, so there is no going back", s.identity.Source)
	}
	return nil
}

// eachStep visits a selection, oldest first. It fails rather than pass over
// steps that have been pruned since they were chosen.
func (s *session) eachStep(ctx context.Context, chosen ledger.Selection, visit func(ledger.Step) error) error {
	for chosen.First <= chosen.Last {
		var page []ledger.Step
		if err := s.retry(ctx, func() (err error) {
			page, err = s.ledger.NextPage(ctx, &chosen, true)
			return err
		}); err != nil {
			return err
		}
		for _, step := range page {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := visit(step); err != nil {
				return err
			}
		}
	}
	return nil
}

// reread fills b with all that the source now holds in a step's ranges.
func (s *session) reread(ctx context.Context, ranges []Range, b *Batch) error {
	// The step was one batch once, so its own size is the limit that matters.
	limits := Limits{Records: 1, Bytes: limit.Reread, Interval: s.Limits.Interval, RangesOnly: s.Limits.RangesOnly}
	for _, r := range ranges {
		limits.Records += int(r.Count)
	}
	b.Reset(limits)
	want := append([]Range(nil), ranges...)
	for i := range want {
		want[i].Witness = "" // it describes Until
	}
	for {
		moved, err := s.read(ctx, want, b)
		if err != nil || !moved {
			b.Step.Ranges = recount(ranges, b.Step.Ranges)
			return err
		}
		if b.Size() >= limits.Bytes {
			return Permanentf("the step's ranges now hold more than %d MiB; use `reel rewind`, which reads them in new steps",
				limits.Bytes>>20)
		}
		b.limits.Records = int(b.Count()) + limits.Records
	}
}

// recount returns the ranges with the counts of their parts.
func recount(ranges, parts []Range) []Range {
	counts := map[string]int64{}
	for _, part := range parts {
		counts[part.Partition] += part.Count
	}
	counted := append([]Range(nil), ranges...)
	for i, r := range counted {
		counted[i].Count = counts[r.Partition]
	}
	return counted
}

// rereadRest is reread for ranges of which a log may have lost the start or the end.
func (s *session) rereadRest(ctx context.Context, ranges []Range, b *Batch) error {
	err := s.reread(ctx, ranges, b)
	if !errors.Is(err, ErrRecordsGone) || !s.source.Offsets {
		return err
	}
	bounds, err := s.Source.Bounds(ctx)
	if err != nil {
		return fromSource(err)
	}
	var rest []Range
	for _, r := range ranges {
		i := slices.IndexFunc(bounds, func(held Range) bool { return held.Partition == r.Partition })
		if i < 0 {
			continue
		}
		from, _ := r.From.Int()
		until, _ := r.Until.Int()
		earliest, _ := bounds[i].From.Int()
		end, _ := bounds[i].Until.Int()
		if from, until = max(from, earliest), min(until, end); from < until {
			r.From, r.Until = IntPosition(from), IntPosition(until)
			rest = append(rest, r)
		}
	}
	if rest == nil {
		b.Reset(b.Limits())
		return nil
	}
	return s.reread(ctx, rest, b)
}

// A rereading is what a data step's ranges hold now, beside what they held.
type rereading struct {
	data  ledger.Step
	gone  int64
	cause string
	// rejected counts the step's open rejects, by their origin.
	rejected map[string]int
}

// readAgain fills b with what the source now holds in a data step's ranges.
func (s *session) readAgain(ctx context.Context, data ledger.Step, b *Batch) (rereading, error) {
	r := rereading{data: data, rejected: map[string]int{}}
	replaced, err := s.isReplaced(ctx, data.Ranges)
	if err == nil {
		err = s.rereadRest(ctx, rangesOf(data.Ranges), b)
	}
	if err != nil {
		return r, err
	}
	was, now := ledger.TallyOf(data), tallyOf(b)
	r.gone, b.tally = was.MissingFrom(now), now.String()
	if replaced {
		r.gone, r.cause = was.Count(), "the source was emptied, made again or cut back since, so other records stand in their place"
	}
	if data.Rejected == 0 {
		return r, nil
	}
	for reject, err := range s.Ledger.Rejects(ctx, s.Name, StepFilter{First: data.Number, Last: data.Number}) {
		if err != nil {
			return r, err
		}
		r.rejected[reject.Record.place()]++
	}
	return r, nil
}

// isReplaced reports whether the source contradicts the witness of a range. Its
// records may then look like those that were read, and be others. For a range
// without a witness, that of its partition's present position answers.
func (s *session) isReplaced(ctx context.Context, ranges []ledger.Range) (bool, error) {
	measurer, ok := s.Source.(Measurer)
	if !ok {
		return false, nil
	}
	var ends []Range
	var known map[string]ledger.Partition
	for _, r := range ranges {
		end := ledger.Partition{Position: r.Until, Witness: r.Witness}
		if end.Witness == "" {
			if known == nil {
				var err error
				if known, err = s.ledger.Partitions(ctx); err != nil {
					return false, err
				}
			}
			end = known[r.Partition]
		}
		if end.Witness != "" {
			ends = append(ends, Range{Partition: r.Partition, From: Position(end.Position), Until: Position(end.Position), Witness: end.Witness})
		}
	}
	if ends == nil {
		return false, nil
	}
	_, err := measurer.Measure(ctx, ends)
	if changed, gone := errors.Is(err, ErrChanged), errors.Is(err, ErrRecordsGone); changed || gone {
		return changed && gone, nil
	}
	return false, fromSource(err)
}
