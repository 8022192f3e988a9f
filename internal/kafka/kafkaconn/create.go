package kafkaconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	topics, err := c.Topics(ctx, name)
	if topic, exists := topics[name]; exists || err != nil {
		return topic, err
	}
	var least durability
	if layout.Beside != "" {
		if _, least, err = c.durabilityOf(ctx, layout.Beside); err != nil {
			return Topic{}, err
		}
	}
	// A slow broker carries out a request after its sender has given up on it, so
	// only the list of topics tells what has happened.
	created := false
	err = c.askWithin(ctx, 3*c.roster.patience, "get the new topic "+name+" ready", func(ctx context.Context) (err error) {
		if !created {
			if err := c.create(ctx, name, layout, least); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
				return c.explainCreation(ctx, name, err)
			}
			created = true
		}
		if topics, err = c.lookUp(ctx, name); err == nil && topics[name].Size() == 0 {
			return errNotShown
		}
		return err
	})
	if err != nil {
		c.controller.forget()
	}
	return topics[name], err
}

// ExpectedConfig returns a topic's configuration, or if it is missing the one that
// [Client.EnsureTopic] would give it, as far as the cluster tells. It creates nothing.
func (c *Client) ExpectedConfig(ctx context.Context, name string, layout Layout) (Config, error) {
	if topics, err := c.Topics(ctx, name); err != nil {
		return nil, err
	} else if topics[name].Size() > 0 {
		return c.Config(ctx, name)
	}
	config := Config{}
	err := c.Ask(ctx, "create topic "+name, func(ctx context.Context) error {
		trial, refusal, err := c.createTopic(ctx, topicRequest(name, brokerDecides, brokerDecides, nil), true)
		if errors.Is(refusal, kerr.TopicAuthorizationFailed) {
			return refusal
		}
		config = configOf(trial)
		return err
	})
	maps.Copy(config, layout.Config)
	return config, err
}

// explainCreation says "cannot create" only of a topic that the cluster has refused.
func (c *Client) explainCreation(ctx context.Context, name string, err error) error {
	if refusal := c.Explain(ctx, "create topic "+name, err); reel.IsPermanent(refusal) {
		return refusal
	}
	return err
}

// create asks for the most replicas first. The list of brokers would leave out
// one that is down for the moment, whereas the controller gives it a replica.
func (c *Client) create(ctx context.Context, name string, layout Layout, least durability) error {
	partitions, config := cmp.Or(layout.Partitions, brokerDecides), Config{}
	maps.Copy(config, layout.Config)
	try := func(replicas int) error {
		created, refusal, err := c.createTopic(ctx, topicRequest(name, partitions, replicas, config), false)
		if message := created.ErrorMessage; message != nil && strings.Contains(*message, textFenced) {
			return withMessage(kerr.BrokerNotAvailable, *message)
		}
		return cmp.Or(err, refusal)
	}
	// A trial shows the cluster's defaults, which are never lowered. If it is
	// refused there are none to keep.
	trial, _, err := c.createTopic(ctx, topicRequest(name, partitions, brokerDecides, config), true)
	if err != nil {
		return err
	}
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

func topicRequest(name string, partitions, replicas int, config Config) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: int16(replicas)}
	for key, value := range config {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return topic
}

func configOf(created kmsg.CreateTopicsResponseTopic) Config {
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
