package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
)

// NewSource returns a source that reads a file of CSV or JSON Lines, which may be
// gzipped, and follows it as it grows. A record's Offset is its line.
//
// Its Schema has the file's name, without extensions, as the Table.
//
// A position holds a checksum of the text before it. So the file may be moved,
// and reading fails with [reel.ErrChanged] if that text is no longer the same.
// The source is a [reel.Measurer], an [io.Closer] and, given Time, a [reel.Seeker].
func NewSource(path string, o SourceOptions) (reel.Source, error) {
	if path == "" {
		return nil, errors.New("a file source needs a path")
	}
	r, err := newRecipe(o, input.FormatOf(path))
	if err != nil {
		return nil, err
	}
	r.table = input.NameOf(path)
	s := &source{recipe: r}
	if s.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if o.Time != "" {
		return timedSource{s}, nil
	}
	return s, nil
}

type source struct {
	recipe
	path string

	reading sync.Mutex
	// Open and closed ranges have a cursor each, so that a redo does not move a run's.
	following, bounded *cursor

	scouting sync.Mutex
	scout    *scout
	// bound is the place that Bounds last gave. The rest of its line may come before it is
	// read. A step's end must be as it was: its row may have been completed or mended.
	bound atomic.Value
}

// describedLines is how far Describe looks for faults and doubts.
const describedLines = 1000

func (s *source) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info := reel.SourceInfo{
		// What the positions refer to is the text, which they check themselves.
		Identity: "a file of CSV or JSON Lines", Start: map[string]reel.Position{partition: ""}, Rereads: true,
		Guarantee: "every row that is added at the file's end is read",
	}
	warn := func(line int64, doubt string) { info.Warnings = append(info.Warnings, atLine(line, doubt)) }
	c, err := s.openCursor(ctx, span{until: &position{}, lines: describedLines}, warn)
	if errors.Is(err, input.ErrNotYet) {
		info.Warnings = append(info.Warnings, s.path+" has no rows yet")
		return info, nil
	} else if errors.Is(err, input.ErrUnclearHeader) {
		// This is for Read to stop at: a position may hold the header, from when the file was shorter.
		info.Warnings = append(info.Warnings, err.Error())
		return info, nil
	} else if err != nil {
		return info, s.explain(err)
	}
	defer c.close()
	records, rejects := 0, 0
	for c.at.Line < describedLines {
		e, err := c.next(ctx)
		if err != nil && c.at.Line == 0 && !c.ended {
			return info, s.explain(err)
		} else if e == nil {
			break // a later fault is for Read to report, after the rows before it
		}
		if e.fault == nil {
			records++
		} else if rejects++; rejects == 1 && !c.ended {
			info.Warnings = append(info.Warnings, "the file has a reject in "+e.fault.Error())
		}
	}
	if records > 0 && !c.labelled {
		info.Warnings = append(info.Warnings, "none of the first rows has all the fields that `key` and `time` name: check their spelling")
	}
	return info, nil
}

func (s *source) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	if len(want) == 0 || want[0].From == want[0].Until && want[0].Until != "" {
		return nil, nil
	}
	from, end, err := readRange(want[0])
	if err != nil {
		return nil, err
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	kept, until := &s.following, (*position)(nil)
	if want[0].Until != "" {
		kept, until = &s.bounded, &end
	}
	before := len(b.Records)
	reached, err := s.fill(ctx, kept, from, until, b)
	for errors.Is(err, errStale) && len(b.Records) == before {
		reached, err = s.fill(ctx, kept, from, until, b)
	}
	count := len(b.Records) - before
	// The rows before a fault are a step of their own, and the next Read meets it again.
	if err != nil && (count == 0 || errors.Is(err, input.ErrOtherText) || ctx.Err() != nil) {
		return nil, s.explain(err)
	} else if !from.Before(reached.Place) {
		return nil, nil
	}
	return []reel.Range{{Partition: partition, From: want[0].From, Until: reached.spell(), Count: int64(count)}}, nil
}

// fill reads with the kept cursor if it stands at from, and with a new one otherwise.
func (s *source) fill(ctx context.Context, kept **cursor, from position, until *position, b *reel.Batch) (reached position, err error) {
	if until != nil && !from.Before(until.Place) {
		// There is nothing to read, but it may be that the file has been cut short.
		if c := *kept; from.Line == 0 || c != nil && c.at.Place == from.Place {
			return from, nil
		}
		until = &from
	}
	sp := span{from, until, input.AllLines}
	if c := *kept; c != nil && !c.serves(sp) {
		drop(kept)
	}
	if *kept == nil {
		*kept, err = s.openCursor(ctx, sp, func(line int64, doubt string) {
			if line > describedLines {
				reel.Warn(ctx, atLine(line, doubt))
			}
		})
		if errors.Is(err, input.ErrNotYet) {
			return from, nil
		} else if err != nil {
			return from, err
		}
	}
	c, now := *kept, time.Now()
	if until != nil {
		c.until, c.mayGrow = until.Place, s.bound.Load() == until.Place
	}
	if b.Full() {
		return c.at, nil
	}
	if err = c.each(ctx, func(e *entry) bool { e.addTo(b, now); return !b.Full() }); err != nil {
		drop(kept)
	}
	return c.at, err
}

func drop(kept **cursor) {
	if *kept != nil {
		(*kept).close()
		*kept = nil
	}
}

// explain words an error for the user, and marks it if waiting cannot mend it.
func (s *source) explain(err error) error {
	switch {
	case errors.Is(err, input.ErrOtherText):
		return fmt.Errorf("%w: what was read of %s is no longer there as it was, so the file was replaced, truncated or edited, "+
			"or its `encoding` is another; put it back, or read the new one with `reel reset --to-earliest`", reel.ErrChanged, s.path)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no file %s: put it there, or correct the url", s.path)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), errors.Is(err, errStale), isOutage(err):
		return err
	case errors.As(err, new(*os.PathError)), !errors.As(err, new(*input.LineError)):
		return reel.Unknown(err)
	}
	return reel.Permanentf("%s, %w", s.path, err)
}

func (s *source) Close() error {
	s.reading.Lock()
	defer s.reading.Unlock()
	drop(&s.following)
	drop(&s.bounded)
	s.scouting.Lock()
	defer s.scouting.Unlock()
	s.dropScout()
	return nil
}

// A timedSource is one whose records have times of their own.
type timedSource struct{ *source }

func (s timedSource) SeekTime(ctx context.Context, t time.Time) (map[string]reel.Position, error) {
	c, err := s.openCursor(ctx, span{lines: input.AllLines}, nil)
	if errors.Is(err, input.ErrNotYet) {
		return map[string]reel.Position{partition: ""}, nil
	} else if err != nil {
		return nil, s.explain(err)
	}
	defer c.close()
	for {
		before := c.at
		if e, err := c.next(ctx); err != nil {
			return nil, s.explain(err)
		} else if e != nil && e.record.Time.Before(t) {
			continue
		} else if before.Line == 0 {
			return map[string]reel.Position{partition: ""}, nil
		}
		return map[string]reel.Position{partition: before.spell()}, nil
	}
}
