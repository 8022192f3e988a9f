//go:build linux

package e2e

import (
	"bytes"
	byteorder "encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A wire is a toxiproxy between a job and one of its servers. It can go silent
// at the very request that commits, or for a source at one that reads.
type wire struct {
	t     *testing.T
	role  string // "source", "sink" or "ledger"
	proxy *toxiproxy.Proxy
	// decisive tells the request at which a silence begins.
	decisive func(request []byte) bool

	mu      sync.Mutex
	silence *silence
}

// A silence holds back all data, and the news that a side has hung up.
type silence struct {
	// delivered lets the decisive request through, so that only its reply is held.
	delivered bool
	// sparesNew leaves alone the connections that are made after it began.
	sparesNew   bool
	since       time.Time
	began, ends chan struct{}
}

func init() { toxics.Register("tap", new(tap)) }

func newWire(t *testing.T, role, scheme, listen, server string) *wire {
	w := &wire{t: t, role: role}
	isKafka := func(key kmsg.Key) func([]byte) bool {
		return func(request []byte) bool { // a size, then the key
			return len(request) >= 6 && int(byteorder.BigEndian.Uint32(request)) == len(request)-4 && kmsg.Key(byteorder.BigEndian.Uint16(request[4:])) == key
		}
	}
	isSQL := func(word string) func([]byte) bool {
		return func(request []byte) bool { return bytes.Contains(bytes.ToUpper(request), []byte(word)) }
	}
	switch {
	case scheme == "kafka" && role == "source":
		w.decisive = isKafka(kmsg.Fetch)
	case scheme == "kafka":
		w.decisive = isKafka(kmsg.EndTxn)
	case role == "source":
		w.decisive = isSQL("SELECT")
	default: // with its framing, so that it does not match reel_commits
		w.decisive = isSQL(map[string]string{"postgres": "\x0bCOMMIT\x00", "mysql": "\x03COMMIT"}[scheme])
	}
	w.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), role, listen, server)
	for _, stream := range []string{"upstream", "downstream"} {
		added, err := w.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":"tap","stream":%q}`, stream)))
		must(t, err)
		*added.Toxic.(*tap) = tap{wire: w, requests: stream == "upstream"}
	}
	must(t, w.proxy.Start())
	t.Cleanup(w.proxy.Stop)
	return w
}

// A tap is the toxic on one direction of a wire. It stays for the wire's life.
type tap struct {
	wire     *wire
	requests bool
}

func (x *tap) Pipe(stub *toxics.ToxicStub) {
	opened := time.Now()
	for chunk := range stub.Input {
		x.wire.admit(opened, x.requests && x.wire.decisive(chunk.Data))
		stub.Output <- chunk
	}
	x.wire.admit(opened, false)
	stub.Close()
}

// admit returns when a connection may pass something on.
func (w *wire) admit(opened time.Time, decisive bool) {
	w.mu.Lock()
	s, held := w.silence, false
	switch {
	case s == nil:
	case !s.since.IsZero():
		held = !s.sparesNew || opened.Before(s.since)
	case decisive:
		s.since, held = time.Now(), !s.delivered
		close(s.began)
	}
	w.mu.Unlock()
	if held {
		<-s.ends
	}
}

// hush returns once the silence has begun. When it ends, what it held is delivered.
func (w *wire) hush(s silence) (end func()) {
	s.began, s.ends = make(chan struct{}), make(chan struct{})
	set := func(s *silence) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.silence = s
	}
	set(&s)
	select {
	case <-s.began:
	case <-time.After(patience):
		w.t.Fatalf("no request to break came to the %s in %v", w.role, patience)
	}
	return func() {
		set(nil)
		close(s.ends)
	}
}

func pauseBetween(random *rand.Rand, least, most time.Duration) {
	time.Sleep(least + time.Duration(random.Int64N(int64(most-least))))
}

func (w *wire) faults(j job, random *rand.Rand) []fault {
	cut := func(delivered bool) func() outcome {
		return func() outcome {
			end := w.hush(silence{delivered: delivered})
			pauseBetween(random, 20*time.Millisecond, 60*time.Millisecond)
			w.proxy.Stop()
			end()
			pauseBetween(random, 50*time.Millisecond, 1500*time.Millisecond)
			inDoubt := j.inDoubt()
			must(w.t, w.proxy.Start())
			return timed(j, afterReturn, inDoubt)
		}
	}
	silent := func(least, most time.Duration) func() outcome {
		return func() outcome {
			end := w.hush(silence{delivered: random.IntN(2) == 0})
			pauseBetween(random, least, most)
			inDoubt := j.inDoubt()
			end()
			return timed(j, afterReturn, inDoubt)
		}
	}
	// What the dead connections held arrives after all, when the job has gone on.
	dead := func() outcome {
		defer w.hush(silence{delivered: random.IntN(2) == 0, sparesNew: true})()
		return timed(j, afterTimeout, j.inDoubt())
	}
	all := []fault{
		{w.role + ": connections dead for good", 0, dead},
		{w.role + ": silent for 10 to 35 s", 0, silent(10*time.Second, 35*time.Second)},
		{w.role + ": silent for up to 3 s", 2, silent(300*time.Millisecond, 3*time.Second)},
	}
	if w.role == "source" {
		return append(all, fault{"source: cut during a read", 2, cut(true)})
	}
	return append(all, fault{w.role + ": cut, commit lost", 4, cut(false)}, fault{w.role + ": cut, reply to commit lost", 5, cut(true)})
}
