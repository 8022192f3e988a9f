package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// SourceOptions say what a [Source] reads.
type SourceOptions struct {
	// Topics are read together with the URL's topic, if it has one.
	Topics []string
	// Group, if set, is the consumer group to which positions are committed for
	// lag dashboards. Nothing is read from there, and offsets that another
	// application has committed are left as they are. See [GroupPrefix].
	Group string
	// Shared splits the partitions among the workers that name the same Group.
	// They must run the same pipeline on the same ledger.
	Shared bool
	// Start is where a new pipeline begins: by default, at the earliest record.
	Start Start
	// Columns give fields their types, in the place of those that the records name.
	// A record with a value that does not fit is a reject.
	Columns reel.Columns
	// SkipTruncates passes over truncates. Otherwise each partition is held at one
	// until all have reached it, and reading stops where that cannot be done.
	SkipTruncates bool
}

// A Start is the place in a topic at which a new pipeline begins.
type Start struct {
	setting string
	latest  bool
	time    time.Time
}

// StartEarliest begins with the oldest records that the topics hold.
func StartEarliest() Start { return Start{setting: "start: earliest"} }

// StartLatest begins with the records that are yet to be committed.
func StartLatest() Start { return Start{setting: "start: latest", latest: true} }

// StartAt begins each partition with its first record stamped t or later.
func StartAt(t time.Time) Start {
	return Start{setting: "start: " + t.UTC().Format(time.RFC3339Nano), time: t}
}

// A Source reads the committed records of some topics. It is a [reel.Source],
// [reel.Measurer], [reel.Seeker], [reel.Acknowledger] and [reel.Sharer].
type Source struct {
	client *kafkaconn.Client
	names  []string // sorted
	start  Start
	group  *groupCommitter
	member *member // nil unless the source is shared
	// skipsTruncates is [SourceOptions.SkipTruncates].
	skipsTruncates bool

	described atomic.Pointer[kafkaconn.Topics] // what positions refer to: the topics of the last Describe
	// redescribed is set by Describe, until a Read has checked its witnesses.
	redescribed atomic.Bool
	// measured is set once Measure has found the records of some witnesses.
	measured atomic.Bool

	// Only Read uses these.
	reader        *kafkaconn.Reader
	catalog       *catalog
	checked       time.Time // when it last looked for new partitions
	lastEmptyStep time.Time
	vouched       map[string]string // by partition, the witness that needs no check
	compacted     *bool             // whether any topic is, once that has been asked
}

// NewSource checks the options and returns a source. It does not connect.
func NewSource(c Connection, o SourceOptions) (*Source, error) {
	for _, name := range o.Topics {
		if err := kafkaconn.CheckTopicName(name); err != nil {
			return nil, err
		}
	}
	if o.Shared && o.Group == "" {
		return nil, errors.New("a shared Kafka source needs a group, through which its workers find each other")
	}
	client, err := kafkaconn.Open(kafkaconn.Options(c))
	if err != nil {
		return nil, err
	}
	names := slices.Clone(o.Topics)
	if client.Topic != "" {
		names = append(names, client.Topic)
	}
	if len(names) == 0 {
		client.Close()
		return nil, errors.New("the Kafka source has no topic: write the URL as kafka://host:port/topic, or set topics")
	}
	slices.Sort(names)
	s := &Source{client: client, names: slices.Compact(names), start: o.Start, reader: client.NewReader(), vouched: map[string]string{}}
	s.catalog, s.skipsTruncates = newCatalog(client, s.reader.Rounds, o.Columns), o.SkipTruncates
	if o.Shared {
		s.member = newMember(client, o.Group, s.names)
	}
	s.group = startGroupCommitter(client, o.Group, s.member)
	return s, nil
}

// Close commits the last acknowledged positions to the group, leaves it, and
// disconnects.
func (s *Source) Close() error {
	s.group.close()
	if s.member != nil {
		s.member.leave()
	}
	s.client.Close()
	return nil
}

// Describe implements [reel.Source]. The identity holds each topic's ID, so a
// recreated topic is a changed source.
func (s *Source) Describe(ctx context.Context) (reel.SourceInfo, error) {
	topics, err := s.lookUp(ctx)
	if err != nil {
		return reel.SourceInfo{}, err
	}
	var start kafkaconn.Offsets
	switch {
	case s.start.latest:
		start, err = s.client.StableEnds(ctx, topics.Partitions())
	case s.start.time.IsZero():
		start, err = s.client.Starts(ctx, topics.Partitions())
	default:
		start, err = s.client.Seek(ctx, topics, s.start.time)
	}
	if err != nil {
		return reel.SourceInfo{}, err
	}
	s.described.Store(&topics)
	s.redescribed.Store(true)
	ids, identities := make([]string, len(s.names)), make([]string, len(s.names))
	for i, name := range s.names {
		ids[i] = topicID(topics[name])
		identities[i] = fmt.Sprintf("%s (ID %s)", name, ids[i])
	}
	return reel.SourceInfo{
		Identity:     "Kafka topic " + strings.Join(identities, ", "),
		Reads:        ids,
		Start:        positions(start),
		StartSetting: s.start.setting,
		Offsets:      true,
		Rereads:      true,
		RangesOnly:   true,
		Shared:       s.member != nil,
		Guarantee:    "every committed record is read, in the order of its partition",
	}, nil
}

// topicID spells a topic's ID as Kafka's own tools do.
func topicID(t kafkaconn.Topic) string { return base64.RawURLEncoding.EncodeToString(t.ID[:]) }

// lookUp asks afresh about the topics, all of which must exist.
func (s *Source) lookUp(ctx context.Context) (kafkaconn.Topics, error) {
	topics, missing, err := awaitTopics(ctx, s.client, s.names, true)
	switch {
	case missing == "":
		return topics, err
	case s.known() != nil:
		return nil, recreated(missing)
	}
	return nil, reel.Permanentf("the Kafka topic %s does not exist: check its name, or create it first", missing)
}

// awaitTopics returns the topics, or the name of one that is missing. If it is
// patient, it gives a new topic about a second to reach every broker.
func awaitTopics(ctx context.Context, client *kafkaconn.Client, names []string, patient bool) (_ kafkaconn.Topics, missing string, _ error) {
	const maxTries = 9
	for try := range kafkaconn.Backoff.Tries(ctx) {
		topics, err := client.Topics(ctx, names...)
		i := slices.IndexFunc(names, func(name string) bool { return topics[name].Size() == 0 })
		if err != nil || i < 0 {
			return topics, "", err
		} else if try >= maxTries || !patient {
			return nil, names[i], nil
		}
	}
	return nil, "", ctx.Err()
}

func (s *Source) known() kafkaconn.Topics {
	if topics := s.described.Load(); topics != nil {
		return *topics
	}
	return nil
}

// current is lookUp for callers that hold positions: the topics must still be
// the ones that were described.
func (s *Source) current(ctx context.Context) (kafkaconn.Topics, error) {
	topics, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	s.described.CompareAndSwap(nil, &topics)
	for name, topic := range topics {
		if topic.ID != s.known()[name].ID {
			return nil, recreated(name)
		}
	}
	return topics, nil
}

// Bounds implements [reel.Source]. It waits for open transactions that stand
// before committed records.
func (s *Source) Bounds(ctx context.Context) ([]reel.Range, error) {
	topics, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	partitions := topics.Partitions()
	starts, err := s.client.Starts(ctx, partitions)
	if err != nil {
		return nil, err
	}
	ends, err := s.client.SafeEnds(ctx, partitions)
	if err != nil {
		return nil, err
	}
	ranges := make([]reel.Range, len(partitions))
	for i, p := range partitions {
		ranges[i] = reel.Range{Partition: p.String(), From: reel.IntPosition(starts[p]), Until: reel.IntPosition(ends[p])}
	}
	slices.SortFunc(ranges, func(a, b reel.Range) int { return strings.Compare(a.Partition, b.Partition) })
	return ranges, nil
}

// Measure implements [reel.Measurer]. It counts offsets, gaps included.
func (s *Source) Measure(ctx context.Context, ranges []reel.Range) ([]reel.Range, error) {
	// Lag is measured every few seconds, which is too often to fetch from every
	// partition. An empty range asks nothing else, so it gets the whole answer.
	witnessed := slices.DeleteFunc(slices.Clone(ranges), func(r reel.Range) bool { return r.Witness == "" })
	records := !s.measured.Load() || slices.ContainsFunc(witnessed, func(r reel.Range) bool { return r.From == r.Until })
	if err := s.verify(ctx, witnessed, records); err != nil {
		return nil, err
	} else if len(witnessed) > 0 {
		s.measured.Store(true)
	}
	spans, err := s.spans(ctx, ranges)
	if err != nil {
		return nil, err
	}
	ends, err := s.heldEnds(ctx, spans)
	if err != nil {
		return nil, err
	}
	measured := slices.Clone(ranges)
	for i, span := range spans {
		end := ends[span.Partition]
		if span.Until == kafkaconn.Follow {
			measured[i].Until = reel.IntPosition(end)
		}
		measured[i].Count = max(0, min(span.Until, end)-span.From)
	}
	return measured, nil
}

// SeekTime implements [reel.Seeker].
func (s *Source) SeekTime(ctx context.Context, t time.Time) (map[string]reel.Position, error) {
	topics, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	offsets, err := s.client.Seek(ctx, topics, t)
	return positions(offsets), err
}

// Acknowledge implements [reel.Acknowledger].
func (s *Source) Acknowledge(positions map[string]reel.Position) { s.group.offer(positions) }

// Assignment implements [reel.Sharer]. The first call joins the group.
func (s *Source) Assignment(ctx context.Context, pipelineID string, after int64) (number int64, partitions []string, err error) {
	if s.member == nil {
		return 0, nil, reel.Permanent(errors.New("the Kafka source is not set to be shared"))
	}
	return s.member.assignment(ctx, pipelineID, after)
}

func positions(offsets kafkaconn.Offsets) map[string]reel.Position {
	named := make(map[string]reel.Position, len(offsets))
	for p, offset := range offsets {
		named[p.String()] = reel.IntPosition(offset)
	}
	return named
}
