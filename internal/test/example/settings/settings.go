// Package settings is how a pipeline file names a list. Only a test adds it to the list of connectors.
package settings

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/test/example"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "list", Title: "Lists", Prefixes: []string{"list:"},
	Doc:    "`list:NAME` is a list in memory.",
	Source: func() connector.Source { return &source{} },
	Sink:   func() connector.Sink { return &sink{} },
}

type source struct {
	connector.Location
	Values []string `yaml:"values" required:"what the list holds, as in [1, 2]" doc:"What the list holds."`
	Copies int      `yaml:"copies" default:"1" doc:"How many times it holds them."`
}

func (s *source) Open(*connector.Env) (reel.Source, error) {
	store, err := storeAt(s.URL)
	if err != nil {
		return nil, err
	}
	store.Append(slices.Repeat(s.Values, cmp.Or(s.Copies, 1))...)
	return example.Source{Store: store}, nil
}

func (s *source) Draft(_ context.Context, d *connector.Draft, url string) error {
	d.Subject = strings.TrimPrefix(url, "list:")
	d.URL(url)
	d.Setting("values", "1", "or a list of them")
	return nil
}

// A sink has only a URL, so the Draft of Location will do.
type sink struct{ connector.Location }

func (s *sink) Open(*connector.Env) (reel.Sink, error) {
	store, err := storeAt(s.URL)
	return example.Sink{Store: store}, err
}

func storeAt(url string) (*example.Store, error) {
	name := strings.TrimPrefix(url, "list:")
	if name == "" {
		return nil, blame.Setting("url", "name the list, as in list:orders")
	}
	return example.NewStore(name), nil
}
