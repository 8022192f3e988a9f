package cli

import (
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/http/monitor"
	"github.com/reel/reel/internal/http/web"
	"github.com/reel/reel/internal/pipefile"
)

func uiCommand() *cobra.Command {
	var page pageFlags
	cmd := &cobra.Command{
		Use:   "ui [FILE...]",
		Short: "Show pipelines in a browser, without running them",
		Long: `Serves a page with each pipeline's state and a chart of its history. Select a
stretch to see its steps and records, and to plan a redo or a rewind. It reads
the ledger, so the pipelines may run anywhere, or not at all.`,
		Example:           `  REEL_HTTP_TOKEN=$(cat token.txt) reel ui --http 0.0.0.0:8080`,
		ValidArgsFunction: completeFile,
		RunE: func(cmd *cobra.Command, paths []string) error {
			stop, err := page.showFiles(fileArguments(paths), console.NewLogger(cmd.ErrOrStderr()))
			if err != nil {
				return err
			}
			defer stop()
			<-cmd.Context().Done()
			return nil
		},
	}
	page.declarePage(cmd.Flags(), "8080", "the page")
	return cmd
}

// showFiles serves the page for pipeline files that this process does not run.
func (f *pageFlags) showFiles(paths []string, log *slog.Logger) (stop func(), _ error) {
	if f.Address == "" {
		return nil, console.Usagef("--http: give the page an address, such as 8080")
	}
	var shown []*pagePipeline
	for _, path := range paths {
		file, err := pipefile.LoadLedger(path)
		if err != nil {
			return nil, err
		}
		file.Close()
		if err := checkName(file.Pipeline.Name, path, shown); err != nil {
			return nil, err
		}
		shown = append(shown, &pagePipeline{name: file.Pipeline.Name, path: path, Run: new(monitor.Run)})
	}
	return f.servePage(monitor.New(), shown, log)
}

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
