// Package settings is how a pipeline file names an index of Elasticsearch or OpenSearch. It is for the reel command alone.
package settings

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/elastic"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/connector"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "search", Title: "Elasticsearch and OpenSearch", Prefixes: []string{"elasticsearch://", "opensearch://"},
	Doc:    "`elasticsearch://` or `opensearch://`, then `[user:password@]host[:9200][/proxy-prefix]`. It needs `cursor`, and refuses `decimals: string`.",
	Source: func() connector.Source { return &source{} },
}

type source struct {
	connector.Location
	APIKey string `yaml:"api_key" revision:"-" doc:"The encoded form of an API key, in place of a user."`
	connector.Encryption
	Index  string `yaml:"index" doc:"An index, alias or data stream, or several with commas and *."`
	Filter string `yaml:"filter" code:"true" doc:"A query in JSON, in quotes, that documents must match."`
	keyset.Options
}

func (*source) Language([]string) *quoting.Language { return quoting.JSON }

func (s *source) Open(env *connector.Env) (reel.Source, error) {
	encryption, err := s.TLS.Config(env)
	if err != nil {
		return nil, err
	}
	source, err := elastic.NewSource(elastic.Connection{URL: s.URL, APIKey: s.APIKey, TLS: encryption, Unencrypted: s.TLS.Off},
		elastic.SourceOptions{Index: s.Index, Filter: s.Filter, CursorOptions: elastic.CursorOptions(s.Options)})
	if err != nil {
		return nil, err
	}
	env.Own(source)
	return source, nil
}

func (s *source) Draft(ctx context.Context, d *connector.Draft, url string) error {
	if d.Table == "" {
		return connector.RequestError{Err: errors.New("name the index, or a pattern such as 'logs-*', with --table")}
	}
	s.URL, s.Index, s.Cursor = url, d.Table, []string{"@timestamp"}
	s.TLS.On = strings.Contains(url, "@")
	if _, err := s.Open(d.Env); err != nil {
		return connector.RequestError{Err: err}
	}
	d.Subject, d.Table = connector.PlainName(s.Index), ""
	d.URL(url)
	d.Setting("index", s.Index, "")
	if s.TLS.On { // a password is not sent on a guess at whether the server encrypts
		d.Setting("tls", "true", "a guess; or {ca: ca.pem}, or false")
	} else if fields, err := elastic.CursorFields(ctx, elastic.Connection{URL: url}, s.Index); err != nil {
		return err
	} else if len(fields) == 0 {
		return fmt.Errorf("%s has no date, number or keyword that could be the cursor", s.Index)
	} else {
		s.Cursor = fields
	}
	d.Setting("cursor", s.Cursor[0], "a guess: it must rise with each new document")
	d.Setting("lag", "5s", "a guess: longer than the refresh interval plus the longest delay in indexing")
	d.Comment(`filter: '{"term": {"kind": "sale"}}'`)
	return nil
}
