package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// A delivery is what becomes of a call on its way to a server and back.
type delivery int

const (
	served    delivery = iota // it takes effect, and the caller hears so
	dropped                   // it has no effect, and the caller gets an error
	replyLost                 // it takes effect, and the caller gets an error
	late                      // the caller gets an error, and it takes effect afterwards
	held                      // it stays at its gate, to be scheduled again
)

// A fault is a delivery, and what happens to the calling process right after it.
type fault struct {
	name         string
	delivery     delivery
	crash, pause bool
}

var faults = []fault{
	{name: "dropped", delivery: dropped},
	{name: "slow", delivery: held},
	{name: "lost reply", delivery: replyLost},
	{name: "late", delivery: late},
	{name: "crash before", delivery: dropped, crash: true},
	{name: "crash after", delivery: replyLost, crash: true},
	{name: "crash, late", delivery: late, crash: true},
	{name: "pause before", delivery: held, pause: true},
	{name: "pause after", delivery: served, pause: true},
}

// fits reports whether the fault means anything at the boundary: a call that
// changes nothing cannot take effect late.
func (f fault) fits(b boundary) bool { return f.delivery != late || b.changes }

// errFault is the network's, which reel tries again for as long as it lasts.
var errFault error = &net.OpError{Op: "read", Net: "sim", Err: errors.New("simulated fault")}

// A boundary is a kind of call that leaves a process.
type boundary struct {
	name    string
	changes bool
	// locks is true if the call needs the ledger's write lock.
	locks bool
}

// A call waits at a gate until the scheduler gives it a delivery.
type call struct {
	boundary
	ctx       context.Context
	process   *process
	gate      chan delivery
	heldUntil int // a turn
	delivery  delivery
	// void is set if the call gave up by itself, so that a fault had nothing to hit.
	void bool
}

func (c *call) String() string { return fmt.Sprint(c.process, " ", c.name) }

// await stops the calling goroutine at a gate. An error means that the call is
// not to be made.
func (p *process) await(ctx context.Context, b boundary) (*call, error) {
	c := &call{boundary: b, ctx: ctx, process: p, gate: make(chan delivery)}
	p.world.arrive(c)
	if c.delivery = <-c.gate; c.delivery == dropped {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, errFault
	}
	return c, nil
}

// complete lets the effect take place, now or later, and returns what the caller hears.
func (c *call) complete(effect func() error) error {
	switch c.delivery {
	case late:
		c.process.world.postpone(c, effect)
		return errFault
	case replyLost:
		_ = effect()
		return errFault
	}
	return effect()
}

// through makes a call to a model through a gate.
func through[T any](ctx context.Context, p *process, b boundary, do func(context.Context) (T, error)) (T, error) {
	var result, none T
	c, err := p.await(ctx, b)
	if err == nil {
		err = c.complete(func() (err error) {
			result, err = do(context.Background()) // a server does not know that its caller has left
			return err
		})
	}
	if err != nil {
		return none, err
	}
	return result, nil
}
