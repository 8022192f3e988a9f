package series

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel/internal/test/testenv"
)

// A saboteur breaks the connections on which the next commits are sent.
type saboteur struct{ loseReplies, loseRequests atomic.Int32 }

// sabotaged opens the series with a client that does not hide the losses by retrying.
func (r *rig) sabotaged(s *saboteur) *rig {
	return r.another(kgo.RequestRetries(0), kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, host)
		return &sabotagedConn{Conn: conn, saboteur: s}, err
	}))
}

type sabotagedConn struct {
	net.Conn
	*saboteur
	deaf atomic.Bool
}

func spend(n *atomic.Int32) bool {
	left := n.Load()
	return left > 0 && n.CompareAndSwap(left, left-1)
}

func (c *sabotagedConn) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.EndTxn {
		if spend(&c.loseRequests) {
			return 0, io.ErrClosedPipe
		}
		c.deaf.Store(spend(&c.loseReplies))
	}
	return c.Conn.Write(request)
}

func (c *sabotagedConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if c.deaf.Load() {
		return 0, io.EOF
	}
	return n, err
}

func TestUnknownOutcomesNeitherLoseNorDouble(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		var s saboteur
		faulty := r.sabotaged(&s)
		faulty.beat = time.Hour // so that the faults meet the records' commits
		alike := func(w *Writer, word string) {
			for _, fault := range []*atomic.Int32{&s.loseReplies, &s.loseRequests, &s.loseReplies} {
				fault.Store(1)
				r.feed(w, word)
				r.equal(fault.Load(), "0")
			}
		}
		parking := r.feed(faulty.recorder(RecordOptions{}), "1")
		alike(parking, "1")
		r.equal(r.finish(parking), "written 0, skipped 0, parked 4, missing -1")
		straight := r.feed(faulty.recorder(RecordOptions{NoHistory: true, MaxGap: time.Second}), "2")
		alike(straight, "2")
		r.equal(r.finish(straight), "written 8, skipped 0, parked 0")
		r.holds("1 1 1 1 2 2 2 2")
	})
}

func TestRecorderOutlastsABrokerOutage(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		proxy := testenv.Proxy(r, r.url)
		address, err := url.Parse(proxy.URL)
		r.must(err)
		var dials atomic.Int32
		remote := r.another(kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address.Host)
		}))
		live := r.feed(remote.recorder(RecordOptions{NoHistory: true}), "1 2")
		proxy.Cut()
		before := dials.Load()
		r.offer(live, events("2 3"))
		testenv.Eventually(r, "attempts to reconnect", func() bool { return dials.Load() > before+5 })
		proxy.Restore()
		r.equal(r.finish(live), "written 4, skipped 0, parked 0")
		r.holds("1 2 2 3")
	})
}

func TestFinishGivesUpWithItsContext(t *testing.T) {
	broker, cluster := testenv.FakeKafka(t)
	r, resume := newRig(t, broker), make(chan struct{})
	defer close(resume)
	w := r.unhurried().backfill(BackfillOptions{})
	cluster.ControlKey(kmsg.Produce.Int16(), stallUntil(cluster, resume))
	var outcome error
	r.must(w.AppendAsync(t.Context(), events("1")[0], func(err error) { outcome = err }))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := w.Finish(ctx)
	r.refused(err, "may not be stored")
	r.equal([]bool{errors.Is(err, context.DeadlineExceeded), errors.Is(outcome, err)}, "[true true]")
}

func TestUnknownErrorIsNotRetriedForEver(t *testing.T) {
	broker, cluster := testenv.FakeKafka(t)
	r := newRig(t, broker)
	r.patience = 200 * time.Millisecond
	w := r.feed(r.backfill(BackfillOptions{}), "1")
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRequest, Count: -1})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	r.refused(w.Append(ctx, events("2")[0]), "an error that reel does not know", "INVALID_REQUEST")
}
