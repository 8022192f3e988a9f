package engine

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// partsSink is what the file sink offers beside its public methods.
type partsSink interface {
	reel.Describer
	reel.Resolver
	reel.MarkerKeeper
	reel.Undoer
	Stage(ctx context.Context, m reel.Mark) (dir string, err error)
	Publish(ctx context.Context, b *reel.Batch, dir string) error
	Settled(ctx context.Context, m reel.Mark) (bool, error)
}

// A folder is a file sink whose rows come through a staging folder.
type folder struct {
	partsSink
	engine *Engine
}

// Folder returns the pipeline's sink for a file sink, whose folder Spark sees under the same path.
func (e *Engine) Folder(plain reel.Sink) reel.Sink {
	f := &folder{partsSink: plain.(partsSink), engine: e}
	e.Plain, e.output = plain, f
	return f
}

func (f *folder) Describe(ctx context.Context, source reel.SourceInfo) (info reel.SinkInfo, err error) {
	columns, err := f.engine.columnsFor(ctx)
	if err != nil {
		return info, err
	}
	source.Schemas = []*reel.Schema{{Columns: columns}}
	return f.partsSink.Describe(ctx, source)
}

func (f *folder) stage(ctx context.Context, m reel.Mark, _ query) (job, error) {
	dir, err := f.Stage(ctx, m)
	return job{
		expressions: []string{rowAsJSON + " AS value"},
		write: sparkconn.Write{Format: "text", New: true,
			Path: "file:///" + strings.TrimPrefix(filepath.ToSlash(dir), "/"), Options: map[string]string{"compression": "none"}},
		publish: func(ctx context.Context, b *reel.Batch) error { return f.Publish(ctx, b, dir) },
	}, err
}

func (f *folder) Write(ctx context.Context, b *reel.Batch) error { return f.engine.write(ctx, b) }
