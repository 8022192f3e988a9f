package keyset

import "github.com/reel/reel"

// A Backlog is a safe end that following has yet to reach. A long way to it thus
// costs one search for an end, and not one for each step.
type Backlog struct{ end reel.Position }

// Follow fills b from the given position on, and returns where the next range
// starts. safeEnd is asked at most once, for an end beyond the position that it
// is given, or "". fill is as [Pager.Fill].
func (l *Backlog) Follow(from reel.Position, b *reel.Batch,
	safeEnd func(read reel.Position) (reel.Position, error),
	fill func(from, until reel.Position) (next reel.Position, drained bool, err error),
) (next reel.Position, err error) {
	next = from
	for fresh := false; !fresh && !b.Full(); {
		if fresh = l.end == ""; fresh {
			if l.end, err = safeEnd(next); err != nil || l.end == "" {
				return next, err
			}
		}
		drained := next == l.end
		if !drained {
			next, drained, err = fill(next, l.end)
		}
		if drained || err != nil {
			l.end = ""
		}
		if err != nil {
			return from, err
		}
	}
	return next, nil
}
