// Package settings is how a pipeline file names a file or a folder. It is for the reel command alone.
package settings

import (
	"context"
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/engine"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "file", Title: "Files", Prefixes: []string{"file:"},
	Doc:    "`file:PATH`. A source is one file, or `-` for standard input. A sink is a folder, with a file for each step; its path may hold `{table}` and `{schema}`.",
	Source: func() connector.Source { return &source{} },
	Sink:   func() connector.Sink { return &sink{} },
}

func pathIn(url string) string { return strings.TrimPrefix(strings.TrimPrefix(url, "file:"), "//") }

type sink struct {
	connector.Location
	Format  string       `yaml:"format" enum:"jsonl,csv" default:"jsonl" doc:"The format of each file."`
	Columns reel.Columns `yaml:"columns" doc:"Types that the values must fit, by column. A CSV header starts with these, in this order."`
}

func (s *sink) Open(env *connector.Env) (reel.Sink, error) {
	dir := pathIn(s.URL)
	if dir == "" || dir == "-" {
		return nil, errors.New("name a folder, as in file:out; stdout: is the sink that prints")
	}
	env.WritesFiles = true
	return file.NewSink(env.Path(dir), file.SinkOptions{Format: s.Format, Columns: s.Columns})
}

func (s *sink) Draft(_ context.Context, d *connector.Draft, url string) error {
	s.URL = url
	d.Setting("url", url, "a folder, which gets a file for each step")
	d.Comment("format: csv  # the default is jsonl")
	return nil
}

func (s *sink) Through(_ *connector.Env, e *engine.Engine, plain reel.Sink) (reel.Sink, error) {
	if route.Varies(s.URL) {
		return nil, engine.ErrRoutes
	}
	return e.Folder(plain), nil
}
