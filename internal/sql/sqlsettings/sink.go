package sqlsettings

import (
	"cmp"
	"context"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/engine"
	"github.com/reel/reel/internal/sql/sqlsink"
)

type sink struct {
	connector.Location
	sqlsink.Options

	database *Database
}

func (s *sink) Open(env *connector.Env) (reel.Sink, error) {
	located := s.database.Locate(env, s.URL)
	if s.Table == "" && located == env.SourceDatabase {
		return nil, blame.Setting("table", `missing: each record would go back into the table that it came from: name another, or a pattern such as "{table}_copy"`)
	}
	env.SinkFile = s.database.File(located)
	db, err := s.database.Pool(env, s.URL)
	if err != nil {
		return nil, err
	}
	return s.database.NewSink(db, s.Options)
}

func (s *sink) Through(_ *connector.Env, e *engine.Engine, plain reel.Sink) (reel.Sink, error) {
	if s.database.IsFile {
		return nil, connector.ErrEngineSink
	}
	if s.Table == "" || route.Varies(s.Table) {
		return nil, engine.ErrRoutes
	}
	access, err := s.database.SparkAccess(s.URL)
	return e.Table(plain, access, s.Upsert), err
}

func (s *sink) Draft(_ context.Context, d *connector.Draft, url string) error {
	s.URL, s.Table = url, cmp.Or(d.Table, d.Subject)
	if d.Table == "" && url == d.SourceURL {
		s.Table += "_copy"
	}
	if d.Table == "" && strings.ContainsAny(s.Table, ".\"`") { // which would read as a schema or as quoting
		s.Table = `"` + strings.ReplaceAll(s.Table, `"`, `""`) + `"`
	}
	d.URL(url)
	d.Setting("table", s.Table, "created if it does not exist")
	d.Comment("mode: upsert  # keeps one row for each key; the default is insert")
	return nil
}
