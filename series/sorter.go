package series

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel"
)

// sorterBytes bounds what a sorter holds. Beyond it the earliest records leave early.
const sorterBytes = 64 << 20

// A sorter keeps an ordered writer's input in order. It holds each record until
// the input is a window past it, and keeps equal times in their order.
type sorter struct {
	window   time.Duration
	dropLate bool
	live     bool // records also leave once they have waited for a window

	newest, released time.Time
	held             heldRecords
	bytes            int
	arrivals, late   int64
}

type heldRecord struct {
	reel.Record
	done    func(error)
	arrival int64
	arrived time.Time
}

func (h *heldRecord) cost() int {
	const overhead = 200 // of this structure, and of its allocations
	return overhead + sizeOf(&h.Record)
}

// check refuses a record that can no longer be put in its place.
func (s *sorter) check(t time.Time) error {
	switch back := s.newest.Sub(t); {
	case back > s.window:
		return fmt.Errorf("the time %s goes back %s from %s: sort the input, let --reorder %s or more sort it, or drop such records with --late drop; if the topic has passed that time, only a new topic can hold the record", show(t), back, show(s.newest), back)
	case t.Before(s.released):
		return fmt.Errorf("the time %s comes after records up to %s had to be stored, as they were flushed, had waited for %s or filled the %d MiB for reordering: sort the input, or drop such records with --late drop",
			show(t), show(s.released), s.window, sorterBytes>>20)
	}
	return nil
}

// add takes a record that check has passed, and moves what is due to out.
func (s *sorter) add(r *reel.Record, done func(error), now time.Time, out *load) {
	s.newest = later(s.newest, r.Time)
	if s.window == 0 {
		out.add(r, done)
		return
	}
	s.arrivals++
	h := &heldRecord{Record: cloned(*r), done: done, arrival: s.arrivals, arrived: now}
	s.bytes += h.cost()
	heap.Push(&s.held, h)
	s.release(out, func(h *heldRecord) bool { return s.bytes > sorterBytes || s.newest.Sub(h.Time) >= s.window })
}

// release moves the earliest record to out for as long as it is due.
func (s *sorter) release(out *load, due func(*heldRecord) bool) {
	for s != nil && len(s.held) > 0 && due(s.held[0]) {
		h := heap.Pop(&s.held).(*heldRecord)
		s.released, s.bytes = h.Time, s.bytes-h.cost()
		out.add(&h.Record, h.done)
	}
}

func (s *sorter) releaseAll(out *load) { s.release(out, func(*heldRecord) bool { return true }) }

type heldRecords []*heldRecord

func (h heldRecords) Len() int      { return len(h) }
func (h heldRecords) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heldRecords) Push(r any)   { *h = append(*h, r.(*heldRecord)) }

func (h heldRecords) Less(i, j int) bool {
	return cmp.Or(h[i].Time.Compare(h[j].Time), cmp.Compare(h[i].arrival, h[j].arrival)) < 0
}

func (h *heldRecords) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return r
}
