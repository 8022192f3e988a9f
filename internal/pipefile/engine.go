package pipefile

import (
	"cmp"
	"errors"
	"regexp"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/spark/engine"
	"github.com/reel/reel/internal/spark/sparkconn"
)

type engineSettings struct {
	sparkConnection
	SQL   string   `yaml:"sql" doc:"A Spark SQL query over the view step, which holds a step's records."`
	Setup []string `yaml:"setup" doc:"Statements that run first in each Spark session."`
	Tasks int      `yaml:"tasks" doc:"How many parts a step is split into."`
}

// engineSink is the settings of a sink that Spark can write to.
type engineSink interface {
	// through returns the sink that takes the place of plain, which open made.
	through(f *File, e *engine.Engine, plain reel.Sink) (reel.Sink, error)
}

var namesView = regexp.MustCompile(`(?i)\b` + engine.View + `\b`)

// setEngine hands the steps of a pipeline that is otherwise loaded to Spark, if the file says so.
func (f *File) setEngine(top config.Section, s fileSettings) error {
	if s.Engine.URL == "" {
		return nil
	}
	if err := f.checkEngine(top, s); err != nil {
		return err
	}
	c, err := s.Engine.config(f)
	if err != nil {
		return top.Errorf("engine", "%w", err)
	}
	c.Setup, c.Conf = s.Engine.Setup, map[string]string{"spark.sql.ansi.enabled": "true"}
	session, err := sparkconn.Open(c)
	if err != nil {
		return top.Errorf("engine", "%w", err)
	}
	f.closers = append(f.closers, session)
	f.Engine = &engine.Engine{Spark: session, Locate: f.Locate,
		SQL: cmp.Or(s.Engine.SQL, "SELECT * FROM "+engine.View), Tasks: cmp.Or(s.Engine.Tasks, engine.DefaultTasks)}

	p := &f.Pipeline
	p.Transform, p.Limits.RangesOnly = f.Engine, true
	p.Limits.Records, p.Limits.Interval = cmp.Or(p.Limits.Records, engine.DefaultRecords), cmp.Or(p.Limits.Interval, engine.DefaultInterval)
	sink, ok := sinks.settingsIn(s.Sink).(engineSink)
	if !ok {
		return s.Sink.Errorf("url", "%w", errBeyondEngine)
	}
	if p.Sink, err = sink.through(f, f.Engine, p.Sink); err != nil {
		return s.Sink.Errorf("url", "%w", err)
	}
	return nil
}

var errBeyondEngine = errors.New("an engine writes only to PostgreSQL, MySQL, Kafka and folders: remove it, or choose one of those")

func (f *File) checkEngine(top config.Section, s fileSettings) error {
	var repeats, isFile, needsSession bool
	switch source := sources.settingsIn(s.Source).(type) {
	case *sqlSource:
		repeats, isFile, needsSession = bool(source.Repeat), source.database.isFile, len(source.Setup) > 0
	case *sparkSource:
		repeats = bool(source.Repeat)
	}
	switch {
	case f.Job() != nil:
		return top.Errorf("engine", "needs a sink; for a Spark job of your own, remove it and use `reel feed --ranges`")
	case f.Pipeline.Transform != nil:
		return top.Errorf("transform", "cannot go with engine, whose records never pass through reel: write it in engine.sql")
	case f.Pipeline.KeepRejects:
		return top.Errorf("on_reject", "keep cannot go with engine, where a bad record fails its step: leave such records out in engine.sql")
	case s.Step.Bytes != 0:
		return top.Errorf("step", "bytes cannot go with engine, as reel never sees the records' size: set records")
	case s.Engine.SQL != "" && !namesView.MatchString(s.Engine.SQL):
		return top.Errorf("engine", "sql must read the view %s, which holds a step's records", engine.View)
	case repeats:
		return s.Source.Errorf("repeat", "cannot go with engine, which gives Spark a range of a cursor: set cursor")
	case needsSession:
		return s.Source.Errorf("setup", "cannot go with engine, as Spark's connections would not run it: make it part of the query, or a view")
	case f.Locate == nil || isFile:
		return s.Source.Errorf("url", "an engine reads only Kafka, PostgreSQL, MySQL and Spark: remove it, or use a spark:// source whose setup reaches this one")
	}
	return nil
}

// settingsIn returns the settings of a section that has been loaded.
func (r role[T]) settingsIn(section config.Section) settings[T] {
	var at location
	_ = section.Pick(&at) // loading has met any error
	c, _ := r.connector(at.URL)
	s := r.settings(c)()
	_ = section.Pick(s)
	return s
}

func (s *sqlSink) through(_ *File, e *engine.Engine, plain reel.Sink) (reel.Sink, error) {
	if s.database.isFile {
		return nil, errBeyondEngine
	}
	access, err := s.database.jdbcAccess(s.URL)
	return e.Table(plain, access, s.Mode == "upsert"), err
}

func (*folderSink) through(_ *File, e *engine.Engine, plain reel.Sink) (reel.Sink, error) {
	return e.Folder(plain), nil
}

func (s *kafkaSink) through(f *File, e *engine.Engine, plain reel.Sink) (reel.Sink, error) {
	access, _, err := s.sparkAccess(f)
	if err != nil {
		return nil, err
	}
	connection, err := s.connection(f)
	if err != nil {
		return nil, err
	}
	client, err := kafkaconn.Open(kafkaconn.Options(connection))
	if err != nil {
		return nil, err
	}
	sink := e.Topic(plain, client, kafkaconn.Layout{Partitions: s.Partitions, Replicas: s.Replicas}, access, cmp.Or(s.Compression, "snappy"))
	f.closers = append(f.closers, sink)
	return sink, nil
}
