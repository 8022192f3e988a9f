package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

const (
	// partitionCheck is how often a source that follows looks for new partitions.
	partitionCheck = 2 * time.Second
	// emptyStepPause separates steps that only cross gaps. Such steps are needed,
	// or lag would never reach 0 and retention could pass the saved position.
	emptyStepPause = time.Minute
)

// Read implements [reel.Source].
func (s *Source) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	// A worker that was assigned nothing wants nothing, and still waits for a new assignment.
	follows := len(want) == 0 || slices.ContainsFunc(want, func(r reel.Range) bool { return r.Until == "" })
	if !follows || s.member == nil {
		return s.read(ctx, want, follows, b)
	}
	assignment := s.member.takenAssignment()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(assignment, cancel)()
	got, err := s.read(ctx, want, follows, b)
	if assignment.Err() != nil {
		return nil, fmt.Errorf("%w: the group is rebalancing", reel.ErrPartitionsChanged)
	}
	return got, err
}

func (s *Source) read(ctx context.Context, want []reel.Range, follows bool, b *reel.Batch) ([]reel.Range, error) {
	if s.known() == nil || follows && time.Since(s.checked) > partitionCheck {
		if err := s.checkPartitions(ctx); err != nil {
			return nil, err
		}
	}
	spans, err := s.spans(ctx, want)
	if err != nil {
		return nil, err
	}
	fetches, err := s.fetches(ctx, b.Limits())
	if err != nil {
		return nil, err
	}
	fill, failures := s.outline, s.reader.Failures()
	if fetches {
		fill = s.fetch
	}
	reached, err := fill(ctx, want, spans, b)
	if err != nil && !reel.IsPermanent(err) {
		clear(s.vouched)
		return nil, err
	}
	// A witness tells best what is wrong, so its verdict comes first.
	unbroken := fetches && err == nil && failures == s.reader.Failures()
	if err := cmp.Or(s.verifyRead(ctx, want, unbroken, fetches), err); err != nil {
		return nil, err
	}
	var got []reel.Range
	topics := s.known()
	for i, w := range want {
		if to := reached[i]; to.offset > spans[i].From {
			got = append(got, reel.Range{Partition: w.Partition, From: w.From, Until: reel.IntPosition(to.offset), Count: to.count,
				Witness: witnessAfter(w.Witness, topics[spans[i].Topic], to, b)})
		}
	}
	switch {
	case !follows || len(got) == 0:
	case slices.ContainsFunc(got, func(r reel.Range) bool { return r.Count > 0 }):
		s.lastEmptyStep = time.Time{}
	case time.Since(s.lastEmptyStep) < emptyStepPause:
		return nil, nil
	default:
		s.lastEmptyStep = time.Now()
	}
	for _, r := range got {
		s.vouched[r.Partition] = r.Witness
	}
	return got, nil
}

// A reach is how far a Read has come in one span.
type reach struct {
	offset, count int64
	// epoch is as in a witness.
	epoch int32
	// records is how many the batch held just after it got the span's last, or 0.
	records int
}

func (s *Source) checkPartitions(ctx context.Context) error {
	topics, err := s.current(ctx)
	if err != nil {
		return err
	}
	for name, described := range s.known() {
		if size := topics[name].Size(); size > described.Size() {
			return fmt.Errorf("%w: topic %s now has %d", reel.ErrPartitionsChanged, name, size)
		}
	}
	s.checked = time.Now()
	return nil
}

// spans reads ranges as offsets. An open From is the log's present start.
func (s *Source) spans(ctx context.Context, ranges []reel.Range) ([]kafkaconn.Span, error) {
	spans := make([]kafkaconn.Span, len(ranges))
	var fromStart []kafkaconn.Partition
	for i, r := range ranges {
		p, named := kafkaconn.ParsePartition(r.Partition)
		from, fromOK := offset(r.From, 0)
		until, untilOK := offset(r.Until, kafkaconn.Follow)
		if !named || !fromOK || !untilOK || !slices.Contains(s.names, p.Topic) {
			return nil, reel.Permanentf("[%s, %s) of partition %q is no range of offsets in this Kafka source", r.From, r.Until, r.Partition)
		}
		if r.From == "" {
			fromStart = append(fromStart, p)
		}
		spans[i] = kafkaconn.Span{Partition: p, From: from, Until: until}
	}
	starts, err := s.client.Starts(ctx, fromStart)
	for i := range spans {
		spans[i].From = max(spans[i].From, starts[spans[i].Partition])
	}
	return spans, err
}

func offset(p reel.Position, open int64) (int64, bool) {
	if p == "" {
		return open, true
	}
	n, ok := p.Int()
	return n, ok && n >= 0
}
