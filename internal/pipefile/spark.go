package pipefile

import (
	"context"
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/spark"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/sql/sqldb"
)

var sparkConnector = connector{
	kind: "Spark", prefixes: []string{"spark://"},
	source: func() settings[reel.Source] { return &sparkSource{} },
}

// sparkConnection has the settings that reach a Spark Connect server.
type sparkConnection struct {
	URL   string      `yaml:"url" required:"the address of a Spark Connect server, such as spark://host:15002" doc:"The Spark Connect server, such as spark://host:15002."`
	Token string      `yaml:"token" doc:"Sent to the Spark Connect server as a bearer token."`
	TLS   tlsSettings `yaml:"tls" doc:"true encrypts the connection. So does a group, which names PEM files. A token or password for a remote host without it needs false."`
}

func (s *sparkConnection) config(f *File) (sparkconn.Config, error) {
	encryption, err := s.TLS.config(f)
	if err != nil {
		return sparkconn.Config{}, settingError{"tls", err.Error()}
	}
	return sparkconn.Config{URL: s.URL, Token: s.Token, TLS: encryption, Unencrypted: s.TLS.off}, nil
}

type sparkSource struct {
	sparkConnection
	Query  string   `yaml:"query" required:"the rows to read, in Spark SQL" doc:"The rows to read, in Spark SQL. It needs cursor or repeat."`
	Setup  []string `yaml:"setup" doc:"Statements that run first in each Spark session."`
	Repeat onOff    `yaml:"repeat" doc:"Reads the whole result again each interval, in place of a cursor."`
	cursorSettings
}

func (s *sparkSource) open(f *File) (reel.Source, error) {
	c, err := s.config(f)
	if err != nil {
		return nil, err
	}
	source, err := spark.NewSource(spark.Connection{URL: c.URL, Token: c.Token, TLS: c.TLS, Unencrypted: c.Unencrypted},
		spark.SourceOptions{Query: s.Query, Setup: s.Setup, Repeat: bool(s.Repeat), CursorOptions: spark.CursorOptions(s.cursorOptions())})
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, source)
	if query, ok := source.(handoff.Query); ok {
		f.Locate = query.Locate
	}
	return source, nil
}

func (s *sparkSource) draft(ctx context.Context, d *draft, url string) error {
	if d.table == "" {
		return RequestError{errors.New("name a table of Spark's catalog, or files as in 'parquet.`/data/events`', with --table")}
	}
	s.URL, s.Query, s.Repeat = url, "SELECT * FROM "+d.table, true
	source, err := s.open(d.file)
	if err != nil {
		return RequestError{err}
	}
	info, err := source.Describe(ctx)
	if err != nil {
		return err
	}
	var table sqldb.Table
	for _, c := range info.Columns {
		table.Columns = append(table.Columns, sqldb.Column{Column: c})
	}
	name := strings.TrimRight(d.table, "`/")
	d.subject, d.table = plainName(name[strings.LastIndexAny(name, "./`")+1:]), ""
	d.url("SOURCE", url)
	d.comment("setup: [\"CREATE TEMPORARY VIEW …\"]  # statements that run before the query")
	d.setting("query", s.Query, "")
	d.setting("cursor", likelyCursor(&table), "a guess: it must rise with each new row")
	d.setting("lag", "1m", "a guess: longer than a row takes to show up after it got its cursor value")
	return nil
}
