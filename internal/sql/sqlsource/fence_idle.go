package sqlsource

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

// crowdedLimit is how long statements may overlap on a table before reel stops
// hoping for a moment without any. One long statement, such as a dump, will end.
var crowdedLimit = 20 * time.Second

// awaitIdle returns once no statement can hold a value in (from, until] that it
// has yet to write. A moment without statements shows that. So does a range that
// has a committed row for each of a counter's values, and its rows are then final.
func (p *plan) awaitIdle(ctx context.Context, r rows, from, until reel.Position) (final bool, err error) {
	var w waiter
	defer w.end()
	var crowded time.Duration
	began := time.Now()
	for looked, nextCount := began, began; ; {
		users, err := p.Users(ctx)
		if err != nil || users == 0 {
			return false, err
		}
		now := time.Now()
		if users > 1 {
			crowded += now.Sub(looked)
		}
		if looked = now; !now.Before(nextCount) {
			if final, err := p.complete(ctx, r, from, until); err != nil || final {
				return final, err
			}
			const rest = 10 // a large range is counted seldom
			nextCount = now.Add(rest * time.Since(now))
		}
		switch {
		case (p.lag != nil || p.gap != nil) && now.Sub(began) >= p.Margin: // nothing is promised of slower statements
			return false, nil
		case crowded >= crowdedLimit:
			return false, reel.Permanentf("statements on it keep overlapping, and this user cannot tell whether one of them is about to write below the bound: "+
				"%s, or set lag to longer than a statement that writes can take (0s accepts the risk)", p.Sight)
		}
		if err := w.pause(ctx, fmt.Sprintf("a moment when no statement runs on %s", r.table.Label())); err != nil {
			return false, err
		}
	}
}

// complete reports whether each whole number in (from, until] has its row.
func (p *plan) complete(ctx context.Context, r rows, from, until reel.Position) (bool, error) {
	if p.gap != nil || p.Origin.Setters[0].Counter == "" {
		return false, nil
	}
	low, lowOK := r.leadingInteger(from)
	high, highOK := r.leadingInteger(until)
	if !lowOK || !highOK || high <= low {
		return false, nil
	}
	n, err := r.countSpan(ctx, span{from: from, until: until})
	return n == high-low, err
}

// leadingInteger returns the last value of the cursor's first column that lies behind a position.
func (l *layout) leadingInteger(position reel.Position) (int64, bool) {
	if position == "" {
		return 0, true
	}
	e, err := l.split(position)
	if err != nil {
		return 0, false
	}
	n, err := strconv.ParseInt(string(e.Values[0]), 10, 64)
	if e.Mark == keyset.Before {
		n--
	}
	return n, err == nil
}
