package keyset

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/fault"
)

// A Store keeps records in order, and cannot tell which writes are still on
// their way. Only a lag keeps those from being missed.
type Store interface {
	// Open asks the server afresh what it holds, and changes nothing.
	Open(ctx context.Context) (*Contents, error)
}

// Contents are what a [Store] held when it was opened.
type Contents struct {
	// Info has the store's Identity, Start, Unreachable, Columns and Warnings, and
	// RangesOnly if its partitions are [Counted]. With Unfollowable set, which no lag
	// mends, it also has the Guarantee.
	Info reel.SourceInfo
	// Partitions has the names of Info.Start.
	Partitions map[string]Partition
	// Late says, for messages, how a record comes to show up late, and what lag
	// covers that: "a document shows only at a refresh: set lag to longer than…".
	Late string
	// Proviso, if set, is a further condition of the guarantee: "its write was…".
	Proviso string
	// Unseen is how long the store itself may keep a record from showing. A lag that
	// is too short to cover it is counted from its end.
	Unseen time.Duration
	// Selection is the filter or the query. Placing names the fields of a record's
	// position and key that the options do not.
	Selection string
	Placing   []string
	// Unfiltered, if set, is the only partition without its filter. A few of its
	// records are cheap to find, where the filter may pass over millions.
	Unfiltered Partition
}

// A Partition is a [Keyset] that knows its end. Its methods may run at once.
type Partition interface {
	Keyset
	// Last returns the last position that has a record, or "". Unless before is
	// zero, it looks only at records whose time, by TimeOf, lies before that.
	Last(ctx context.Context, before time.Time) (reel.Position, error)
	// Back returns the position from which a range to until holds about n records,
	// or "" if there are no more than that.
	Back(ctx context.Context, until reel.Position, n int) (reel.Position, error)
	// TimeOf returns the time that a position starts with, if it starts with one.
	TimeOf(p reel.Position) (time.Time, bool)
	// Estimate tells about how many records a range holds, or -1 if that is not cheap.
	Estimate(ctx context.Context, from, until reel.Position) (int64, error)
}

// A Schemaless partition can gain records that have no place in the cursor's
// order. Its store has no other partition.
type Schemaless interface {
	Partition
	// Unreachable counts them, as [reel.SourceInfo] does.
	Unreachable(ctx context.Context) (int64, error)
}

// A Source is what every store's source can do.
type Source interface {
	reel.Source
	reel.Measurer
	reel.Witnesser
}

type source struct {
	store    Store
	options  Options
	contents atomic.Pointer[Contents]

	// Only Read uses these. turn is the wanted range that it serves first, so
	// that a partition with a long backlog starves no other.
	pager     Pager
	followers map[string]*follower
	watches   map[string]watch
	turn      int
}

// NewSource returns the source that reads a store. It does not connect.
func NewSource(store Store, o Options) Source {
	return &source{store: store, options: o, followers: map[string]*follower{}, watches: map[string]watch{}}
}

func (s *source) Describe(ctx context.Context) (reel.SourceInfo, error) {
	contents, err := s.store.Open(ctx)
	if err != nil {
		return reel.SourceInfo{}, err
	}
	s.contents.Store(contents)
	info := contents.Info
	info.Start, info.Rereads, info.MayMiss = maps.Clone(info.Start), true, true
	if setting, values := Beginning(s.options); len(values) > 0 {
		info.StartSetting = setting + ": " + strings.Join(values, ", ")
	}
	if info.Unfollowable != nil {
		return info, nil
	}
	if info.Guarantee = s.guarantee(contents); s.options.Lag == nil {
		info.Unfollowable = fmt.Errorf("%w, as a record that shows up late would be missed: %s (0s accepts the risk)", fault.ErrNeedsLag, contents.Late)
	}
	return info, nil
}

// guarantee names its conditions, as no store shows that a cursor rises.
func (s *source) guarantee(c *Contents) string {
	switch {
	case s.options.Descending:
		return "a new record is missed unless its cursor is below all that were read, as order is desc"
	case s.lag() == 0:
		return "a record that shows up behind the cursor is missed, as no lag holds reading back"
	}
	condition := "the cursor rises with each new record"
	if c.Proviso != "" {
		condition += " and " + c.Proviso
	}
	return fmt.Sprintf("if %s, a record is missed only if it shows up more than %v after its cursor value was first used", condition, s.lag())
}

// opened returns the store as it was last seen.
func (s *source) opened(ctx context.Context) (*Contents, error) {
	if s.contents.Load() == nil {
		if _, err := s.Describe(ctx); err != nil {
			return nil, err
		}
	}
	return s.contents.Load(), nil
}

func (c *Contents) partition(name string) (Partition, error) {
	if p, ok := c.Partitions[name]; ok {
		return p, nil
	}
	return nil, fmt.Errorf("%w: the source has no partition %q", reel.ErrChanged, name)
}

func (s *source) Bounds(ctx context.Context) ([]reel.Range, error) {
	contents, err := s.opened(ctx)
	if err != nil {
		return nil, err
	}
	var (
		ranges []reel.Range
		safe   time.Time
	)
	for _, name := range slices.Sorted(maps.Keys(contents.Partitions)) {
		end, final, err := s.presentEnd(ctx, contents.Partitions[name])
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, reel.Range{Partition: name, Until: end})
		if final.After(safe) {
			safe = final
		}
	}
	return ranges, Await(ctx, "the last cursor value and the lag to pass, at "+safe.UTC().Format(time.RFC3339), time.Until(safe))
}

func (s *source) Read(ctx context.Context, want []reel.Range, b *reel.Batch) (got []reel.Range, err error) {
	contents, err := s.opened(ctx)
	if err != nil {
		return nil, err
	}
	for range want {
		if b.Full() {
			break
		}
		s.turn = (s.turn + 1) % len(want)
		r, before := want[s.turn], b.Count()
		p, err := contents.partition(r.Partition)
		switch {
		case err != nil, r.Until != "" && r.From == r.Until:
		case r.Until == "":
			r.Until, err = s.follow(ctx, p, r, b)
		default:
			r.Until, _, err = s.pager.Fill(ctx, p, r.From, r.Until, b)
		}
		if err == nil {
			r.Witness, err = s.checkWitness(ctx, contents, want[s.turn], r.Until, len(want))
		}
		if err != nil {
			return nil, err
		}
		if r.Count = b.Count() - before; r.Until != r.From {
			got = append(got, r)
		}
	}
	return got, nil
}

// Measure implements [reel.Measurer].
func (s *source) Measure(ctx context.Context, ranges []reel.Range) ([]reel.Range, error) {
	contents, err := s.opened(ctx)
	if err != nil {
		return nil, err
	}
	measured := slices.Clone(ranges)
	for i := range measured {
		r := &measured[i]
		p, err := contents.partition(r.Partition)
		if err == nil && r.Until == "" {
			r.Until, err = p.Last(ctx, time.Time{})
		}
		if err == nil {
			err = s.confirm(ctx, contents, *r)
		}
		if r.Count = 0; err == nil && r.Until != "" && r.Until != r.From {
			r.Count, err = p.Estimate(ctx, r.From, r.Until)
		}
		if err != nil {
			return nil, err
		}
	}
	return measured, nil
}
