package cli

import (
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/http/monitor"
	"github.com/reel/reel/internal/http/web"
)

// pageFlags are those of a command that can serve the page.
type pageFlags struct {
	console.HTTPFlag
	allowChanges bool
}

func (f *pageFlags) declarePage(flags *pflag.FlagSet, byDefault, what string) {
	f.Declare(flags, byDefault, what)
	flags.BoolVar(&f.allowChanges, "allow-changes", f.allowChanges, "let anyone who sees the page redo and rewind")
}

// servePage serves the page beside the monitor's routes until stop is called.
func (f *pageFlags) servePage(watch *monitor.Monitor, pipelines []*pagePipeline, log *slog.Logger) (stop func(), err error) {
	var shown []web.Pipeline
	for _, p := range pipelines {
		p.log, shown = log, append(shown, p)
	}
	page, routes := web.New(shown, web.Options{AllowChanges: f.allowChanges, Explain: explain}), watch.Routes()
	page.Mount(routes)
	stopServing, err := f.Serve(routes, log)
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
