package sqlsource

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

// comparedRows is how many rows are compared, and so remembered, at a time.
const comparedRows = 50_000

// A digest stands for the rows of one cursor value.
type digest struct{ rows, sum uint64 }

var digestSeed = maphash.MakeSeed()

// awaitUncommitted returns once each row that an open transaction had written in
// (from, until] is committed or gone. It takes no row locks.
func (r rows) awaitUncommitted(ctx context.Context, from, until reel.Position) error {
	for from != until {
		end, err := r.Nth(ctx, from, until, comparedRows)
		if err != nil {
			return err
		}
		end = cmp.Or(end, until)
		if err := r.awaitSpan(ctx, span{from: from, until: end}); err != nil {
			return err
		}
		from = end
	}
	return nil
}

// A doubt is about a cursor value whose committed rows are not those written.
type doubt struct {
	committed digest
	changes   int // how many times running committed has changed
}

// restless is how many changes running it takes to put a difference between two
// reads down to a computed column, such as NOW(6), and not to a writer.
const restless = 8

func (r rows) awaitSpan(ctx context.Context, sp span) error {
	var w waiter
	defer w.end()
	var awaited map[string]*doubt
	for {
		written, err := r.digests(ctx, sp, true)
		if err != nil {
			return err
		}
		committed, err := r.digests(ctx, sp, false)
		if err != nil {
			return err
		}
		if awaited == nil {
			awaited = map[string]*doubt{}
			for key := range written {
				if written[key] != committed[key] {
					awaited[key] = &doubt{committed: committed[key]}
				}
			}
		}
		maps.DeleteFunc(awaited, func(key string, d *doubt) bool {
			if d.changes++; committed[key] == d.committed {
				d.changes = 0
			}
			d.committed = committed[key]
			// A row has one writer at a time, so a new committed version shows that
			// the awaited one has ended, even if the next is already at work.
			return written[key].rows == 0 || written[key] == d.committed || r.distinct && d.changes > 0 ||
				d.changes >= restless && written[key].rows == d.committed.rows
		})
		if len(awaited) == 0 {
			return nil
		}
		reason := fmt.Sprintf("a transaction with uncommitted rows in %s to end (SELECT on performance_schema would name it)", r.table.Label())
		if err := w.pause(ctx, reason); err != nil {
			return err
		}
	}
}

// digests cover whole rows under a time, since an update within one tick leaves
// the cursor as it was. Under any other cursor only new values matter.
func (r rows) digests(ctx context.Context, sp span, uncommitted bool) (map[string]digest, error) {
	s, err := r.selectRows(sp, schema.IsTime(r.lead().Type))
	if err != nil {
		return nil, err
	}
	s.Uncommitted = uncommitted
	sums := map[string]digest{}
	var key []byte
	err = r.query(ctx, &s.Statement, func(cells [][]byte) error {
		key = key[:0]
		for _, place := range s.places {
			key = append(append(key, cells[place]...), 0)
		}
		var hash maphash.Hash
		hash.SetSeed(digestSeed)
		for _, cell := range cells {
			maphash.WriteComparable(&hash, len(cell))
			maphash.WriteComparable(&hash, cell == nil)
			_, _ = hash.Write(cell) // it cannot fail
		}
		before := sums[string(key)]
		sums[string(key)] = digest{before.rows + 1, before.sum + hash.Sum64()}
		return nil
	})
	return sums, err
}
