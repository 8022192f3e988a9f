package series

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A role is the right to be the topic's one backfill or one recorder.
//
// It belongs to the run that committed the slot's last state. The slot's ID only
// keeps others from committing: a run that initialises it again reads the state
// before it commits anything, so an old run never displaces a newer one, and a
// newer one that it fenced by accident carries on.
type role struct {
	*session
	slot  slot
	state roleState
	// since is the offset after which another run's state ends this one.
	since    int64
	producer *producer // nil after an error
	fenced   bool
}

func (s *session) newRole(of slot, first phase) *role {
	host, _ := os.Hostname() // it only helps people to find the process
	state := roleState{Version: formatVersion, Run: rand.Text(), Process: fmt.Sprintf("%s:%d", host, os.Getpid()), Phase: first}
	return &role{session: s, slot: of, state: state, since: math.MaxInt64}
}

// claim takes the role. Unlike later commits it reports an outage, since nothing
// has been accepted yet.
func (r *role) claim(ctx context.Context) error {
	for {
		if err := r.confirm(ctx); !isFenced(err) {
			return err
		}
	}
}

// confirm commits the state, which proves that the role is still this run's.
func (r *role) confirm(ctx context.Context) error { return r.commit(ctx, nil, nil) }

// keep confirms the role if half a beat has passed, or its phase is to change.
func (r *role) keep(ctx context.Context, in phase) error {
	if r.producer != nil && in == r.state.Phase && time.Since(r.state.Seen) < r.beat/2 {
		return nil
	}
	r.state.Phase = in
	return r.retry(ctx, func() error { return r.confirm(ctx) })
}

// commit commits the state, and with it parks records behind a place.
func (r *role) commit(ctx context.Context, records []reel.Record, after *place) error {
	if err := r.regain(ctx); err != nil {
		return err
	}
	r.state.Seen = time.Now()
	state := []kgo.Record{r.stateRecord(r.slot, r.state)}
	err := r.producer.Transact(ctx, func(ctx context.Context) error {
		if err := r.producer.send(ctx, r.producer.encode(r.headLog().Topic, records, after)); err != nil {
			return err
		}
		return r.producer.send(ctx, state)
	})
	if err := r.client.Explain(ctx, "commit as "+r.transactionalID(r.slot), err); err != nil {
		r.drop()
		r.fenced = isFenced(err)
		return err
	}
	r.since = state[0].Offset
	return nil
}

// regain initialises the ID if the last commit failed, which settles that commit.
func (r *role) regain(ctx context.Context) error {
	if r.producer != nil {
		return nil
	}
	// Whoever fenced this run gets time to say that the role is theirs.
	var patience time.Duration
	if r.fenced && r.since != math.MaxInt64 {
		patience = 2 * r.beat
	}
	if err := r.checkOwner(ctx, patience); err != nil {
		return err
	}
	p, err := r.initialise(ctx, r.slot)
	if err != nil {
		return err
	}
	if err := r.checkOwner(ctx, 0, r.slotLog(r.slot)); err != nil {
		p.close()
		return err
	}
	r.producer, r.fenced = p, false
	return nil
}

// checkOwner fails if another run's state has ended this one, or does within patience.
func (r *role) checkOwner(ctx context.Context, patience time.Duration, settled ...kafkaconn.Partition) error {
	displaced := func(state roleState, offset int64) bool { return offset > r.since && state.Run != r.state.Run }
	state, offset, err := r.watch(ctx, r.slot, patience, displaced, settled...)
	if err == nil && displaced(state, offset) {
		return fmt.Errorf("%w: a newer `%s` of topic %s was started by %s", reel.ErrTakenOver, r.slot, r.name, state.Process)
	}
	return err
}

func (r *role) drop() {
	r.producer.close()
	r.producer = nil
}

// resign says that the run has ended. If it cannot, the role lapses by itself.
func (r *role) resign(ctx context.Context) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r.state.Phase = ended; r.producer != nil && r.confirm(ctx) == nil {
		_, _ = r.survey(ctx, r.slotLog(r.slot)) // so that a status right after this shows it
	}
	r.drop()
}
