package pipefile

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/kafka"
	"github.com/reel/reel/internal/format/units"
)

type kafkaConnection struct {
	location
	Brokers []string    `yaml:"brokers" doc:"More brokers to start from, as host:port."`
	SASL    string      `yaml:"sasl" enum:"plain,scram-sha-256,scram-sha-512" doc:"How the URL's user logs in."`
	TLS     tlsSettings `yaml:"tls" doc:"true encrypts the connection. So does a group, which names PEM files. sasl: plain without it needs false."`
}

func (s *kafkaConnection) connection(f *File) (kafka.Connection, error) {
	encryption, err := s.TLS.config(f)
	return kafka.Connection{URL: s.URL, Brokers: s.Brokers, SASL: s.SASL, TLS: encryption, Unencrypted: s.TLS.off}, err
}

type kafkaSource struct {
	kafkaConnection
	Topics []string   `yaml:"topics" doc:"More topics to read."`
	Group  string     `yaml:"group" doc:"The consumer group that shows the lag to dashboards. The default is reel.NAME, after the pipeline."`
	Start  kafkaStart `yaml:"start" doc:"Where a new pipeline begins: earliest, which is the default, latest, or a time in UTC."`
	Shared onOff      `yaml:"shared" doc:"Lets any number of workers split the partitions. They must all use one ledger."`
}

func (s *kafkaSource) open(f *File) (reel.Source, error) {
	connection, err := s.connection(f)
	if err != nil {
		return nil, err
	}
	group := s.Group
	if group == "" || f.standsIn { // the job's group is a name in its table, and in Kafka stays the job's
		group = kafka.GroupPrefix + f.Pipeline.Name
	}
	source, err := kafka.NewSource(connection, kafka.SourceOptions{Topics: s.Topics,
		Group: group, Start: s.Start.Start, Shared: bool(s.Shared)})
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, source)
	f.Locate, err = s.locator(f)
	return source, err
}

// offsetGroup returns the group under which the job to replace keeps its offsets.
func offsetGroup(s fileSettings) (string, error) {
	var source kafkaSource
	switch err := s.Source.Pick(&source); {
	case !mysqlConnector.takes(s.Ledger):
		return "", errors.New("needs the ledger in the MySQL database that holds that table: set `ledger: mysql://…`")
	case err != nil || !strings.HasPrefix(source.URL, "kafka://"):
		return "", errors.New("needs a Kafka source")
	case source.Group == "":
		return "", errors.New("needs source.group: the job's group, as the table has it")
	case bool(source.Shared):
		return "", errors.New("cannot go with source.shared, since the table has the steps of one worker: remove one of the two")
	}
	return source.Group, nil
}

type kafkaStart struct{ kafka.Start }

func (s *kafkaStart) UnmarshalText(text []byte) error {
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

type kafkaSink struct {
	kafkaConnection
	Partitions   int    `yaml:"partitions" doc:"The topic's partitions, if reel creates it."`
	Replicas     int    `yaml:"replicas" doc:"The topic's replicas, if reel creates it."`
	Compression  string `yaml:"compression" enum:"snappy,none,gzip,lz4,zstd" doc:"How batches are compressed. The default is snappy."`
	CommitsTopic string `yaml:"commits_topic" doc:"The compacted topic for the steps' markers. The default is _reel_commits."`
}

func (s *kafkaSink) open(f *File) (reel.Sink, error) {
	connection, err := s.connection(f)
	if err != nil {
		return nil, err
	}
	sink, err := kafka.NewSink(connection, kafka.SinkOptions{Partitions: s.Partitions, Replicas: s.Replicas,
		Compression: s.Compression, CommitsTopic: s.CommitsTopic})
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, sink)
	return sink, nil
}

// tlsSettings is true, false, or a group that names PEM files. Any group turns
// encryption on, even one whose paths came out empty.
type tlsSettings struct {
	CA   string `yaml:"ca" doc:"A PEM file of the authorities to trust, in place of the system's."`
	Cert string `yaml:"cert" doc:"A PEM file with the client's certificate."`
	Key  string `yaml:"key" doc:"A PEM file with that certificate's key."`

	// Both are false if the setting is left out.
	on, off bool
}

func (s *tlsSettings) UnmarshalText(text []byte) (err error) {
	if s.on, err = strconv.ParseBool(string(text)); err != nil {
		return errors.New("must be true, false, or the PEM files {ca: PATH, cert: PATH, key: PATH}")
	}
	s.off = !s.on
	return nil
}

func (s *tlsSettings) config(f *File) (*tls.Config, error) {
	if !s.on {
		return nil, nil
	}
	if (s.Cert == "") != (s.Key == "") {
		return nil, errors.New("a client certificate needs both tls.cert and tls.key")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		pem, err := os.ReadFile(f.path(s.CA))
		if err != nil {
			return nil, fmt.Errorf("cannot read the file that tls.ca names: %w", withoutPath(err))
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("the file that tls.ca names holds no PEM certificate")
		}
	}
	if s.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.path(s.Cert), f.path(s.Key))
		if err != nil {
			return nil, fmt.Errorf("cannot read the PEM files that tls.cert and tls.key name: %w", withoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// withoutPath drops the path from an error, since it may be a key pasted in its place.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
