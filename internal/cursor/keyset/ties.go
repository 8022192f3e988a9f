package keyset

import (
	"context"

	"github.com/reel/reel"
)

// A tie is a run of records whose cursors start with the same values. A server
// that seeks only by those values goes through the whole run for each page, so
// a long one is read as a range of its own, by the rest of the cursor.
type tie struct {
	// shared is how many values the records have in common.
	shared int
	// end is the run's last position, or "" if it is too short to matter.
	end reel.Position
	// The tie holds for a page that starts at next, in a range that ends at until.
	next, until reel.Position
}

const (
	// A tie is long if it fills longTieSteps steps and has longTieRecords records.
	longTieSteps   = 4
	longTieRecords = 10_000
)

// narrow returns where to read the page after from, and how far.
func (t *tie) narrow(k Keyset, from, until reel.Position) (Keyset, reel.Position) {
	if t.next != from || t.until != until {
		*t = tie{}
	}
	if t.end == "" {
		return k, until
	}
	return k.(Tied).Sharing(t.shared), t.end
}

// notice takes note of a page that ran from one position to the next.
func (t *tie) notice(ctx context.Context, k Keyset, from, next, until reel.Position, stepRecords int) (err error) {
	tied, ok := k.(Tied)
	if !ok {
		return nil
	}
	if shared := tied.Shared(from, next); shared > t.shared || t.end == "" && shared < t.shared {
		found := tie{shared: shared}
		if shared > 0 {
			if found.end, err = tied.TieEnd(ctx, next, until, shared, max(longTieRecords, longTieSteps*stepRecords)); err != nil {
				return err
			}
		}
		if found.end != "" || t.end == "" { // a short tie within a long one changes nothing
			*t = found
		}
	}
	t.next, t.until = next, until
	return nil
}
