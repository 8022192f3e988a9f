// Package connector is what a connector implements to be named in a pipeline file.
// Each does so in its package settings, which programs that use the library do not import.
package connector

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
)

// A Connector is what a kind of URL can be.
type Connector struct {
	Kind     string // for messages, as in "a Kafka source"; connectors of one kind take the same settings
	Prefixes []string
	// Title and Doc, which is Markdown, head the kind's section of the reference page.
	Title, Doc string
	// Source and Sink return empty settings. A role that the connector cannot play is nil.
	Source func() Source
	Sink   func() Sink
}

// Takes reports whether the URL is one of this connector's.
func (c *Connector) Takes(url string) bool {
	return slices.ContainsFunc(c.Prefixes, func(prefix string) bool { return strings.HasPrefix(url, prefix) })
}

// Settings points to a struct whose tags declare the settings of one connector in
// one role: see [config.Section.Decode]. The struct embeds [Location].
type Settings[T any] interface {
	// Open checks the settings and does not connect. An error from blame.Setting
	// gets the line of that setting.
	Open(env *Env) (T, error)
	// Draft fills the struct in for a URL, and writes its settings for `reel init`.
	// That of a source may look at the server, and sets d.Subject.
	Draft(ctx context.Context, d *Draft, url string) error
}

type (
	// Source is the settings of a source.
	Source = Settings[reel.Source]
	// Sink is the settings of a sink.
	Sink = Settings[reel.Sink]
)

// Location is the setting that every source and sink has.
type Location struct {
	URL string `yaml:"url" revision:"-" required:"a URL such as postgres://user@host/db, sqlite:shop.db or kafka://host:9092/topic" doc:"The system to reach. How it starts decides which other settings apply."`
}

// Draft writes the URL alone, which will do where no other setting is required.
func (l *Location) Draft(_ context.Context, d *Draft, url string) error {
	l.URL = url
	d.URL(url)
	return nil
}

// An Env is the pipeline file for which a source or a sink is opened.
type Env struct {
	PipelineName string
	// Path resolves a path that the file names.
	Path func(string) string
	// Stdout is the sink that prints.
	Stdout reel.Sink
	// Vars are the file's named values, for the queries that take them as :name.
	Vars map[string]any
	// KfkOffset is set if the pipeline stands in for a job that keeps its offsets in that table.
	KfkOffset bool

	// Open sets those of the following that apply.

	// Locate tells another program how to read the source's ranges. It is nil if none can.
	Locate handoff.Locator
	// SourceDatabase is the URL of a SQL source.
	SourceDatabase string
	// WritesFiles is set if the sink is a folder.
	WritesFiles bool
	// SinkFile is the path of a sink that is one file, whose folder must exist.
	SinkFile string

	closers []io.Closer
}

// Own leaves c for Close.
func (e *Env) Own(c io.Closer) { e.closers = append(e.closers, c) }

// Close disconnects from everything.
func (e *Env) Close() error {
	var failures []error
	for _, closer := range slices.Backward(e.closers) {
		failures = append(failures, closer.Close())
	}
	e.closers = nil
	return errors.Join(failures...)
}
