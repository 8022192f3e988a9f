// Package settings is how a pipeline file names a query in Spark SQL. It is for the reel command alone.
package settings

import (
	"context"
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/spark"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsettings"
	"github.com/reel/reel/internal/sql/sqlvars"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "Spark", Title: "Spark", Prefixes: []string{"spark://"},
	Doc:    "`spark://host[:15002]`, a Spark Connect server. A record has no key by default.",
	Source: func() connector.Source { return &source{} },
}

// Connection has the settings that reach a Spark Connect server, for a source or an engine.
type Connection struct {
	URL   string `yaml:"url" revision:"-" required:"the address of a Spark Connect server, such as spark://host:15002" doc:"The Spark Connect server, such as spark://host:15002."`
	Token string `yaml:"token" revision:"-" doc:"Sent as a bearer token."`
	connector.Encryption
}

// Language is that of the queries and statements beside a Connection.
func (*Connection) Language([]string) *quoting.Language { return quoting.Spark }

// Config reads the files that the settings name.
func (s *Connection) Config(env *connector.Env) (sparkconn.Config, error) {
	encryption, err := s.TLS.Config(env)
	return sparkconn.Config{URL: s.URL, Token: s.Token, TLS: encryption, Unencrypted: s.TLS.Off}, err
}

type source struct {
	Connection
	Query  string   `yaml:"query" code:"true" required:"the rows to read, in Spark SQL" doc:"The rows to read, in Spark SQL. It needs cursor or repeat."`
	Setup  []string `yaml:"setup" code:"true" doc:"Statements that run first in each session."`
	Repeat bool     `yaml:"repeat" default:"false" doc:"Reads the whole result again each interval, in place of a cursor."`
	keyset.Options
}

func (s *source) Open(env *connector.Env) (reel.Source, error) {
	c, err := s.Config(env)
	if err != nil {
		return nil, err
	}
	query, setup, err := sqlvars.Spark.BindAll("query", s.Query, s.Setup, env.Vars)
	if err != nil {
		return nil, err
	}
	source, err := spark.NewSource(spark.Connection{URL: c.URL, Token: c.Token, TLS: c.TLS, Unencrypted: c.Unencrypted},
		spark.SourceOptions{Query: query, Setup: setup, Repeat: s.Repeat, CursorOptions: spark.CursorOptions(s.Options)})
	if err != nil {
		return nil, err
	}
	env.Own(source)
	if located, ok := source.(handoff.Query); ok {
		env.Locate = located.Locate
	}
	return source, nil
}

func (s *source) CheckEngine() error {
	if s.Repeat {
		return connector.ErrEngineRepeat
	}
	return nil
}

func (s *source) Draft(ctx context.Context, d *connector.Draft, url string) error {
	if d.Table == "" {
		return connector.RequestError{Err: errors.New("name a table of Spark's catalog, or files as in 'parquet.`/data/events`', with --table")}
	}
	s.URL, s.Query, s.Repeat = url, "SELECT * FROM "+d.Table, true
	source, err := s.Open(d.Env)
	if err != nil {
		return connector.RequestError{Err: err}
	}
	info, err := source.Describe(ctx)
	if err != nil {
		return err
	}
	var table sqldb.Table
	for _, c := range info.Schemas[0].Columns {
		table.Columns = append(table.Columns, sqldb.Column{Column: c})
	}
	name := strings.TrimRight(d.Table, "`/")
	d.Subject, d.Table = connector.PlainName(name[strings.LastIndexAny(name, "./`")+1:]), ""
	d.URL(url)
	d.Comment("setup: [\"CREATE TEMPORARY VIEW …\"]  # statements that run before the query")
	d.Setting("query", s.Query, "")
	d.Setting("cursor", sqlsettings.LikelyCursor(&table), "a guess: it must rise with each new row")
	d.Setting("lag", "1m", "a guess: longer than a row takes to show up after it got its cursor value")
	return nil
}
