package series

import (
	"container/heap"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

// A lane is one partition of a reading. It is fetched for only while its queue
// is empty, so the queue never holds more than one fetch.
type lane struct {
	kafkaconn.Partition
	name      string
	next, end int64     // the offsets still to fetch before the cut
	surplus   int       // wanted records to drop before the partition's Last ones
	latest    time.Time // the latest time seen at or past To
	closed    bool      // nothing before To can follow
	starved   bool      // its next record may be the earliest, and has to be fetched

	// A reel.Batch would take a quarter of a megabyte for each partition.
	queue    []reel.Record
	head     int
	headTime int64  // of queue[head], in nanoseconds
	bytes    []byte // what the queue's records point into
	headers  []reel.Header
}

func newLane(p kafkaconn.Partition, next, end int64) *lane {
	return &lane{Partition: p, name: p.String(), next: next, end: end, bytes: []byte{}}
}

func (l *lane) empty() bool { return l.head == len(l.queue) }

// keep copies data, and leaves nil and empty apart.
func (l *lane) keep(data []byte) []byte {
	if data == nil {
		return nil
	}
	l.bytes = append(l.bytes, data...)
	return slices.Clip(l.bytes[len(l.bytes)-len(data):])
}

// A merge puts the records of its lanes in time order.
type merge struct {
	lanes   []*lane
	ready   byHead // the lanes that are not empty
	starved int    // how many lanes are
}

func (m *merge) push(l *lane, record *kgo.Record, at time.Time) {
	first := l.empty()
	if first {
		l.queue, l.head, l.bytes, l.headers = l.queue[:0], 0, l.bytes[:0], l.headers[:0]
	}
	kept := reel.Record{Key: l.keep(record.Key), Value: l.keep(record.Value), Time: at, Partition: l.name, Offset: record.Offset}
	if isTruncate(record) {
		kept.Key, kept.Value, kept.Op = nil, nil, reel.OpTruncate
	}
	start := len(l.headers)
	for _, h := range record.Headers {
		if h.Key != nanosHeader && !kafkaheader.IsReserved(h.Key) {
			l.headers = append(l.headers, reel.Header{Key: h.Key, Value: l.keep(h.Value)})
			kept.Headers = slices.Clip(l.headers[start:])
		}
	}
	if l.queue = append(l.queue, kept); first {
		l.headTime = at.UnixNano()
		heap.Push(&m.ready, l)
		m.review(l)
	}
}

// pop returns the earliest record, which lasts until the next push. It returns
// nil if there is none, or if a lane may yet have an earlier one.
func (m *merge) pop() *reel.Record {
	if m.starved > 0 || len(m.ready) == 0 {
		return nil
	}
	l := m.ready[0]
	if l.head++; l.empty() {
		heap.Pop(&m.ready)
		m.review(l)
	} else {
		l.headTime = l.queue[l.head].Time.UnixNano()
		heap.Fix(&m.ready, 0)
	}
	return &l.queue[l.head-1]
}

func (m *merge) review(l *lane) {
	if l.starved {
		m.starved--
	}
	if l.starved = l.empty() && !l.closed && l.next < l.end; l.starved {
		m.starved++
	}
}

// recount must follow any change to the lanes' offsets.
func (m *merge) recount() {
	for _, l := range m.lanes {
		m.review(l)
	}
}

// passed reports whether the topic has passed To. One partition speaks for all
// that have reached the cut, or a quiet one would keep a follower for ever.
func (m *merge) passed() bool {
	return slices.ContainsFunc(m.lanes, func(l *lane) bool { return l.closed })
}

// byHead is a heap of lanes by the time of their next record, then by number.
type byHead []*lane

func (h byHead) Len() int      { return len(h) }
func (h byHead) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byHead) Push(l any)   { *h = append(*h, l.(*lane)) }

func (h byHead) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.headTime < b.headTime || a.headTime == b.headTime && a.Number < b.Number
}

func (h *byHead) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
