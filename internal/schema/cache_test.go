package schema

import (
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

func TestCacheWorksOnceForEachSchema(t *testing.T) {
	var cache Cache[string]
	calls := 0
	work := func(s *reel.Schema) string { calls++; return "of " + (&reel.Record{Schema: s}).Table() }
	a, b := &reel.Schema{Table: "a"}, &reel.Schema{Table: "b"}
	interleaved := []*reel.Schema{nil, nil, a, b, a, a, nil, b}
	for _, s := range interleaved {
		if got, want := cache.Get(s, work), "of "+(&reel.Record{Schema: s}).Table(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	allocations := testing.AllocsPerRun(10, func() { cache.Get(a, work); cache.Get(b, work) })
	if calls != 3 || allocations > 0 {
		t.Errorf("three schemas cost %d calls, and known ones %v allocations", calls, allocations)
	}
}

func TestCacheIsBounded(t *testing.T) {
	var cache Cache[*reel.Schema]
	for range 10 * limit.Tables {
		if s := new(reel.Schema); cache.Get(s, func(s *reel.Schema) *reel.Schema { return s }) != s || len(cache.others) > 4*limit.Tables {
			t.Fatalf("the cache gives another schema's value, or holds %d", len(cache.others))
		}
	}
}
