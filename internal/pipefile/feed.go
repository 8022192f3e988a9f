package pipefile

import (
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/feed"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
)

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
