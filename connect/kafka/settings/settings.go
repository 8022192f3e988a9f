// Package settings is how a pipeline file names a Kafka topic. It is for the reel command alone.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/kafka"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "Kafka", Title: "Kafka", Prefixes: []string{"kafka://"},
	Doc:    "`kafka://[user:password@]host:port/topic`; a sink's topic may have `{table}` and `{schema}`",
	Source: func() connector.Source { return &source{} },
	Sink:   func() connector.Sink { return &sink{} },
}

type cluster struct {
	connector.Location
	Brokers []string `yaml:"brokers" revision:"-" doc:"More brokers to start from, as host:port."`
	SASL    string   `yaml:"sasl" revision:"-" enum:"plain,scram-sha-256,scram-sha-512" default:"plain, for a user over TLS" doc:"How the URL's user logs in."`
	connector.Encryption
}

func (s *cluster) connection(env *connector.Env) (kafka.Connection, error) {
	encryption, err := s.TLS.Config(env)
	return kafka.Connection{URL: s.URL, Brokers: s.Brokers, SASL: s.SASL, TLS: encryption, Unencrypted: s.TLS.Off}, err
}

// placeholders spells those as they were typed, once a URL has escaped them.
var placeholders = strings.NewReplacer("%7Btable%7D", route.Table, "%7Bschema%7D", route.Schema)

// draftConnection writes the URL, with topic if it names none, and returns its topic.
func (s *cluster) draftConnection(d *connector.Draft, url, topic string) (string, error) {
	parsed, err := address.Parse(url)
	if err != nil {
		return "", connector.RequestError{Err: err}
	}
	if topic = cmp.Or(strings.Trim(parsed.Path, "/"), topic); topic == "" {
		return "", connector.RequestError{Err: errors.New("name the topic in the URL, as in kafka://localhost:9092/orders")}
	}
	parsed.Path = "/" + topic
	s.URL = placeholders.Replace(parsed.String())
	d.URL(s.URL)
	if parsed.User != nil {
		s.SASL = "scram-sha-512"
		d.Setting("sasl", s.SASL, "a guess; or scram-sha-256, or plain")
		d.Comment("tls: true")
	}
	return topic, nil
}

type source struct {
	cluster
	Topics []string `yaml:"topics" doc:"More topics to read."`
	Group  string   `yaml:"group" revision:"-" default:"reel.NAME" doc:"The consumer group that shows the lag to dashboards."`
	Start  start    `yaml:"start" revision:"-" default:"earliest" doc:"Where a new pipeline begins: earliest, latest, or a time in UTC such as -2h."`
	Shared bool     `yaml:"shared" revision:"-" default:"false" doc:"Lets workers on one ledger split the partitions, through group."`

	Columns       reel.Columns `yaml:"columns" doc:"Types for fields, such as {zip: text}, in the place of those that the records name."`
	SkipTruncates bool         `yaml:"skip_truncates" default:"false" doc:"Passes over truncates, where the run would apply one or stop at it."`
}

func (s *source) Open(env *connector.Env) (reel.Source, error) {
	connection, err := s.connection(env)
	if err != nil {
		return nil, err
	}
	group := s.Group
	if group == "" || env.KfkOffset { // the job's group is a name in its table, and in Kafka stays the job's
		group = kafka.GroupPrefix + env.PipelineName
	}
	source, err := kafka.NewSource(connection, kafka.SourceOptions{Topics: s.Topics,
		Group: group, Start: s.Start.Start, Shared: s.Shared, Columns: s.Columns, SkipTruncates: s.SkipTruncates})
	if err != nil {
		return nil, err
	}
	env.Own(source)
	env.Locate, err = s.locator(env)
	return source, err
}

// OffsetGroup returns the group under which the job to replace keeps its offsets in kfk_offset.
func (s *source) OffsetGroup() (string, error) {
	switch {
	case s.Group == "":
		return "", errors.New("needs source.group: the job's group, as the table has it")
	case s.Shared:
		return "", errors.New("cannot go with source.shared, since the table has the steps of one worker: remove one of the two")
	}
	return s.Group, nil
}

func (s *source) Draft(ctx context.Context, d *connector.Draft, url string) (err error) {
	if d.Subject, err = s.draftConnection(d, url, ""); err != nil {
		return err
	}
	d.Comment("start: latest  # or a time; the default is earliest")
	source, err := s.Open(d.Env)
	if err != nil {
		return connector.RequestError{Err: err}
	}
	if s.SASL == "" { // a password is not sent on a guess at how the broker wants it
		_, err = source.Describe(ctx)
	}
	return err
}

type start struct{ kafka.Start }

func (s *start) UnmarshalText(text []byte) error {
	switch string(text) {
	case "earliest":
		s.Start = kafka.StartEarliest()
	case "latest":
		s.Start = kafka.StartLatest()
	default:
		t, err := units.ParseTime(string(text), time.Now(), time.UTC)
		if err != nil {
			return fmt.Errorf("must be earliest, latest or a time: %w", err)
		}
		s.Start = kafka.StartAt(t)
	}
	return nil
}

func (*start) Schema() config.Schema {
	return config.Schema{"type": []string{"string", "number"}, "examples": []string{"earliest", "latest", "-2h"}}
}

type sink struct {
	cluster
	sinkOptions
}

// sinkOptions convert to [kafka.SinkOptions].
type sinkOptions struct {
	Partitions   int    `yaml:"partitions" default:"the broker's" doc:"The topic's partitions, if reel creates it."`
	Replicas     int    `yaml:"replicas" default:"up to three" doc:"The topic's replicas, if reel creates it."`
	Compression  string `yaml:"compression" enum:"snappy,none,gzip,lz4,zstd" default:"snappy" doc:"How batches are compressed."`
	CommitsTopic string `yaml:"commits_topic" revision:"-" default:"_reel_commits" doc:"The compacted topic for the steps' markers and the schemas."`

	Columns reel.Columns `yaml:"columns" doc:"Types for fields, such as {zip: text}, in the place of the records' own."`
}

func (s *sink) Open(env *connector.Env) (reel.Sink, error) {
	connection, err := s.connection(env)
	if err != nil {
		return nil, err
	}
	sink, err := kafka.NewSink(connection, kafka.SinkOptions(s.sinkOptions))
	if err != nil {
		return nil, err
	}
	env.Own(sink)
	return sink, nil
}

func (s *sink) Draft(_ context.Context, d *connector.Draft, url string) error {
	_, err := s.draftConnection(d, url, connector.PlainName(d.Subject))
	if err == nil && s.URL == d.SourceURL {
		return errors.New("this is the source's own topic: name another")
	}
	d.Comment("partitions: 6  # if the topic is yet to be created")
	return err
}
