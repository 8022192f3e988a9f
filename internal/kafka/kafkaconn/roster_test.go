package kafkaconn

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel/internal/test/testenv"
)

// A shaky cluster has three brokers. The first can hang or die, and has no role.
type shaky struct {
	*kfake.Cluster
	hangs, dead atomic.Bool
}

func newShaky(t *testing.T) *shaky {
	_, cluster := testenv.FakeKafka(t, kfake.NumBrokers(3), kfake.SeedTopics(1, "t"))
	must(t, cluster.MoveTopicPartition("t", 0, 1))
	return &shaky{Cluster: cluster}
}

func (s *shaky) open(t *testing.T, brokers ...string) *Client {
	first := s.ListenAddrs()[0]
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == first && s.dead.Load() {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil && address == first {
			conn = shakyConn{conn, s}
		}
		return conn, err
	}
	return open(t, Options{URL: "kafka://" + first, Brokers: brokers, Client: []kgo.Opt{kgo.Dialer(dial)}})
}

type shakyConn struct {
	net.Conn
	*shaky
}

func (c shakyConn) Close() error { return c.Conn.Close() }

func (c shakyConn) Write(request []byte) (int, error) {
	for tick := time.Tick(10 * time.Millisecond); c.hangs.Load() && !c.dead.Load(); <-tick {
		if _, err := c.Conn.Write(nil); err != nil { // closed, or past its deadline
			return 0, err
		}
	}
	if c.dead.Load() {
		return 0, &net.OpError{Op: "write", Err: syscall.EPIPE}
	}
	return c.Conn.Write(request)
}

// produces sends a record through a new producer, sooner than one request times out.
func produces(t *testing.T, c *Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), defaultPatience-time.Second)
	defer cancel()
	// The client takes the brokers in turn.
	for range 4 {
		_, err := c.Topics(ctx, "t")
		must(t, err)
	}
	p, err := c.NewProducer()
	must(t, err)
	defer p.Close()
	p.Produce(ctx, &kgo.Record{Topic: "t"})
	must(t, p.Flush(ctx))
}

func TestSeedHangsThenDies(t *testing.T) {
	t.Parallel()
	s := newShaky(t)
	c := s.open(t)
	produces(t, c)
	s.hangs.Store(true)
	produces(t, c)
	s.dead.Store(true)
	produces(t, c)
}

func TestStartBesideAHungBroker(t *testing.T) {
	t.Parallel()
	s := newShaky(t)
	s.hangs.Store(true)
	produces(t, s.open(t, s.ListenAddrs()[1:]...))
}

func TestSilentBrokerIsUsedOnceItAnswers(t *testing.T) {
	t.Parallel()
	s := newShaky(t)
	c := s.open(t)
	produces(t, c)
	ask := func() error {
		_, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), c.Broker(0))
		return err
	}
	s.hangs.Store(true)
	if err := ask(); !isDisconnected(err) || isTimeout(err) {
		t.Fatalf("got %v, want a lost connection", err)
	}
	s.hangs.Store(false)
	testenv.Eventually(t, "the broker to be used again", func() bool { return ask() == nil })
}

// A broker that answers others is not cut off for being slow with one request.
func TestSlowRequestIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newShaky(t)
	c := s.open(t)
	produces(t, c)
	s.ControlKey(kmsg.ListGroups.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.SleepControl(func() { time.Sleep(overdue + grace + 2*watchEvery) })
		return nil, nil, false
	})
	_, err := kmsg.NewPtrListGroupsRequest().RequestWith(t.Context(), c.Broker(0))
	must(t, err)
}

func TestDeadCoordinatorIsForgotten(t *testing.T) {
	t.Parallel()
	s := newShaky(t)
	c, id := s.open(t, s.ListenAddrs()[1:]...), "t"
	for s.CoordinatorFor(id) != 0 {
		id += "t"
	}
	describe := func(ctx context.Context) error {
		_, err := (&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}).RequestWith(ctx, c)
		return err
	}
	produces(t, c)
	must(t, c.Ask(t.Context(), "describe", describe))
	s.dead.Store(true)
	must(t, s.RemoveNode(0))
	must(t, c.Ask(t.Context(), "describe", describe))
}
