package kafkaconn

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
)

// transactionTimeout bounds a commit, and so the time for which a killed writer
// that nobody succeeds holds back the topic's readers.
const transactionTimeout = 30 * time.Second

// A Producer sends records on a client of its own. It is of no use after an
// error, when that client may still read the records it was given.
type Producer struct {
	// Timeout bounds each call of Transact.
	Timeout time.Duration

	client      *kgo.Client
	acknowledge func(*kgo.Record, error)
	failed      sync.Once
	failure     error
}

// NewProducer makes a producer, which the caller closes. It buffers all that it
// is given, so the caller bounds what it sends between flushes.
func (c *Client) NewProducer(options ...kgo.Opt) (*Producer, error) {
	client, err := c.Another(append(options, kgo.MaxBufferedRecords(math.MaxInt32))...)
	if err != nil {
		return nil, reel.Permanent(err)
	}
	p := &Producer{Timeout: transactionTimeout, client: client}
	p.acknowledge = func(_ *kgo.Record, err error) {
		if err != nil {
			p.failed.Do(func() { p.failure = err })
		}
	}
	return p, nil
}

// Initialise makes the producer of a transactional ID. That fences whoever had
// the ID before, and settles their transaction.
func (c *Client) Initialise(ctx context.Context, id string, options ...kgo.Opt) (*Producer, error) {
	p, err := c.NewProducer(append(options, kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout))...)
	if err != nil {
		return nil, err
	}
	err = c.Ask(ctx, "initialise transactional ID "+id, func(ctx context.Context) error {
		_, _, err := p.client.ProducerID(ctx)
		return err
	})
	if err == nil {
		return p, nil
	}
	p.Close()
	// The client retries a missing coordinator until the time is up.
	if IsAny(err, kerr.CoordinatorNotAvailable, context.DeadlineExceeded) && c.lacksTransactionLog(ctx) {
		err = fmt.Errorf("%w; on a cluster of fewer than three brokers, lower transaction.state.log.replication.factor and transaction.state.log.min.isr", err)
	}
	return nil, err
}

// lacksTransactionLog reports whether the cluster seems too small for Kafka to
// create its log of transactions with the default settings.
func (c *Client) lacksTransactionLog(ctx context.Context) bool {
	const name = "__transaction_state"
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	topics, err := c.lookUp(ctx, name)
	return c.roster.size() < sound.replicas && (err == nil && topics[name].Size() == 0 || IsAny(err, kerr.TopicAuthorizationFailed))
}

// Close disconnects.
func (p *Producer) Close() { p.client.Close() }

// Produce starts to send a record.
func (p *Producer) Produce(ctx context.Context, r *kgo.Record) {
	p.client.Produce(ctx, r, p.acknowledge)
}

// Flush returns once the broker has all the records so far, and their offsets are set.
func (p *Producer) Flush(ctx context.Context) error {
	if err := p.client.Flush(ctx); err != nil {
		return err
	}
	return p.failure
}

// Transact commits what fill produces. After an error the outcome is unknown.
func (p *Producer) Transact(ctx context.Context, fill func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	id, epoch, err := p.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	if err := fill(ctx); err != nil {
		return err
	}
	// The client would commit whatever part had succeeded.
	if err := p.Flush(ctx); err != nil {
		return err
	}
	// After some errors it initialises again and goes on, which aborts the part
	// that it had sent before.
	if idNow, epochNow, err := p.client.ProducerID(ctx); err != nil {
		return err
	} else if idNow != id || epochNow != epoch {
		return passing("the broker aborted the transaction halfway")
	}
	return p.client.EndTransaction(ctx, kgo.TryCommit)
}

// IsRefusedRecord reports whether a record broke a rule of its topic.
func IsRefusedRecord(err error) bool {
	return IsAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord)
}
