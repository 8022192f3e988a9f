package cassandra

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/errclass"
)

// A node speaks just enough of version 4 of the native protocol to tell of itself and
// of a peer. It refuses to prepare any statement, with the error code that is set.
type node struct {
	net.Listener
	center string
	peer   *node
	code   atomic.Int32

	// links counts the connections ever made, and asked the questions about peers.
	links, asked atomic.Int32
	control      atomic.Pointer[net.Conn]
}

func startNode(t *testing.T, address, center string, peer *node) *node {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Skip(err) // not every system has a second loopback address
	}
	n := &node{Listener: listener, center: center, peer: peer}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			n.links.Add(1)
			serving.Go(func() { n.serve(conn) })
		}
	})
	return n
}

// encode writes a string with its length in two bytes, a slice with its in four, and numbers as they are.
func encode(parts ...any) (b []byte) {
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			b = append(binary.BigEndian.AppendUint16(b, uint16(len(part))), part...)
		case []byte:
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(part))), part...)
		default:
			b, _ = binary.Append(b, binary.BigEndian, part)
		}
	}
	return b
}

// row is the result that describes a node, in system.local or system.peers_v2.
func (n *node) row() []byte {
	const text, inet, set, uuid, integer = uint16(0x0d), uint16(0x10), uint16(0x22), uint16(0x0c), uint16(0x09)
	at := n.Addr().(*net.TCPAddr)
	ip := []byte(at.IP.To4())
	return encode(int32(2), int32(1), int32(8), "system", "local",
		"data_center", text, "rack", text, "release_version", text, "host_id", uuid, "rpc_address", inet, "peer", inet, "native_port", integer, "tokens", set, text,
		int32(1), []byte(n.center), []byte("r"), []byte("5.0.0"), bytes.Repeat(ip, 4), ip, ip, encode(int32(at.Port)), encode(int32(1), []byte("1")))
}

func (n *node) serve(conn net.Conn) {
	const failure, ready, options, supported, query, result, prepare = 0, 2, 5, 6, 7, 8, 9
	defer conn.Close()
	for head := make([]byte, 9); ; {
		if _, err := io.ReadFull(conn, head); err != nil {
			return
		}
		body := make([]byte, binary.BigEndian.Uint32(head[5:]))
		_, _ = io.ReadFull(conn, body)
		kind, reply := byte(ready), []byte(nil)
		switch asks := func(table string) bool { return bytes.Contains(body, []byte(table)) }; {
		case head[4] == options:
			kind, reply = supported, encode(uint16(0))
		case head[4] == prepare:
			kind, reply = failure, encode(n.code.Load(), "refused in "+n.center)
		case head[4] == query && asks("system.local"):
			n.control.Store(&conn)
			kind, reply = result, n.row()
		case head[4] == query && asks("system.peers") && n.peer != nil:
			n.asked.Add(1)
			kind, reply = result, n.peer.row()
		case head[4] == query:
			kind, reply = result, encode(int32(1))
		}
		_, _ = conn.Write(append([]byte{0x84, 0, head[2], head[3], kind}, encode(reply)...))
	}
}

func (n *node) source(t *testing.T) *Source {
	return newSource(t, Connection{URL: fmt.Sprintf("cassandra://%s/shop", n.Addr())}, SourceOptions{Table: "t", Consistency: "local_quorum"})
}

func TestOnlyTheNamedHostCoordinates(t *testing.T) {
	t.Parallel()
	far := startNode(t, "127.0.0.2:0", "far", nil)
	near := startNode(t, "127.0.0.1:0", "near", far)
	s := near.source(t)
	if _, err := s.Describe(t.Context()); !strings.Contains(fmt.Sprint(err), "refused in near") {
		t.Fatalf("got %v", err)
	}
	// The driver is done with one list of peers before it asks for the next.
	for round := range int32(3) {
		testenv.Eventually(t, "the driver to ask for peers", func() bool {
			if near.asked.Load() > round {
				return true
			}
			(*near.control.Load()).Close()
			return false
		})
	}
	testenv.Eventually(t, "an answer", func() bool {
		_, err := s.Describe(t.Context())
		return strings.Contains(fmt.Sprint(err), "refused in")
	})
	if n := far.links.Load(); n > 0 {
		t.Errorf("the node in the other data center got %d connections", n)
	}
}

func TestErrorClasses(t *testing.T) {
	t.Parallel()
	n := startNode(t, "127.0.0.1:0", "near", nil)
	s := n.source(t)
	for code, want := range map[int32]string{gocql.ErrCodeServer: errclass.Unknown, gocql.ErrCodeOverloaded: errclass.Outage, gocql.ErrCodeInvalid: errclass.Permanent} {
		n.code.Store(code)
		if _, err := s.Describe(t.Context()); errclass.Of(err) != want {
			t.Errorf("code %#x: %v is %s, want %s", code, err, errclass.Of(err), want)
		}
	}
	s.Close()
	n.Close()
	if _, err := n.source(t).Describe(t.Context()); errclass.Of(err) != errclass.Outage {
		t.Errorf("%v is %s", err, errclass.Of(err))
	}
}

// NewSource does not connect, so nothing is sent to the host that is named here.
func TestAPasswordGoesInClearOnlyIfAllowed(t *testing.T) {
	c, o := Connection{URL: "cassandra://ann:hunter2@db.invalid/shop"}, SourceOptions{Table: "t"}
	if _, err := NewSource(c, o); err == nil || !strings.Contains(err.Error(), "tls: false") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	c.Unencrypted = true
	newSource(t, c, o)
}
