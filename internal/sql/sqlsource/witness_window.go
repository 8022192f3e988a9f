package sqlsource

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A stretch is the rows of one step or of several. In a window it has no Until,
// and ends where the next one starts.
type stretch struct {
	From  reel.Position `json:"f,omitempty"`
	Until reel.Position `json:"u,omitempty"`
	Count int64         `json:"n"`
}

const (
	// windowRows is how far back a window reaches at least.
	windowRows = 5000
	// briefRows is the most rows that a brief look counts.
	briefRows = 1000
	// coarsening is how many times more rows a stretch may be merged to than lie after
	// it. A row that leaves a stretch hides one that turns up, so the last ones are short.
	coarsening = 64
)

// stretches returns the window of the witness of a position, with each Until.
func (w witness) stretches(at reel.Position) []stretch {
	all := slices.Clone(w.Window)
	for i := len(all) - 1; i >= 0; i-- {
		all[i].Until, at = at, all[i].From
	}
	return all
}

// after returns the witness with a step added to its window.
func (w witness) after(l *layout, step reel.Range) witness {
	all := append(w.stretches(step.From), stretch{step.From, step.Until, step.Count})
	var window []stretch // newest first
	var total int64
	for _, s := range slices.Backward(all) {
		last := len(window) - 1
		switch {
		case total >= windowRows:
			if l.lacking(&s) > max(float64(s.Count), l.lacking(w.Sparsest)) {
				w.Sparsest = &s
			}
			continue
		case last > 0 && window[last].Count+s.Count <= min(windowRows, coarsening*max(1, total-window[last].Count)):
			window[last].From, window[last].Count = s.From, window[last].Count+s.Count
		default:
			window = append(window, stretch{From: s.From, Count: s.Count})
		}
		total += s.Count
	}
	slices.Reverse(window)
	w.Window, w.Basis = window, l.basis(step.Until)
	return w
}

// lacking returns how many of a counter's values have no row in a stretch.
func (l *layout) lacking(s *stretch) float64 {
	if s == nil || !l.lead().Identity {
		return 0
	}
	from := l.magnitude(s.From)
	if math.IsNaN(from) {
		from = 0
	}
	return l.magnitude(s.Until) - from - float64(s.Count)
}

// recount gives the witness of a position the counts of now, and returns its
// first stretch that has grown, if any. Unless full is set, it counts only the last ones.
func (r rows) recount(ctx context.Context, w *witness, at reel.Position, full bool) (grown *stretch, err error) {
	first := len(w.Window)
	for total := int64(0); first > 0; first-- {
		if total += w.Window[first-1].Count; total > briefRows && !full {
			break
		}
	}
	stretches := w.stretches(at)[first:]
	counts, err := r.countEach(ctx, stretches)
	if err != nil {
		return nil, err
	}
	w.Window = slices.Clone(w.Window)
	for i, part := range slices.Backward(stretches) {
		if w.Window[first+i].Count = counts[i]; counts[i] > part.Count {
			grown = &part
		}
	}
	if was := w.Sparsest; was != nil && full {
		is := *was
		if is.Count, err = r.countSpan(ctx, span{from: is.From, until: is.Until}); is.Count > was.Count {
			grown = new(*was)
		}
		w.Sparsest = &is
	}
	return grown, err
}

// countEach counts the rows of adjacent stretches in one pass.
func (r rows) countEach(ctx context.Context, stretches []stretch) (counts []int64, err error) {
	if len(stretches) == 0 {
		return nil, nil
	}
	s := &Statement{dialect: r.dialect.Dialect, Columns: make([]*sqldb.Column, len(stretches))}
	var list []string
	for _, part := range stretches {
		condition, err := r.compare(s, "<=", part.Until)
		if err != nil {
			return nil, reel.Permanent(err)
		}
		list = append(list, "count(CASE WHEN "+condition+" THEN 1 END)")
	}
	where, err := r.where(s, span{from: stretches[0].From, until: stretches[len(stretches)-1].Until})
	if err != nil {
		return nil, err
	}
	s.SQL = "SELECT " + strings.Join(list, ", ") + " FROM " + r.relation + where
	err = r.query(ctx, s, func(cells [][]byte) error {
		var before int64
		for _, cell := range cells {
			n, err := strconv.ParseInt(string(cell), 10, 64)
			if err != nil {
				return fmt.Errorf("count rows: %w", err)
			}
			counts, before = append(counts, n-before), n
		}
		return nil
	})
	return counts, err
}
