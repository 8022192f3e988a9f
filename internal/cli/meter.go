package cli

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
)

// measureTimeout bounds questions whose answer is only shown.
const measureTimeout = 8 * time.Second

// measureAhead returns the range that each partition has yet to read.
func measureAhead(ctx context.Context, source reel.Source, status reel.Status) ([]reel.Range, error) {
	measurer, ok := source.(reel.Measurer)
	if !ok {
		return nil, errors.New("the source cannot tell how much lies ahead")
	}
	ranges := make([]reel.Range, len(status.Partitions))
	for i, p := range status.Partitions {
		ranges[i] = reel.Range{Partition: p.Partition, From: p.Position, Witness: p.Witness}
	}
	return measurer.Measure(ctx, ranges)
}

// sumCounts adds estimates up; the sum is -1 if any is unknown.
func sumCounts(ranges []reel.Range) (sum int64) {
	for _, r := range ranges {
		if r.Count < 0 {
			return -1
		}
		sum += r.Count
	}
	return sum
}

// A meter follows the progress of one run.
type meter struct {
	pipeline *reel.Pipeline

	mu     sync.Mutex
	sums   reading
	total  int64    // what sums.Read will be once the run has caught up; 0 if unknown
	recent []sample // the steps of the last rateWindow, and one before them
}

type reading struct {
	console.Progress
	written, rejected int64
}

type sample struct {
	at   time.Time
	read int64
}

const rateWindow = 10 * time.Second

func (m *meter) start() { m.recent = []sample{{at: time.Now()}} }

func (m *meter) count(step reel.Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sums.Step = step.Number
	m.sums.Read += step.Count
	m.sums.written += step.Written
	m.sums.rejected += step.Rejected
	m.recent = append(m.recent, sample{time.Now(), m.sums.Read})
	for len(m.recent) > 2 && time.Since(m.recent[1].at) > rateWindow {
		m.recent = m.recent[1:]
	}
}

func (m *meter) reading() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.sums
	if r.Ahead = -1; m.total > 0 {
		r.Ahead = max(0, m.total-r.Read)
	}
	if len(m.recent) > 1 {
		first, last := m.recent[0], m.recent[len(m.recent)-1]
		if time.Since(last.at) < rateWindow && last.at.After(first.at) {
			r.Rate = float64(last.read-first.read) / last.at.Sub(first.at).Seconds()
		}
	}
	return r
}

func (m *meter) Progress() console.Progress { return m.reading().Progress }

func (m *meter) Log(log *slog.Logger) {
	r := m.reading()
	facts := []any{"pipeline", m.pipeline.Name, "step", r.Step, "read", r.Read, "written", r.written, "per_second", int64(r.Rate)}
	if r.Ahead >= 0 {
		facts = append(facts, "lag", r.Ahead, "remaining", r.Remaining())
	}
	log.Info("progress", facts...)
}

// Measure asks how much lies ahead. A failure is the run's to report, not the meter's.
func (m *meter) Measure(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	var total int64
	if status, err := m.pipeline.Ledger.Status(ctx, m.pipeline.Name); err == nil {
		read := m.reading().Read
		if ranges, err := measureAhead(ctx, m.pipeline.Source, status); err == nil && sumCounts(ranges) >= 0 {
			total = read + sumCounts(ranges)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = total
}
