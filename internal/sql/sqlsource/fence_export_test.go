package sqlsource

import (
	"context"
	"database/sql"
	"time"

	"github.com/reel/reel"
)

// WithoutFence makes a new source wait for no writer, to show what a test would
// catch. A time still waits for its tick.
func WithoutFence(src reel.Source) reel.Source {
	s := src.(*source)
	dialect, fenced := *s.dialect, s.dialect.Fence
	dialect.Fence = func(ctx context.Context, subject *Subject) (*Fence, error) {
		f, err := fenced(ctx, subject)
		if err != nil {
			return nil, err
		}
		return &Fence{Clock: f.Clock, Origin: f.Origin}, nil
	}
	s.dialect, s.options.Lag = &dialect, new(time.Duration) // else it would stop at the first row missed
	return s
}

// AfterStatements makes a new source call after between its reads of rows.
func AfterStatements(src reel.Source, after func(statement string)) reel.Source {
	s := src.(*source)
	dialect, query := *s.dialect, s.dialect.Query
	dialect.Query = func(ctx context.Context, conn *sql.Conn, statement *Statement, visit func([][]byte) error) error {
		defer after(statement.SQL)
		return query(ctx, conn, statement, visit)
	}
	s.dialect = &dialect
	return s
}

// AcceptRisk gives a source a lag of 0s if it cannot be followed without one.
func AcceptRisk(ctx context.Context, src reel.Source) {
	s, ok := src.(*source)
	if !ok {
		return
	}
	if r, err := s.rows(ctx); err == nil {
		if p, err := s.currentPlan(ctx, r); err == nil && p.refusal() != nil {
			s.options.Lag = new(time.Duration)
			s.bounds.plan.Store(nil)
		}
	}
}

func init() { crowdedLimit = 3 * time.Second }
