package kafka

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/limit"
)

// A topic is one that a sink's records are routed to.
type topic struct {
	name            string
	kafkaconn.Topic           // it has no partitions while it is missing
	sized           time.Time // when its partitions were last counted
	limits          kafkaconn.Limits
	refusal         error // why it cannot be written to, if so
	reinforced      bool  // whether the commits topic has been made as durable

	step      int64 // the router's last step that had a record for it
	firstLane int   // the arranger's, in that step
}

func namesOf(topics []*topic) []string {
	names := make([]string, len(topics))
	for i, t := range topics {
		names[i] = t.name
	}
	return names
}

// folded is the same for names that Kafka cannot keep apart.
func folded(name string) string { return strings.ReplaceAll(name, ".", "_") }

func badTopic(name, fact string) error {
	return fmt.Errorf("its topic would be %s, which %s: set .table in a record transform", name, fact)
}

const isOwn = "is one of reel's or Kafka's own"

// topicFor returns the topic's name for the records of a schema, which may be nil.
func (s *Sink) topicFor(schema *reel.Schema) (string, error) {
	name, err := route.Fill(s.client.Topic, schema, func(string) error { return nil })
	if err != nil || name == s.fixed {
		return name, err
	}
	if err := kafkaconn.CheckTopicName(name); err != nil {
		return "", fmt.Errorf("%w; set .table in a record transform", err)
	}
	if f := folded(name); f == folded(s.commits) || strings.HasPrefix(f, "_reel_") || strings.HasPrefix(f, "__") {
		return "", badTopic(name, isOwn)
	}
	return name, nil
}

// survey finds out about topics that the router does not know. It changes nothing.
func (r *router) survey(ctx context.Context, unknown []*topic) error {
	if len(unknown) == 0 {
		return nil
	}
	client := r.sink.client
	unknown = r.admit(unknown)
	found, err := client.Topics(ctx, namesOf(unknown)...)
	if err != nil {
		return err
	}
	var existing, missing []*topic
	for _, t := range unknown {
		t.Topic, t.sized = found[t.name], time.Now()
		if id := r.roster[t.name]; id != "" && id != anyID && (t.Size() == 0 || id != topicID(t.Topic)) {
			return fmt.Errorf("topic %s has been deleted", t.name) // the next epoch tells what that means
		}
		if t.Size() > 0 {
			existing = append(existing, t)
		} else {
			missing = append(missing, t)
		}
	}
	if err := r.loadLimits(ctx, existing); err != nil {
		return err
	}
	for _, t := range unknown {
		if t.ID != [16]byte{} && slices.Contains(r.reads, topicID(t.Topic)) {
			t.refusal = badTopic(t.name, "the pipeline reads")
		} else if r.roster.has(t.name) {
			continue
		} else if own, err := isReels(ctx, client, t); err != nil {
			return err
		} else if own {
			t.refusal = badTopic(t.name, isOwn)
		}
	}
	return r.foresee(ctx, missing)
}

// admit refuses the topics that are past the limit, and returns the others.
func (r *router) admit(topics []*topic) []*topic {
	count := len(r.roster)
	return slices.DeleteFunc(topics, func(t *topic) bool {
		if !r.roster.has(t.name) {
			if count++; count > limit.Tables {
				t.refusal = route.ErrTooMany
			}
		}
		return t.refusal != nil
	})
}

// foresee gives missing topics the limits or the refusal that creating them would.
// Of two names that collide, the first wins, as it would in an earlier step.
func (r *router) foresee(ctx context.Context, missing []*topic) error {
	first := map[string]string{}
	missing = slices.DeleteFunc(missing, func(t *topic) bool {
		if t.refusal != nil {
			return true
		} else if other, taken := first[folded(t.name)]; taken {
			t.refusal = badTopic(t.name, "collides with topic "+other+", as Kafka takes . and _ for the same")
		} else {
			first[folded(t.name)] = t.name
		}
		return t.refusal != nil
	})
	if len(missing) == 0 {
		return nil
	}
	prospects, err := r.sink.client.Prospects(ctx, namesOf(missing), r.sink.layout)
	for _, t := range missing {
		p := prospects[t.name]
		if t.limits = p.Config.Limits(t.name); p.BadName != nil {
			t.refusal = badTopic(t.name, fmt.Sprintf("the cluster refuses (%v)", p.BadName))
		}
	}
	return err
}

// isReels reports whether a topic is another pipeline's commits topic, or a
// series' state or head. Those have names of their users' choice, so a first record tells.
func isReels(ctx context.Context, client *kafkaconn.Client, t *topic) (own bool, err error) {
	topics := kafkaconn.Topics{t.name: t.Topic}
	if series, isHead := strings.CutSuffix(t.name, "-head"); isHead {
		topics, err = client.Topics(ctx, series+"-state")
	} else if !t.limits.NeedsKey {
		return false, nil
	}
	const mostPartitions = 3 // of a series' state
	partitions := slices.DeleteFunc(topics.Partitions(), func(p kafkaconn.Partition) bool { return p.Number >= mostPartitions })
	for i := 0; i < len(partitions) && err == nil && !own; i++ {
		var span kafkaconn.Span
		if span, err = wholeLog(ctx, client, partitions[i]); err != nil {
			break
		}
		reader := client.NewReader()
		reader.Uncommitted, reader.PartitionBytes = true, 32<<10
		err = reader.Scan(ctx, topics, span, func(r *kgo.Record) bool {
			m, _ := entry{value: r.Value}.marker()
			own = len(r.Headers) == 0 && (m.ID != "" && bytes.HasPrefix(r.Key, []byte(transactionalID(m.Mark))) ||
				bytes.HasPrefix(r.Key, []byte(kafkaheader.DefinitionPrefix)) || bytes.HasPrefix(r.Key, []byte(notePrefix)) ||
				bytes.HasPrefix(r.Value, []byte(`{"reel_series":`)))
			return r.Attrs.IsControl() || r.Value == nil
		})
	}
	if reel.IsPermanent(err) { // a sink need not be allowed to read
		return false, nil
	}
	return own, err
}

// wholeLog returns the span from a partition's start to its high watermark.
func wholeLog(ctx context.Context, client *kafkaconn.Client, p kafkaconn.Partition) (kafkaconn.Span, error) {
	starts, err := client.Starts(ctx, []kafkaconn.Partition{p})
	if err != nil {
		return kafkaconn.Span{}, err
	}
	ends, err := client.Ends(ctx, []kafkaconn.Partition{p})
	return kafkaconn.Span{Partition: p, From: starts[p], Until: ends[p]}, err
}

// create makes those of the topics that are missing, and learns the limits of all.
func (r *router) create(ctx context.Context, topics []*topic) error {
	client, layout := r.sink.client, r.sink.layout
	made, err := client.EnsureTopics(ctx, namesOf(topics), layout)
	if kafkaconn.IsAny(err, kerr.PolicyViolation, kerr.InvalidConfig) {
		// A managed service may cap retention. The limits then refuse what it would delete.
		layout.Config = nil
		made, err = client.EnsureTopics(ctx, namesOf(topics), layout)
	}
	if err != nil {
		return err
	}
	for _, t := range topics {
		t.Topic, t.sized = made[t.name], time.Now()
	}
	return r.loadLimits(ctx, topics)
}

// reinforce makes the commits topic as durable as the step's topics.
func (r *router) reinforce(ctx context.Context) error {
	var model *topic
	for _, t := range r.used {
		if !t.reinforced && (model == nil || t.Replicas() > model.Replicas()) {
			model = t
		}
		t.reinforced = true
	}
	if model == nil {
		return nil
	}
	return r.sink.client.Reinforce(ctx, r.sink.commits, model.name)
}

// mostReplicated returns the name of the topic that has the most replicas, or else the default.
func mostReplicated(topics kafkaconn.Topics, names []string, fallback string) string {
	if len(names) == 0 {
		return fallback
	}
	return slices.MaxFunc(names, func(a, b string) int { return topics[a].Replicas() - topics[b].Replicas() })
}

// checkSizesHold fails if one of the step's topics has gained partitions. Keys may go on
// without those for a while, as with Java's producer, but a truncate must not miss one.
func (r *router) checkSizesHold(ctx context.Context) error {
	due := slices.DeleteFunc(slices.Clone(r.used), func(t *topic) bool { return !r.truncates && time.Since(t.sized) < time.Minute })
	now, err := r.sink.client.Topics(ctx, namesOf(due)...)
	for _, t := range due {
		if t.sized = time.Now(); err == nil && now[t.name].Size() != t.Size() {
			return fmt.Errorf("topic %s now has %d partitions", t.name, now[t.name].Size())
		}
	}
	return err
}
