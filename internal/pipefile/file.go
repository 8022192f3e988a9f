// Package pipefile turns a pipeline file into a pipeline. It holds the top-level
// settings, as structs that [config.Section.Decode] fills, and the list of connectors.
package pipefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reel/reel"
	mysql "github.com/reel/reel/connect/mysql/settings"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/engine"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsettings"
)

const defaultLedger = "sqlite:reel.db"

// ledgerSettings are all that a command needs to read a pipeline's history.
type ledgerSettings struct {
	Name   string `yaml:"name" required:"the pipeline a name, under which the ledger keeps its steps" doc:"The pipeline's name in the ledger, up to 128 characters."`
	Ledger string `yaml:"ledger" revision:"-" default:"sqlite:reel.db" doc:"The URL of the SQL database that records steps. A SQLite ledger, source and sink may be one file."`
}

type fileSettings struct {
	ledgerSettings
	Vars        vars              `yaml:"vars" doc:"Named values, which are $name in jq and :name in a query, and never code."`
	Source      config.Section    `yaml:"source" required:"it a url to read from" doc:"Where records come from: a url, and the settings for that kind of URL."`
	Transform   transformSettings `yaml:"transform" code:"jq" doc:"A jq program over each value. Or else one of record and command."`
	Engine      engineSettings    `yaml:"engine" doc:"Has Spark read, transform and write each step, in place of transform. Steps are then larger."`
	Sink        config.Section    `yaml:"sink" doc:"Where records go, in the same form as source. Leave it out for reel feed."`
	Step        stepSettings      `yaml:"step" revision:"-" doc:"How large and how frequent steps are."`
	KeepRejects bool              `yaml:"on_reject" enum:"fail,keep" default:"fail" doc:"A record that cannot be transformed or stored stops the run, or is kept for reel rejects."`
	Keep        time.Duration     `yaml:"keep" revision:"-" default:"for ever" doc:"How long the ledger keeps steps and rejects, such as 90d. No rewind reaches older steps."`
	KfkOffset   bool              `yaml:"kfk_offset" default:"false" doc:"Stands in for a job that keeps its offsets in that table. It needs a MySQL ledger, and a Kafka source with a group that is not shared."`
}

type stepSettings struct {
	Records  int           `yaml:"records" default:"50000" doc:"A step ends at this many records."`
	Bytes    stepSize      `yaml:"bytes" default:"16MiB" doc:"A step ends at this size."`
	Interval time.Duration `yaml:"interval" default:"1s" doc:"How often a pipeline that has caught up makes a step."`
	Rate     float64       `yaml:"rate" doc:"The most records read in a second."`
}

// A File is a pipeline file that has been checked. Loading connects to nothing.
type File struct {
	connector.Env
	// Pipeline lacks its Ledger until [File.OpenLedger].
	Pipeline reel.Pipeline
	// LedgerURL may hold a password.
	LedgerURL string
	// Engine, if set, is the pipeline's Transform.
	Engine *engine.Engine

	ledger     *sql.DB
	ledgerKind *sqlsettings.Database
}

// Load reads a pipeline file, whose `stdout:` sink is stdout. Every error is a
// [*config.Error].
func Load(path string, stdout reel.Sink) (*File, error) {
	return load(path, func(f *File, top config.Section) (err error) {
		if err := checkQuotedProgram(top); err != nil {
			return err
		}
		var s fileSettings
		if err := top.Decode(&s); err != nil {
			return err
		}
		f.Stdout, f.KfkOffset, f.Vars = stdout, s.KfkOffset, s.Vars
		if err := f.setLedger(top, s.ledgerSettings); err != nil {
			return err
		}
		if f.Pipeline.Transform, err = s.Transform.open(&f.Env, top); err != nil {
			return err
		}
		f.Pipeline.KeepRejects, f.Pipeline.Keep = s.KeepRejects, s.Keep
		f.Pipeline.Limits = reel.Limits{Records: s.Step.Records, Bytes: int(s.Step.Bytes), Interval: s.Step.Interval, Rate: s.Step.Rate}
		var source connector.Source
		if f.Pipeline.Source, source, err = sources.load(&f.Env, s.Source); err != nil {
			return err
		}
		if s.KfkOffset {
			if f.Pipeline.KfkOffsetGroup, err = offsetGroup(s.Ledger, source); err != nil {
				return top.Errorf("kfk_offset", "%w", err)
			}
		}
		var sink connector.Sink
		if f.Pipeline.Sink, sink, err = f.sinkOrJob(top, s.Sink); err != nil {
			return err
		}
		if err := f.setEngine(top, s, source, sink); err != nil {
			return err
		}
		// How to connect, how fast to go and where to begin are no part of the revision:
		// they may differ between a worker and whoever rewinds it, and they hold the secrets.
		f.Pipeline.Revision = top.Digest()
		return nil
	})
}

// offsetGroup returns the group under which the job to replace keeps its offsets.
func offsetGroup(ledger string, source connector.Source) (string, error) {
	if !mysql.Connector.Takes(ledger) {
		return "", errors.New("needs the ledger in the MySQL database that holds that table: set `ledger: mysql://…`")
	}
	if topic, ok := source.(interface{ OffsetGroup() (string, error) }); ok {
		return topic.OffsetGroup()
	}
	return "", errors.New("needs a Kafka source")
}

// LoadLedger is like Load, but reads only the pipeline's name and its ledger.
func LoadLedger(path string) (*File, error) {
	return load(path, func(f *File, top config.Section) error {
		var s ledgerSettings
		if err := top.Pick(&s); err != nil {
			return err
		}
		// A misspelt ledger setting must not send the reader to the default one.
		known := config.Names(&fileSettings{})
		for _, key := range top.Keys() {
			if !slices.Contains(known, key) {
				return top.Unknown(key, known)
			}
		}
		return f.setLedger(top, s)
	})
}

func load(path string, fill func(*File, config.Section) error) (*File, error) {
	top, err := config.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; give the path of a pipeline file, or write one with `reel init`", err)
	} else if err != nil {
		return nil, err
	}
	f := &File{Env: connector.Env{Path: top.Path}}
	if err := fill(f, top); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) setLedger(top config.Section, s ledgerSettings) (err error) {
	if utf8.RuneCountInString(s.Name) > connector.LongestName || strings.ContainsFunc(s.Name, unicode.IsControl) {
		return top.Errorf("name", "must be one line of at most %d characters", connector.LongestName)
	}
	f.Pipeline.Name, f.PipelineName = s.Name, s.Name
	if !slices.Contains(top.Keys(), "ledger") {
		s.Ledger = defaultLedger
	}
	c, err := connectorFor(s.Ledger, isDatabase)
	if err == nil {
		f.ledgerKind = sqlsettings.DatabaseOf(c)
		f.LedgerURL = f.ledgerKind.Locate(&f.Env, s.Ledger)
		f.ledger, err = f.ledgerKind.Pool(&f.Env, s.Ledger)
	}
	if err != nil {
		return top.Errorf("ledger", "%w", err)
	}
	return nil
}

// OpenLedger connects to the ledger and gives it to the pipeline.
func (f *File) OpenLedger(ctx context.Context) (err error) {
	f.Pipeline.Ledger, err = reel.OpenLedger(ctx, f.ledger)
	return err
}

// FindLedger is like OpenLedger, but creates neither a file nor a table. If
// there is no ledger yet, the error matches [reel.ErrNotStarted].
func (f *File) FindLedger(ctx context.Context) (err error) {
	f.Pipeline.Ledger, err = reel.FindLedger(sqldb.OnlyReading(ctx), f.ledger)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: start it with `reel run` (%w)", reel.ErrNotStarted, err)
	}
	return err
}

// OpenScratchLedger gives the pipeline an empty ledger that Close throws away, in
// which to plan without creating the real one.
func (f *File) OpenScratchLedger(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "reel-plan-")
	if err != nil {
		return err
	}
	f.Own(scratchFolder(dir))
	db, err := sqlite.Open("sqlite:" + filepath.Join(dir, "reel.db"))
	if err != nil {
		return err
	}
	f.Own(db)
	f.Pipeline.Ledger, err = reel.OpenLedger(ctx, db)
	return err
}

type scratchFolder string

func (dir scratchFolder) Close() error { return os.RemoveAll(string(dir)) }

type stepSize int

func (s *stepSize) UnmarshalText(text []byte) error {
	n, err := units.ParseSize(string(text))
	if *s = stepSize(n); err == nil && n <= 0 {
		return errors.New("must be above 0")
	} else if n > limit.StepBytes {
		return fmt.Errorf("must be at most %s, so that a step can be read again", limit.Size(limit.StepBytes))
	}
	return err
}

func (*stepSize) Schema() config.Schema {
	fault := new(stepSize).UnmarshalText([]byte("?"))
	return config.Text(`^[0-9.]+ *([KkMmGg][Ii]?)?[Bb]?$`, fault.Error()).With(config.Schema{"type": []string{"integer", "string"}, "minimum": 1})
}
