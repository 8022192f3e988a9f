package sqlsource

import (
	"context"
	"math"
	"strconv"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/schema"
)

// sampleRows is the most rows that a measurement counts.
const sampleRows = 10_000

// Measure implements [reel.Measurer].
func (s *source) Measure(ctx context.Context, ranges []reel.Range) ([]reel.Range, error) {
	if len(ranges) == 0 {
		return nil, nil
	}
	r, err := s.rows(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.checkPartition(ranges); err != nil {
		return nil, err
	}
	measured, err := s.measure(ctx, r, ranges[0])
	if err != nil {
		return nil, s.explain(ctx, r, err)
	}
	return []reel.Range{measured}, nil
}

func (s *source) measure(ctx context.Context, r rows, m reel.Range) (_ reel.Range, err error) {
	// Without an index the end and the witness cost scans, which the polls already pay for.
	if end := s.bounds.highest.Load(); m.Until == "" && end != nil && !r.indexed() {
		m.Until = *end
		m.Count, err = r.estimate(ctx, m.From, m.Until)
		return m, err
	}
	w := r.parseWitness(m.Witness, m.From)
	vouched := w.Sample != nil || w.Window != nil
	if vouched {
		found, _, err := s.check(ctx, r, &w, m.From, true)
		if err != nil {
			return m, err
		}
		// An empty range asks on behalf of a redo, whose risk no lag has accepted.
		if found != nil && (m.From == m.Until && found.replaced || !s.accepts(r, found)) {
			return m, found
		}
	}
	open := m.Until == ""
	if open {
		if m.Until, err = r.highest(ctx); err != nil {
			return m, err
		}
	}
	m.Count, err = r.estimate(ctx, m.From, m.Until)
	if err != nil || !open || m.Count != 0 || m.Until == "" || m.Until == m.From {
		return m, err
	}
	// The position lies past the last row. That is known to be harmless only where
	// the witness holds, the user has chosen it, or no new row is expected there.
	start, _, err := r.start(ctx, s.options)
	if vouched || m.From == start || r.descending {
		m.Until = m.From
	} else {
		m.Count = -1
	}
	return m, err
}

// estimate counts a short range. It takes a long one to be as dense as its start.
func (r rows) estimate(ctx context.Context, from, until reel.Position) (int64, error) {
	if until == "" || from == until {
		return 0, nil
	} else if !r.indexed() {
		return -1, nil
	}
	if n, err := r.countSpan(ctx, span{from: from, until: until, limit: sampleRows}); err != nil || n < sampleRows {
		return n, err
	}
	first, err := r.Nth(ctx, from, until, 1)
	if err != nil {
		return 0, err
	}
	sampled, err := r.Nth(ctx, from, until, sampleRows)
	if err != nil {
		return 0, err
	}
	start := r.magnitude(first)
	n := math.Round(1 + (sampleRows-1)*(r.magnitude(until)-start)/(r.magnitude(sampled)-start))
	if n >= sampleRows && n < math.MaxInt64 {
		return int64(n), nil
	}
	return -1, nil
}

// magnitude places a position's first value on a scale, or returns NaN.
func (l *layout) magnitude(position reel.Position) float64 {
	e, err := l.split(position)
	if err != nil {
		return math.NaN()
	}
	text := keyset.Unquoted(e.Values[0])
	if t, _, ok := units.ParseStamp(text); ok {
		return float64(t.UnixMicro())
	}
	if n, err := strconv.ParseFloat(string(text), 64); err == nil && schema.IsNumber(l.lead().Type) {
		return n
	}
	return math.NaN()
}
