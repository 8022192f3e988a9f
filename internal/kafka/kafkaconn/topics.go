package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Partition is one partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

// String returns "topic/N".
func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// ParsePartition is the inverse of String.
func ParsePartition(name string) (Partition, bool) {
	topic, number, _ := strings.Cut(name, "/")
	n, err := strconv.ParseInt(number, 10, 32)
	return Partition{topic, int32(n)}, err == nil && n >= 0
}

// A Topic is what the cluster said about a topic at one moment.
type Topic struct {
	// ID is all zeros on brokers that have no topic IDs.
	ID         kadm.TopicID
	partitions map[int32]placement
}

// A placement is the brokers of a partition.
type placement struct {
	leader, epoch    int32
	replicas, inSync []int32
}

// Size returns the number of partitions.
func (t Topic) Size() int { return len(t.partitions) }

// Replicas returns how many copies the topic's first partition has.
func (t Topic) Replicas() int { return len(t.partitions[0].replicas) }

// Named speaks of some topics in a message.
func Named(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("topic %s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return "topic " + strings.Join(names, ", ")
}

// Topics holds topics by name.
type Topics map[string]Topic

// Partitions lists every partition of the topics.
func (ts Topics) Partitions() []Partition {
	var all []Partition
	for name, t := range ts {
		for n := range int32(t.Size()) {
			all = append(all, Partition{name, n})
		}
	}
	return all
}

// Topics asks afresh about the named topics, and leaves out those that do not
// exist. It never makes a broker create one.
func (c *Client) Topics(ctx context.Context, names ...string) (topics Topics, err error) {
	// The brokers hear of a new topic one by one, so one that lacks a topic which
	// another has shown is not believed at once.
	const doubt = time.Second
	if len(names) == 0 { // which would ask about all
		return Topics{}, nil
	}
	vanished := func(name string) bool {
		_, seen := c.seen.Load(name)
		return seen && topics[name].Size() == 0
	}
	began := time.Now()
	err = c.Ask(ctx, "look up "+Named(names), func(ctx context.Context) (err error) {
		topics, err = c.lookUp(ctx, names...)
		if err == nil && c.roster.size() > 1 && slices.ContainsFunc(names, vanished) && time.Since(began) < doubt {
			return kerr.UnknownTopicOrPartition
		}
		return err
	})
	for _, name := range names {
		if err == nil && vanished(name) {
			c.seen.Delete(name)
		}
	}
	return topics, err
}

// lookUp asks one broker, once.
func (c *Client) lookUp(ctx context.Context, names ...string) (Topics, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	c.roster.learn(response)
	topics := Topics{}
	for _, t := range response.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); errors.Is(err, kerr.UnknownTopicOrPartition) {
			continue
		} else if err != nil {
			return nil, err
		}
		topic := Topic{ID: t.TopicID, partitions: map[int32]placement{}}
		for _, p := range t.Partitions {
			topic.partitions[p.Partition] = placement{p.Leader, p.LeaderEpoch, p.Replicas, p.ISR}
		}
		topics[*t.Topic] = topic
		c.seen.Store(*t.Topic, nil)
	}
	return topics, nil
}

// Config is a topic's configuration, defaults included.
type Config map[string]string

// Int returns a numeric setting, or fallback if the broker did not give it.
func (c Config) Int(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(c[key], 10, 64); err == nil {
		return n
	}
	return fallback
}

// Compacted reports whether the topic keeps only the last record of each key.
func (c Config) Compacted() bool { return strings.Contains(c["cleanup.policy"], "compact") }

// Deletes reports whether retention applies to the topic.
func (c Config) Deletes() bool { return strings.Contains(c["cleanup.policy"], "delete") }

// Config returns a topic's configuration, which is empty if the user may not see it.
func (c *Client) Config(ctx context.Context, topic string) (Config, error) {
	configs, err := c.Configs(ctx, topic)
	return configs[topic], err
}

// Configs is [Client.Config] for many topics in one request.
func (c *Client) Configs(ctx context.Context, names ...string) (map[string]Config, error) {
	configs := map[string]Config{}
	if len(names) == 0 {
		return configs, nil
	}
	err := c.Ask(ctx, "read the configuration of "+Named(names), func(ctx context.Context) error {
		request := kmsg.NewPtrDescribeConfigsRequest()
		for _, name := range names {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
		}
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		for _, resource := range response.Resources {
			if err := kerr.ErrorForCode(resource.ErrorCode); err != nil && !IsAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed) {
				return err
			}
			config := Config{}
			for _, setting := range resource.Configs {
				if setting.Value != nil {
					config[setting.Name] = *setting.Value
				}
			}
			configs[resource.ResourceName] = config
		}
		if len(configs) < len(names) {
			return kerr.UnknownTopicOrPartition
		}
		return nil
	})
	return configs, err
}
