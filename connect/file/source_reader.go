package file

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/reel/reel"
)

// NewReaderSource is like [NewSource] for input that can be read only once, such
// as standard input. It reads nothing before the first step, and does not close r.
//
// Each such source is new input, which is read from its first line wherever the
// pipeline stands. Rows are held until their step is done, so an outage loses
// none; when the process ends, those that it still holds are lost. There is no
// going back. The source is an [io.Closer].
func NewReaderSource(r io.Reader, o SourceOptions) (reel.Source, error) {
	recipe, err := newRecipe(o, "")
	if err != nil {
		return nil, err
	}
	return &readerSource{
		recipe: recipe, name: time.Now().UTC().Format(time.RFC3339) + " " + rand.Text()[:8],
		pump: &pump{from: r, parcels: make(chan parcel), closed: make(chan struct{})},
	}, nil
}

type readerSource struct {
	recipe
	// name tells this input's positions from those of all others.
	name    string
	pump    *pump
	closing sync.Once

	mu sync.Mutex
	// held are the entries after the line delivered, in order.
	held      []entry
	delivered int64
	// warn is nil until the first Read, whose pipeline it tells.
	warn func(string)
	// end is what ended the input.
	end error
}

func (s *readerSource) Describe(context.Context) (reel.SourceInfo, error) {
	return reel.SourceInfo{
		Identity: "standard input", Start: map[string]reel.Position{partition: ""}, MayMiss: true,
		Guarantee: "each run reads its input from the first line; rows that a run has taken and not delivered when it ends are lost",
	}, nil
}

// A position is the input's name and the line in which its last row starts.
const (
	readerPosition = `{"input":%q,"line":%d}`
	readerEnd      = `{"input":%q,"line":"last"}`
)

func (s *readerSource) Bounds(context.Context) ([]reel.Range, error) {
	return []reel.Range{{Partition: partition, Until: reel.Position(fmt.Sprintf(readerEnd, s.name))}}, nil
}

// lineAt returns 0 for a position of other input.
func (s *readerSource) lineAt(p reel.Position) (line int64) {
	var name string
	if _, err := fmt.Sscanf(string(p), readerPosition, &name, &line); err != nil || name != s.name {
		return 0
	}
	return line
}

// Read takes any Until for the end of the input.
func (s *readerSource) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	if len(want) == 0 {
		return nil, nil
	}
	interval := time.NewTimer(b.Limits().Interval)
	defer interval.Stop()
	line, before, late := s.lineAt(want[0].From), len(b.Records), false
	for {
		end := s.take(ctx, &line, b)
		count := len(b.Records) - before
		switch {
		case count > 0 && (b.Full() || late || end != nil):
			until := reel.Position(fmt.Sprintf(readerPosition, s.name, line))
			return []reel.Range{{Partition: partition, From: want[0].From, Until: until, Count: int64(count)}}, nil
		case errors.Is(end, io.EOF), late && want[0].Until == "":
			return nil, nil
		case end != nil:
			return nil, reel.Permanentf("standard input, %w", end)
		}
		select {
		case p := <-s.pump.parcels:
			if s.hold(p); errors.Is(p.end, io.EOF) && want[0].Until == "" {
				reel.Warn(ctx, "standard input has ended, and the run goes on until it is stopped; --until-empty would end it here")
			}
		case <-interval.C:
			late = true
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// take adds the held entries after line to b, and moves line past them.
func (s *readerSource) take(ctx context.Context, line *int64, b *reel.Batch) (end error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.warn == nil {
		s.warn = func(text string) { reel.Warn(ctx, text) }
		go s.pump.run(s.recipe, s.warn)
	}
	now := time.Now()
	for i := s.after(*line); i < len(s.held) && !b.Full(); i++ {
		s.held[i].addTo(b, now)
		*line = s.held[i].record.Offset
	}
	return s.end
}

func (s *readerSource) after(line int64) int {
	return sort.Search(len(s.held), func(i int) bool { return s.held[i].record.Offset > line })
}

func (s *readerSource) hold(p parcel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.end = append(s.held, p.entries...), p.end
}

func (s *readerSource) Acknowledge(positions map[string]reel.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delivered = max(s.delivered, s.lineAt(positions[partition]))
	s.held = slices.Delete(s.held, 0, s.after(s.delivered))
}

// Close says how far the input was delivered, unless that is all of it.
func (s *readerSource) Close() error {
	s.closing.Do(func() {
		close(s.pump.closed)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.warn != nil && (len(s.held) > 0 || !errors.Is(s.end, io.EOF)) {
			s.warn(fmt.Sprintf("rows of standard input that start after line %d were not delivered: give them to the next run", s.delivered))
		}
	})
	return nil
}
