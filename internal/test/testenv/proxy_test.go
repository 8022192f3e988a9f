package testenv

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func echoProxy(t *testing.T) *TCPProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, "listen", err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return Proxy(t, "echo://"+listener.Addr().String())
}

func dial(t *testing.T, p *TCPProxy) net.Conn {
	conn, err := net.Dial("tcp", parseURL(t, p.URL).Host)
	must(t, "dial", err)
	t.Cleanup(func() { conn.Close() })
	must(t, "set a deadline", conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// exchange sends a message and checks how much of the echo comes before the
// connection ends.
func exchange(t *testing.T, conn net.Conn, message, want string) {
	t.Helper()
	_, _ = io.WriteString(conn, message) // a failure shows as a missing echo
	got, err := io.ReadAll(io.LimitReader(conn, int64(len(message))))
	if string(got) != want || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %q (%v), want %q", got, err, want)
	}
}

func TestProxyCut(t *testing.T) {
	p := echoProxy(t)
	conn := dial(t, p)
	exchange(t, conn, "hello", "hello")
	p.Cut()
	exchange(t, conn, "hello", "")
	exchange(t, dial(t, p), "hello", "")
	p.Restore()
	exchange(t, dial(t, p), "hello", "hello")
}

func TestProxyCutAfter(t *testing.T) {
	p := echoProxy(t)
	conn := dial(t, p)
	p.CutAfter(7)
	exchange(t, conn, "hello", "hello")
	exchange(t, conn, "world", "wo")
	exchange(t, dial(t, p), "hello", "")
}

func TestProxySilence(t *testing.T) {
	p := echoProxy(t)
	conn := dial(t, p)
	p.Silence()
	_, err := io.WriteString(conn, "a")
	must(t, "write", err)
	must(t, "set a deadline", conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	echo := make([]byte, 1)
	if _, err := conn.Read(echo); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want no answer", err)
	}
	p.Restore()
	must(t, "set a deadline", conn.SetReadDeadline(time.Now().Add(patience)))
	if _, err := conn.Read(echo); err != nil || echo[0] != 'a' {
		t.Fatalf("got %q (%v), want the held byte", echo, err)
	}
}
