package pipefile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/elastic"
)

var elasticConnector = connector{
	kind: "search", prefixes: []string{"elasticsearch://", "opensearch://"},
	source: func() settings[reel.Source] { return &elasticSource{} },
}

type elasticSource struct {
	location
	APIKey string      `yaml:"api_key" doc:"The encoded form of an API key, in place of a user."`
	TLS    tlsSettings `yaml:"tls" doc:"true encrypts the connection. So does a group, which names PEM files. A password or key for a remote host without it needs false."`
	Index  string      `yaml:"index" doc:"An index, alias or data stream, or several with commas and *."`
	Filter string      `yaml:"filter" doc:"A query in JSON, in quotes, that documents must match."`
	cursorSettings
}

func (s *elasticSource) open(f *File) (reel.Source, error) {
	encryption, err := s.TLS.config(f)
	if err != nil {
		return nil, settingError{"tls", err.Error()}
	}
	source, err := elastic.NewSource(elastic.Connection{URL: s.URL, APIKey: s.APIKey, TLS: encryption, Unencrypted: s.TLS.off},
		elastic.SourceOptions{Index: s.Index, Filter: s.Filter, CursorOptions: elastic.CursorOptions(s.cursorOptions())})
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, source)
	return source, nil
}

func (s *elasticSource) draft(ctx context.Context, d *draft, url string) error {
	if d.table == "" {
		return RequestError{errors.New("name the index, or a pattern such as 'logs-*', with --table")}
	}
	s.URL, s.Index, s.Cursor = url, d.table, []string{"@timestamp"}
	s.TLS.on = strings.Contains(url, "@")
	if _, err := s.open(d.file); err != nil {
		return RequestError{err}
	}
	d.subject, d.table = plainName(s.Index), ""
	d.url("SOURCE", url)
	d.setting("index", s.Index, "")
	if s.TLS.on { // a password is not sent on a guess at whether the server encrypts
		d.setting("tls", "true", "a guess; or {ca: ca.pem}, or false")
	} else if fields, err := elastic.CursorFields(ctx, elastic.Connection{URL: url}, s.Index); err != nil {
		return err
	} else if len(fields) == 0 {
		return fmt.Errorf("%s has no date, number or keyword that could be the cursor", s.Index)
	} else {
		s.Cursor = fields
	}
	d.setting("cursor", s.Cursor[0], "a guess: it must rise with each new document")
	d.setting("lag", "5s", "a guess: longer than the refresh interval plus the longest delay in indexing")
	d.comment(`filter: '{"term": {"kind": "sale"}}'`)
	return nil
}
