package sqldb

import (
	"bufio"
	"context"
	"net"
	"syscall"
)

// A Dial opens a connection to a server.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// ReadingAhead makes dial's TCP connections take all that has arrived in one
// system call. The drivers ask for 4 or 8 KiB at a time.
func ReadingAhead(dial Dial) Dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			return bufferedConn{tcp, tcp, bufio.NewReaderSize(tcp, 64<<10)}, nil
		}
		return conn, err
	}
}

type bufferedConn struct {
	net.Conn
	// socket lets a driver see that the server has closed an idle connection.
	socket
	reader *bufio.Reader
}

type socket = syscall.Conn

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
