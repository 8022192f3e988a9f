package sqlsource

import (
	"context"
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/spark/handoff"
)

var (
	_ handoff.Query  = (*source)(nil)
	_ keyset.Counted = rows{}
)

func (r rows) Count(ctx context.Context, from, until reel.Position) (int64, error) {
	return r.countSpan(ctx, span{from: from, until: until})
}

// Locate implements [handoff.Query]. It splits the range into parts of about as many rows.
func (s *source) Locate(ctx context.Context, ranges []reel.Range, tasks int) (handoff.Reading, error) {
	r, err := s.rows(ctx)
	if err != nil {
		return handoff.Reading{}, err
	}
	reading := handoff.Reading{Format: handoff.JDBC, Query: "SELECT * FROM " + r.relation, Predicates: []string{"1 = 0"}}
	if len(ranges) == 0 {
		return reading, nil
	}
	if err := r.checkPartition(ranges); err != nil {
		return reading, err
	}
	whole := ranges[0]
	if whole.From, err = s.fencedStart(ctx, r, whole.From); errors.Is(err, errNoRows) {
		return reading, nil
	} else if err == nil {
		reading.Predicates, err = r.predicates(ctx, whole, tasks)
	}
	if err != nil {
		return reading, s.explain(ctx, r, err)
	}
	return reading, nil
}

func (r rows) predicates(ctx context.Context, whole reel.Range, tasks int) (predicates []string, err error) {
	// Fewer rows than this do not repay a task and its connection.
	const leastRows = 100
	size := max(leastRows, int((whole.Count+int64(tasks)-1)/int64(max(tasks, 1))))
	for from, until := whole.From, reel.Position(""); until != whole.Until; from = until {
		if until = ""; len(predicates) < tasks-1 {
			if until, err = r.Nth(ctx, from, whole.Until, size); err != nil {
				return nil, err
			}
		}
		if until == "" {
			until = whole.Until
		}
		where, err := r.where(&Statement{dialect: r.dialect.Dialect, literal: r.dialect.Literal}, span{from: from, until: until})
		if err != nil {
			return nil, err
		}
		predicates = append(predicates, strings.TrimPrefix(where, " WHERE "))
	}
	return predicates, nil
}
