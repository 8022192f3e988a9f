package kafkaconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/reel/reel"
)

const minInSync = "min.insync.replicas"

// A durability is how many copies a topic keeps of a record, and how many must
// have it before it is acknowledged. Zero is "not known".
type durability struct{ replicas, inSync int }

// sound survives the loss of a broker. It is what Kafka gives its own log of
// transactions, on which every commit rests anyway.
var sound = durability{replicas: 3, inSync: 2}

// durabilityOf returns a topic, and the durability of its weakest partition.
func (c *Client) durabilityOf(ctx context.Context, name string) (Topic, durability, error) {
	topics, err := c.Topics(ctx, name)
	topic := topics[name]
	if err != nil || topic.Size() == 0 {
		return topic, durability{}, err
	}
	d := durability{replicas: len(topic.partitions[0].replicas)}
	for _, p := range topic.partitions {
		d.replicas = min(d.replicas, len(p.replicas))
	}
	if d.replicas <= 1 {
		return topic, durability{1, 1}, nil
	}
	config, err := c.Config(ctx, name)
	d.inSync = min(d.replicas, int(config.Int(minInSync, 0)))
	return topic, d, err
}

// A Shortfall is what a side topic lacks to be as durable as the data's topic, or
// as Kafka's own log of transactions if that is less.
type Shortfall struct {
	side, data string
	replicas   map[int32][]int32 // for each partition that has too few
	inSync     int               // zero if the setting is high enough
}

// Shortfall compares two topics. It returns nil if side lacks nothing, or either is missing.
func (c *Client) Shortfall(ctx context.Context, side, data string) (*Shortfall, error) {
	dataTopic, want, err := c.durabilityOf(ctx, data)
	if err != nil || want.replicas <= 1 {
		return nil, err
	}
	want = durability{min(want.replicas, sound.replicas), min(want.inSync, sound.inSync)}
	topics, err := c.Topics(ctx, side)
	if err != nil || topics[side].Size() == 0 {
		return nil, err
	}
	config, err := c.Config(ctx, side)
	if err != nil {
		return nil, err
	}
	s := &Shortfall{side: side, data: data, replicas: map[int32][]int32{}}
	if int(config.Int(minInSync, int64(want.inSync))) < want.inSync {
		s.inSync = want.inSync
	}
	// The data's brokers are known to exist, and those in sync to be up.
	model := dataTopic.partitions[0]
	for n, p := range topics[side].partitions {
		replicas := slices.Clone(p.replicas)
		for _, broker := range slices.Concat(model.inSync, model.replicas) {
			if len(replicas) < want.replicas && !slices.Contains(replicas, broker) {
				replicas = append(replicas, broker)
				s.replicas[n] = replicas
			}
		}
	}
	if s.inSync == 0 && len(s.replicas) == 0 {
		return nil, nil
	}
	return s, nil
}

// String says what [Client.Reinforce] does about it.
func (s *Shortfall) String() string {
	return fmt.Sprintf("replicate topic %s like the topic %s beside it", s.side, s.data)
}

// Reinforce makes up a side topic's [Shortfall]. Otherwise the data could outlive
// the record of what was written, and be written again.
func (c *Client) Reinforce(ctx context.Context, side, data string) error {
	s, err := c.Shortfall(ctx, side, data)
	if s == nil {
		return err
	}
	if len(s.replicas) > 0 {
		err = c.Ask(ctx, s.String(), func(ctx context.Context) error { return c.addReplicas(ctx, s) })
	}
	// Until the new replicas have caught up, the setting holds back every write.
	if err == nil && s.inSync > 0 {
		err = c.Ask(ctx, s.String(), func(ctx context.Context) error { return c.raiseInSync(ctx, s) })
	}
	if reel.IsPermanent(err) {
		return fmt.Errorf("%w; as it is, the loss of one broker could lose track of what was written, so have an administrator %s", err, s.commands())
	}
	return err
}

func (c *Client) addReplicas(ctx context.Context, s *Shortfall) error {
	answers, err := kadm.NewClient(c.Client).AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{s.side: s.replicas})
	for _, answer := range answers[s.side] {
		if answer.Err != nil {
			return withMessage(answer.Err, answer.ErrMessage)
		}
	}
	return err
}

func (c *Client) raiseInSync(ctx context.Context, s *Shortfall) error {
	topics, err := c.lookUp(ctx, s.side)
	if err != nil {
		return err
	}
	for _, p := range topics[s.side].partitions {
		if len(p.inSync) < s.inSync {
			return fmt.Errorf("its new replicas are still catching up: %w", kerr.NotEnoughReplicas)
		}
	}
	answers, err := kadm.NewClient(c.Client).AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: minInSync, Value: new(strconv.Itoa(s.inSync))}}, s.side)
	if err != nil {
		return err
	}
	answer, err := answers.On(s.side, nil)
	return errors.Join(err, withMessage(answer.Err, answer.ErrMessage))
}

// commands does the same with Kafka's own tools.
func (s *Shortfall) commands() string {
	var steps []string
	if len(s.replicas) > 0 {
		var partitions []map[string]any
		for _, n := range slices.Sorted(maps.Keys(s.replicas)) {
			partitions = append(partitions, map[string]any{"topic": s.side, "partition": n, "replicas": s.replicas[n]})
		}
		plan, _ := json.Marshal(map[string]any{"version": 1, "partitions": partitions}) // numbers and text cannot fail
		steps = append(steps, fmt.Sprintf("save %s as plan.json and run "+
			"`kafka-reassign-partitions --bootstrap-server HOST:PORT --execute --reassignment-json-file plan.json`", plan))
	}
	if s.inSync > 0 {
		steps = append(steps, fmt.Sprintf("run `kafka-configs --bootstrap-server HOST:PORT --alter --topic %s --add-config %s=%d`", s.side, minInSync, s.inSync))
	}
	return strings.Join(steps, ", then ")
}
