package pipefile

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/quoting"
)

// These are all the settings that hold code, in which a variable must stay within its quotes.
var _ = []config.Coded{&fileSettings{}, &sqlSource{}, &sparkSource{}, &engineSettings{}, &cassandraSource{}, &mongoSource{}, &elasticSource{}, &commandSettings{}}

func languageIf(l *quoting.Language, setting string, coded ...string) *quoting.Language {
	if slices.Contains(coded, setting) {
		return l
	}
	return nil
}

func (*fileSettings) Language(setting string, _ []string) *quoting.Language {
	return languageIf(quoting.JQ, setting, "transform")
}

func (s *sqlSource) Language(setting string, _ []string) *quoting.Language {
	return languageIf(s.database.language, setting, "query", "setup")
}

func (*sparkSource) Language(setting string, _ []string) *quoting.Language {
	return languageIf(quoting.Spark, setting, "query", "setup")
}

func (*engineSettings) Language(setting string, _ []string) *quoting.Language {
	return languageIf(quoting.Spark, setting, "sql", "setup")
}

func (*cassandraSource) Language(setting string, _ []string) *quoting.Language {
	return languageIf(quoting.CQL, setting, "query")
}

func (*mongoSource) Language(setting string, _ []string) *quoting.Language {
	return languageIf(quoting.JSON, setting, "filter")
}

func (*elasticSource) Language(setting string, _ []string) *quoting.Language {
	return languageIf(quoting.JSON, setting, "filter")
}

var (
	shells       = []string{"sh", "ash", "bash", "dash", "ksh", "zsh"}
	scriptOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

// Language finds the script in [sh, -c, script]. All other arguments reach the program as text.
func (*commandSettings) Language(setting string, before []string) *quoting.Language {
	if len(before) < 2 || !slices.Contains(shells, strings.TrimSuffix(filepath.Base(before[0]), ".exe")) || !scriptOption.MatchString(before[len(before)-1]) {
		return nil
	}
	return languageIf(quoting.Shell, setting, "command")
}
