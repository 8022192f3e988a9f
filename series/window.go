package series

import (
	"bytes"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/reel/reel"
)

// A Window keeps the latest of the records that it is given, in time order.
// It goes by their times alone, so history slides through it as live data does.
// It is not safe for concurrent use.
type Window struct {
	// Age keeps the records that are older than the latest by less than this,
	// and Count keeps that many at most. Zero is no limit.
	Age   time.Duration
	Count int

	records []reel.Record
	dropped []reel.Record
}

// Add copies r into the window, after any records of the same time. It returns
// those that fall out, which may include r. That slice lasts until the next Add.
func (w *Window) Add(r reel.Record) (dropped []reel.Record) {
	clear(w.dropped) // it shares an array with records, and would keep their bytes alive
	w.records = slices.Insert(w.records, w.firstAfter(r.Time), cloned(r))
	n := 0
	if w.Age > 0 {
		n = w.firstAfter(w.records[len(w.records)-1].Time.Add(-w.Age))
	}
	if w.Count > 0 {
		n = max(n, len(w.records)-w.Count)
	}
	w.dropped, w.records = w.records[:n:n], w.records[n:]
	return w.dropped
}

// cloned returns a record that shares no memory with r.
func cloned(r reel.Record) reel.Record {
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i := range r.Headers {
		r.Headers[i].Value = bytes.Clone(r.Headers[i].Value)
	}
	return r
}

func (w *Window) firstAfter(t time.Time) int {
	return sort.Search(len(w.records), func(i int) bool { return w.records[i].Time.After(t) })
}

// Len returns how many records the window holds.
func (w *Window) Len() int { return len(w.records) }

// At returns the record at an index from 0, the oldest, to Len()-1.
func (w *Window) At(i int) reel.Record { return w.records[i] }

// All gives the records, oldest first. Do not call Add meanwhile.
func (w *Window) All() iter.Seq[reel.Record] { return slices.Values(w.records) }
