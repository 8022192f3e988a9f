package kafkaconn

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// errSilent is why a silent broker is not dialed.
var errSilent = errors.New("it has stopped answering, while other brokers answer")

// A link is a connection to a broker that shows how long it has kept the client
// waiting. The client reads only when it is owed an answer.
type link struct {
	net.Conn // nil while it is being dialed
	roster   *roster
	address  string
	cut      context.CancelFunc // ends the dial, or closes the connection
	// When the call in progress began, on the roster's clock, or zero. A dial counts as a read.
	reading, writing atomic.Int64
}

// dial is the dialer of every client. It refuses a silent broker as a dead one
// would, which makes the client forget that broker's roles and ask another.
func (r *roster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	refused := &net.OpError{Op: "dial", Net: network + " " + address, Err: errSilent}
	lasts, cut := context.WithCancel(context.Background())
	l := &link{roster: r, address: address, cut: cut}
	l.reading.Store(int64(r.now()))
	defer l.reading.Store(0)
	if !r.admit(l) {
		return nil, refused
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lasts, cancel)()
	conn, err := r.connect(ctx, network, address)
	if err != nil {
		if lasts.Err() != nil {
			err = refused
		}
		r.release(l)
		return nil, err
	}
	l.Conn = conn
	context.AfterFunc(lasts, func() { _ = conn.Close() }) // the client sees that as a lost connection
	return l, nil
}

func (l *link) Read(p []byte) (int, error) {
	l.reading.Store(int64(l.roster.now()))
	defer l.reading.Store(0)
	return l.Conn.Read(p)
}

func (l *link) Write(p []byte) (int, error) {
	l.writing.Store(int64(l.roster.now()))
	defer l.writing.Store(0)
	return l.Conn.Write(p)
}

func (l *link) Close() error {
	defer l.roster.release(l)
	return l.Conn.Close()
}

// waitsSince reports whether a call that began before the moment has yet to return.
func (l *link) waitsSince(moment time.Duration) bool {
	before := func(began int64) bool { return began != 0 && began < int64(moment) }
	return before(l.reading.Load()) || before(l.writing.Load())
}
