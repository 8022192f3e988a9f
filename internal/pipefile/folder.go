package pipefile

import (
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
)

var fileConnector = connector{
	kind: "file", prefixes: []string{"file:"},
	source: func() settings[reel.Source] { return &fileSource{} },
	sink:   func() settings[reel.Sink] { return &folderSink{} },
}

func pathIn(url string) string { return strings.TrimPrefix(strings.TrimPrefix(url, "file:"), "//") }

type folderSink struct {
	location
	Format string `yaml:"format" enum:"jsonl,csv" doc:"The format of each step's file. The default is jsonl."`
}

func (s *folderSink) open(f *File) (reel.Sink, error) {
	dir := pathIn(s.URL)
	if dir == "" || dir == "-" {
		return nil, errors.New("name a folder, as in file:out; stdout: is the sink that prints")
	}
	f.WritesFiles = true
	return file.NewSink(f.path(dir), file.SinkOptions{Format: s.Format})
}

func (s *folderSink) draft(d *draft, url string) error {
	s.URL = url
	d.setting("url", url, "a folder, which gets a file for each step")
	d.comment("format: csv  # the default is jsonl")
	return nil
}
