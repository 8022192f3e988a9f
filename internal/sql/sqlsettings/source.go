package sqlsettings

import (
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/sqlsource"
)

type source struct {
	connector.Location
	Table  string   `yaml:"table" doc:"The table or view to read, with or without its schema."`
	Query  string   `yaml:"query" code:"true" doc:"Any SELECT, in place of table. It needs cursor or repeat."`
	Setup  []string `yaml:"setup" code:"true" doc:"Statements to run before each read."`
	Repeat bool     `yaml:"repeat" default:"false" doc:"Reads the whole result again each interval, in place of cursor, order, start, after, lag and tables."`
	Tables []string `yaml:"tables" doc:"The tables behind a view or a query, where the server does not tell."`
	keyset.Options

	database *Database
}

func (s *source) Language([]string) *quoting.Language { return s.database.Language }

func (s *source) Open(env *connector.Env) (reel.Source, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	db, err := s.database.Pool(env, s.URL)
	if err != nil {
		return nil, err
	}
	options := s.options()
	options.Vars = env.Vars
	source, err := s.database.NewSource(db, options)
	env.SourceDatabase = s.database.Locate(env, s.URL)
	if query, ok := source.(handoff.Query); ok {
		env.Locate = s.database.locator(s.database.Locate(env, s.URL), query)
	}
	return source, err
}

func (s *source) options() sqlsource.Options {
	return sqlsource.Options{
		Table: s.Table, Query: s.Query, Setup: s.Setup,
		Cursor: s.Cursor, Descending: s.Descending, Start: s.Start, After: s.After, Repeat: s.Repeat,
		Lag: s.Lag, Timezone: s.Timezone, Tables: s.Tables,
		Key: s.Key, Time: s.Time, DecimalsAsStrings: s.DecimalsAsStrings,
	}
}

// check adds to the checks of the source itself.
func (s *source) check() error {
	const lostDollar = "$${ stands for a literal ${, so start a dollar-quoted string that begins with { as $$${"
	switch {
	case s.Repeat && s.Tables != nil:
		return blame.Setting("tables", "cannot go with repeat, which reads the whole result each time: remove one")
	case lostItsDollar(s.Query):
		return blame.Setting("query", lostDollar)
	case slices.ContainsFunc(s.Setup, lostItsDollar):
		return blame.Setting("setup", lostDollar)
	}
	return nil
}

// lostItsDollar recognises PostgreSQL's $${1,2}$$ once its start has been read
// as the escape for a variable.
func lostItsDollar(statement string) bool {
	return strings.Contains(statement, "${") && strings.Contains(statement, "}$$") && strings.Count(statement, "$$")%2 == 1
}

func (s *source) CheckEngine() error {
	switch {
	case s.Repeat:
		return connector.ErrEngineRepeat
	case len(s.Setup) > 0:
		return blame.Setting("setup", "cannot go with engine, as Spark's connections would not run it: make it part of the query, or a view")
	case s.database.IsFile:
		return connector.ErrEngineSource
	}
	return nil
}
