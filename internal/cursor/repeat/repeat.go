// Package repeat gives the whole result of a query again and again, whatever
// server answers it.
package repeat

import (
	"context"
	"fmt"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pause"
)

// A Result is rows that can be asked for any number of times.
type Result interface {
	// Describe asks the server afresh for the Identity, Schemas and Guarantee.
	Describe(ctx context.Context) (reel.SourceInfo, error)
	// Partition names the source's one partition.
	Partition(ctx context.Context) (string, error)
	// Each gives keep all rows as they are now. keep holds on to nothing of a record.
	Each(ctx context.Context, keep func(*reel.Record) error) (*reel.Schema, error)
}

// In a source, the position after a pass is a time that names it; within a pass
// it is that and a count of rows.
type source struct {
	result Result
	pass   *pass
}

// NewSource returns the source that repeats a result. It does not connect.
func NewSource(result Result) reel.Source { return &source{result: result} }

func (s *source) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info, err := s.result.Describe(ctx)
	if err != nil {
		return info, err
	}
	partition, err := s.result.Partition(ctx)
	info.Start = map[string]reel.Position{partition: ""}
	info.Guarantee += "; after a crash, an unfinished pass gives way to a new one"
	return info, err
}

// Bounds names a pass that is yet to be made.
func (s *source) Bounds(ctx context.Context) ([]reel.Range, error) {
	partition, err := s.result.Partition(ctx)
	if err != nil {
		return nil, err
	}
	return []reel.Range{{Partition: partition, Until: passName()}}, nil
}

func (s *source) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	if len(want) == 0 || want[0].Until != "" && want[0].From == want[0].Until {
		return nil, nil
	}
	got := reel.Range{Partition: want[0].Partition, From: want[0].From}
	done, underway := s.pass.rowsBefore(want[0])
	if !underway {
		if err := s.begin(ctx, want, b.Limits().Interval); err != nil || s.pass.rows == 0 {
			return nil, err
		}
	}
	if err := s.pass.fill(got.Partition, done, b); err != nil {
		s.pass.reader = nil
		return nil, fmt.Errorf("read the result from its temporary file: %w", err)
	}
	if got.Until = s.pass.name; s.pass.read < s.pass.rows {
		got.Until = reel.Position(fmt.Sprintf("[%s,%d]", s.pass.name, s.pass.read))
	}
	got.Count = s.pass.read - done
	return []reel.Range{got}, nil
}

// begin replaces the last pass. When following, it first waits out the interval.
func (s *source) begin(ctx context.Context, want []reel.Range, interval time.Duration) error {
	if last := s.pass; last != nil {
		if want[0].Until == "" {
			if err := pause.For(ctx, time.Until(last.began.Add(interval))); err != nil {
				return err
			}
		}
		last.discard()
		s.pass = nil
	}
	partition, err := s.result.Partition(ctx)
	if err != nil {
		return err
	} else if len(want) != 1 || want[0].Partition != partition {
		return reel.Permanentf("the source has the one partition %q, and was asked for %v", partition, want)
	}
	s.pass, err = newPass(ctx, s.result, want[0].Until)
	return err
}

// Once gives visit the rows of one pass, numbered from 1. A row lasts until visit
// returns. An error from visit comes back as it is.
func Once(ctx context.Context, result Result, visit func(row []byte, number, total int64) error) error {
	p, err := newPass(ctx, result, "")
	if err != nil {
		return err
	}
	defer p.discard()
	var b reel.Batch
	for done := int64(0); done < p.rows; {
		b.Reset(reel.Limits{Records: 1000})
		if err := p.fill("", done, &b); err != nil {
			return err
		}
		for i := range b.Records {
			if done++; ctx.Err() != nil {
				return ctx.Err()
			}
			if err := visit(b.Records[i].Value, done, p.rows); err != nil {
				return err
			}
		}
	}
	return nil
}
