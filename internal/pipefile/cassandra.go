package pipefile

import (
	"context"
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/cassandra"
	"github.com/reel/reel/internal/format/address"
)

var cassandraConnector = connector{
	kind: "Cassandra", prefixes: []string{"cassandra://"},
	source: func() settings[reel.Source] { return &cassandraSource{} },
}

type cassandraSource struct {
	location
	Table       string      `yaml:"table" doc:"The table or materialized view to read whole."`
	Query       string      `yaml:"query" doc:"A SELECT in place of table, whose WHERE may fix the partition key."`
	Consistency string      `yaml:"consistency" enum:"all,quorum,local_quorum" doc:"How many replicas must answer a read. The default is all."`
	TLS         tlsSettings `yaml:"tls" doc:"true encrypts the connection. So does a group, which names PEM files. A password for a remote host without it needs false."`
	cursorSettings
}

func (s *cassandraSource) open(f *File) (reel.Source, error) {
	encryption, err := s.TLS.config(f)
	if err != nil {
		return nil, err
	}
	source, err := cassandra.NewSource(cassandra.Connection{URL: s.URL, TLS: encryption, Unencrypted: s.TLS.off},
		cassandra.SourceOptions{Table: s.Table, Query: s.Query, Consistency: s.Consistency, CursorOptions: cassandra.CursorOptions(s.cursorOptions())})
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, source)
	return source, nil
}

func (s *cassandraSource) draft(ctx context.Context, d *draft, url string) error {
	if d.table == "" {
		return RequestError{errors.New("choose a table with --table")}
	}
	s.URL, s.Table = url, d.table
	if u, err := address.Parse(url); err == nil {
		s.TLS.on = u.User != nil && !address.IsLoopback(u.Hostname())
	}
	source, err := s.open(d.file)
	if err != nil {
		return RequestError{err}
	}
	d.subject, d.table = strings.Trim(s.Table[strings.LastIndexByte(s.Table, '.')+1:], `"`), ""
	d.url("SOURCE", url)
	d.setting("table", s.Table, "")
	if s.TLS.on { // a password is not sent on a guess at whether the server encrypts
		d.setting("tls", "true", "a guess; or {ca: ca.pem}, or false")
		d.comment("Note: a whole table cannot be followed: read it once with --until-empty.")
		return nil
	}
	info, err := source.Describe(ctx)
	if err == nil {
		d.comment("Note: " + info.Unfollowable.Error() + ".")
	}
	return err
}
