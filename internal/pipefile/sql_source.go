package pipefile

import (
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/sqlsource"
)

type sqlSource struct {
	location
	Table  string   `yaml:"table" doc:"The table or view to read, with or without its schema."`
	Query  string   `yaml:"query" doc:"Any SELECT, in place of table. It needs cursor or repeat."`
	Setup  []string `yaml:"setup" doc:"Statements to run before each read."`
	Repeat onOff    `yaml:"repeat" doc:"Reads the whole result again each interval, in place of a cursor."`
	Tables []string `yaml:"tables" doc:"The tables behind a view or a query, where the server does not tell."`
	cursorSettings

	database *database
}

func (s *sqlSource) open(f *File) (reel.Source, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	db, err := s.database.pool(f, s.URL)
	if err != nil {
		return nil, err
	}
	source, err := s.database.newSource(db, s.options())
	if query, ok := source.(handoff.Query); ok {
		f.Locate = s.database.locator(s.database.locate(f, s.URL), query)
	}
	return source, err
}

func (s *sqlSource) options() sqlsource.Options {
	return sqlsource.Options{
		Table: s.Table, Query: s.Query, Setup: s.Setup,
		Cursor: s.Cursor, Descending: s.Order == "desc", Start: s.Start, After: s.After, Repeat: bool(s.Repeat),
		Lag: s.Lag.given, Timezone: s.Timezone.given, Tables: s.Tables,
		Key: s.Key, Time: s.Time, DecimalsAsStrings: s.Decimals == "string",
	}
}

// check refuses settings that contradict each other, here where they have a line.
func (s *sqlSource) check() error {
	const (
		notWithRepeat = "cannot go with repeat, which reads the whole result each time: remove one"
		lostDollar    = "$${ stands for a literal ${, so start a dollar-quoted string that begins with { as $$${"
	)
	repeat := bool(s.Repeat)
	for _, rule := range []struct {
		broken     bool
		key, fault string
	}{
		{s.Table == "" && s.Query == "", "table", "missing: give the table to read, or a query"},
		{s.Table != "" && s.Query != "", "query", "cannot go with table: remove one, and name the tables behind a query in tables"},
		{s.Query != "" && s.Cursor == nil && !repeat, "query", "needs a cursor, the columns that order its rows and tell them apart, or repeat: true"},
		{s.Start != nil && s.After != nil, "after", "cannot go with start: start includes the rows at its value, and after leaves them out"},
		{repeat && s.Cursor != nil, "cursor", notWithRepeat},
		{repeat && s.Order != "", "order", notWithRepeat},
		{repeat && s.Start != nil, "start", notWithRepeat},
		{repeat && s.After != nil, "after", notWithRepeat},
		{repeat && s.Lag.given != nil, "lag", notWithRepeat},
		{repeat && s.Tables != nil, "tables", notWithRepeat},
		{lostItsDollar(s.Query), "query", lostDollar},
		{slices.ContainsFunc(s.Setup, lostItsDollar), "setup", lostDollar},
	} {
		if rule.broken {
			return settingError{rule.key, rule.fault}
		}
	}
	return nil
}

// lostItsDollar recognises PostgreSQL's $${1,2}$$ once its start has been read
// as the escape for a variable.
func lostItsDollar(statement string) bool {
	return strings.Contains(statement, "${") && strings.Contains(statement, "}$$") && strings.Count(statement, "$$")%2 == 1
}
