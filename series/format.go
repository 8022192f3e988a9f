package series

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

// Every name and form in this file is stored: see docs/contributing/stored-formats.md.

const (
	formatVersion = 1
	// nanosHeader holds the nanoseconds past a record's millisecond. Readers hide it.
	nanosHeader = "reel-nanos"
	// segmentHeader is the last header of a parked record, and holds its place.
	segmentHeader = "reel-segment"
)

// exactTime returns the time that a stored record was written with, in UTC.
// It is zero if another producer wrote the record without one.
func exactTime(r *kgo.Record) time.Time {
	for _, h := range r.Headers {
		if h.Key == nanosHeader {
			if n, err := strconv.Atoi(string(h.Value)); err == nil && 0 < n && n < int(time.Millisecond) {
				return r.Timestamp.Add(time.Duration(n)).UTC()
			}
		}
	}
	return kafkaconn.TimeOf(r)
}

func isOwnHeader(key string) bool {
	return key == nanosHeader || key == segmentHeader || kafkaheader.IsReserved(key)
}

// isTruncate reports whether r is a pipeline's truncate, whose stored key and value are not its own.
func isTruncate(r *kgo.Record) bool {
	return len(r.Value) == 0 && slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool {
		return h.Key == kafkaheader.Op && string(h.Value) == reel.OpTruncate.String()
	})
}

// restore sets record to what a stored one was written from. It shares the stored
// one's bytes, and reuses record's list of headers.
func restore(record *reel.Record, r *kgo.Record) {
	*record = reel.Record{Key: r.Key, Value: r.Value, Time: exactTime(r), Headers: record.Headers[:0]}
	for _, h := range r.Headers {
		if !isOwnHeader(h.Key) {
			record.Headers = append(record.Headers, reel.Header(h))
		}
	}
}

// A place locates a parked record. Its segment is named by an offset of the
// head that lies past all earlier segments and not past its own first record.
type place struct {
	segment int64
	number  int64 // within the segment, from 1
}

func (p place) appendTo(text []byte) []byte {
	return strconv.AppendInt(append(strconv.AppendInt(text, p.segment, 10), '/'), p.number, 10)
}

func placeOf(r *kgo.Record) (p place, ok bool) {
	if len(r.Headers) == 0 || r.Headers[len(r.Headers)-1].Key != segmentHeader {
		return p, false
	}
	segment, number, _ := strings.Cut(string(r.Headers[len(r.Headers)-1].Value), "/")
	var errs [2]error
	p.segment, errs[0] = strconv.ParseInt(segment, 10, 64)
	p.number, errs[1] = strconv.ParseInt(number, 10, 64)
	return p, errs == [2]error{} && p.segment <= r.Offset
}

// A slot is a transactional ID, and the partition of the state topic that only
// that ID writes. The partition's last committed record is the slot's state.
type slot int32

const (
	appendSlot   slot = iota // holds an appendState
	backfillSlot             // holds a roleState
	recordSlot               // holds a roleState
)

var slotNames = [...]string{"append", "backfill", "record"}

func (s slot) String() string { return slotNames[s] }

func (t *Topic) transactionalID(s slot) string { return "reel-series:" + t.name + ":" + s.String() }

func (t *Topic) mainLog() kafkaconn.Partition { return kafkaconn.Partition{Topic: t.name} }
func (t *Topic) headLog() kafkaconn.Partition { return kafkaconn.Partition{Topic: t.name + "-head"} }
func (t *Topic) slotLog(s slot) kafkaconn.Partition {
	return kafkaconn.Partition{Topic: t.name + "-state", Number: int32(s)}
}

// An appendState is committed with every ordered write.
type appendState struct {
	Version int `json:"reel_series"`
	// TopicID keeps the state from applying to a later topic of the same name.
	TopicID string `json:"topic_id"`
	// OrderedUntil vouches for the topic's order while no record lies at or past this offset.
	OrderedUntil int64 `json:"ordered_until"`
	// Complete is the latest time at which a backfill has read its input to the end.
	Complete time.Time `json:"complete,omitzero"`
}

// A roleState names a role's owner, who commits it again at every beat.
type roleState struct {
	Version int       `json:"reel_series"`
	Run     string    `json:"run"`
	Process string    `json:"process"`
	Phase   phase     `json:"phase"`
	Seen    time.Time `json:"seen"`
}

type phase string

const (
	writing  phase = "writing"  // appends to the topic
	waiting  phase = "waiting"  // a recorder whose feed the topic has not reached
	splicing phase = "splicing" // a splice, in the recorder's role
	ended    phase = "ended"
)

func (t *Topic) stateRecord(s slot, state any) kgo.Record {
	value, _ := json.Marshal(state) // its times are checked, and nothing else can fail
	log := t.slotLog(s)
	return kgo.Record{Topic: log.Topic, Partition: log.Number, Key: []byte(s.String()), Value: value}
}

func parseState(r *kgo.Record, state any) error {
	var head struct {
		Version int `json:"reel_series"`
	}
	_ = json.Unmarshal(r.Value, &head) // what is not JSON has no version
	if head.Version > formatVersion {
		return reel.Permanentf("topic %s is in format %d, and this reel knows format %d: upgrade reel", r.Topic, head.Version, formatVersion)
	}
	if head.Version != formatVersion || !slices.Contains(slotNames[:], string(r.Key)) || json.Unmarshal(r.Value, state) != nil {
		return foreignError(r.Topic)
	}
	return nil
}

// A foreignError names a topic that has a name which the series needs, and
// belongs to someone else.
type foreignError string

func (e foreignError) Error() string {
	return fmt.Sprintf("the series needs topic %s for itself, but reel did not write what it holds: give the series another name", string(e))
}

func show(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
