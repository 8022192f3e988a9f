package series

import (
	"context"
	"fmt"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// Status is what a series holds and who writes it.
type Status struct {
	// First and Last are the times at the two ends of the log; zero if it is empty.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Ordered says that only backfills and recorders have written the topic.
	Ordered bool `json:"ordered"`
	// Writers are the latest backfill and recorder, unless they ended by themselves.
	Writers []WriterStatus `json:"writers"`
	// Spans are the time line, in order. Parked spans may overlap others.
	Spans []Span `json:"spans"`
}

// WriterStatus is what a writer last said of itself.
type WriterStatus struct {
	// Role is "backfill" or "record".
	Role string `json:"role"`
	// State is "writing", "waiting" (for history, or for its first record),
	// "splicing", or "lost" once it has been silent for ten seconds.
	State string `json:"state"`
	// Process is its host and process ID.
	Process string    `json:"process"`
	Seen    time.Time `json:"seen"`
}

// A Span is a stretch of a series' time line, both ends included.
type Span struct {
	Kind SpanKind `json:"kind"`
	// From is zero for the history that an empty topic lacks.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to"`
	// Records counts the records of a parked span.
	Records int64 `json:"records,omitzero"`
	// Why says what a parked or missing span waits for.
	Why string `json:"why,omitzero"`
}

// A SpanKind says where the records of a [Span] are.
type SpanKind string

// The kinds of span.
const (
	Covered SpanKind = "covered" // in the topic
	Parked  SpanKind = "parked"  // recorded, and not yet joined
	Missing SpanKind = "missing" // between those two
)

// LastTime returns the time of the topic's last record, the latest of them if it
// has several partitions. It is zero if the topic is empty or does not exist.
// Parked records do not count.
func (t *Topic) LastTime(ctx context.Context) (last time.Time, err error) {
	err = t.look(ctx, func(s survey) error {
		_, last, err = s.extent(ctx)
		return err
	})
	return last, err
}

func (s survey) extent(ctx context.Context) (first, last time.Time, err error) {
	for _, p := range (kafkaconn.Topics{s.name: s.topics[s.name]}).Partitions() {
		from, err := s.firstTime(ctx, s.whole(p))
		if err != nil {
			return first, last, err
		}
		if first.IsZero() || !from.IsZero() && from.Before(first) {
			first = from
		}
		to, err := s.lastTime(ctx, s.whole(p))
		if err != nil {
			return first, last, err
		}
		last = later(last, to)
	}
	return first, last, nil
}

// Status looks at the series, and changes nothing.
func (t *Topic) Status(ctx context.Context) (status Status, err error) {
	err = t.look(ctx, func(s survey) error {
		status, err = s.status(ctx)
		return err
	})
	if err == nil {
		status.Ordered, err = t.ordered(ctx)
	}
	return status, err
}

func (s survey) status(ctx context.Context) (status Status, err error) {
	if s.topics[s.name].Size() == 0 {
		return status, reel.Permanentf("topic %s does not exist: check its name, or create it by writing to it", s.name)
	}
	status.Writers, status.Spans = []WriterStatus{}, []Span{}
	if status.First, status.Last, err = s.extent(ctx); err != nil {
		return status, err
	}
	if !status.Last.IsZero() {
		status.Spans = append(status.Spans, Span{Kind: Covered, From: status.First, To: status.Last})
	}
	recording := false
	for _, of := range []slot{backfillSlot, recordSlot} {
		role, offset, err := s.roleState(ctx, of)
		if err != nil {
			return status, err
		}
		if offset < 0 || role.Phase == ended {
			continue
		}
		writer := WriterStatus{Role: of.String(), State: "lost", Process: role.Process, Seen: role.Seen}
		if s.running(role) {
			writer.State, recording = string(role.Phase), of == recordSlot
		}
		status.Writers = append(status.Writers, writer)
	}
	segments, err := s.segments(ctx)
	if err != nil || len(segments) == 0 {
		return status, err
	}
	r, err := s.reach(ctx, reach{})
	status.Spans = append(status.Spans, r.spans(segments, recording)...)
	return status, err
}

// spans lays out the parked segments and the holes before them.
func (r reach) spans(segments []segment, recording bool) (spans []Span) {
	why := "history has reached it: `reel series splice` joins it"
	if recording {
		why = "history has reached it: the recorder joins it"
	}
	for _, g := range byFirstTime(segments) {
		if !r.reaches(g.first) {
			spans = append(spans, *r.gap(g.first))
			why = fmt.Sprintf("it waits for history to reach %s", show(g.first))
		}
		spans = append(spans, Span{Kind: Parked, From: g.first, To: g.last, Records: g.count, Why: why})
		r.last = later(r.last, g.last)
	}
	return spans
}
