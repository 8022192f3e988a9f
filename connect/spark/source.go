package spark

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/spark/handoff"
)

// A cursorSource reads a query by its cursor. It is the [keyset.Store] of its own paging.
type cursorSource struct {
	keyset.Source
	io.Closer
	query *query
	rows  atomic.Pointer[rows]
	// unreachable is counted once, as that is a job over the whole query.
	unreachable atomic.Pointer[int64]
}

var _ handoff.Query = (*cursorSource)(nil)

func newCursorSource(q *query) *cursorSource {
	s := &cursorSource{Closer: q.session, query: q}
	s.Source = keyset.NewSource(s, keyset.Options(q.options.CursorOptions))
	return s
}

// Open implements [keyset.Store].
func (s *cursorSource) Open(ctx context.Context) (*keyset.Contents, error) {
	l, err := s.query.describe(ctx)
	if err != nil {
		return nil, err
	}
	r, err := newRows(l)
	if err != nil {
		return nil, err
	}
	start, err := r.start()
	if err != nil {
		return nil, err
	}
	// The last try may have failed for a file that is gone.
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	if s.unreachable.Load() == nil {
		n, err := r.Unreachable(ctx)
		if err != nil {
			return nil, err
		}
		s.unreachable.Store(&n)
	}
	s.rows.Store(r)
	// The query's text is left out: it may hold a password, and mending it is no new source.
	identity := "Spark query by " + r.cursorNames
	if r.options.Descending {
		identity += " descending"
	}
	return &keyset.Contents{
		Info: reel.SourceInfo{
			Identity: identity, Start: map[string]reel.Position{partitionName: start},
			Schemas: []*reel.Schema{r.schema()}, Unreachable: *s.unreachable.Load(), RangesOnly: true,
		},
		Partitions: map[string]keyset.Partition{partitionName: r}, Selection: r.options.Query,
		Late: "Spark cannot tell which files and transactions are under way, " +
			"so set lag to longer than a row takes to show up in all that the query joins",
	}, nil
}

// Locate implements [handoff.Query]. It splits the range into parts of about as many rows.
func (s *cursorSource) Locate(ctx context.Context, ranges []reel.Range, tasks int) (handoff.Reading, error) {
	reading := handoff.Reading{Format: handoff.SQL, Query: s.query.selectFrom("*"), Setup: s.query.options.Setup}
	if len(ranges) == 0 {
		reading.Predicates = []string{"1 = 0"}
		return reading, nil
	} else if len(ranges) > 1 || ranges[0].Partition != partitionName {
		return reading, reel.Permanentf("the source has the one partition %q, and was asked for %v", partitionName, ranges)
	}
	if s.rows.Load() == nil {
		if _, err := s.Open(ctx); err != nil {
			return reading, err
		}
	}
	r, from := s.rows.Load(), ranges[0].From
	cuts, err := r.cuts(ctx, ranges[0], tasks)
	if err != nil {
		return reading, err
	}
	for _, until := range slices.Compact(append(cuts, ranges[0].Until)) {
		predicate, err := r.condition(between(from, until))
		if err != nil {
			return reading, err
		}
		reading.Predicates, from = append(reading.Predicates, predicate), until
	}
	return reading, nil
}

// cuts returns, in order and from one statement, the positions that divide a range among tasks.
func (r *rows) cuts(ctx context.Context, whole reel.Range, tasks int) ([]reel.Position, error) {
	// Each part runs the query anew, which fewer rows than this do not repay.
	const leastRows = 1000
	parts := min(int64(tasks), whole.Count/leastRows)
	if parts < 2 {
		return nil, nil
	}
	statement, err := r.selection(fmt.Sprintf("%s, row_number() OVER (%s) AS reel_row", r.cursorList(), r.order(false)), between(whole.From, whole.Until))
	if err != nil {
		return nil, err
	}
	return r.positions(ctx, fmt.Sprintf("SELECT * FROM (%s) t WHERE reel_row %% %d = 0 ORDER BY reel_row LIMIT %d", statement, whole.Count/parts, parts-1))
}
