// Package settings is how a pipeline file names a Cassandra table. It is for the reel command alone.
package settings

import (
	"context"
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/cassandra"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/sql/sqlvars"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "Cassandra", Title: "Cassandra", Prefixes: []string{"cassandra://"},
	Doc:    "`cassandra://[user:password@]host[:9042]/keyspace`",
	Source: func() connector.Source { return &source{} },
}

type source struct {
	connector.Location
	Table       string `yaml:"table" doc:"The table or materialized view to read whole."`
	Query       string `yaml:"query" code:"true" doc:"A SELECT in place of table, whose WHERE may fix the partition key."`
	Consistency string `yaml:"consistency" enum:"all,quorum,local_quorum" default:"all" doc:"How many replicas must answer a read."`
	connector.Encryption
	keyset.Options
}

func (*source) Language([]string) *quoting.Language { return quoting.CQL }

func (s *source) Open(env *connector.Env) (reel.Source, error) {
	encryption, err := s.TLS.Config(env)
	if err != nil {
		return nil, err
	}
	query, _, err := sqlvars.CQL.BindAll("query", s.Query, nil, env.Vars)
	if err != nil {
		return nil, err
	}
	source, err := cassandra.NewSource(cassandra.Connection{URL: s.URL, TLS: encryption, Unencrypted: s.TLS.Off},
		cassandra.SourceOptions{Table: s.Table, Query: query, Consistency: s.Consistency, CursorOptions: cassandra.CursorOptions(s.Options)})
	if err != nil {
		return nil, err
	}
	env.Own(source)
	return source, nil
}

func (s *source) Draft(ctx context.Context, d *connector.Draft, url string) error {
	if d.Table == "" {
		return connector.RequestError{Err: errors.New("choose a table with --table")}
	}
	s.URL, s.Table = url, d.Table
	if u, err := address.Parse(url); err == nil {
		s.TLS.On = u.User != nil && !address.IsLoopback(u.Hostname())
	}
	source, err := s.Open(d.Env)
	if err != nil {
		return connector.RequestError{Err: err}
	}
	d.Subject, d.Table = strings.Trim(s.Table[strings.LastIndexByte(s.Table, '.')+1:], `"`), ""
	d.URL(url)
	d.Setting("table", s.Table, "")
	if s.TLS.On { // a password is not sent on a guess at whether the server encrypts
		d.Setting("tls", "true", "a guess; or {ca: ca.pem}, or false")
		d.Comment("Note: a whole table cannot be followed: read it once with --until-empty.")
		return nil
	}
	info, err := source.Describe(ctx)
	if err == nil {
		d.Comment("Note: " + info.Unfollowable.Error() + ".")
	}
	return err
}
