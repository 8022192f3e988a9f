package kafkaconn

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A controller is the broker through which a client creates topics.
//
// A broker forwards such requests to the active controller that it last used. If
// that one hangs, the broker waits out its request.timeout.ms before it looks for
// the next. Each broker does so by itself, and the cluster names one at random
// each time that it is asked. Keeping to one means waiting only once.
type controller struct{ broker atomic.Pointer[int32] }

func (c *controller) forget() { c.broker.Store(nil) }

// A creation is the cluster's answer about one new topic.
type creation struct {
	kmsg.CreateTopicsResponseTopic
	refusal error
}

// createTopics asks for topics that are all like the model, or as a trial only
// validates them. It takes as few requests as the controller allows.
func (c *Client) createTopics(ctx context.Context, names []string, model kmsg.CreateTopicsRequestTopic, trial bool) (answers []creation, _ error) {
	// A controller takes 10,000 changes at once: each partition and each setting is one.
	const changes, guessedPartitions, settings = 10_000, 90, 10
	partitions := int(model.NumPartitions)
	if partitions == brokerDecides {
		partitions = guessedPartitions
	}
	for part := range slices.Chunk(names, max(1, changes/(partitions+settings))) {
		request := kmsg.NewPtrCreateTopicsRequest()
		// Asking again sooner would prolong the wait: a broker looks at its clock only 30 s after its last request.
		request.TimeoutMillis, request.ValidateOnly = 30_000, trial
		for _, model.Topic = range part {
			request.Topics = append(request.Topics, model)
		}
		topics, err := c.askController(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range topics {
			refusal := kerr.ErrorForCode(topic.ErrorCode)
			if errors.Is(refusal, kerr.NotController) { // with ZooKeeper, nothing is forwarded
				c.controller.forget()
				return nil, refusal
			}
			if topic.ErrorMessage != nil {
				refusal = withMessage(refusal, *topic.ErrorMessage)
			}
			answers = append(answers, creation{topic, refusal})
		}
	}
	return answers, nil
}

func (c *Client) askController(ctx context.Context, request *kmsg.CreateTopicsRequest) ([]kmsg.CreateTopicsResponseTopic, error) {
	broker, err := c.controllerBroker(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := broker.RetriableRequest(ctx, request)
	if err != nil {
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" || says(err, textUnlisted) {
			c.controller.forget()
		}
		return nil, err
	}
	topics := answer.(*kmsg.CreateTopicsResponse).Topics
	if len(topics) != len(request.Topics) {
		return nil, errors.New("the broker's answer leaves a topic out")
	}
	return topics, nil
}

func (c *Client) controllerBroker(ctx context.Context) (*kgo.Broker, error) {
	id := c.controller.broker.Load()
	if id == nil {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{} // nil means all
		answer, err := request.RequestWith(ctx, c)
		if err != nil {
			return nil, err
		}
		if id = &answer.ControllerID; *id < 0 {
			return nil, kerr.NotController
		}
		c.controller.broker.Store(id)
	}
	return c.Broker(int(*id)), nil
}
