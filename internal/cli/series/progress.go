package seriescmd

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/cli/console"
)

// A progress is how far an input has been read.
type progress struct {
	began   time.Time
	records atomic.Int64
	// part and total are in bytes or in rows. A total of 0 is unknown.
	part, total atomic.Int64
}

// Progress estimates the records ahead from those behind.
func (s *progress) Progress() console.Progress {
	read := s.records.Load()
	p := console.Progress{Step: read, Read: read, Ahead: -1, Rate: float64(read) / time.Since(s.began).Seconds()}
	if part, total := s.part.Load(), s.total.Load(); part > 0 && total > 0 {
		p.Ahead = max(1, int64(float64(read)*float64(total-part)/float64(part)))
	}
	return p
}

// Write counts bytes of the input.
func (s *progress) Write(data []byte) (int, error) {
	s.part.Add(int64(len(data)))
	return len(data), nil
}

func (s *progress) Measure(context.Context) {}

func (s *progress) Log(log *slog.Logger) {
	p := s.Progress()
	facts := []any{"read", p.Read, "per_second", int64(p.Rate)}
	if p.Ahead >= 0 {
		facts = append(facts, "remaining", p.Remaining())
	}
	log.Info("progress", facts...)
}
