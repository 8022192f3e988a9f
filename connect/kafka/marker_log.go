package kafka

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A markerLog is the commits topic as far as it has been read.
//
// A read-committed fetch would stop at any pipeline's open transaction. So the
// log is read uncommitted, and a marker counts from its producer's commit record
// on. Compaction keeps that record for as long as it keeps the marker.
type markerLog struct {
	client    *kafkaconn.Client
	reader    *kafkaconn.Reader
	partition kafkaconn.Partition
	topics    kafkaconn.Topics
	next      int64

	committed map[string]entry  // by key
	undecided map[int64][]entry // by producer ID
}

// An entry is a record of the log. One without a value removes its key's marker.
type entry struct {
	key    string
	value  []byte
	offset int64
}

func (e entry) marker() (m marker, ok bool) {
	ok = json.Unmarshal(e.value, &m) == nil
	return m, ok
}

// openMarkerLog creates the commits topic if it is missing.
func (s *Sink) openMarkerLog(ctx context.Context) (*markerLog, error) {
	topic, err := s.client.EnsureCommitsTopic(ctx, s.commits, s.fixed)
	if err != nil {
		return nil, err
	}
	partition := kafkaconn.Partition{Topic: s.commits}
	starts, err := s.client.Starts(ctx, []kafkaconn.Partition{partition})
	if err != nil {
		return nil, err
	}
	reader := s.client.NewReader()
	reader.Uncommitted = true
	return &markerLog{
		client: s.client, reader: reader, partition: partition, topics: kafkaconn.Topics{s.commits: topic}, next: starts[partition],
		committed: map[string]entry{}, undecided: map[int64][]entry{},
	}, nil
}

// catchUp reads to the high watermark.
func (l *markerLog) catchUp(ctx context.Context) error {
	ends, err := l.client.Ends(ctx, []kafkaconn.Partition{l.partition})
	if err != nil {
		return err
	}
	span := kafkaconn.Span{Partition: l.partition, From: l.next, Until: ends[l.partition]}
	l.next = span.Until
	return l.reader.Scan(ctx, l.topics, span, l.apply)
}

func (l *markerLog) apply(r *kgo.Record) bool {
	if r.Attrs.IsControl() {
		var control kmsg.ControlRecordKey
		if control.ReadFrom(r.Key) == nil && control.Type == kmsg.ControlRecordKeyTypeCommit {
			for _, e := range l.undecided[r.ProducerID] {
				l.commit(e)
			}
		}
		delete(l.undecided, r.ProducerID)
	} else if e := (entry{string(r.Key), bytes.Clone(r.Value), r.Offset}); r.Attrs.IsTransactional() {
		l.undecided[r.ProducerID] = append(l.undecided[r.ProducerID], e)
	} else {
		l.commit(e)
	}
	return true
}

// commit lets the higher offset win whichever commits first, as compaction does.
func (l *markerLog) commit(e entry) {
	if e.offset >= l.committed[e.key].offset {
		l.committed[e.key] = e
	}
}

// settle reads on until no transaction that it found undecided at first still
// matters. A transaction goes by its last record, which for a step is its marker.
func (l *markerLog) settle(ctx context.Context, matters func(entry) bool) error {
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	var wait kafkaconn.Wait
	defer wait.End()
	for end := l.next; ; {
		var awaited string
		for _, entries := range l.undecided {
			if e := entries[len(entries)-1]; e.offset < end && matters(e) {
				awaited = e.key
			}
		}
		if awaited == "" {
			return nil
		}
		if err := wait.Pause(ctx, "the end of the Kafka transaction "+awaited); err != nil {
			return err
		}
		if err := l.catchUp(ctx); err != nil {
			return err
		}
	}
}

// last returns the last marker committed under a transactional ID that has just
// been fenced, or the zero Mark.
func (l *markerLog) last(ctx context.Context, id string) (reel.Mark, error) {
	if err := l.settle(ctx, func(e entry) bool { return e.key == id && e.value != nil }); err != nil || l.committed[id].value == nil {
		return reel.Mark{}, err
	}
	var m marker
	if err := json.Unmarshal(l.committed[id].value, &m); err != nil {
		return reel.Mark{}, reel.Permanentf("the record with key %s in topic %s is not a marker, so the step's outcome is unknown: %w", id, l.partition.Topic, err)
	}
	if m.ID == "" || m.Step == 0 {
		return reel.Mark{}, reel.Permanentf("the record with key %s in topic %s is in an unknown format, so the step's outcome is unknown: upgrade reel", id, l.partition.Topic)
	}
	return m.Mark, nil
}

// A storedMark is a committed marker, and where it lies.
type storedMark struct {
	reel.Mark
	entry
}

// find returns the chosen ones of the committed markers, by step and then epoch.
func (l *markerLog) find(ctx context.Context, chosen func(marker) bool) (found []storedMark, _ error) {
	// A broker acknowledges a commit before it writes the commit record, so an
	// undecided marker may belong to a finished step. It does not if it is still
	// undecided after its ID was seen with a transaction in progress.
	inProgress := map[string]bool{}
	err := l.settle(ctx, func(e entry) bool {
		m, ok := e.marker()
		if !ok || !chosen(m) || e.key != transactionalID(m.Mark) || inProgress[e.key] {
			return false
		}
		inProgress[e.key] = transactionState(ctx, l.client, e.key) == "Ongoing"
		return true
	})
	if err != nil {
		return nil, err
	}
	for _, e := range l.committed {
		if m, ok := e.marker(); ok && chosen(m) {
			found = append(found, storedMark{m.Mark, e})
		}
	}
	slices.SortFunc(found, func(a, b storedMark) int { return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Epoch, b.Epoch)) })
	return found, nil
}

// replaced reports whether another marker has been written under e's key, or is being.
func (l *markerLog) replaced(e entry) bool {
	later := func(other entry) bool { return other.key == e.key && other.offset > e.offset && other.value != nil }
	for _, entries := range l.undecided {
		if slices.ContainsFunc(entries, later) {
			return true
		}
	}
	return later(l.committed[e.key])
}
