// Package pipefile turns a pipeline file into a pipeline. It holds the settings,
// as structs that [config.Section.Decode] fills, and the table of connectors.
package pipefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/spark/engine"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/sqldb"
)

const (
	defaultLedger = "sqlite:reel.db"
	longestName   = 128
)

// ledgerSettings are all that a command needs to read a pipeline's history.
type ledgerSettings struct {
	Name   string `yaml:"name" required:"the pipeline a name, under which the ledger keeps its steps" doc:"The pipeline's name in the ledger."`
	Ledger string `yaml:"ledger" doc:"The URL of the SQL database where steps are written down. The default is sqlite:reel.db, beside this file."`
}

type fileSettings struct {
	ledgerSettings
	Source    config.Section    `yaml:"source" required:"it a url to read from" doc:"Where records come from: a url, and the settings for that kind of URL."`
	Transform transformSettings `yaml:"transform" doc:"A jq program over each value, or a command that each step passes through."`
	Engine    engineSettings    `yaml:"engine" doc:"Has a Spark cluster read, transform and write each step, in place of transform."`
	Sink      config.Section    `yaml:"sink" doc:"Where records go: a url, and the settings for that kind of URL. Leave it out for reel feed."`
	Step      stepSettings      `yaml:"step" doc:"How large and how frequent steps are."`
	OnReject  string            `yaml:"on_reject" enum:"fail,keep" doc:"What a record that cannot be transformed or stored does: fail, the default, stops the run, and keep sets it aside."`
	Keep      duration          `yaml:"keep" doc:"How long the ledger keeps steps and their rejects, such as 90d. The default is for ever."`
	KfkOffset onOff             `yaml:"kfk_offset" doc:"Stands in for a job that keeps its Kafka offsets in the MySQL table kfk_offset."`
}

type stepSettings struct {
	Records  int      `yaml:"records" doc:"A step ends at about this many records."`
	Bytes    stepSize `yaml:"bytes" doc:"A step ends at about this size, such as 16MiB."`
	Interval duration `yaml:"interval" doc:"How often a pipeline that has caught up makes a step, such as 1s."`
	Rate     float64  `yaml:"rate" doc:"The most records read in a second."`
}

// A File is a pipeline file that has been checked. Loading connects to nothing.
type File struct {
	// Pipeline lacks its Ledger until [File.OpenLedger].
	Pipeline reel.Pipeline
	// LedgerURL may hold a password.
	LedgerURL string
	// WritesFiles is set if the sink is a folder.
	WritesFiles bool
	// Locate tells another program how to read the source's ranges. It is nil if none can.
	Locate handoff.Locator
	// Engine, if set, is the pipeline's Transform.
	Engine *engine.Engine

	ledger     *sql.DB
	ledgerKind *database
	sinkFile   string              // the path of a sink that is a database file
	path       func(string) string // resolves a path that the file names
	standsIn   bool                // for a job that keeps its offsets in kfk_offset
	stdout     reel.Sink
	closers    []io.Closer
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
		f.stdout = stdout
		if err := f.setLedger(top, s.ledgerSettings); err != nil {
			return err
		}
		if f.Pipeline.Transform, err = s.Transform.open(f); err != nil {
			return top.Errorf("transform", "%w", err)
		}
		f.Pipeline.KeepRejects, f.Pipeline.Keep = s.OnReject == "keep", time.Duration(s.Keep)
		f.Pipeline.Limits = reel.Limits{Records: s.Step.Records, Bytes: int(s.Step.Bytes),
			Interval: time.Duration(s.Step.Interval), Rate: s.Step.Rate}
		f.standsIn = bool(s.KfkOffset)
		if f.Pipeline.Source, err = sources.load(f, s.Source); err != nil {
			return err
		}
		if s.KfkOffset {
			if f.Pipeline.KfkOffsetGroup, err = offsetGroup(s); err != nil {
				return top.Errorf("kfk_offset", "%w", err)
			}
		}
		if f.Pipeline.Sink, err = f.sinkOrJob(top, s.Sink); err != nil {
			return err
		}
		if err := f.setEngine(top, s); err != nil {
			return err
		}
		f.Pipeline.Revision = revision(top)
		return nil
	})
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
	f := &File{path: top.Path}
	if err := fill(f, top); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) setLedger(top config.Section, s ledgerSettings) (err error) {
	if utf8.RuneCountInString(s.Name) > longestName || strings.ContainsFunc(s.Name, unicode.IsControl) {
		return top.Errorf("name", "must be one line of at most %d characters", longestName)
	}
	f.Pipeline.Name = s.Name
	if !slices.Contains(top.Keys(), "ledger") {
		s.Ledger = defaultLedger
	}
	c, err := connectorFor(s.Ledger, func(c *connector) bool { return c.database != nil })
	if err == nil {
		f.LedgerURL, f.ledgerKind = c.database.locate(f, s.Ledger), c.database
		f.ledger, err = c.database.pool(f, s.Ledger)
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
	f.closers = append(f.closers, scratchFolder(dir))
	db, err := sqlite.Open("sqlite:" + filepath.Join(dir, "reel.db"))
	if err != nil {
		return err
	}
	f.closers = append(f.closers, db)
	f.Pipeline.Ledger, err = reel.OpenLedger(ctx, db)
	return err
}

type scratchFolder string

func (dir scratchFolder) Close() error { return os.RemoveAll(string(dir)) }

// Close disconnects from everything.
func (f *File) Close() error {
	var failures []error
	for _, closer := range slices.Backward(f.closers) {
		failures = append(failures, closer.Close())
	}
	f.closers = nil
	return errors.Join(failures...)
}

type onOff bool

func (o *onOff) UnmarshalText(text []byte) error {
	on, err := strconv.ParseBool(string(text))
	if *o = onOff(on); err != nil {
		return errors.New("must be true or false")
	}
	return nil
}

var errNotPositive = errors.New("must be above 0")

type stepSize int

func (s *stepSize) UnmarshalText(text []byte) error {
	n, err := units.ParseSize(string(text))
	if *s = stepSize(n); err == nil && n <= 0 {
		return errNotPositive
	} else if n > limit.StepBytes {
		return fmt.Errorf("must be at most %s, so that a step can be read again", limit.Size(limit.StepBytes))
	}
	return err
}

type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	n, err := units.ParseDuration(string(text))
	if *d = duration(n); err == nil && n <= 0 {
		return errNotPositive
	}
	return err
}
