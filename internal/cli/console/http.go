package console

import (
	"log/slog"
	"net/http"
	"os"

	"github.com/spf13/pflag"

	"github.com/reel/reel/internal/http/serve"
)

// An HTTPFlag is the address that --http gives. The zero one serves nothing.
type HTTPFlag struct {
	Address string
	URL     string // where it serves, once it does
}

// Declare adds --http, whose help says what is served.
func (h *HTTPFlag) Declare(flags *pflag.FlagSet, byDefault, what string) {
	flags.StringVar(&h.Address, "http", byDefault, "serve "+what+" at `ADDR`: a loopback PORT, or HOST:PORT with $"+serve.TokenVariable)
}

// Serve answers with routes until stop is called.
func (h *HTTPFlag) Serve(routes http.Handler, log *slog.Logger) (stop func(), err error) {
	if h.Address == "" {
		return func() {}, nil
	}
	at, err := serve.ParseAddress(h.Address, os.Getenv(serve.TokenVariable))
	if err != nil {
		return nil, Usagef("--http: %w", err)
	}
	if h.URL, stop, err = serve.Start(at, routes, log); err == nil {
		log.Info("serving", "url", h.URL)
	}
	return stop, err
}
