package pipefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/feed"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
)

// connectorFor finds a URL's connector among those that fit.
func connectorFor(url string, fits func(*connector.Connector) bool) (*connector.Connector, error) {
	for i := range connectors {
		if c := &connectors[i]; fits(c) && c.Takes(url) {
			return c, nil
		}
	}
	return nil, fmt.Errorf("the URL must start with one of %s", strings.Join(prefixesOf(fits), " "))
}

func prefixesOf(fits func(*connector.Connector) bool) (prefixes []string) {
	for _, c := range connectors {
		if fits(&c) {
			prefixes = append(prefixes, c.Prefixes...)
		}
	}
	return prefixes
}

// A role is the part of source or of sink.
type role[T any] struct {
	name     string
	settings func(*connector.Connector) func() connector.Settings[T]
}

var (
	sources = role[reel.Source]{"source", func(c *connector.Connector) func() connector.Source { return c.Source }}
	sinks   = role[reel.Sink]{"sink", func(c *connector.Connector) func() connector.Sink { return c.Sink }}
)

func (r role[T]) fits(c *connector.Connector) bool { return r.settings(c) != nil }

func (r role[T]) connector(url string) (*connector.Connector, error) {
	return connectorFor(url, r.fits)
}

// load decodes a section as the settings of its URL's connector, and opens them.
func (r role[T]) load(env *connector.Env, section config.Section) (none T, _ connector.Settings[T], err error) {
	var at connector.Location
	if err := section.Pick(&at); err != nil {
		return none, nil, err
	}
	c, err := r.connector(at.URL)
	if err != nil {
		return none, nil, section.Errorf("url", "%w", err)
	}
	s := r.settings(c)()
	known := config.Names(s)
	for _, key := range section.Keys() {
		if slices.Contains(known, key) {
			continue
		}
		if owner := ownerOf(key); owner != "" && config.Nearest(key, known) == "" {
			return none, nil, section.Errorf(key, "this is a setting of a %s; a %s %s takes %s", owner, c.Kind, r.name, strings.Join(known, ", "))
		}
	}
	if err := section.Decode(s); err != nil {
		return none, nil, err
	}
	opened, err := s.Open(env)
	if err != nil {
		return none, nil, section.Blame(err)
	}
	return opened, s, nil
}

// ownerOf names a kind of source or sink that has the setting, if one does.
func ownerOf(key string) string {
	for _, c := range connectors {
		if c.Source != nil && slices.Contains(config.Names(c.Source()), key) {
			return c.Kind + " source"
		}
		if c.Sink != nil && slices.Contains(config.Names(c.Sink()), key) {
			return c.Kind + " sink"
		}
	}
	return ""
}

// sinkOrJob opens the file's sink. A file without one is for `reel feed`.
func (f *File) sinkOrJob(top, sink config.Section) (reel.Sink, connector.Sink, error) {
	switch {
	case !slices.Contains(top.Keys(), "sink"):
		return new(feed.Job), nil, nil
	case len(sink.Keys()) == 0:
		return nil, nil, top.Errorf("sink", "missing: give it a url to write to, or remove it for `reel feed`")
	}
	return sinks.load(&f.Env, sink)
}

// Job returns what stands in for the sink of a file that has none, or nil.
func (f *File) Job() *feed.Job {
	job, _ := f.Pipeline.Sink.(*feed.Job)
	return job
}
