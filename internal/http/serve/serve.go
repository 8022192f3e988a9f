// Package serve is the HTTP server behind --http: where it listens, and whom it answers.
package serve

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reel/reel/internal/format/address"
)

// TokenVariable names the environment variable that holds the token. A flag
// would show in the list of processes.
const TokenVariable = "REEL_HTTP_TOKEN"

const shortestToken = 16

// An Address is a checked place to listen at.
type Address struct{ hostPort, token string }

// ParseAddress reads PORT, :PORT or HOST:PORT. Without a host it is loopback,
// and any other needs a token.
func ParseAddress(text, token string) (Address, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return Address{}, errors.New("give a PORT or a HOST:PORT, such as 8080 or 0.0.0.0:8080")
	}
	if host == "" {
		host = "127.0.0.1"
	}
	token = strings.TrimSpace(token) // a file of secrets often ends in a line break
	switch {
	case token == "" && !address.IsLoopback(host):
		return Address{}, fmt.Errorf("%s is not a loopback address, so others could read your records: set %s to a secret of at least %d characters",
			host, TokenVariable, shortestToken)
	case token != "" && len(token) < shortestToken:
		return Address{}, fmt.Errorf("%s is too easy to guess: give it at least %d characters", TokenVariable, shortestToken)
	}
	return Address{net.JoinHostPort(host, port), token}, nil
}

// Start serves routes at the address, to those whom [guard] lets through. It does so at
// url until stop is called, which drops all connections.
func Start(at Address, routes http.Handler, log *slog.Logger) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", at.hostPort)
	if err != nil {
		return "", nil, fmt.Errorf("%w: give --http another address, or port 0 for any free one", err)
	}
	server := &http.Server{
		Handler: guard(routes, at.token), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer serving HTTP", "error", err)
		}
	})
	return "http://" + listener.Addr().String(), func() {
		_ = server.Close() // nothing is left to do about it
		serving.Wait()
	}, nil
}
