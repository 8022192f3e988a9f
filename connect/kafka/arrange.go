package kafka

import (
	"crypto/rand"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

// An arranger turns a step's records into the client's, in reused memory.
//
// The client encodes and acknowledges one partition's records at a time, and
// would spend most of that time on cache misses if they lay among the others'.
// So each partition gets a lane: a stretch of the memory to itself. The records
// keep their order. A key's partition is the one that Java's producer would choose.
type arranger struct {
	lanes     []lane
	laneOf    []int32 // by record
	several   bool    // whether the step has more topics than one
	truncates bool    // whether it has a truncate, which is in every lane of its topic
	records   []kgo.Record
	headers   []kgo.RecordHeader
	data      []byte
}

// A lane holds the places of its next record in records and in data.
type lane struct{ record, data int }

// each calls produce with the records, in order within a lane. They last until the next call.
// shapeOf has each record's shape, and topics are those of the shapes.
func (a *arranger) each(records []reel.Record, shapeOf []*shape, topics []*topic, produce func(*kgo.Record)) {
	a.plan(records, shapeOf, topics)
	a.headers = a.headers[:0]
	// Among many topics, the step's order would cut each partition's records into many small batches.
	byLane := a.several && !a.truncates
	for i := range records {
		from, shape, l := &records[i], shapeOf[i], &a.lanes[a.laneOf[i]]
		to := &a.records[l.record]
		l.record++
		*to = kgo.Record{Topic: shape.topic.name, Partition: a.laneOf[i] - int32(shape.topic.firstLane),
			Key: from.Key, Value: from.Value, Timestamp: from.Time, Headers: shape.headers[from.Op]}
		if a.moves(from) {
			to.Key, to.Value = a.move(l, from.Key), a.move(l, from.Value)
		}
		if len(from.Headers) > 0 || from.Before != nil {
			to.Headers = a.headersOf(from, to.Headers)
		}
		switch {
		case from.Op == reel.OpTruncate:
			produceTruncate(to, shape.topic.Size(), produce)
			continue
		case from.Key == nil && from.Op == 0: // changes stay in partition 0, as they need an order
			to.Partition = anyPartition
		}
		if !byLane {
			produce(to)
		}
	}
	if byLane {
		a.eachByLane(produce)
	}
}

// eachByLane begins with one record of each lane: a request that names a new partition
// waits for the transaction's coordinator, and so only the first does.
func (a *arranger) eachByLane(produce func(*kgo.Record)) {
	for _, firsts := range []bool{true, false} {
		start := 0
		for _, l := range a.lanes {
			from, until := start+1, l.record
			if firsts {
				from, until = start, min(start+1, until)
			}
			for i := from; i < until; i++ {
				produce(&a.records[i])
			}
			start = l.record
		}
	}
}

// headersOf returns a record's own headers, and after them the reserved ones.
func (a *arranger) headersOf(r *reel.Record, shared []kgo.RecordHeader) []kgo.RecordHeader {
	first := len(a.headers)
	for _, h := range r.Headers {
		a.headers = append(a.headers, kgo.RecordHeader(h))
	}
	if a.headers = append(a.headers, shared...); r.Before != nil {
		a.headers = append(a.headers, kgo.RecordHeader{Key: kafkaheader.Before, Value: r.Before})
	}
	return slices.Clip(a.headers[first:])
}

// newTruncateKey returns the key that the copies of one truncate share.
func newTruncateKey(partitions int) []byte {
	return kafkaheader.Truncate{ID: rand.Text(), Partitions: partitions}.Key()
}

func produceTruncate(r *kgo.Record, partitions int, produce func(*kgo.Record)) {
	r.Key, r.Value = newTruncateKey(partitions), []byte{}
	for r.Partition = range int32(partitions) {
		produce(new(*r))
	}
}

// plan gives each record a lane, and each lane its stretch.
func (a *arranger) plan(records []reel.Record, shapeOf []*shape, topics []*topic) {
	lanes := 0
	for _, t := range topics {
		t.firstLane, lanes = lanes, lanes+t.Size()
	}
	a.lanes, a.laneOf, a.several = resized(a.lanes, lanes), resized(a.laneOf, len(records)), len(topics) > 1
	clear(a.lanes)
	a.truncates = false
	byKey, probe := kgo.StickyKeyPartitioner(nil).ForTopic(""), new(kgo.Record)
	for i := range records {
		r, t := &records[i], shapeOf[i].topic
		number := t.firstLane
		if r.Key != nil && t.Size() > 1 {
			probe.Key = r.Key
			number += byKey.Partition(probe, t.Size())
		}
		a.laneOf[i], a.truncates = int32(number), a.truncates || r.Op == reel.OpTruncate
		a.lanes[number].record++
		if a.moves(r) {
			a.lanes[number].data += len(r.Key) + len(r.Value)
		}
	}
	var end lane
	for number, size := range a.lanes {
		a.lanes[number] = end
		end = lane{end.record + size.record, end.data + size.data}
	}
	clear(a.records[min(end.record, len(a.records)):]) // they would keep an old step alive
	a.records, a.data = resized(a.records, end.record), resized(a.data, end.data)
}

// moves reports whether copying r's bytes costs less than a cache miss, which it can
// where r's partition may differ from its neighbours'. A topic's records without a
// key go to one partition in long runs.
func (a *arranger) moves(r *reel.Record) bool {
	const small = 512
	return (a.several || r.Key != nil && len(a.lanes) > 1) && len(r.Key)+len(r.Value) <= small
}

// move copies data to the lane's next place; nil stays nil and empty stays empty.
func (a *arranger) move(l *lane, data []byte) []byte {
	if len(data) == 0 {
		return data
	}
	start := l.data
	l.data += copy(a.data[start:], data)
	return a.data[start:l.data:l.data]
}

// resized returns n elements of any content. It leaves room for a slightly larger step.
func resized[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/16)
	}
	return s[:n]
}
