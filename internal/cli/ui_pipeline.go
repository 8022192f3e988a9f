package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/http/monitor"
	"github.com/reel/reel/internal/http/web"
	"github.com/reel/reel/internal/pipefile"
)

// A pagePipeline is a pipeline file on the page. It stays connected to the ledger.
// For all else it loads the file afresh, as a command would: so it sees a mended
// transform, and shares no source or sink with a run.
type pagePipeline struct {
	name, path string
	log        *slog.Logger
	// runs is the version of the file that this process runs. If that is nil, Run is the zero one.
	runs *fileVersion
	*monitor.Run

	mu      sync.Mutex
	history *pipefile.File
	closed  bool
}

// A fileVersion tells whether a file was saved again. A missing file has the zero one.
type fileVersion struct{ modified, size int64 }

func versionOf(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}
	}
	return fileVersion{info.ModTime().UnixNano(), info.Size()}
}

func (p *pagePipeline) Name() string { return p.name }

func (p *pagePipeline) Outdated() bool { return p.runs != nil && *p.runs != versionOf(p.path) }

func (p *pagePipeline) Ledger(ctx context.Context) (*reel.Ledger, error) {
	history, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	return history.Pipeline.Ledger, nil
}

func (p *pagePipeline) connect(ctx context.Context) (_ *pipefile.File, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return nil, errors.New("reel is stopping")
	case p.history == nil:
		p.history, err = loadHistory(ctx, p.path, pipefile.LoadLedger)
	}
	return p.history, err
}

func (p *pagePipeline) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.history != nil {
		p.history.Close()
	}
}

// load returns the file as it is now, provided that it still is the pipeline on the page.
func (p *pagePipeline) load(ctx context.Context) (*pipefile.File, error) {
	history, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	f, err := loadHistory(ctx, p.path, loadWhole)
	if err != nil {
		return nil, err
	}
	if f.Pipeline.Name != p.name || f.LedgerURL != history.LedgerURL {
		f.Close()
		return nil, fmt.Errorf("%s now has another name or ledger than the page shows: start reel again", p.path)
	}
	f.Pipeline.Logger = p.log
	return f, nil
}

func (p *pagePipeline) Lag(ctx context.Context) web.Lag {
	report, err := takeStatus(ctx, p.path)
	if err == nil && report.SourceError != "" {
		err = errors.New(report.SourceError)
	}
	lag := web.Lag{Records: report.Lag, BehindSeconds: report.BehindSeconds}
	if err != nil {
		lag.Problem = explain(err)
	}
	return lag
}

func (p *pagePipeline) Replay(ctx context.Context, step int64, raw bool, out io.Writer) error {
	f, err := p.load(ctx)
	if err != nil {
		return err
	}
	defer f.Close()
	return replay(ctx, f, reel.StepFilter{First: step, Last: step}, raw, out)
}
