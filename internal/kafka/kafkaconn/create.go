package kafkaconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
)

// A Layout is how to create a topic.
type Layout struct {
	// Partitions is the broker's default if it is zero.
	Partitions int
	// Replicas, if it is zero, is three or the broker's default, whichever is more,
	// and no more than the cluster has brokers.
	Replicas int
	// Beside names the topic whose data this one keeps track of. The new topic is
	// at least as durable. For one that exists, see [Client.Reinforce].
	Beside string
	// Config holds settings other than min.insync.replicas, which follows the replicas.
	Config map[string]string
}

// brokerDecides stands for a number of partitions or replicas.
const brokerDecides = -1

// errNotShown is how a new topic looks until the brokers have heard of it.
var errNotShown = fmt.Errorf("it was created, but the brokers do not list it yet: %w", kerr.UnknownTopicOrPartition)

// EnsureTopic creates the topic unless it exists, and returns it.
func (c *Client) EnsureTopic(ctx context.Context, name string, layout Layout) (Topic, error) {
	topics, err := c.EnsureTopics(ctx, []string{name}, layout)
	return topics[name], err
}

// EnsureTopics is [Client.EnsureTopic] for many topics, in about as many requests as for one.
func (c *Client) EnsureTopics(ctx context.Context, names []string, layout Layout) (Topics, error) {
	topics, err := c.Topics(ctx, names...)
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, exists := topics[name]; return exists })
	if len(missing) == 0 || err != nil {
		return topics, err
	}
	var least durability
	if layout.Beside != "" {
		if _, least, err = c.durabilityOf(ctx, layout.Beside); err != nil {
			return nil, err
		}
	}
	// A slow broker carries out a request after its sender has given up on it, so
	// only the list of topics tells what has happened.
	created := false
	err = c.askWithin(ctx, 3*c.roster.patience, "get the new "+Named(missing)+" ready", func(ctx context.Context) (err error) {
		if !created {
			if err := c.create(ctx, missing, layout, least); err != nil {
				return c.explainCreation(ctx, missing, err)
			}
			created = true
		}
		if topics, err = c.lookUp(ctx, names...); err == nil && slices.ContainsFunc(names, func(name string) bool { return topics[name].Size() == 0 }) {
			return errNotShown
		}
		return err
	})
	if err != nil {
		c.controller.forget()
	}
	return topics, err
}

// EnsureCommitsTopic creates a topic for markers and definitions if it is missing,
// as durable as the topic beside, if that is given.
func (c *Client) EnsureCommitsTopic(ctx context.Context, name, beside string) (Topic, error) {
	// Only closed segments are compacted, and each step's control record stays
	// for delete.retention.ms more: these keep the topic at a few megabytes.
	topic, err := c.EnsureTopic(ctx, name, Layout{Partitions: 1, Beside: beside, Config: map[string]string{
		"cleanup.policy":            "compact",
		"segment.bytes":             "4194304",
		"min.cleanable.dirty.ratio": "0.1",
		"delete.retention.ms":       "600000",
	}})
	switch {
	case IsAny(err, kerr.InvalidTopicException):
		err = fmt.Errorf("%w; set commits_topic to a name that the cluster allows", err)
	case IsAny(err, kerr.PolicyViolation, kerr.InvalidConfig):
		err = fmt.Errorf("%w; create it yourself, with one partition and cleanup.policy=compact, or name another with commits_topic", err)
	}
	return topic, err
}

// A Prospect is what would come of creating a topic.
type Prospect struct {
	// Config is the one that the topic would get, as far as the cluster tells.
	Config Config
	// BadName is set if the cluster refuses the name, as one that collides with another.
	BadName error
}

// Prospects tells what [Client.EnsureTopics] would make of missing topics. It creates nothing.
func (c *Client) Prospects(ctx context.Context, names []string, layout Layout) (map[string]Prospect, error) {
	prospects := map[string]Prospect{}
	err := c.Ask(ctx, "create "+Named(names), func(ctx context.Context) error {
		trials, err := c.createTopics(ctx, names, topicRequest(brokerDecides, brokerDecides, nil), true)
		for _, trial := range trials {
			p := Prospect{Config: configOf(trial)}
			maps.Copy(p.Config, layout.Config)
			if errors.Is(trial.refusal, kerr.TopicAuthorizationFailed) {
				return trial.refusal
			} else if errors.Is(trial.refusal, kerr.InvalidTopicException) {
				p.BadName = trial.refusal
			}
			prospects[trial.Topic] = p
		}
		return err
	})
	return prospects, err
}

// explainCreation says "cannot create" only of a topic that the cluster has refused.
func (c *Client) explainCreation(ctx context.Context, names []string, err error) error {
	if refusal := c.Explain(ctx, "create "+Named(names), err); reel.IsPermanent(refusal) {
		return refusal
	}
	return err
}

// create asks for the most replicas first. The list of brokers would leave out
// one that is down for the moment, whereas the controller gives it a replica.
func (c *Client) create(ctx context.Context, names []string, layout Layout, least durability) error {
	partitions, config := cmp.Or(layout.Partitions, brokerDecides), Config{}
	maps.Copy(config, layout.Config)
	try := func(replicas int) error {
		answers, err := c.createTopics(ctx, names, topicRequest(partitions, replicas, config), false)
		for _, answer := range answers {
			if message := answer.ErrorMessage; message != nil && strings.Contains(*message, textFenced) {
				return withMessage(kerr.BrokerNotAvailable, *message)
			} else if answer.refusal != nil && !errors.Is(answer.refusal, kerr.TopicAlreadyExists) {
				return answer.refusal
			}
		}
		return err
	}
	// A trial shows the cluster's defaults, which are never lowered. If it is
	// refused there are none to keep.
	trials, err := c.createTopics(ctx, names, topicRequest(partitions, brokerDecides, config), true)
	if err != nil {
		return err
	}
	trial := trials[max(0, slices.IndexFunc(trials, func(t creation) bool { return t.refusal == nil }))]
	usualInSync := int(configOf(trial).Int(minInSync, 0))
	replicas := layout.Replicas
	if replicas == 0 {
		replicas = max(sound.replicas, least.replicas, int(trial.ReplicationFactor))
	}
	for ; ; replicas-- {
		majority := (replicas + 1) / 2 // but one of two, so that either may be lost
		config[minInSync] = strconv.Itoa(min(replicas, max(majority, least.inSync, usualInSync)))
		if err = try(replicas); !errors.Is(err, kerr.InvalidReplicationFactor) || replicas == 1 || layout.Replicas != 0 {
			break
		}
	}
	if !IsAny(err, kerr.PolicyViolation, kerr.InvalidConfig) {
		return err
	}
	// A managed service may keep these choices to itself.
	delete(config, minInSync)
	if err = try(replicas); layout.Replicas == 0 && errors.Is(err, kerr.PolicyViolation) {
		return try(brokerDecides)
	}
	return err
}

func topicRequest(partitions, replicas int, config Config) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{NumPartitions: int32(partitions), ReplicationFactor: int16(replicas)}
	for key, value := range config {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return topic
}

func configOf(created creation) Config {
	config := Config{}
	for _, setting := range created.Configs {
		if setting.Value != nil {
			config[setting.Name] = *setting.Value
		}
	}
	return config
}

// withMessage adds the broker's own words to its error code.
func withMessage(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, message)
}
