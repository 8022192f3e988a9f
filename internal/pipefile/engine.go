package pipefile

import (
	"cmp"

	spark "github.com/reel/reel/connect/spark/settings"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/engine"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/sql/sqlvars"
)

type engineSettings struct {
	spark.Connection
	SQL   string   `yaml:"sql" code:"true" default:"SELECT * FROM step" doc:"A Spark SQL query over the view step, which holds a step's records."`
	Setup []string `yaml:"setup" code:"true" doc:"Statements that run first in each session."`
	Tasks int      `yaml:"tasks" revision:"-" default:"16" doc:"How many parts a step is split into."`
}

// setEngine hands the steps of a pipeline that is otherwise loaded to Spark, if the file says so.
func (f *File) setEngine(top config.Section, s fileSettings, source connector.Source, sink connector.Sink) error {
	if s.Engine.URL == "" {
		return nil
	}
	if err := f.checkEngine(top, s, source); err != nil {
		return err
	}
	c, err := s.Engine.Config(&f.Env)
	if err != nil {
		return top.Errorf("engine", "%w", err)
	}
	query, setup, err := sqlvars.Spark.BindAll("sql", s.Engine.SQL, s.Engine.Setup, f.Vars)
	if err != nil {
		return top.Group("engine").Blame(err)
	}
	c.Setup, c.Conf = setup, map[string]string{"spark.sql.ansi.enabled": "true"}
	session, err := sparkconn.Open(c)
	if err != nil {
		return top.Errorf("engine", "%w", err)
	}
	f.Own(session)
	f.Engine = &engine.Engine{Spark: session, Locate: f.Locate,
		SQL: cmp.Or(query, "SELECT * FROM "+engine.View), Tasks: cmp.Or(s.Engine.Tasks, engine.DefaultTasks)}

	p := &f.Pipeline
	p.Transform, p.Limits.RangesOnly = f.Engine, true
	p.Limits.Records, p.Limits.Interval = cmp.Or(p.Limits.Records, engine.DefaultRecords), cmp.Or(p.Limits.Interval, engine.DefaultInterval)
	reachable, ok := sink.(connector.EngineSink)
	if !ok {
		return s.Sink.Errorf("url", "%w", connector.ErrEngineSink)
	}
	if p.Sink, err = reachable.Through(&f.Env, f.Engine, p.Sink); err != nil {
		return s.Sink.Errorf("url", "%w", err)
	}
	return nil
}

func (f *File) checkEngine(top config.Section, s fileSettings, source connector.Source) error {
	reachable, ok := source.(connector.EngineSource)
	switch {
	case f.Job() != nil:
		return top.Errorf("engine", "needs a sink; for a Spark job of your own, remove it and use `reel feed --ranges`")
	case f.Pipeline.Transform != nil:
		return top.Errorf("transform", "cannot go with engine, whose records never pass through reel: write it in engine.sql")
	case f.Pipeline.KeepRejects:
		return top.Errorf("on_reject", "keep cannot go with engine, where a bad record fails its step: leave such records out in engine.sql")
	case s.Step.Bytes != 0:
		return top.Errorf("step", "bytes cannot go with engine, as reel never sees the records' size: set records")
	case s.Engine.SQL != "" && !engine.NamesView.MatchString(s.Engine.SQL):
		return top.Errorf("engine", "sql must read the view %s, which holds a step's records", engine.View)
	case !ok:
		return s.Source.Blame(connector.ErrEngineSource)
	}
	if err := reachable.CheckEngine(); err != nil {
		return s.Source.Blame(err)
	}
	return nil
}
