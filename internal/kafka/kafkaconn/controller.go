package kafkaconn

import (
	"context"
	"errors"
	"net"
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

// createTopic sends one request to create a topic, or as a trial only to validate
// it. The topic's own refusal is the second result.
func (c *Client) createTopic(ctx context.Context, topic kmsg.CreateTopicsRequestTopic, trial bool) (_ kmsg.CreateTopicsResponseTopic, refusal, err error) {
	var none kmsg.CreateTopicsResponseTopic
	broker, err := c.controllerBroker(ctx)
	if err != nil {
		return none, nil, err
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	// Asking again sooner would prolong the wait: a broker looks at its clock only 30 s after its last request.
	request.TimeoutMillis = 30_000
	request.Topics, request.ValidateOnly = []kmsg.CreateTopicsRequestTopic{topic}, trial
	answer, err := broker.RetriableRequest(ctx, request)
	if err != nil {
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" || says(err, textUnlisted) {
			c.controller.forget()
		}
		return none, nil, err
	}
	topics := answer.(*kmsg.CreateTopicsResponse).Topics
	if len(topics) != 1 {
		return none, nil, errors.New("the broker's answer leaves the topic out")
	}
	refusal = kerr.ErrorForCode(topics[0].ErrorCode)
	if errors.Is(refusal, kerr.NotController) { // with ZooKeeper, nothing is forwarded
		c.controller.forget()
		return none, nil, refusal
	}
	if message := topics[0].ErrorMessage; message != nil {
		refusal = withMessage(refusal, *message)
	}
	return topics[0], refusal, nil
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
