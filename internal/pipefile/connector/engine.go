package connector

import (
	"errors"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/spark/engine"
)

// EngineSource is the settings of a source that Spark can read. Its Open sets [Env.Locate].
type EngineSource interface {
	// CheckEngine refuses the settings that cannot go with an engine.
	CheckEngine() error
}

// EngineSink is the settings of a sink that Spark can write to.
type EngineSink interface {
	// Through returns the sink that takes the place of plain, which Open made.
	Through(env *Env, e *engine.Engine, plain reel.Sink) (reel.Sink, error)
}

// The ways in which an engine cannot take a source or a sink.
var (
	ErrEngineRepeat = blame.Setting("repeat", "cannot go with engine, which gives Spark a range of a cursor: set cursor")
	ErrEngineSource = blame.Setting("url", "an engine reads only Kafka, PostgreSQL, MySQL and Spark: remove it, or use a spark:// source whose setup reaches this one")
	ErrEngineSink   = errors.New("an engine writes only to PostgreSQL, MySQL, Kafka and folders: remove it, or choose one of those")
)
