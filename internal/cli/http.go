package cli

import (
	"log/slog"
	"net/http"
	"os"

	"github.com/spf13/pflag"

	"github.com/reel/reel/internal/http/monitor"
	"github.com/reel/reel/internal/http/serve"
	"github.com/reel/reel/internal/http/web"
)

// An httpFlag is the address that --http gives. The zero one serves nothing.
type httpFlag struct {
	address string
	url     string // where it serves, once it does
}

func (h *httpFlag) declare(flags *pflag.FlagSet, byDefault, what string) {
	flags.StringVar(&h.address, "http", byDefault, "serve "+what+" at `ADDR`: a PORT on loopback, or HOST:PORT with $"+serve.TokenVariable)
}

// serve answers with routes until stop is called.
func (h *httpFlag) serve(routes http.Handler, log *slog.Logger) (stop func(), err error) {
	if h.address == "" {
		return func() {}, nil
	}
	at, err := serve.ParseAddress(h.address, os.Getenv(serve.TokenVariable))
	if err != nil {
		return nil, usagef("--http: %w", err)
	}
	server, err := serve.Start(at, routes, log)
	if err != nil {
		return nil, err
	}
	h.url = server.URL
	log.Info("serving", "url", h.url)
	return func() { _ = server.Close() }, nil
}

// pageFlags are those of a command that can serve the page.
type pageFlags struct {
	httpFlag
	allowChanges bool
}

func (f *pageFlags) declarePage(flags *pflag.FlagSet, byDefault, what string) {
	f.declare(flags, byDefault, what)
	flags.BoolVar(&f.allowChanges, "allow-changes", f.allowChanges, "let whoever can see the page redo and rewind from it")
}

// servePage serves the page beside the monitor's routes until stop is called.
func (f *pageFlags) servePage(watch *monitor.Monitor, pipelines []*pagePipeline, log *slog.Logger) (stop func(), err error) {
	var shown []web.Pipeline
	for _, p := range pipelines {
		p.log, shown = log, append(shown, p)
	}
	page, routes := web.New(shown, web.Options{AllowChanges: f.allowChanges, Explain: explain}), watch.Routes()
	page.Mount(routes)
	stopServing, err := f.serve(routes, log)
	if err != nil {
		return nil, err
	}
	return func() {
		stopServing()
		page.Close()
		for _, p := range pipelines {
			p.close()
		}
	}, nil
}
