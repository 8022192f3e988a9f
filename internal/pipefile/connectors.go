package pipefile

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/quoting"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// connectors is the one place that knows which URL means which connector.
var connectors = []connector{
	sqlConnector(database{open: postgres.Open,
		newSource: func(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
			return postgres.NewSource(db, postgres.SourceOptions(o))
		},
		newSink: func(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
			return postgres.NewSink(db, postgres.SinkOptions(o))
		},
		language: quoting.Postgres}, "postgres://", "postgresql://"),
	mysqlConnector,
	sqlConnector(database{open: sqlite.Open,
		newSource: func(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
			return sqlite.NewSource(db, sqlite.SourceOptions(o))
		},
		newSink: func(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
			return sqlite.NewSink(db, sqlite.SinkOptions(o))
		},
		language: quoting.SQLite, isFile: true}, "sqlite:"),
	{
		kind: "Kafka", prefixes: []string{"kafka://"},
		source: func() settings[reel.Source] { return &kafkaSource{} },
		sink:   func() settings[reel.Sink] { return &kafkaSink{} },
	},
	mongoConnector,
	elasticConnector,
	cassandraConnector,
	sparkConnector,
	fileConnector,
	{
		kind: "command", prefixes: []string{"exec:"},
		sink: func() settings[reel.Sink] { return &execSink{} },
	},
	{
		kind: "stdout", prefixes: []string{"stdout:"},
		sink: func() settings[reel.Sink] { return &stdoutSink{} },
	},
}

var mysqlConnector = sqlConnector(database{open: mysql.Open,
	newSource: func(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
		return mysql.NewSource(db, mysql.SourceOptions(o))
	},
	newSink:  func(db *sql.DB, o sqlsink.Options) (reel.Sink, error) { return mysql.NewSink(db, mysql.SinkOptions(o)) },
	language: quoting.MySQL}, "mysql://", "mariadb://")

// A connector is what a kind of URL can be. Roles that it cannot play are nil.
type connector struct {
	kind     string
	prefixes []string
	source   func() settings[reel.Source]
	sink     func() settings[reel.Sink]
	database *database // for a ledger
}

func (c *connector) takes(url string) bool {
	return slices.ContainsFunc(c.prefixes, func(prefix string) bool { return strings.HasPrefix(url, prefix) })
}

// settings points to the struct of settings for one connector in one role.
type settings[T any] interface {
	// open checks the settings and does not connect. It leaves with f what must be closed.
	open(f *File) (T, error)
}

// location is the setting that every source and sink has.
type location struct {
	URL string `yaml:"url" required:"a URL such as postgres://user@host/db, sqlite:shop.db or kafka://host:9092/topic" doc:"The system to reach. How it starts decides which other settings apply."`
}

// connectorFor finds a URL's connector among those that fit.
func connectorFor(url string, fits func(*connector) bool) (*connector, error) {
	var prefixes []string
	for i := range connectors {
		c := &connectors[i]
		if !fits(c) {
			continue
		}
		if c.takes(url) {
			return c, nil
		}
		prefixes = append(prefixes, c.prefixes...)
	}
	return nil, fmt.Errorf("the URL must start with one of %s", strings.Join(prefixes, " "))
}

// A role is the part of source or of sink.
type role[T any] struct {
	name     string
	settings func(*connector) func() settings[T]
}

var (
	sources = role[reel.Source]{"source", func(c *connector) func() settings[reel.Source] { return c.source }}
	sinks   = role[reel.Sink]{"sink", func(c *connector) func() settings[reel.Sink] { return c.sink }}
)

func (r role[T]) fits(c *connector) bool { return r.settings(c) != nil }

func (r role[T]) connector(url string) (*connector, error) { return connectorFor(url, r.fits) }

func (r role[T]) load(f *File, section config.Section) (none T, err error) {
	var at location
	if err := section.Pick(&at); err != nil {
		return none, err
	}
	c, err := r.connector(at.URL)
	if err != nil {
		return none, section.Errorf("url", "%w", err)
	}
	s := r.settings(c)()
	known := config.Names(s)
	for _, key := range section.Keys() {
		if slices.Contains(known, key) {
			continue
		}
		if owner := ownerOf(key); owner != "" && config.Nearest(key, known) == "" {
			return none, section.Errorf(key, "this is a setting of a %s; a %s %s takes %s", owner, c.kind, r.name, strings.Join(known, ", "))
		}
	}
	if err := section.Decode(s); err != nil {
		return none, err
	}
	opened, err := s.open(f)
	if err != nil {
		// A connector starts an error about one setting with that setting's name.
		if key, fault, _ := strings.Cut(err.Error(), ": "); slices.Contains(known, key) {
			err = settingError{key, fault}
		}
		blamed, _ := errors.AsType[settingError](err)
		return none, section.Errorf(blamed.key, "%w", err)
	}
	return opened, nil
}

// A settingError is how open blames one setting, and so one line.
type settingError struct{ key, fault string }

func (e settingError) Error() string { return e.fault }

// ownerOf names a kind of source or sink that has the setting, if one does.
func ownerOf(key string) string {
	for _, c := range connectors {
		if c.source != nil && slices.Contains(config.Names(c.source()), key) {
			return c.kind + " source"
		}
		if c.sink != nil && slices.Contains(config.Names(c.sink()), key) {
			return c.kind + " sink"
		}
	}
	return ""
}

type stdoutSink struct{ location }

func (s *stdoutSink) open(f *File) (reel.Sink, error) {
	if s.URL != "stdout:" {
		return nil, errors.New("nothing may follow stdout: in the URL; redirect the output to write a file")
	}
	return f.stdout, nil
}
