package sqlsettings

import (
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/pipefile/quoting"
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
	source, err := s.database.NewSource(db, s.options())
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

// check refuses settings that contradict each other, here where they have a line.
func (s *source) check() error {
	const (
		notWithRepeat = "cannot go with repeat, which reads the whole result each time: remove one"
		lostDollar    = "$${ stands for a literal ${, so start a dollar-quoted string that begins with { as $$${"
	)
	for _, rule := range []struct {
		broken     bool
		key, fault string
	}{
		{s.Table == "" && s.Query == "", "table", "missing: give the table to read, or a query"},
		{s.Table != "" && s.Query != "", "query", "cannot go with table: remove one, and name the tables behind a query in tables"},
		{s.Query != "" && s.Cursor == nil && !s.Repeat, "query", "needs a cursor, the columns that order its rows and tell them apart, or repeat: true"},
		{s.Start != nil && s.After != nil, "after", "cannot go with start: start includes the rows at its value, and after leaves them out"},
		{s.Repeat && s.Cursor != nil, "cursor", notWithRepeat},
		{s.Repeat && s.Descending, "order", notWithRepeat},
		{s.Repeat && s.Start != nil, "start", notWithRepeat},
		{s.Repeat && s.After != nil, "after", notWithRepeat},
		{s.Repeat && s.Lag != nil, "lag", notWithRepeat},
		{s.Repeat && s.Tables != nil, "tables", notWithRepeat},
		{lostItsDollar(s.Query), "query", lostDollar},
		{slices.ContainsFunc(s.Setup, lostItsDollar), "setup", lostDollar},
	} {
		if rule.broken {
			return blame.Setting(rule.key, "%s", rule.fault)
		}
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
