package pipefile

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pipefile/config"
)

const (
	withEngine = "name: p\nengine: {url: 'spark://localhost', token: hunter2}\n"
	fromTopic  = "source: {url: 'kafka://localhost/in'}\n"
	toFolder   = "sink: {url: 'file:out'}\n"
)

func TestEngineHasLargerSteps(t *testing.T) {
	f, err := Load(write(t, withEngine+fromTopic+toFolder), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if got := f.Pipeline.Limits; got != (reel.Limits{Records: 1_000_000, Interval: 10 * time.Second, RangesOnly: true}) {
		t.Errorf("the limits are %+v", got)
	}
}

func TestEngineRefusals(t *testing.T) {
	for text, want := range map[string]string{
		withEngine + fromTopic:                                                                ":2: engine: needs a sink",
		withEngine + fromTopic + toFolder + "transform: .a":                                   ":5: transform: cannot go with engine",
		withEngine + fromTopic + toFolder + "on_reject: keep":                                 ":5: on_reject: keep cannot go",
		withEngine + fromTopic + toFolder + "step: {bytes: 1MiB}":                             ":5: step: bytes cannot go",
		withEngine + fromTopic + "sink: {url: 'stdout:'}":                                     ":4: sink.url: an engine writes only",
		withEngine + fromTopic + "sink: {url: 'sqlite:a', table: t}":                          ":4: sink.url: an engine writes only",
		withEngine + fromTopic + "sink: {url: 'file:lake/{table}'}":                           "give the sink a fixed name",
		withEngine + fromTopic + "sink: {url: 'kafka://localhost/{table}'}":                   "give the sink a fixed name",
		withEngine + fromTopic + "sink: {url: 'mysql://localhost/a', table: 'a_{table}'}":     "give the sink a fixed name",
		withEngine + toFolder + "source: {url: 'sqlite:a', table: t}":                         ":4: source.url: an engine reads only",
		withEngine + toFolder + "source: {url: 'file:a.csv'}":                                 ":4: source.url: an engine reads only",
		withEngine + toFolder + "source: {url: 'mysql://localhost/a', table: t, repeat: 1}":   ":4: source.repeat: cannot go",
		withEngine + toFolder + "source: {url: 'mysql://localhost/a', table: t, setup: x}":    ":4: source.setup: cannot go",
		"name: p\nengine: {url: 'spark://localhost', sql: SELECT 1}\n" + fromTopic + toFolder: "must read the view step",
		"name: p\nengine: {url: 'kafka://u:hunter2@localhost'}\n" + fromTopic + toFolder:      ":2: engine: url:",
		"name: p\nengine: {sql: FROM step}\n" + fromTopic + toFolder:                          "engine.url: missing: give the address of a Spark",
	} {
		_, err := Load(write(t, text), nil)
		if !errors.As(err, new(*config.Error)) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}
