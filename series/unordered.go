package series

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
)

// Write returns a writer that stores every record it is given, in any order, so
// the same input stored twice is there twice. Keys choose among partitions as in
// Java's client. It creates the topic if need be. The context only governs this call.
func (t *Topic) Write(ctx context.Context) (*Writer, error) {
	s, err := t.newSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	p, err := s.client.NewProducer(kgo.ProducerBatchMaxBytes(s.batchBytes))
	if err != nil {
		return nil, err
	}
	return startWriter(ctx, s, &unordered{s, &producer{Producer: p}}, nil, func(reel.Record, time.Time) error { return nil }), nil
}

// unordered leaves retries to the idempotent client. No rule could tell what a
// second client would double.
type unordered struct {
	*session
	producer *producer
}

func (u *unordered) store(ctx context.Context, records []reel.Record) error {
	const patience = 2 * time.Minute
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := u.producer.send(limited, u.producer.encode(u.name, records, nil)); err != nil {
		return fmt.Errorf("%w (%d records are stored, and some of the next %d may be)",
			u.client.Explain(ctx, "write to topic "+u.name, err), u.summary.Written, len(records))
	}
	u.summary.Written += int64(len(records))
	return nil
}

func (u *unordered) tend(context.Context) error { return nil }

func (u *unordered) finish(ctx context.Context, complete bool) (err error) {
	if complete {
		u.summary.Last, err = u.LastTime(ctx)
	}
	return unlessPermanent(err) // whoever may only write is not told the last time
}

func (u *unordered) close(context.Context) { u.producer.close() }
