package keyset

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/reeltest"
)

// A shelf is a partition of ids. If it is timed, they are seconds since 1970.
type shelf struct {
	name  string
	timed bool
	mu    sync.Mutex
	ids   []int64
	// more, if set, gives a record's other fields.
	more func(id int64) string
}

func (s *shelf) add(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids = append(s.ids, id)
	slices.Sort(s.ids)
}

func (s *shelf) within(from, until reel.Position) []int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	low, hasLow := from.Int()
	high, hasHigh := until.Int()
	return slices.DeleteFunc(slices.Clone(s.ids), func(id int64) bool { return hasLow && id <= low || hasHigh && id > high })
}

func (s *shelf) Scan(_ context.Context, from, until reel.Position, limit int, take func(*reel.Record) bool) (last reel.Position, _ error) {
	for i, id := range s.within(from, until) {
		more := ""
		if s.more != nil {
			more = s.more(id)
		}
		if i == limit || !take(&reel.Record{Partition: s.name, Offset: id, Value: fmt.Appendf(nil, `{"id":%d%s}`, id, more)}) {
			break
		}
		last = reel.IntPosition(id)
	}
	return last, nil
}

func (s *shelf) Last(_ context.Context, before time.Time) (last reel.Position, _ error) {
	for _, id := range s.within("", "") {
		if before.IsZero() || time.Unix(id, 0).Before(before) {
			last = reel.IntPosition(id)
		}
	}
	return last, nil
}

func (s *shelf) Back(_ context.Context, until reel.Position, n int) (reel.Position, error) {
	if ids := s.within("", until); len(ids) > n {
		return reel.IntPosition(ids[len(ids)-n-1]), nil
	}
	return "", nil
}

func (s *shelf) TimeOf(p reel.Position) (time.Time, bool) {
	id, _ := p.Int()
	return time.Unix(id, 0), s.timed
}

func (s *shelf) Estimate(_ context.Context, from, until reel.Position) (int64, error) {
	return int64(len(s.within(from, until))), nil
}

type shelves []*shelf

func (all shelves) Open(context.Context) (*Contents, error) {
	c := &Contents{Info: reel.SourceInfo{Identity: "shelves", Start: map[string]reel.Position{}}, Partitions: map[string]Partition{}, Late: "set lag", Placing: []string{"id"}}
	for _, s := range all {
		c.Info.Start[s.name], c.Partitions[s.name] = "", s
	}
	return c, nil
}

func TestConformance(t *testing.T) {
	reeltest.Source(t, func(*testing.T) reeltest.SourceFixture {
		store := shelves{{name: "even"}, {name: "odd"}}
		return reeltest.SourceFixture{
			Open: func() reel.Source { return NewSource(store, Options{Lag: new(time.Duration)}) },
			Append: func(ids ...int64) {
				for _, id := range ids {
					store[id%2].add(id)
				}
			},
		}
	})
}

func TestFollowingNeedsALag(t *testing.T) {
	info, err := NewSource(shelves{{name: "p"}}, Options{}).Describe(t.Context())
	if err != nil || info.Unfollowable == nil || !strings.Contains(info.Unfollowable.Error(), "set lag") || !info.MayMiss {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestLagHoldsReadingBack(t *testing.T) {
	for _, timed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Hour) // the clock starts at a midnight, which would be a date
			store, now := &shelf{name: "p", timed: timed}, time.Now().Unix()
			source := NewSource(shelves{store}, Options{Lag: new(10 * time.Second)})
			want := []reel.Range{{Partition: "p"}}
			expect := func(after time.Duration, ids ...int64) {
				t.Helper()
				time.Sleep(after)
				var b reel.Batch
				ranges, err := source.Read(t.Context(), want, &b)
				var got []int64
				for _, r := range b.Records {
					got, want[0].From = append(got, r.Offset), ranges[0].Until
				}
				if err != nil || !slices.Equal(got, ids) {
					t.Fatalf("timed %v: got %v, %v; want %v", timed, got, err, ids)
				}
			}
			store.add(now)
			expect(0)
			expect(9 * time.Second)
			store.add(now - 1)
			expect(2*time.Second, now-1, now)
			expect(time.Minute)
		})
	}
}

func TestADateIsReadOnceItsDayIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		today := time.Now().Truncate(day)
		store := &shelf{name: "p", timed: true, ids: []int64{today.Add(-day).Unix(), today.Unix(), today.Add(day).Unix()}}
		source := NewSource(shelves{store}, Options{Lag: new(time.Minute)})
		for _, c := range []struct {
			at   time.Duration
			want int
		}{{12 * time.Hour, 1}, {day + 30*time.Second, 1}, {day + time.Minute, 2}} {
			time.Sleep(time.Until(today.Add(c.at)))
			var b reel.Batch
			if _, err := source.Read(t.Context(), []reel.Range{{Partition: "p"}}, &b); err != nil || len(b.Records) != c.want {
				t.Errorf("after %v: read %d dates, want %d (%v)", c.at, len(b.Records), c.want, err)
			}
		}
	})
}

func TestBoundsWaitOutTheLagAndLeaveTheFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		store := &shelf{name: "p", timed: true, ids: []int64{began.Unix() - 4, began.Unix() + 3600}}
		ranges, err := NewSource(shelves{store}, Options{Lag: new(10 * time.Second)}).Bounds(t.Context())
		if err != nil || ranges[0].Until != reel.IntPosition(store.ids[0]) || time.Since(began) != 7*time.Second {
			t.Errorf("got %v, %v after %v", ranges, err, time.Since(began))
		}
	})
}

func TestABacklogStarvesNoPartition(t *testing.T) {
	store := shelves{{name: "a", ids: []int64{1, 2, 3, 4}}, {name: "b", ids: []int64{5, 6, 7, 8}}}
	source, seen := NewSource(store, Options{}), map[string]bool{}
	for range store {
		var b reel.Batch
		b.Reset(reel.Limits{Records: 1})
		ranges, err := source.Read(t.Context(), []reel.Range{{Partition: "a"}, {Partition: "b"}}, &b)
		if err != nil {
			t.Fatal(err)
		}
		seen[ranges[0].Partition] = true
	}
	if len(seen) != len(store) {
		t.Errorf("two steps read only %v", seen)
	}
}
