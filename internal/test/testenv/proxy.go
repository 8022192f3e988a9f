package testenv

import (
	"net"
	"sync"
	"testing"
)

// TCPProxy stands between a client and a server and breaks the network on
// demand. A fault lasts until Restore.
//
// A Kafka client leaves the proxy for the address that the broker advertises,
// unless its dialer, or the broker's metadata, sends it back.
type TCPProxy struct {
	// URL is the server's URL with the proxy's address in it.
	URL string

	server  string
	workers sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond // signals a change of state
	state   proxyState
	budget  int // bytes the server may still send, while counting
	links   map[*link]struct{}
}

type proxyState int

const (
	passing proxyState = iota
	counting
	silent
	cut
)

// link is one client's connection and its own connection to the server.
type link struct{ client, server net.Conn }

// Proxy runs a loopback proxy to the server in the URL until the test ends.
func Proxy(t testing.TB, serverURL string) *TCPProxy {
	t.Helper()
	u := parseURL(t, serverURL)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, "start a proxy", err)
	p := &TCPProxy{server: u.Host, links: map[*link]struct{}{}}
	p.changed.L = &p.mu
	u.Host = listener.Addr().String()
	p.URL = u.String()
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Cut closes every connection, and closes new ones as they come.
func (p *TCPProxy) Cut() { p.set(cut, 0) }

// CutAfter lets n more bytes through from the server, over all connections,
// and cuts when the server sends another. With 0, the next request reaches
// the server and its answer is lost.
func (p *TCPProxy) CutAfter(n int) { p.set(counting, n) }

// Silence holds back all traffic and closes nothing, like a network that
// drops packets: neither side learns that the other has hung up.
func (p *TCPProxy) Silence() { p.set(silent, 0) }

// Restore ends the fault. What Silence held back is delivered.
func (p *TCPProxy) Restore() { p.set(passing, 0) }

func (p *TCPProxy) set(state proxyState, budget int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state, p.budget = state, budget
	if state == cut {
		p.closeLinks(nil)
	}
	p.changed.Broadcast()
}

// closeLinks closes every link but one. The caller holds mu.
func (p *TCPProxy) closeLinks(except *link) {
	for l := range p.links {
		if l != except {
			p.closeLink(l)
		}
	}
}

func (p *TCPProxy) closeLink(l *link) {
	l.client.Close()
	l.server.Close()
	delete(p.links, l)
}

func (p *TCPProxy) serve(client net.Conn) {
	server, err := net.DialTimeout("tcp", p.server, patience)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client, server}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == cut {
		p.closeLink(l)
		return
	}
	p.links[l] = struct{}{}
	p.workers.Go(func() { p.relay(l, client, server) })
	p.workers.Go(func() { p.relay(l, server, client) })
}

func (p *TCPProxy) relay(l *link, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		n, last := p.admit(l, n, from == l.server)
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil || last {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLink(l)
}

// admit waits out a silence, then says how many of n bytes may pass and
// whether they are the link's last.
func (p *TCPProxy) admit(l *link, n int, fromServer bool) (allowed int, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.state == silent {
		p.changed.Wait()
	}
	switch {
	case p.state == cut:
		return 0, true
	case p.state != counting || !fromServer:
		return n, false
	case n <= p.budget:
		p.budget -= n
		return n, false
	}
	p.state = cut
	p.closeLinks(l) // l has yet to deliver the rest of the budget
	return p.budget, true
}
